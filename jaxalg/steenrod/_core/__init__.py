"""The Milnor basis and its product, below the public classes.

The names here are the inner interface: all that `ext` may import besides the public ones.
"""

from jaxalg.steenrod._core.basis import (
    MAX_DEGREE,
    XI,
    Exponents,
    check_one_prime,
    checked_prime,
    degree_of,
    joined,
    max_degree,
    padded,
    partition_counts,
    parts_at,
    q_exponents,
    require_two,
    spelled,
    trimmed,
)
from jaxalg.steenrod._core.formula import small_product
from jaxalg.steenrod._core.host import (
    BATCH,
    OnHost,
    evaluate,
    evaluate_sum,
    multiply_rows,
    products_on_host,
    room_for,
    words_in,
)
from jaxalg.steenrod._core.matrices import (
    MilnorMatrix,
    MilnorTables,
    count_matrices,
    each_completion,
    no_matrix,
    subtract,
    tables,
    unrank_matrix,
)
from jaxalg.steenrod._core.odd import each_matrix, each_move
from jaxalg.steenrod._core.odd_tables import (
    OddTables,
    OddWindow,
    Term,
    degrees_for,
    odd_window,
    pack_terms,
    rank_term,
    tables_at,
    unrank_term,
)
from jaxalg.steenrod._core.packed import (
    FIELDS,
    GUARDS,
    Packed,
    add,
    exponent,
    pack_exponents,
    rank,
    unrank,
)
from jaxalg.steenrod._core.text import WrittenTerm, read_terms, written, written_sum
from jaxalg.steenrod._core.vectors import Vectors, add_words, to_integer, to_words, vectors_at
from jaxalg.steenrod._core.window import (
    UNBOUNDED,
    WHOLE_BASIS,
    Window,
    counts,
    generators_of,
    whole_basis,
    window_of,
)
