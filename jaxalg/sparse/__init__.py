"""Sparse linear systems: solve in one call, or analyse once and then factor under jit.

>>> import scipy.sparse
>>> from jaxalg import sparse
>>> a = scipy.sparse.csr_array([[2.0, 1.0], [1.0, 2.0]])
>>> sparse.solve(a, [3.0, 0.0]).tolist()
[2.0, -1.0]
>>> sparse.cholesky(sparse.analyze(a), a.data).solve([3.0, 0.0]).tolist()
[2.0, -1.0]

The index maps that an analysis uses are jittable functions too.
"""

from jaxalg import _pickles
from jaxalg.sparse import _pickling
from jaxalg.sparse._input.symmetry import is_symmetric
from jaxalg.sparse._maps.assembly import Assembly, Groups, Layout, assembly_map, group_assembly_map
from jaxalg.sparse._maps.pattern import Pattern, symmetric_pattern
from jaxalg.sparse._solver.factor import Factor
from jaxalg.sparse._solver.factorize import cholesky, ldl, lu
from jaxalg.sparse._solver.system import solve
from jaxalg.sparse._symbolic.analysis import Analysis, analyze

__all__ = [
    "Analysis",
    "Assembly",
    "Factor",
    "Groups",
    "Layout",
    "Pattern",
    "analyze",
    "assembly_map",
    "cholesky",
    "group_assembly_map",
    "is_symmetric",
    "ldl",
    "lu",
    "solve",
    "symmetric_pattern",
]

_pickles.make_picklable("sparse", _pickling.PICKLING)
