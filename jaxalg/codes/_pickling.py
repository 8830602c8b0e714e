"""How this family's values are pickled."""

from jaxalg._pickles import Pickling
from jaxalg.codes._graph import Graph, Side
from jaxalg.codes._matrices import Columns

PICKLING = Pickling(
    {"codes.Decoder columns": Columns, "codes.Decoder graph": Graph, "codes.Decoder side": Side}
)
