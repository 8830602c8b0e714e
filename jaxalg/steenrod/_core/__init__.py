"""The Milnor basis and its product, below the public classes.

The names here are the inner interface: all that `ext` may import besides the public ones.
"""

from jaxalg.steenrod._core.basis import (
    MAX_DEGREE,
    XI,
    Exponents,
    degree_of,
    exponents_at,
    padded,
    partition_counts,
    trimmed,
)
from jaxalg.steenrod._core.formula import small_product
from jaxalg.steenrod._core.host import BATCH, evaluate, evaluate_sum, to_integer, to_words, words_in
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
from jaxalg.steenrod._core.milnor import multiply_rows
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
from jaxalg.steenrod._core.text import WrittenTerm, read_term, written
from jaxalg.steenrod._core.window import UNBOUNDED, WHOLE_BASIS, Window, counts, window_of

__all__ = [
    "BATCH",
    "FIELDS",
    "GUARDS",
    "MAX_DEGREE",
    "UNBOUNDED",
    "WHOLE_BASIS",
    "XI",
    "Exponents",
    "MilnorMatrix",
    "MilnorTables",
    "Packed",
    "Window",
    "WrittenTerm",
    "add",
    "count_matrices",
    "counts",
    "degree_of",
    "each_completion",
    "evaluate",
    "evaluate_sum",
    "exponent",
    "exponents_at",
    "multiply_rows",
    "no_matrix",
    "pack_exponents",
    "padded",
    "partition_counts",
    "rank",
    "read_term",
    "small_product",
    "subtract",
    "tables",
    "to_integer",
    "to_words",
    "trimmed",
    "unrank",
    "unrank_matrix",
    "window_of",
    "words_in",
    "written",
]
