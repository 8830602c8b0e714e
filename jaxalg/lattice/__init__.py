"""Babai's nearest plane for batches of targets, with the same bits on every device.

Rows are basis vectors. Needs 64-bit mode.

>>> from jaxalg import lattice
>>> prepared = lattice.prepare([[3, 1], [-1, 4]])
>>> lattice.babai(prepared, [10, 13]).vector.tolist()
[10.0, 12.0]
"""

from jaxalg.lattice._babai import Nearest, babai
from jaxalg.lattice._prepare import PreparedBasis, prepare

__all__ = ["Nearest", "PreparedBasis", "babai", "prepare"]
