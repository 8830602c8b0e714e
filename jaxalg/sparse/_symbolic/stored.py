"""The matrix as its stored values: into the panels, out of them, and times a vector."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg.sparse._maps.assembly import Layout, locate
from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._maps.sort import sort_by
from jaxalg.sparse._symbolic.matrix import Matrix
from jaxalg.sparse._symbolic.runs import Runs, grouped, inverse_of, owners_of, padded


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
    """A host step, by the search and the sort of the maps. Their checks would only slow it."""
    n, rows, columns, _ = matrix
    place = np.append(inverse_of(layout.perm), np.int32(0))
    r, c, ignored = place[rows], place[columns], rows == n
    supernodes = owners_of(np.diff(layout.column_ptr))
    found = _sorted_offsets(padded(ignored, 1), *jax.tree.map(padded, (layout, supernodes, r, c)))
    by_row = Runs.of(*grouped(np.append(rows, np.where(rows == columns, n, columns)), n))
    count = len(rows) - np.count_nonzero(ignored)
    offsets, ascending, order = (np.asarray(x)[: len(rows)] for x in found)
    starts = np.flatnonzero(np.diff(ascending[:count], prepend=np.int32(-1)))
    by_entry = Runs.of(order[:count], np.append(starts, [count]))
    return Stored(rows, columns, offsets, r < c, ascending[starts], by_entry, by_row)


@jit()
def _sorted_offsets(
    ignored: Any, layout: Layout, supernodes: Any, r: Any, c: Any
) -> tuple[jax.Array, ...]:
    offsets = jnp.where(ignored, LARGEST_INDEX, locate(layout, supernodes, r, c)[0])
    return offsets, *sort_by(offsets, jnp.arange(len(offsets), dtype=jnp.int32), 31)
