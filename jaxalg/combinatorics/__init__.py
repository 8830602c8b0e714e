"""Combinatorial spaces whose items are made from their ranks, in the order of `itertools`.

>>> from jaxalg.combinatorics import Combinations, Product
>>> Combinations(5, 3).unrank([0, 1, 9]).tolist()
[[0, 1, 2], [0, 1, 3], [2, 3, 4]]
>>> Product([-1, 1], repeat=3).unrank(6).tolist()
[1, 1, -1]
"""

from jaxalg.combinatorics._combinations import Combinations
from jaxalg.combinatorics._product import Product

__all__ = ["Combinations", "Product"]
