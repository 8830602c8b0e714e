"""The inner interface: what `lattice` needs, beyond the public names, to unrank in its kernel."""

from jaxalg.combinatorics._combinations_gpu import next_entry, root_table
from jaxalg.combinatorics._ranks import advance, as_ranks, no_rank, split_rank
from jaxalg.combinatorics._sparse_vectors import binomials_of, numbered, values_of

__all__ = [
    "advance",
    "as_ranks",
    "binomials_of",
    "next_entry",
    "no_rank",
    "numbered",
    "root_table",
    "split_rank",
    "values_of",
]
