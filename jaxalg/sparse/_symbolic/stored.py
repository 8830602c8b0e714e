"""The matrix as its stored values: into the panels, out of them, and times a vector."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg.sparse._maps.assembly import Layout
from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._symbolic.matrix import Matrix
from jaxalg.sparse._symbolic.runs import Runs, grouped, inverse_of, owners_of


class Stored(NamedTuple):
    """Where the stored values belong. An ignored one lies at (n, n), and past all storage."""

    rows: Any
    columns: Any
    offsets: Any
    conjugated: Any
    entries: Any  # the offsets, ascending and each once
    by_entry: Runs
    by_row: Runs  # of the values followed by their mirror images
    mirrors: Any = None  # of a full view: for each value of the upper half, one that is read for it

    def with_real_diagonal(self, values: jax.Array) -> jax.Array:
        if not jnp.iscomplexobj(values):
            return values
        return jnp.where(self.rows == self.columns, values.real.astype(values.dtype), values)

    def scatter(self, values: jax.Array, size: int) -> jax.Array:
        """Storage of this size, with the matrix in its panels."""
        sums = self.by_entry.sum(jnp.where(self.conjugated, values.conj(), values))
        storage = jnp.zeros_like(values, shape=size)
        return storage.at[self.entries].set(sums, unique_indices=True, indices_are_sorted=True)

    def gather(self, panels: jax.Array) -> jax.Array:
        """What the panels hold at the place of each value, and at its mirror image."""
        values = panels.at[self.offsets].get(mode="fill", fill_value=0)
        values = jnp.where(self.conjugated, values.conj(), values)
        return jnp.where(self.rows == self.columns, values, 2 * values)

    def times(self, values: jax.Array, x: jax.Array) -> jax.Array:
        at_columns, at_rows = (x.at[k].get(mode="clip") for k in (self.columns, self.rows))
        return self.by_row.sum(jnp.hstack([values * at_columns, values.conj() * at_rows]))


def place_values(matrix: Matrix, layout: Layout) -> Stored:
    n, rows, columns, _, upper = matrix
    place = np.append(inverse_of(layout.perm), np.int32(0))
    r, c, ignored = place[rows], place[columns], rows == n
    order, ascending = _sorted_offsets(layout, r, c, ignored)
    offsets = np.full(len(rows), LARGEST_INDEX, np.int32)
    offsets[order] = ascending
    starts = np.flatnonzero(np.diff(ascending, prepend=-1))
    entries, by_entry = ascending[starts], Runs.of(order, np.append(starts, [len(order)]))
    by_row = Runs.of(*grouped(np.append(rows, np.where(rows == columns, n, columns)), n))
    mirrors = None
    if upper is not None:
        r_upper, c_upper = place[upper[0]], place[upper[1]]
        own, wanted = _sorted_offsets(layout, r_upper, c_upper, upper[0] == n)
        mirrors = np.full(len(rows), len(rows), np.int32)
        mirrors[own] = order[np.searchsorted(ascending, wanted)]
    return Stored(rows, columns, offsets, r < c, entries, by_entry, by_row, mirrors)


def _sorted_offsets(layout: Layout, r: Any, c: Any, ignored: Any) -> tuple[Any, Any]:
    """The order of entries by their places in the panels, and those places."""
    perm, column_ptr, row_ptr, rows, panel_ptr = layout
    n, heights = len(perm), np.diff(row_ptr)
    i, j = np.where(ignored, n, np.maximum(r, c)), np.minimum(r, c)
    order, _ = grouped(i, n)
    by_column, pointers = grouped(j[order], n)
    order, sizes = order[by_column], np.diff(pointers)
    fronts = owners_of(np.diff(column_ptr))
    origins = (panel_ptr - row_ptr)[fronts] + (np.arange(n) - column_ptr[fronts]) * heights[fronts]
    slots = np.searchsorted(owners_of(heights) * n + rows, np.repeat(fronts * n, sizes) + i[order])
    return order, np.repeat(origins, sizes) + slots
