"""Babai's nearest plane: a quick pass, and more for the few targets that it leaves unsure."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, with_batch
from jaxalg.lattice import _exact
from jaxalg.lattice._exact import LARGEST, largest, power_above, tidy, with_slope, within
from jaxalg.lattice._nearest_plane import nearest_plane
from jaxalg.lattice._prepare import PreparedBasis, checked_last
from jaxalg.lattice._projected import coordinates_of, measured, solve_projected, with_slopes
from jaxalg.lattice._refine import is_sure, mend_rows, refine
from jaxalg.lattice._step import Box
from jaxalg.lattice._targets import (
    as_box,
    as_rows,
    checked_bounds,
    checked_vectors,
    is_usable,
)

QUICK_LIMBS = 2


class Nearest(NamedTuple):
    """The result of `babai` for targets of shape (..., d).

    Attributes:
        coefficients: int64[..., k], for the last k rows. By default that is all of them.
        vector: float64[..., d], `coefficients @ basis[-k:]`, which is exact for an integer basis.
        residual: float64[..., d], `targets - vector`.
        squared_norm: float64[...], of the residual. With `last`, it is that of its projection on
            those Gram-Schmidt vectors.
        ok: bool[...]. False for a target that is not finite or too large to settle exactly, or
            whose bounds hold no integer. Its coefficients and vector are then zero, and its
            squared norm is infinite.
    """

    coefficients: jax.Array
    vector: jax.Array
    residual: jax.Array
    squared_norm: jax.Array
    ok: jax.Array


def babai(
    prepared: PreparedBasis, targets: Any, *, last: int | None = None, bounds: Any = None
) -> Nearest:
    """The lattice vector that the nearest plane algorithm finds for each target. Ties go to even.

    Args:
        prepared: from `prepare`, for a basis of shape (n, d).
        targets: integers or floats of shape (..., d).
        last: takes only the steps of the last so many rows, which are the first steps.
        bounds: (low, high), each None or broadcast to the coefficients. A coefficient is clipped
            to them as it is rounded, so that the remaining steps make up for it.

    >>> from jaxalg.lattice import prepare
    >>> prepared = prepare([[2, 0], [1, 3]])
    >>> nearest = babai(prepared, [[4, 5], [0.9, 0]])
    >>> nearest.coefficients.tolist(), nearest.squared_norm.tolist()
    ([[1, 2], [0, 0]], [1.0, 0.81])
    >>> babai(prepared, [4.5, 5], bounds=(0, [7, 1])).coefficients.tolist()
    [2, 1]

    Reference: L. Babai, On Lovász' lattice reduction and the nearest lattice point problem,
    Combinatorica 6 (1986).
    """
    last = checked_last(prepared, last)
    array = checked_vectors("targets", targets, prepared.shape[1])
    box = checked_bounds(bounds, (*array.shape[:-1], last or prepared.shape[0]))
    return _babai(prepared, array, box, last)


@jit("last")
def _babai(prepared: PreparedBasis, targets: Any, bounds: Box | None, last: int | None) -> Nearest:
    p = lax.stop_gradient(prepared._last(last) if last else prepared)
    batch, smooth = targets.shape[:-1], as_rows(targets)
    rows = lax.stop_gradient(smooth)
    box = as_box(bounds, (*batch, p.shape[0]))
    if last:
        c, vector, ok, squared_norm = _solve_last(p, smooth, box)
    else:
        c, vector, ok = _solve(p, rows, box)
    residual = with_slope(jnp.where(ok[:, None], tidy(rows - vector), rows), smooth)
    if not last:
        squared_norm = _squared_norm(p, jnp.where(ok[:, None], residual, 0.0))
    results = c.astype(jnp.int64), vector, residual, jnp.where(ok, squared_norm, jnp.inf), ok
    return with_batch(batch, Nearest(*results))


def _squared_norm(p: PreparedBasis, x: jax.Array) -> jax.Array:
    exact, smooth = lax.stop_gradient(x), x
    if p._metric is not None:
        exact, smooth = _exact.matmul(exact, p._metric), x @ p._metric.sum(axis=0)
    return with_slope(_exact.squared_norm(exact), (smooth * smooth).sum(axis=1))


def _vector(p: PreparedBasis, c: jax.Array) -> jax.Array:
    return tidy(_exact.add_in_order([c @ limb for limb in p._basis]))


def _wide_vector(p: PreparedBasis, c: jax.Array) -> jax.Array:
    """Also for the huge coefficients that a short vector can have in a high dimension."""
    unit = power_above(p._largest_coefficient) / 2
    high = jnp.trunc(c * (1 / unit)) * unit
    return tidy(_vector(p, high) + _vector(p, c - high))


def _widest(p: PreparedBasis) -> jax.Array:
    """The bound on coefficients for `_wide_vector`. A real basis would round where sums cancel."""
    is_integral, bound = len(p._basis) == 1, p._largest_coefficient
    return jnp.clip(bound * bound / 2, bound, LARGEST) if is_integral else bound


def _with_vector(p: PreparedBasis, c: jax.Array, ok: jax.Array) -> tuple[jax.Array, ...]:
    vector = _wide_vector(p, c)
    ok = ok[:, None] & within(c, _widest(p)) & within(vector, 2 * LARGEST)
    return jnp.where(ok, c, 0.0), jnp.where(ok, vector, 0.0), ok[:, 0]


def _solve_last(p: PreparedBasis, targets: jax.Array, box: Box | None) -> tuple[jax.Array, ...]:
    """In coordinates, since along the other rows the residual grows with the coefficients."""
    smooth, scale = coordinates_of(p, targets)
    y = lax.stop_gradient(smooth)
    found = solve_projected(p, y, scale, box)
    c, vector, ok = _with_vector(p, found.coefficients.astype(jnp.float64), found.ok)
    return c, vector, ok, with_slopes(p, smooth, measured(p, y, c, ok)).squared_norm


def _solve(p: PreparedBasis, targets: jax.Array, box: Box | None) -> tuple[jax.Array, ...]:
    """Babai's coefficients as float64, their vector, and where they are known."""
    planes, ok, d = p._planes(), is_usable(targets, box), targets.shape[1]
    c, _, tally = nearest_plane(planes, _exact.matmul(targets, p._projection, QUICK_LIMBS), box)
    # Each of the d products lacks what lies below the limbs of both its factors.
    lack = 4 * d * 2.0 ** (-QUICK_LIMBS * _exact.limb_bits(d)) * jnp.abs(p._projection[0]).max()
    error = power_above(largest(targets))[:, 0] * power_above(lack)
    exact = ok & (tally.largest < jnp.minimum(planes.largest_step, p._largest_coefficient) - 1)
    c = jnp.where(exact[:, None], c, 0).astype(jnp.float64)

    def mend(found: Any, targets: jax.Array, box: Box | None) -> Any:
        def measure(c: jax.Array) -> tuple[jax.Array, jax.Array]:
            residual = targets - _wide_vector(p, c)
            bound = power_above(jnp.maximum(largest(residual), p._radius / 2))
            return _exact.matmul(residual, p._projection), bound * p._sensitivity[None]

        return _with_vector(p, *refine(planes, measure, found[0], box, _widest(p)))

    pending = ok & ~(exact & is_sure(planes, tally, error))
    return mend_rows(pending, mend, (c, _vector(p, c), ok), targets, box)
