"""Babai's nearest plane: a quick pass, and more for the few targets that it leaves unsure."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, merge_batches, with_batch
from jaxalg.lattice import _exact
from jaxalg.lattice._babai.nearest_plane import nearest_plane
from jaxalg.lattice._babai.pending import correct_rows
from jaxalg.lattice._babai.projected import (
    coordinates_of,
    measure,
    projected_result,
    solve_projected,
    with_derivatives,
)
from jaxalg.lattice._babai.refine import TIE, is_sure, refine
from jaxalg.lattice._babai.remainder import remainder, squared_length, vector_of
from jaxalg.lattice._babai.step import Box
from jaxalg.lattice._babai.targets import (
    as_box,
    as_rows,
    checked_bounds,
    checked_vectors,
    is_usable,
)
from jaxalg.lattice._basis.prepare import PreparedBasis, checked_last
from jaxalg.lattice._exact import LARGEST, flushed, largest, power_above, with_derivative_of, within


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

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> nearest = babai(prepare([[2, 0], [1, 3]]), [[4, 5], [0.5, 0]])
        >>> nearest.vector.tolist(), nearest.residual.tolist()
        ([[4.0, 6.0], [0.0, 0.0]], [[0.0, -1.0], [0.5, 0.0]])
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

    Returns:
        For each target, the vector, its coefficients, and what is left.

    Raises:
        ValueError: if a shape does not fit, a target on the host is not finite, or bounds on the
            host hold no integer.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> prepared = prepare([[2, 0], [1, 3]])
        >>> nearest = babai(prepared, [[4, 5], [0.9, 0]])
        >>> nearest.coefficients.tolist(), nearest.squared_norm.tolist()
        ([[1, 2], [0, 0]], [1.0, 0.81])
        >>> babai(prepared, [4.5, 5], bounds=(0, [7, 1])).coefficients.tolist()
        [2, 1]

    References:
        L. Babai, On Lovász' lattice reduction and the nearest lattice point problem,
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
    box = as_box(bounds, (*batch, p.shape[0]))
    if last:
        return with_batch(batch, _solve_last(p, smooth, box))
    found = _solve(p, lax.stop_gradient(smooth), box)
    residual = with_derivative_of(found.residual, smooth)
    known = jnp.where(found.ok[:, None], residual, 0.0)
    known = known if p._metric is None else known @ p._metric.sum(axis=0)
    squared_norm = with_derivative_of(found.squared_norm, (known * known).sum(axis=1))
    return with_batch(batch, found._replace(residual=residual, squared_norm=squared_norm))


def _wide_vector(p: PreparedBasis, c: jax.Array) -> jax.Array:
    """Also for the huge coefficients that a short vector can have in a high dimension."""
    unit = power_above(p._largest_coefficient) / 2
    high = jnp.trunc(c * (1 / unit)) * unit
    return flushed(vector_of(p, high) + vector_of(p, c - high))


def _widest(p: PreparedBasis) -> jax.Array:
    """The bound on coefficients for `_wide_vector`. A real basis would round where sums cancel."""
    is_integral, bound = len(p._basis) == 1, p._largest_coefficient
    return jnp.clip(bound * bound / 2, bound, LARGEST) if is_integral else bound


def _reach(p: PreparedBasis, target: jax.Array, residual: jax.Array) -> jax.Array:
    """What scales the errors of a residual of this size. A real basis rounds the vector as well."""
    reach = jnp.maximum(residual, p._radius / 2)
    return reach if len(p._basis) == 1 else jnp.maximum(reach, target / 8)


def _completed(p: PreparedBasis, targets: jax.Array, c: jax.Array, ok: jax.Array) -> Nearest:
    vector = _wide_vector(p, c)
    ok = ok[:, None] & within(c, _widest(p)) & within(vector, 2 * LARGEST)
    c, vector, rest = (jnp.where(ok, x, 0.0) for x in (c, vector, flushed(targets - vector)))
    squared_norm = jnp.where(ok[:, 0], squared_length(p, rest), jnp.inf)
    residual = jnp.where(ok, rest, targets)
    return Nearest(c.astype(jnp.int64), vector, residual, squared_norm, ok[:, 0])


def _solve_last(p: PreparedBasis, targets: jax.Array, box: Box | None) -> Nearest:
    """In coordinates, since along the other rows the residual grows with the coefficients."""
    smooth, scale = coordinates_of(p, targets)
    y = lax.stop_gradient(smooth)
    projected = solve_projected(p, y, scale, box)
    c = projected.coefficients.astype(jnp.float64)
    found = _completed(p, lax.stop_gradient(targets), c, projected.ok)
    residual, _ = measure(p, y, scale, c)  # free of the errors of the grid
    projected = with_derivatives(p, smooth, projected_result(p, y, c, residual, found.ok))
    residual = with_derivative_of(found.residual, targets)
    return found._replace(residual=residual, squared_norm=projected.squared_norm)


@merge_batches
def _solve(p: PreparedBasis, targets: jax.Array, box: Box | None) -> Nearest:
    """The quick pass projects in plain floats, and is sure where their errors cannot matter."""
    planes, d = p._planes(), targets.shape[1]
    c, _, summary = nearest_plane(planes, targets @ p._projection.sum(axis=0), box, careful=True)
    vector, residual, squared_norm, size, residual_size = remainder(p, targets, c)

    def correct(targets: jax.Array, box: Box | None) -> Nearest:
        usable = is_usable(targets, box)
        known = jnp.where(usable[:, None], targets, 0.0)

        def left(c: jax.Array) -> tuple[jax.Array, jax.Array]:
            residual = known - _wide_vector(p, c)
            bound = power_above(_reach(p, largest(known), largest(residual)))
            return _exact.matmul(residual, p._projection), bound * p._sensitivity[None]

        c, ok, _, _ = refine(planes, left, targets, box, _widest(p))
        return _completed(p, targets, c, ok & usable)

    # Errors of the coordinates. Each is a float sum of d products, with a projection that was
    # rounded too: d + 8 roundings of the target's size, times the 1-norm of the projection's
    # column. `correct` measures at up to twice the reach, so its three ties are under eight of
    # these. And the pass takes 1 + mu for basis @ projection, which is off by the defect.
    roundings, ties = (d + 8) * 2.0**-53 * size, 8 * TIE * _reach(p, size, residual_size)
    error = (roundings + ties) * p._sensitivity.max() + (summary.largest + 1) * p._defect
    # The vectors are exact, and so would be those that `refine` passes on its way.
    fits = summary.largest + planes.largest_step / 8 < p._largest_coefficient / 2
    sure = is_sure(planes, summary, error) & fits & (size + residual_size < LARGEST)
    if box:
        sure &= (box.low <= box.high).all(axis=1)
    return correct_rows(
        ~sure, correct, Nearest(c, vector, residual, squared_norm, sure), targets, box
    )
