"""Quantum and classical codes: logical operators, bounds on the distance, and decoding.

A check matrix is a `gf2.BitMatrix`, or anything that `gf2.pack` takes. Syndromes and errors are
plain arrays with batch axes.

>>> from jaxalg import codes
>>> repetition = codes.decoder([[1, 1, 0], [0, 1, 1]], priors=0.1)
>>> codes.decode(repetition, [[1, 0], [1, 1]]).error.tolist()
[[1, 0, 0], [0, 1, 0]]
"""

from jaxalg import _pickles
from jaxalg.codes import _pickling
from jaxalg.codes._alist import read_alist, write_alist
from jaxalg.codes._decode import Decoded, decode
from jaxalg.codes._decoder import Decoder, decoder
from jaxalg.codes._distance import DistanceBound, distance_bound
from jaxalg.codes._logicals import Logicals, logicals
from jaxalg.codes._osd import Correction, osd
from jaxalg.codes._search import DistanceSearch, distance_search
from jaxalg.codes._sinter import SinterDecoder
from jaxalg.codes._stim import ErrorModel, error_model

__all__ = [
    "Correction",
    "Decoded",
    "Decoder",
    "DistanceBound",
    "DistanceSearch",
    "ErrorModel",
    "Logicals",
    "SinterDecoder",
    "decode",
    "decoder",
    "distance_bound",
    "distance_search",
    "error_model",
    "logicals",
    "osd",
    "read_alist",
    "write_alist",
]

_pickles.make_picklable("codes", _pickling.PICKLING)
