"""The elimination tree and the column counts of a factor, on the host.

A forest of n nodes is the parent of each, which comes after it, or n for a root.
"""

from typing import NamedTuple

import numpy as np
import scipy  # which loads `scipy.sparse` only once it is used

from jaxalg._types import Array, SciPyMatrix
from jaxalg.sparse._symbolic.runs import grouped, inverse_of, owners_of, pointers_of

FEW_LEAVES = 0.03  # of the entries left, below which a round costs more than Python's visits


class EliminationTree(NamedTuple):
    parent: np.ndarray
    counts: Array  # of the entries in each column of the factor
    skeleton: tuple[np.ndarray, np.ndarray]  # the rows and columns of entries that imply all others


def lower_pattern(n: int, rows: np.ndarray, columns: np.ndarray) -> SciPyMatrix:
    """The entries mirrored into the lower triangle, with all of the diagonal, as sorted rows."""
    diagonal = np.arange(n, dtype=np.int32)
    i, j = (np.append(f(rows, columns), diagonal) for f in (np.maximum, np.minimum))
    return scipy.sparse.csr_array((np.ones(len(i), bool), (i, j)), shape=(n, n))


def _parents(lower: SciPyMatrix) -> np.ndarray:
    """NumPy takes off leaves while they are many, and Liu's algorithm finds the rest."""
    n, (rows, columns) = lower.shape[0], _spanning_entries(lower)
    found, before = np.full(n, n, np.int32), np.inf
    while 0 < len(rows) < (1 - FEW_LEAVES) * before:
        before, has_children = len(rows), np.zeros(n, bool)
        has_children[rows] = True
        in_leaf = ~has_children[columns]
        np.minimum.at(found, leaves := columns[in_leaf], rows[in_leaf])
        columns[in_leaf] = found[leaves]  # a leaf hands its other entries to its parent
        rows, columns = rows[left := columns < rows], columns[left]
    parent, ancestor = found.tolist(), [n] * n
    for i, j in zip(rows.tolist(), columns.tolist(), strict=True):
        while j < i:
            higher, ancestor[j] = ancestor[j], i
            if higher == n:
                parent[j] = i
            j = higher
    return np.array(parent, np.int32)


def _spanning_entries(lower: SciPyMatrix) -> tuple[np.ndarray, np.ndarray]:
    """Under n entries with the same tree, by rows: each joins what no earlier ones have joined."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    weights = owners_of(np.diff(lower.indptr)) + 1.0
    indices = (x.astype(np.int32) for x in (lower.indices, lower.indptr))
    graph = scipy.sparse.csr_array((weights, *indices), shape=lower.shape)
    ends = minimum_spanning_tree(graph, overwrite=True).tocoo().coords
    rows, columns = np.maximum(*ends), np.minimum(*ends)
    order, _ = grouped(rows, lower.shape[0])
    return rows[order], columns[order]


class Forest:
    """Sums along all paths at once, by jumps of 1, 2, 4 and more generations."""

    def __init__(self, parent: np.ndarray) -> None:
        self.parent, self.n = parent, len(parent)
        self.jumps = [np.append(parent, [self.n])]
        while ((jump := self.jumps[-1]) < self.n).any():
            self.jumps.append(jump[jump])

    def subtree_sums(self, x: np.ndarray) -> np.ndarray:
        sums = np.append(x, [0]).astype(np.int64)
        for jump in self.jumps:
            np.add.at(sums, jump, sums.copy())
        return sums[:-1]

    def path_sums(self, x: np.ndarray) -> np.ndarray:
        """Over each node and its ancestors."""
        sums = np.append(x, [0])
        for jump in self.jumps:
            sums = sums + sums[jump]
        return sums[:-1]

    def postorder(self) -> np.ndarray:
        """The place of each node, when every subtree is one run that ends with its root."""
        sizes = self.subtree_sums(np.ones(self.n))
        order, pointers = grouped(self.parent, self.n + 1)
        before, after_siblings = pointers_of(sizes[order]), np.empty_like(sizes)
        after_siblings[order] = before[:-1] - before[pointers[self.parent[order]]]
        return self.path_sums(after_siblings) + sizes - 1

    def first_ancestors(self, nodes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The lowest ancestor of each node that is not below its bound."""
        for jump in reversed(self.jumps):
            nodes = np.where((higher := jump[nodes]) < bounds, higher, nodes)
        return self.parent[nodes]


def elimination_tree(lower: SciPyMatrix) -> EliminationTree:
    """In a time that does not grow with the sum of the counts.

    Row i of the factor is the union of the paths from its entries up to i. So, as Gilbert, Ng and
    Peyton do, put 1 at each entry and -1 where paths meet or end, and sum over subtrees.
    """
    n, parent = lower.shape[0], _parents(lower)
    place = np.append(Forest(parent).postorder(), [n]).astype(np.int32)
    column_at = inverse_of(place[:-1])
    forest = Forest(place[parent][column_at])
    rows = scipy.sparse.csr_array((lower.data, place[lower.indices], lower.indptr), shape=(n, n))
    rows.sort_indices()
    # Only the leaves of a row's paths matter: at its other entries 1 and -1 would cancel.
    previous = np.roll(rows.indices, 1)
    previous[rows.indptr[:-1]] = -1
    first_descendant = (np.arange(1, n + 1) - forest.subtree_sums(np.ones(n))).astype(np.int32)
    is_leaf = previous < first_descendant[rows.indices]
    leaves, previous = rows.indices[is_leaf], previous[is_leaf]
    meetings = forest.first_ancestors(previous[previous >= 0], leaves[previous >= 0])
    ends = np.append(meetings, forest.parent)
    weights = np.bincount(leaves, minlength=n) - np.bincount(ends, minlength=n + 1)[:n]
    skeleton = np.cumsum(previous < 0) - 1, column_at[leaves]  # each row starts with a leaf
    return EliminationTree(parent, forest.subtree_sums(weights)[place[:-1]], skeleton)
