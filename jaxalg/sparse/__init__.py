"""Index maps for sparse symmetric and Hermitian matrices, built on the device.

A matrix is given by the `indptr` and `indices` of its compressed rows.

>>> from jaxalg import sparse
>>> pattern = sparse.symmetric_pattern([0, 1, 3], [0, 0, 1], view="lower")
>>> pattern.indices[: pattern.count].tolist()
[1, 0]
"""

from jaxalg.sparse._assembly import Assembly, Groups, Layout, assembly_map, group_assembly_map
from jaxalg.sparse._pattern import Pattern, symmetric_pattern

__all__ = [
    "Assembly",
    "Groups",
    "Layout",
    "Pattern",
    "assembly_map",
    "group_assembly_map",
    "symmetric_pattern",
]
