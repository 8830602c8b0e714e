"""Guesses in Gram-Schmidt coordinates, where each is a sum of a few rows of one table.

Adding a lattice vector to a target leaves its residual alone. So the target, and each column times
each value, are reduced and projected once, and no guess needs a matrix product.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit
from jaxalg._checks import reals, require_type
from jaxalg.combinatorics import Product, SparseVectors
from jaxalg.lattice import _exact
from jaxalg.lattice._babai import lattice_vector, solve
from jaxalg.lattice._exact import as_float64, tidy
from jaxalg.lattice._nearest_plane import nearest_plane
from jaxalg.lattice._prepare import PreparedBasis, checked_last
from jaxalg.lattice._step import Planes, on_grid
from jaxalg.lattice._targets import checked_vectors

MAX_WEIGHT = 24  # sums of so many rows stay within the 16 cells for which the grid has room
MAX_TABLE = 2**28  # entries, before the projection


class Guesses(NamedTuple):
    space: SparseVectors  # whose values are the numbers of the true ones
    table: jax.Array  # [n * choices + 1, k]: minus each column times each value, then the target
    planes: Planes
    threshold: jax.Array  # below every norm, unless the table is `ok`
    ok: jax.Array

    @property
    def choices(self) -> int:
        return len(self.space._tables[1]._tables)

    def squared_norms(self, ranks: jax.Array) -> jax.Array:
        support, digits = self.space.unrank(ranks)
        y = self.table[support * self.choices + digits].sum(axis=1) + self.table[-1:]
        return nearest_plane(self.planes, y).tally.squared_norm


def make_guesses(
    prepared: PreparedBasis, target: Any, columns: Any, space: Any, threshold: Any, last: Any
) -> Guesses:
    last, d = checked_last(prepared, last) or prepared.shape[0], prepared.shape[1]
    require_type("space", space, SparseVectors, "make one with SparseVectors(n, weight, values)")
    target, columns = checked_vectors("target", target, d), checked_vectors("columns", columns, d)
    threshold, values = reals("threshold", threshold, finite=False), space._tables[1]._tables
    reals("the values of space", values)
    if target.ndim != 1 or threshold.ndim or values.ndim != 1:
        raise ValueError("a search takes one target, space and threshold: map over more with vmap")
    if columns.shape != (space.n, d):
        raise ValueError(
            f"columns needs a row for each place of a guess, {(space.n, d)}, not {columns.shape}"
        )
    if MAX_WEIGHT < space.weight <= space.n:
        raise ValueError(f"a guess has a weight of at most {MAX_WEIGHT}, not {space.weight}")
    if columns.size * values.size > MAX_TABLE:
        raise ValueError("the entries of columns times the number of values must be at most 2**28")
    return _guesses(*lax.stop_gradient((prepared, target, columns, space, threshold)), last)


@jit("last")
def _guesses(
    prepared: PreparedBasis, target: Any, columns: Any, space: Any, threshold: Any, last: int
) -> Guesses:
    p, (supports, tuples) = prepared._last(last), space._tables
    target, columns, values, threshold = map(
        as_float64, (target, columns, tuples._tables, threshold)
    )
    multiples = tidy(-columns[:, None] * values[None, :, None])
    rows = jnp.concatenate([lax.collapse(multiples, 0, 2), target[None]])
    c, ok = solve(p, rows, None)
    planes, ok = p._planes(), ok.all() & (threshold == threshold)
    residual = jnp.where(ok, rows - lattice_vector(p, c), 0.0)
    table = on_grid(_exact.matmul(residual, p._projection), planes.grid)
    digits = Product(jnp.arange(len(values), dtype=jnp.int32), space.weight)
    numbered = SparseVectors._rebuild(None, [(supports, digits)])
    return Guesses(numbered, table, planes, jnp.where(ok, threshold, -1.0), ok)
