"""The matrix as its stored values: into the panels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._types import Array
from jaxalg.sparse._maps.assembly import Layout
from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._symbolic.matrix import HostMatrix
from jaxalg.sparse._symbolic.runs import Runs, grouped, inverse_of, owners_of

BATCH = 2**15  # of entries, whose search stays in the cache and takes no fresh memory


class Stored(NamedTuple):
    """Where the stored values belong. An ignored one lies at (n, n), and past all storage."""

    rows: Array
    columns: Array
    offsets: Array
    conjugated: Array
    entries: Array  # the offsets, ascending: each once, or once for each half of a general matrix
    by_entry: Runs
    by_row: Runs  # of the values followed by their mirror images
    mirrors: Array = None  # of a full view: the value that is read for each of the upper half

    def firsts(self) -> jax.Array:
        """The first value of each entry."""
        order, pointers = self.by_entry.order, self.by_entry.pointers
        starts = jnp.where(pointers[:-1] < pointers[1:], pointers[:-1], len(order))  # or padding
        return jnp.append(order, jnp.int32(len(self.rows)))[starts]

    def summed(self, values: jax.Array) -> jax.Array:
        """The same matrix, with all of a repeated entry in its first value."""
        if self.by_entry.longest <= 1:
            return values
        return jnp.zeros_like(values).at[self.firsts()].set(self.by_entry.sum(values))

    def with_real_diagonal(self, values: jax.Array) -> jax.Array:
        if not jnp.iscomplexobj(values):
            return values
        return jnp.where(self.rows == self.columns, values.real.astype(values.dtype), values)

    def scatter(self, values: jax.Array, size: int) -> jax.Array:
        """Storage of this size, with a symmetric matrix in its panels."""
        sums = self.by_entry.sum(jnp.where(self.conjugated, values.conj(), values))
        storage = jnp.zeros_like(values, shape=size)
        return storage.at[self.entries].set(sums, unique_indices=True, indices_are_sorted=True)


def values_by_row(matrix: HostMatrix) -> Runs:
    n, rows, columns, _, view, _ = matrix
    mirrored = columns if view == "general" else np.where(rows == columns, n, columns)
    return Runs.of(*grouped(np.append(rows, mirrored), n))


def place_values(matrix: HostMatrix, layout: Layout, equations: Array, by_row: Runs) -> Stored:
    """A general matrix has its rows in the order of its `equations`."""
    n, rows, columns, _, _, upper = matrix
    place = np.append(inverse_of(layout.perm), np.int32(0))
    is_general = equations is not None
    row_place = np.append(inverse_of(equations[layout.perm]), np.int32(0)) if is_general else place
    r, c = np.where(rows == n, n, row_place[rows]), place[columns]
    order, ascending = _sorted_offsets(layout, r, c, is_general)
    offsets = np.full(len(rows), LARGEST_INDEX, np.int32)
    offsets[order] = ascending
    conjugated, is_first = r < c, np.ones(len(order) + 1, bool)
    is_first[1:-1] = (ascending[1:] != ascending[:-1]) | np.diff(conjugated[order])
    by_entry = Runs.of(order, np.arange(len(is_first), dtype=np.int32)[is_first])
    mirrors = None
    if upper is not None:
        r, c = np.where(upper[0] == n, n, place[upper[0]]), place[upper[1]]
        own, wanted = _sorted_offsets(layout, r, c, False)
        mirrors = np.full(len(rows), len(rows), np.int32)
        mirrors[own] = order[np.searchsorted(ascending, wanted)]
    entries = ascending[is_first[:-1]]
    return Stored(rows, columns, offsets, conjugated, entries, by_entry, by_row, mirrors)


def _sorted_offsets(layout: Layout, r: Array, c: Array, both_halves: bool) -> tuple[Array, Array]:
    """The order of entries by their places in the panels, and those places. Row n is left out."""
    perm, column_ptr, row_ptr, rows, panel_ptr = layout
    n, heights, front_of = len(perm), np.diff(row_ptr), owners_of(np.diff(column_ptr))
    i, j = np.maximum(r, c), np.minimum(r, c)
    order, _ = grouped(2 * i + (r < c), 2 * n) if both_halves else grouped(i, n)
    order = order[grouped(j[order], n)[0]]
    origins = (panel_ptr - row_ptr)[front_of]
    origins += (np.arange(n) - column_ptr[front_of]) * heights[front_of]
    offsets = np.empty(len(order), np.int32)
    for start in range(0, len(order), BATCH):
        own = order[start : start + BATCH]
        fronts = front_of[columns := j[own]]
        first, stop = fronts[0], fronts[-1] + 1
        keys = owners_of(heights[first:stop]) * n + rows[row_ptr[first] : row_ptr[stop]]
        slots = row_ptr[first] + np.searchsorted(keys, (fronts - first) * n + i[own])
        offsets[start : start + BATCH] = origins[columns] + slots
    return order, offsets
