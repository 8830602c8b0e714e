"""Linear algebra over GF(2), on matrices packed 32 entries to a word.

>>> from jaxalg import gf2
>>> a = gf2.pack([[1, 1, 0], [0, 1, 1], [1, 0, 1]])
>>> gf2.unpack(a @ a).tolist()
[[1, 0, 1], [1, 1, 0], [0, 1, 1]]
>>> int(gf2.rref(a).rank)
2
"""

from jaxalg.gf2._matmul import matmul
from jaxalg.gf2._matrix import BitMatrix, pack, unpack
from jaxalg.gf2._rref import Echelon, rref

__all__ = ["BitMatrix", "Echelon", "matmul", "pack", "rref", "unpack"]
