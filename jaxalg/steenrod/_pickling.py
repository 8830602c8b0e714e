"""How this family's values are pickled."""

from jaxalg._pickles import Pickling
from jaxalg.steenrod._core import Window

PICKLING = Pickling(released={"Window": Window})
