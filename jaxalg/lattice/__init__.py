"""Babai's nearest plane for batches of targets, and a search for guesses that it then decodes.

Rows are basis vectors. Results have the same bits on every device. Needs 64-bit mode.

>>> from jaxalg import lattice
>>> prepared = lattice.prepare([[3, 1], [-1, 4]])
>>> lattice.babai(prepared, [10, 13]).vector.tolist()
[10.0, 12.0]
"""

from jaxalg.lattice._babai import Nearest, babai
from jaxalg.lattice._files import read_basis, write_basis
from jaxalg.lattice._lll import Reduction, lll
from jaxalg.lattice._lwe import chi_square_threshold, qary_basis
from jaxalg.lattice._prepare import PreparedBasis, prepare, profile
from jaxalg.lattice._projected import ProjectedNearest, babai_projected, project
from jaxalg.lattice._search import Hits, search
from jaxalg.lattice._sweep import Sweep, sweep

__all__ = [
    "Hits",
    "Nearest",
    "PreparedBasis",
    "ProjectedNearest",
    "Reduction",
    "Sweep",
    "babai",
    "babai_projected",
    "chi_square_threshold",
    "lll",
    "prepare",
    "profile",
    "project",
    "qary_basis",
    "read_basis",
    "search",
    "sweep",
    "write_basis",
]
