"""A check matrix's Tanner graph, laid out for belief propagation.

A node's edges come in *groups* of a fixed size, which a thread reads in one load. The nodes are
sorted by their numbers of groups, and cut into *slices*. The nodes of a slice take turns in the
table of groups, so a warp reads one run of it. Spare edges fill the table, and lead to a spare node
that follows the real ones.
"""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np

from jaxalg._types import Array, SciPyMatrix

SLICE = 32
CHECK_GROUP, COLUMN_GROUP = 8, 4


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Side:
    """The checks or the columns."""

    nodes: Array  # the number that each has in the matrix
    starts: Array  # the first group of each slice, and then the number of groups
    targets: Array  # of the edges, a group after another: places among the nodes of the other side
    light: int = dataclasses.field(metadata={"static": True})  # nodes have only group i
    widest: int = dataclasses.field(metadata={"static": True})  # edges of a node, with the spare

    def groups_of(self, i: jax.Array) -> tuple[jax.Array, jax.Array, int]:
        """The start, stop and step of those of a node."""
        return self.starts[i >> 5] + (i & 31), self.starts[(i >> 5) + 1], SLICE


class Graph(NamedTuple):
    checks: Side
    columns: Side
    twins: Array  # of the columns' edges: the same among those of the checks, or one past them


def graph_of(h: SciPyMatrix) -> Graph:
    """For SciPy's `csc_array`."""
    by_rows = type(h)((np.arange(h.nnz), h.indices, h.indptr), h.shape).tocsr()
    checks, check_edges = _side(by_rows.indptr, CHECK_GROUP, spare=h.shape[1])
    columns, column_edges = _side(h.indptr, COLUMN_GROUP, spare=h.shape[0])
    checks.targets[check_edges] = np.argsort(columns.nodes)[by_rows.indices]
    columns.targets[column_edges] = np.argsort(checks.nodes)[h.indices]
    twins = np.full(len(columns.targets), len(checks.targets), np.int32)
    twins[column_edges[by_rows.data]] = check_edges
    return Graph(checks, columns, twins)


def _side(pointers: np.ndarray, size: int, spare: int) -> tuple[Side, np.ndarray]:
    """For a compressed matrix, with all edges spare as yet. Also gives the edge of each entry."""
    degrees = np.diff(pointers).astype(np.int64)
    groups = np.maximum((degrees + size - 1) // size, 1)
    nodes, places = np.argsort(groups, stable=True), np.arange(len(groups))
    heights = np.maximum.reduceat(groups[nodes], places[::SLICE])
    starts = SLICE * np.cumsum(np.r_[0, heights])
    if size * starts[-1] >= 2**30:
        raise ValueError(f"h has {pointers[-1]} ones, which is too many for belief propagation")
    firsts = starts[places // SLICE] + places % SLICE

    owners = np.repeat(np.arange(len(nodes)), degrees)
    group, edge = np.divmod(np.arange(len(owners)) - pointers[owners], size)
    edges = size * (firsts[np.argsort(nodes)][owners] + SLICE * group) + edge

    # Much of a GPU's time goes into reading the targets.
    targets = np.full(size * starts[-1], spare, np.uint16 if spare < 2**16 else np.int32)
    light = min(SLICE * int((heights == 1).sum()), len(nodes))
    widest = size * int(groups.max(initial=1))
    return Side(nodes.astype(np.int32), starts.astype(np.int32), targets, light, widest), edges
