"""Linear algebra over GF(2), on matrices packed 32 entries to a word.

Every function takes leading batch axes. Vectors are plain arrays of zeros and ones. Anything
but a `BitMatrix` in the place of a matrix raises `TypeError`: convert it with `pack`.

>>> from jaxalg import gf2
>>> a = gf2.pack([[1, 1, 0], [0, 1, 1], [1, 0, 1]])
>>> gf2.unpack(a @ a).tolist()
[[1, 0, 1], [1, 1, 0], [0, 1, 1]]
>>> int(gf2.rank(a))
2
>>> gf2.solve(a, [1, 1, 0]).x.tolist()
[0, 1, 0]
"""

from jaxalg import _pickles
from jaxalg.gf2._construct import eye, random, zeros
from jaxalg.gf2._convert import from_bytes, pack, to_bytes
from jaxalg.gf2._entries import unpack
from jaxalg.gf2._matmul import addmul, matmul
from jaxalg.gf2._matrix import BitMatrix
from jaxalg.gf2._rref import Echelon, rank, rref
from jaxalg.gf2._select import concatenate, take_columns, take_rows
from jaxalg.gf2._solve import Inverse, Solution, det, inv, solve
from jaxalg.gf2._spaces import Subspace, left_null_space, null_space, row_space
from jaxalg.gf2._structured import circulant, kron
from jaxalg.gf2._transpose import transpose
from jaxalg.gf2._vectors import matvec, row_weights, vecmat

__all__ = [
    "BitMatrix",
    "Echelon",
    "Inverse",
    "Solution",
    "Subspace",
    "addmul",
    "circulant",
    "concatenate",
    "det",
    "eye",
    "from_bytes",
    "inv",
    "kron",
    "left_null_space",
    "matmul",
    "matvec",
    "null_space",
    "pack",
    "random",
    "rank",
    "row_space",
    "row_weights",
    "rref",
    "solve",
    "take_columns",
    "take_rows",
    "to_bytes",
    "transpose",
    "unpack",
    "vecmat",
    "zeros",
]

_pickles.make_picklable("gf2")
