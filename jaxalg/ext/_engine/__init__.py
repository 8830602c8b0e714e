"""Linear algebra on maps of free modules, behind the verbs of `Engine`.

The rest of `ext` uses only the names here, and knows nothing of records, memory or kernels.
"""

from jaxalg.ext._engine.engine import Engine
from jaxalg.ext._engine.maps import NOTHING, Composite, Equation, FreeMap, Piece, Sum, Twist
from jaxalg.ext._engine.profiles import (
    Profile,
    largest_valid,
    largest_within,
    profiles_at,
    zero_window,
)
from jaxalg.ext._engine.runs import Terms, runs_of
