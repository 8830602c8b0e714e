"""How this family's values are pickled."""

from jaxalg._pickles import Format, Pickling
from jaxalg.combinatorics._combinations import Combinations, Multisets
from jaxalg.combinatorics._permutations import Permutations

_BY_SIZES = Format(lambda x: {"n": x.n, "k": x.k}, lambda kind, sizes: kind(**sizes))
PICKLING = Pickling(formats=dict.fromkeys([Combinations, Multisets, Permutations], _BY_SIZES))
