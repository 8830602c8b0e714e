"""The Steenrod algebra in the Milnor basis, at the primes from 2 to 31.

>>> from jaxalg.steenrod import Sq
>>> Sq(2) * Sq(1)
Sq(3) + Sq(0, 1)
>>> (Sq(1) * Sq(2)).terms()
[(3,)]
"""

from jaxalg import _pickles
from jaxalg.steenrod import _pickling
from jaxalg.steenrod._admissible import admissible_basis, from_admissible, to_admissible
from jaxalg.steenrod._basis import basis, dimension, index
from jaxalg.steenrod._element import Element, P, Q, Sq, multiply, products
from jaxalg.steenrod._hopf import antipode, coproduct, coproduct_terms
from jaxalg.steenrod._parse import parse
from jaxalg.steenrod._regular import left_matrix, right_matrix
from jaxalg.steenrod._subalgebra import A, Subalgebra

__all__ = [
    "A",
    "Element",
    "P",
    "Q",
    "Sq",
    "Subalgebra",
    "admissible_basis",
    "antipode",
    "basis",
    "coproduct",
    "coproduct_terms",
    "dimension",
    "from_admissible",
    "index",
    "left_matrix",
    "multiply",
    "parse",
    "products",
    "right_matrix",
    "to_admissible",
]

_pickles.make_picklable("steenrod", _pickling.PICKLING)
