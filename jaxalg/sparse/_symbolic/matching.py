"""Large entries for pivots, found on the host by matching rows with columns.

I. S. Duff and J. Koster, On algorithms for permuting large entries to the diagonal of a sparse
matrix (2001). I. S. Duff and S. Pralet, Strategies for scaling and pivoting for sparse symmetric
indefinite problems (2005).
"""

from typing import NamedTuple

import numpy as np
import scipy  # which loads `scipy.sparse` only once it is used

from jaxalg._types import Array, SciPyMatrix
from jaxalg.sparse._symbolic.auction import auction
from jaxalg.sparse._symbolic.matrix import HostMatrix
from jaxalg.sparse._symbolic.runs import inverse_of, owners_of

# An entry costs minus its logarithm to the base 2.
OFF_DIAGONAL = 1  # more, so that a pair must be clearly better than the diagonal
ZERO = 100  # more than any other
HOP = 2**-6  # for each step of a path, so that a search shares out its ties
MANY_UNMATCHED = 50_000  # rows, from which the searches take seconds


class Matching(NamedTuple):
    """Scaled by two to these powers, the matched entries are about 1, and no others much larger."""

    row_exponents: Array
    column_exponents: Array
    equations: Array = None  # of a general matrix: the row that is matched with each column
    sign: Array = None  # of that permutation, with shape (1,)


def match_rows(matrix: HostMatrix) -> Matching:
    """For a general matrix."""
    from scipy.sparse.csgraph import connected_components

    n, (partners, rows, columns) = matrix.n, _largest_product(_sizes(matrix))
    arrows = scipy.sparse.csr_array((np.ones(n), partners, np.arange(n + 1)), shape=(n, n))
    cycles, _ = connected_components(arrows, directed=False)
    return Matching(rows, columns, inverse_of(partners), np.array([(-1) ** (n - cycles)]))


def match_pairs(matrix: HostMatrix) -> tuple[Matching | None, np.ndarray]:
    """For a symmetric one: pairs of columns for 2 by 2 pivots, the stronger of each first.

    There are none unless some entry outweighs both its diagonal ones, as no definite matrix's does.
    """
    nothing = None, np.zeros((0, 2), int)
    if matrix.values is None or (matrix.values == matrix.values[:1]).all():  # a bare pattern
        return nothing
    sizes = _sizes(matrix)
    roots = np.sqrt(diagonal := sizes.diagonal())
    bounds = np.repeat(1.01 * roots, np.diff(sizes.indptr))
    bounds *= roots[sizes.indices]
    if not (sizes.data > bounds).any():
        return nothing
    partners, *exponents = _largest_product(sizes.maximum(sizes.T))
    halves = sum(exponents) // 2
    weakness = np.where(diagonal > 0, -np.frexp(diagonal)[1] - 2 * halves, np.inf)
    pairs = _cut_cycles(partners, weakness)
    order = np.argsort(weakness[pairs], stable=True)
    return Matching(halves, halves), np.take_along_axis(pairs, order, 1)


def _sizes(matrix: HostMatrix) -> SciPyMatrix:
    n, rows, columns, values, *_ = matrix
    values = np.ones(len(rows)) if values is None else values
    values = values.astype(np.result_type(values, float), copy=False)
    sizes = scipy.sparse.csr_array((values, (rows, columns)), (n + 1, n + 1))
    sizes = scipy.sparse.csr_array((abs(sizes.data), sizes.indices, sizes.indptr[:-1]), (n, n))
    sizes.data[~np.isfinite(sizes.data)] = 1
    return sizes


def _largest_product(sizes: SciPyMatrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column of each row, and the exponents of the rows and the columns.

    It is the Hungarian method. Each round searches from all unmatched rows at once, augments along
    one path from each that reaches an unmatched column, and lowers the costs on those to nothing.
    If many rows are unmatched, an auction first places nearly all of them.
    SciPy's own matchings take minutes on a large saddle point.
    """
    from scipy.sparse.csgraph import dijkstra

    n = sizes.shape[0]
    indptr, rows, columns, costs = _costs(sizes)
    row_prices = np.minimum.reduceat(costs, indptr[:-1])
    costs -= row_prices[rows]
    column_prices, partners = np.full(n, np.inf), np.full(n, -1, np.int32)
    np.minimum.at(column_prices, columns, costs)
    costs -= column_prices[columns]
    settled = rows[(rows == columns) & (costs == 0)]
    partners[settled] = settled
    if n - len(settled) >= MANY_UNMATCHED:
        partners, raises = auction(indptr, columns, costs, partners)
        costs += raises[columns]
        least = np.minimum.reduceat(costs, indptr[:-1])
        costs -= least[rows]
        row_prices += least
        column_prices -= raises
    while len(unmatched := np.flatnonzero(partners < 0)):
        # A row's node stands for its column too. The unmatched columns have nodes after those.
        node = np.full(n, -1, np.int32)
        node[partners[partners >= 0]] = np.flatnonzero(partners >= 0)
        column_at = np.append(partners, np.flatnonzero(node < 0))
        node[column_at[n:]] = np.arange(n, len(column_at))
        ends, pointers = node[columns], np.pad(indptr, (0, len(unmatched)), "edge")
        graph = scipy.sparse.csr_array((costs + HOP, ends, pointers), (len(column_at),) * 2)
        distances, before, roots = dijkstra(
            graph, indices=unmatched, min_only=True, return_predecessors=True
        )
        nearest = n + np.argsort(distances[n:], stable=True)[: (roots[n:] >= 0).sum()]
        nodes = nearest[np.unique(roots[nearest], return_index=True)[1]]
        distances = np.minimum(distances, distances[nodes].max())
        while len(nodes := nodes[before[nodes] >= 0]):
            partners[before[nodes]], nodes = column_at[nodes], before[nodes]
        row_prices -= distances[:n]
        column_prices += distances[node]
        costs = np.maximum(costs + distances[rows] - distances[ends], 0)
    return partners, np.rint(row_prices).astype(int), np.rint(column_prices).astype(int)


def _costs(sizes: SciPyMatrix) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """By rows. The diagonal is all there, so that some matching is complete."""
    least = sizes.data[sizes.data > 0].min(initial=1)
    whole = sizes.copy()
    whole.data[whole.data == 0] = -1  # or the sum would drop it
    whole += scipy.sparse.diags_array(np.where(whole.diagonal(), 0, -1.0))
    rows, columns, is_zero = owners_of(np.diff(whole.indptr)), whole.indices, whole.data < 0
    costs = -np.log2(np.where(is_zero, least, whole.data)) + ZERO * is_zero
    costs += OFF_DIAGONAL * (rows != columns)
    return whole.indptr.astype(np.int32), rows, columns.astype(np.int32), costs


def _cut_cycles(partners: np.ndarray, weakness: np.ndarray) -> np.ndarray:
    """Neighbours in the cycles of a permutation. An odd cycle leaves out its strongest column."""
    moved, after = np.flatnonzero(partners != np.arange(len(partners))), partners.tolist()
    members: list[int] = []
    for column in moved[np.argsort(weakness[moved], stable=True)].tolist():
        cycle = []
        while after[column] >= 0:
            cycle.append(column)
            after[column], column = -1, after[column]
        members += cycle[len(cycle) % 2 :]
    return np.array(members, int).reshape(-1, 2)
