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


def place_values(matrix: HostMatrix, layout: Layout, equations: Array) -> Stored:
    """A general matrix has its rows in the order of its `equations`."""
    n, rows, columns, _, _, upper = matrix
    place = np.append(inverse_of(layout.perm), np.int32(0))
    is_general = equations is not None
    row_place = np.append(inverse_of(equations[layout.perm]), np.int32(0)) if is_general else place
    r, c, ignored = row_place[rows], place[columns], rows == n
    order, ascending = _sorted_offsets(layout, r, c, ignored, is_general)
    offsets = np.full(len(rows), LARGEST_INDEX, np.int32)
    offsets[order] = ascending
    starts = np.flatnonzero(np.diff(2 * ascending + (r < c)[order], prepend=-1))
    entries, by_entry = ascending[starts], Runs.of(order, np.append(starts, [len(order)]))
    mirrored = columns if is_general else np.where(rows == columns, n, columns)
    by_row = Runs.of(*grouped(np.append(rows, mirrored), n))
    mirrors = None
    if upper is not None:
        r_upper, c_upper = place[upper[0]], place[upper[1]]
        own, wanted = _sorted_offsets(layout, r_upper, c_upper, upper[0] == n, False)
        mirrors = np.full(len(rows), len(rows), np.int32)
        mirrors[own] = order[np.searchsorted(ascending, wanted)]
    return Stored(rows, columns, offsets, r < c, entries, by_entry, by_row, mirrors)


def _sorted_offsets(
    layout: Layout, r: Array, c: Array, ignored: Array, both_halves: bool
) -> tuple[Array, Array]:
    """The order of entries by their places in the panels, and those places."""
    perm, column_ptr, row_ptr, rows, panel_ptr = layout
    n, heights = len(perm), np.diff(row_ptr)
    i, j = np.where(ignored, n, np.maximum(r, c)), np.minimum(r, c)
    order, _ = grouped(2 * i + (r < c), 2 * n) if both_halves else grouped(i, n)
    by_column, pointers = grouped(j[order], n)
    order, sizes = order[by_column], np.diff(pointers)
    fronts = owners_of(np.diff(column_ptr))
    origins = (panel_ptr - row_ptr)[fronts] + (np.arange(n) - column_ptr[fronts]) * heights[fronts]
    slots = np.searchsorted(owners_of(heights) * n + rows, np.repeat(fronts * n, sizes) + i[order])
    return order, np.repeat(origins, sizes) + slots
