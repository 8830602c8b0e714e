"""Orders of elimination that keep a factor sparse."""

import importlib.util
from typing import Any

import numpy as np
import scipy  # which loads `scipy.sparse` only once it is used


def fill_reducing_order(lower: Any) -> np.ndarray:
    """For a pattern, given by its lower triangle. Not every system has a wheel of pymetis."""
    edges = scipy.sparse.tril(lower, -1)
    if not edges.nnz:  # METIS would end the process at n = 0
        return np.arange(lower.shape[0])
    graph = (edges + edges.T).tocsr()
    return _dissection(graph) if importlib.util.find_spec("pymetis") else _minimum_degree(graph)


def _dissection(graph: Any) -> np.ndarray:
    import pymetis

    perm, _ = pymetis.nested_dissection(pymetis.CSRAdjacency(graph.indptr, graph.indices))
    return np.asarray(perm)


def _minimum_degree(graph: Any) -> np.ndarray:
    """SciPy shows SuperLU's ordering only with a factor, so this one drops nearly every entry."""
    from scipy.sparse.linalg import spilu

    n = graph.shape[0]
    indices = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    ones = scipy.sparse.csc_array((np.ones(graph.nnz), *indices), shape=(n, n))
    dominant = (ones + 2.0 * n * scipy.sparse.eye_array(n)).tocsc()
    options = {"SymmetricMode": True, "DiagPivotThresh": 0.0}
    factor = spilu(dominant, drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A", options=options)
    return np.argsort(factor.perm_c)
