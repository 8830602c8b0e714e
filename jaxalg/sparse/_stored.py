"""The matrix as its stored values: into the panels, out of them, and times a vector."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg.sparse._assembly import Layout, assembly_map, group_assembly_map
from jaxalg.sparse._input import View
from jaxalg.sparse._matrix import Matrix
from jaxalg.sparse._runs import LEAST_PADDED, Runs, grouped, padded


class Stored(NamedTuple):
    """Where the stored values belong. An ignored one lies at (n, n), and past all storage."""

    rows: Any
    columns: Any
    offsets: Any
    conjugated: Any
    entries: Any  # the offsets, ascending and each once
    by_entry: Runs
    by_row: Runs  # of the values followed by their mirror images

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
    """A host step, by way of the maps."""
    n, rows, columns, view = matrix
    read, indptr = grouped(rows, n)
    wide, count = _padded_layout(layout), len(read)
    indptr = np.pad(indptr, (0, len(wide.perm) - n), "edge")
    maps = _maps(indptr, padded(columns[read], 0), wide, view)  # which run during the next line
    by_row = Runs.of(*grouped(np.append(rows, np.where(rows == columns, n, columns)), n))
    places, flags, order = (np.asarray(x)[:count] for x in maps)
    offsets, conjugated = np.full_like(rows, 2**31 - 1), np.zeros(len(rows), bool)
    offsets[read], conjugated[read], order = places, flags, read[order]
    ascending = offsets[order]
    starts = np.flatnonzero(np.diff(ascending, prepend=np.int32(-1)))
    by_entry = Runs.of(order, np.append(starts, len(order)))
    return Stored(rows, columns, offsets, conjugated, ascending[starts], by_entry, by_row)


@jit("view")
def _maps(indptr: Any, indices: Any, layout: Layout, view: View) -> tuple[jax.Array, ...]:
    assembly = assembly_map(indptr, indices, layout, view=view, hermitian=True)
    groups = group_assembly_map(assembly, layout.panel_ptr)
    return assembly.offsets, assembly.conjugated, groups.order


def _padded_layout(layout: Layout) -> Layout:
    """With more columns, which a supernode of no rows owns."""
    perm = np.append(layout.perm, np.arange(len(layout.perm), LEAST_PADDED)).astype(np.int32)
    row_ptr, panel_ptr = (padded(np.append(x, x[-1])) for x in (layout.row_ptr, layout.panel_ptr))
    column_ptr = padded(np.append(layout.column_ptr, len(perm)))
    return Layout(perm, column_ptr, row_ptr, padded(layout.rows, 0), panel_ptr)
