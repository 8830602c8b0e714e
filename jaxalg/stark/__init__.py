"""Arithmetic for STARKs over the Goldilocks field, p = 2**64 - 2**32 + 1. Needs 64-bit mode.

>>> from jaxalg import stark
>>> x = stark.Goldilocks([1, 2, -1])
>>> (x * x + 1).to_numpy().tolist()
[2, 5, 2]
>>> w = stark.Ext3([0, 1, 0])
>>> w**3
Ext3([2, 0, 0])
"""

from jaxalg.stark._barycentric import barycentric
from jaxalg.stark._field import Ext3, Goldilocks

__all__ = ["Ext3", "Goldilocks", "barycentric"]
