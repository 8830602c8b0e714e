"""How this family's values are pickled."""

import collections
from types import SimpleNamespace

from jaxalg._pickles import Format, Pickling
from jaxalg.codes._decoder import Decoder
from jaxalg.codes._matrices import Columns

Graph = collections.namedtuple("Graph", "checks columns priors largest")  # as 0.1.0 had it

PICKLING = Pickling(
    parts={"codes.Decoder columns": Columns},
    formats={Decoder: Format(Decoder.__getstate__)},
    released={"Graph": Graph, "Side": SimpleNamespace},
)
