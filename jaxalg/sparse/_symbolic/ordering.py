"""Orders of elimination that keep a factor sparse."""

from typing import NamedTuple

import numpy as np
import scipy  # which loads `scipy.sparse` only once it is used

from jaxalg._types import SciPyMatrix
from jaxalg.sparse._symbolic import metis
from jaxalg.sparse._symbolic.runs import owners_of
from jaxalg.sparse._symbolic.tree import lower_pattern

LARGEST_ISLAND = 32
LEAST_SAVING = 0.25  # of the vertices, for which another graph is worth building
MOST_NEIGHBOURS = 6  # of a point of a grid, as in finite differences in three dimensions
LEAST_INSIDE = 0.9  # of the edges that a grid would have with no boundary and no holes


class Reduction(NamedTuple):
    first: np.ndarray  # the vertices to eliminate at once
    rest: np.ndarray
    graph: SciPyMatrix  # which that leaves on the rest


def fill_reducing_order(lower: SciPyMatrix, pairs: np.ndarray) -> np.ndarray:
    """For a pattern, given by its lower triangle. The columns of each pair come in a row."""
    if not len(pairs):
        return _order(lower)
    n, entries = lower.shape[0], lower.tocoo()
    second = np.full(n, -1)
    second[pairs[:, 0]] = pairs[:, 1]
    firsts, vertex = np.delete(np.arange(n), pairs[:, 1]), np.empty(n, np.int32)
    vertex[firsts] = np.arange(len(firsts))
    vertex[pairs[:, 1]] = vertex[pairs[:, 0]]
    firsts = firsts[_order(lower_pattern(len(firsts), vertex[entries.row], vertex[entries.col]))]
    both = np.stack([firsts, second[firsts]], 1)
    return both[both >= 0]


def _order(lower: SciPyMatrix) -> np.ndarray:
    graph = _without_loops(lower + lower.T)
    if not metis.is_available():
        return _minimum_degree(graph) if graph.nnz else np.arange(graph.shape[0])
    first, rest, graph = _without_red_points(graph) or _without_islands(graph)
    # METIS would end the process on a graph with no vertices.
    return np.append(first, rest[_dissection(graph)] if graph.nnz else rest)


def _without_loops(graph: SciPyMatrix) -> SciPyMatrix:
    graph.data[graph.indices == owners_of(np.diff(graph.indptr))] = False
    graph.eliminate_zeros()
    return graph


def _without_red_points(graph: SciPyMatrix) -> Reduction | None:
    """A grid that can be coloured like a chessboard loses one colour, and half of its time.

    That costs no fill, unless it has so many holes that the best separators need both colours.
    """
    from scipy.sparse.csgraph import connected_components

    n, most = graph.shape[0], int(np.diff(graph.indptr).max(initial=0))
    if most > MOST_NEIGHBOURS or graph.nnz <= LEAST_INSIDE * most * n:
        return None
    # Each edge crosses between two copies, so only an odd cycle joins a point to its twin.
    copies = scipy.sparse.block_array([[None, graph], [graph, None]], format="csr")
    _, parts = connected_components(copies, connection="strong")
    if (is_red := parts[:n] < parts[n:]).sum() <= LEAST_SAVING * n:
        return None
    red, rest = np.flatnonzero(is_red), np.flatnonzero(~is_red)
    return _reduced(graph, red, rest, graph[red][:, rest])


def _without_islands(graph: SciPyMatrix) -> Reduction:
    """Dissection would spend most of its time on small islands of vertices of low degree.

    Slacks and flows make them. One goes first if joining up its shore adds fewer edges than it
    takes away.
    """
    from scipy.sparse.csgraph import connected_components

    n, degrees = graph.shape[0], np.diff(graph.indptr)
    is_low = degrees < graph.nnz / max(n, 1)
    low, high = np.flatnonzero(is_low), np.flatnonzero(~is_low)
    if len(low) > LEAST_SAVING * n:
        neighbours = graph[low]
        _, island = connected_components(neighbours[:, low], directed=False)
        members = scipy.sparse.csr_array((is_low[low], (island, np.arange(len(low)))))
        shores = members @ neighbours[:, high]
        sizes, lengths = np.diff(members.indptr), np.diff(shores.indptr).astype(int)
        pays = lengths * (lengths - 1) // 2 <= np.bincount(island, degrees[low])
        pays &= sizes <= LARGEST_ISLAND
        if len(first := low[pays[island]]) > LEAST_SAVING * n:
            rest, shores = np.append(high, low[~pays[island]]), shores[pays]
            shores.resize(shores.shape[0], len(rest))
            return _reduced(graph, first[np.argsort(degrees[first], stable=True)], rest, shores)
    return Reduction(np.zeros(0, int), np.arange(n), graph)


def _reduced(
    graph: SciPyMatrix, first: np.ndarray, rest: np.ndarray, shores: SciPyMatrix
) -> Reduction:
    """Each row of `shores` has some of the rest, which the elimination of the first joins up."""
    return Reduction(first, rest, _without_loops(graph[rest][:, rest] + shores.T.tocsr() @ shores))


def _dissection(graph: SciPyMatrix) -> np.ndarray:
    rows = (x.astype(np.int64) for x in (graph.indptr, graph.indices))
    return np.asarray(metis.dissection(*rows))


def _minimum_degree(graph: SciPyMatrix) -> np.ndarray:
    """SciPy shows SuperLU's ordering only with a factor, so this one drops nearly every entry."""
    from scipy.sparse.linalg import spilu

    n = graph.shape[0]
    indices = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    ones = scipy.sparse.csc_array((np.ones(graph.nnz), *indices), shape=(n, n))
    dominant = (ones + 2.0 * n * scipy.sparse.eye_array(n)).tocsc()
    options = {"SymmetricMode": True, "DiagPivotThresh": 0.0}
    factor = spilu(dominant, drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A", options=options)
    return np.argsort(factor.perm_c)
