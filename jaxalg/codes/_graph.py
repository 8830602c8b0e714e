"""A check matrix's Tanner graph and its priors, laid out for belief propagation.

Beliefs are integers, in units of 1 / SCALE of the log ratio log((1 - p) / p). Their sums are exact,
and so the same on every device.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._types import Array, Integer, SciPyMatrix

SCALE = 2**12
CERTAIN = 2**29  # the ratio of a prior of 0, which no sum of messages outweighs
SPARE_BELIEF = 2 * CERTAIN  # of the column at the end of a spare edge, which so is never the least
AHEAD = 4  # edges that a thread takes at once. Spare ones fill a node up to a multiple


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Side:
    """The checks or the columns, in runs of one degree.

    The edges of a run are a table with a column for each node, so neighbouring threads take
    neighbouring edges. After all runs comes one more edge, whose message is always zero.
    """

    nodes: Array  # the number that each has in the matrix
    targets: Array  # of each edge: a column's place for a check, and for a column the check's edge
    runs: tuple[tuple[int, int], ...] = dataclasses.field(metadata={"static": True})  # the shapes

    def edges_of(self, i: jax.Array) -> tuple[Integer, Integer, Integer]:
        """The start, stop and step of those of a node. Computing them spares a GPU three loads."""
        edges, first_node, first_edge = (i, i, i), 0, 0
        for degree, count in self.runs:
            own = i + (first_edge - first_node), first_edge + degree * count, count
            edges = jax.tree.map(functools.partial(jnp.where, i >= first_node), own, edges)
            first_node, first_edge = first_node + count, own[1]
        return edges

    def tables(self, edges: jax.Array) -> list[jax.Array]:
        """An array with a row for each edge, by runs."""
        *parts, _ = jnp.split(edges, np.cumsum([a * b for a, b in self.runs]))
        return [x.reshape(*run, *x.shape[1:]) for x, run in zip(parts, self.runs, strict=True)]

    def by_runs(self, nodes: jax.Array) -> list[jax.Array]:
        """The same for one with a row for each node."""
        return jnp.split(nodes, np.cumsum([count for _, count in self.runs])[:-1])


class Graph(NamedTuple):
    checks: Side
    columns: Side
    priors: Array  # of the columns, in their order here
    largest: Array  # message


def _side(pointers: np.ndarray) -> tuple[Side, np.ndarray]:
    """For a compressed matrix. Also gives the edge of each of its entries."""
    degrees = np.diff(pointers).astype(int)
    padded = np.maximum(-(-degrees // AHEAD), 1) * AHEAD
    heights, run, counts = np.unique(padded, return_inverse=True, return_counts=True)
    if (firsts := np.cumsum(np.r_[0, heights * counts]))[-1] >= 2**30:
        raise ValueError(f"h has {pointers[-1]} ones, which is too many for belief propagation")
    nodes, steps = np.argsort(padded, stable=True), counts[run]
    starts = firsts[run] + np.argsort(nodes) - (np.cumsum(counts) - counts)[run]
    owners = np.repeat(np.arange(len(degrees)), degrees)
    entries = starts[owners] + steps[owners] * (np.arange(len(owners)) - pointers[owners])
    runs = tuple(zip(heights.tolist(), counts.tolist(), strict=True))
    return Side(nodes, np.zeros(firsts[-1] + 1, int), runs), entries


def largest_message(degrees: np.ndarray) -> int:
    """A column's messages add up to under half of `CERTAIN`, so a certain one stays the last."""
    return 3 * CERTAIN // 4 // int(degrees.max(initial=1))


def graph_of(h: SciPyMatrix, priors: np.ndarray) -> Graph:
    """For SciPy's `csc_array`."""
    by_rows = type(h)((np.arange(h.nnz), h.indices, h.indptr), h.shape).tocsr()
    (checks, check_edges), (columns, column_edges) = _side(by_rows.indptr), _side(h.indptr)
    checks.targets[:], columns.targets[:] = h.shape[1], len(checks.targets) - 1
    checks.targets[check_edges] = np.argsort(columns.nodes)[by_rows.indices]
    columns.targets[column_edges[by_rows.data]] = check_edges
    with np.errstate(divide="ignore"):
        ratios = np.clip(np.rint(SCALE * (np.log1p(-priors) - np.log(priors))), -CERTAIN, CERTAIN)
    largest = largest_message(np.diff(h.indptr))

    def narrowed(x: np.ndarray) -> np.ndarray:
        """A GPU's time goes into reading these tables."""
        return x.astype(np.uint16 if x.max(initial=0) < 2**16 else np.int32)

    checks, columns = jax.tree.map(narrowed, (checks, columns))
    return Graph(
        checks, columns, ratios[columns.nodes].astype(np.int32), np.array([largest], np.int32)
    )
