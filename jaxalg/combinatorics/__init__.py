"""Combinatorial spaces whose items are made from their ranks, in the order of `itertools`.

>>> from jaxalg.combinatorics import Combinations, Product
>>> Combinations(5, 3).unrank([0, 1, 9]).tolist()
[[0, 1, 2], [0, 1, 3], [2, 3, 4]]
>>> Product([-1, 1], repeat=3).unrank(6).tolist()
[1, 1, -1]
"""

from jaxalg import _pickles
from jaxalg.combinatorics import _pickling
from jaxalg.combinatorics._combinations import Combinations, Multisets
from jaxalg.combinatorics._permutations import Permutations
from jaxalg.combinatorics._product import Product
from jaxalg.combinatorics._space import Batch, Space
from jaxalg.combinatorics._sparse_vectors import SparseVector, SparseVectors

__all__ = [
    "Batch",
    "Combinations",
    "Multisets",
    "Permutations",
    "Product",
    "Space",
    "SparseVector",
    "SparseVectors",
]

_pickles.make_picklable("combinatorics", _pickling.PICKLING)
