"""Guesses in Gram-Schmidt coordinates, where each is a sum of a few rows of one table.

Adding a lattice vector to a target leaves its residual alone. So the target, and each column times
each value, are projected and reduced once, and no guess needs a matrix product.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit
from jaxalg._checks import reals, require_type
from jaxalg._types import ArrayLike, Integer
from jaxalg.combinatorics import SparseVectors
from jaxalg.combinatorics._core import numbered, values_of
from jaxalg.lattice._babai.near.measure import measure
from jaxalg.lattice._babai.near.nearest_plane import nearest_plane
from jaxalg.lattice._babai.projected import coordinates_of
from jaxalg.lattice._babai.step import on_grid
from jaxalg.lattice._babai.targets import checked_vectors
from jaxalg.lattice._babai.ties.refine import refine
from jaxalg.lattice._basis.planes import Planes
from jaxalg.lattice._basis.prepared import PreparedBasis, checked_last
from jaxalg.lattice._exact import LARGEST, as_float64, flushed, within

MAX_WEIGHT = 24  # sums of so many rows stay within the 16 cells for which the grid has room
MAX_TABLE = 2**28  # entries, before the projection
LARGEST_SCALE = 2.0**40  # which keeps the table's errors to about 2**-12


class Guesses(NamedTuple):
    space: SparseVectors  # whose values are the numbers of the true ones
    table: jax.Array  # [n * choices + 1, k]: minus each column times each value, then the target
    planes: Planes
    threshold: jax.Array  # below every norm, unless the table is `ok`
    ok: jax.Array

    @property
    def choices(self) -> int:
        return len(values_of(self.space))

    def squared_norms(self, ranks: jax.Array) -> jax.Array:
        support, digits = self.space.unrank(ranks)
        y = self.table[support * self.choices + digits].sum(axis=1) + self.table[-1:]
        return nearest_plane(self.planes, y).summary.squared_norm


def make_guesses(
    prepared: PreparedBasis,
    target: ArrayLike,
    columns: ArrayLike,
    space: Any,
    threshold: ArrayLike,
    last: Integer,
) -> Guesses:
    last, d = checked_last(prepared, last) or prepared.shape[0], prepared.shape[1]
    require_type("space", space, SparseVectors, "make one with SparseVectors(n, weight, values)")
    target, columns = checked_vectors("target", target, d), checked_vectors("columns", columns, d)
    threshold, values = reals("threshold", threshold, finite=False), values_of(space)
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
    prepared: PreparedBasis,
    target: ArrayLike,
    columns: ArrayLike,
    space: Any,
    threshold: ArrayLike,
    last: int,
) -> Guesses:
    p, inputs = prepared._whole(last), (target, columns, values_of(space), threshold)
    target, columns, values, threshold = (flushed(as_float64(x)) for x in inputs)
    multiples = flushed(-columns[:, None] * values[None, :, None])
    rows = jnp.concatenate([lax.collapse(multiples, 0, 2), target[None]])
    y, scale = coordinates_of(p, rows)
    planes, ok = p._planes(), within(y, LARGEST).all() & (threshold == threshold)
    ok &= p._ok & planes.has_grid
    left = functools.partial(measure, p, jnp.where(ok, y, 0.0), scale)
    # Any small residual serves, so it does not matter whether ties could be told.
    _, _, residual, scale = refine(p._mu, left, y, None, LARGEST)
    ok &= (within(residual, 0.6) & within(scale, LARGEST_SCALE)).all()
    table = on_grid(jnp.where(ok, residual, 0.0), planes.grid)
    return Guesses(numbered(space), table, planes, jnp.where(ok, threshold, -1.0), ok)
