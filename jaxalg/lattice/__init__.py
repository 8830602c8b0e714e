"""Babai's nearest plane and closest vectors for batches of targets, and a search for guesses.

Rows are basis vectors. Results have the same bits on every device. Needs 64-bit mode.

>>> from jaxalg import lattice
>>> prepared = lattice.prepare([[3, 1], [-1, 4]])
>>> lattice.babai(prepared, [10, 13]).vector.tolist()
[10.0, 12.0]
"""

from jaxalg import _pickles
from jaxalg.lattice._babai.babai import Nearest, babai
from jaxalg.lattice._babai.projected import ProjectedNearest, babai_projected, project
from jaxalg.lattice._basis.chance import success_probability
from jaxalg.lattice._basis.channel import from_complex
from jaxalg.lattice._basis.files import read_basis, write_basis
from jaxalg.lattice._basis.lll import Reduction, lll
from jaxalg.lattice._basis.lwe import chi_square_threshold, qary_basis
from jaxalg.lattice._basis.prepare import prepare, profile
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._closest.closest import Closest, beam, closest
from jaxalg.lattice._closest.levels import LevelNorms, level_norms
from jaxalg.lattice._search.search import Hits, search
from jaxalg.lattice._search.sweep import Sweep, sweep

__all__ = [
    "Closest",
    "Hits",
    "LevelNorms",
    "Nearest",
    "PreparedBasis",
    "ProjectedNearest",
    "Reduction",
    "Sweep",
    "babai",
    "babai_projected",
    "beam",
    "chi_square_threshold",
    "closest",
    "from_complex",
    "level_norms",
    "lll",
    "prepare",
    "profile",
    "project",
    "qary_basis",
    "read_basis",
    "search",
    "success_probability",
    "sweep",
    "write_basis",
]

_pickles.make_picklable("lattice")
