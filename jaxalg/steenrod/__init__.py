"""The mod 2 Steenrod algebra in the Milnor basis, through degree 511.

>>> from jaxalg.steenrod import Sq
>>> Sq(2) * Sq(1)
Sq(3) + Sq(0, 1)
>>> (Sq(1) * Sq(2)).terms()
[(3,)]
"""

from jaxalg.steenrod._basis import basis
from jaxalg.steenrod._element import Element, Sq
from jaxalg.steenrod._multiply import multiply, products

__all__ = ["Element", "Sq", "basis", "multiply", "products"]
