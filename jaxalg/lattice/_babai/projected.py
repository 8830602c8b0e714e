"""Gram-Schmidt coordinates, and Babai's nearest plane for targets that are given in them."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, merge_batches, with_batch
from jaxalg._checks import reals
from jaxalg.lattice import _exact
from jaxalg.lattice._babai.nearest_plane import nearest_plane
from jaxalg.lattice._babai.pending import correct_rows
from jaxalg.lattice._babai.refine import TIE, is_sure, refine
from jaxalg.lattice._babai.step import Box, on_grid
from jaxalg.lattice._babai.targets import (
    as_box,
    as_rows,
    checked_bounds,
    checked_vectors,
    is_usable,
)
from jaxalg.lattice._basis.prepare import PreparedBasis, checked_last
from jaxalg.lattice._exact import LARGEST, flushed, largest, power_above, with_derivative_of, within


class ProjectedNearest(NamedTuple):
    """The result of `babai_projected` for coordinates of shape (..., k).

    Attributes:
        coefficients: int64[..., k], for the last k rows.
        residual: float64[..., k], the coordinates of what is left.
        squared_norm: float64[...], the sum of `(residual * profile[-k:])**2`.
        ok: bool[...], as in `Nearest`.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> nearest = babai_projected(prepare([[2, 0], [1, 4]]), [0.25, 0.0])
        >>> float(nearest.squared_norm), bool(nearest.ok)
        (0.25, True)
    """

    coefficients: jax.Array
    residual: jax.Array
    squared_norm: jax.Array
    ok: jax.Array


def project(prepared: PreparedBasis, targets: Any, *, last: int | None = None) -> jax.Array:
    """The coordinates `<t, b*> / <b*, b*>` of targets t along the Gram-Schmidt vectors.

    Args:
        prepared: from `prepare`, for a basis of shape (n, d).
        targets: integers or floats of shape (..., d).
        last: takes only the last so many Gram-Schmidt vectors.

    Returns:
        float64[..., n], or [..., last]. They are NaN for a target on a device that is not finite,
        and for one that has an entry of 2**52 or more.

    Raises:
        ValueError: if the shape does not fit, or a target on the host is not finite.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> project(prepare([[2, 0], [1, 4]]), [3, 5]).tolist()
        [1.5, 1.25]
    """
    last = checked_last(prepared, last) or prepared.shape[0]
    return _project(prepared, checked_vectors("targets", targets, prepared.shape[1]), last)


def babai_projected(
    prepared: PreparedBasis, coordinates: Any, *, bounds: Any = None
) -> ProjectedNearest:
    """`babai` for targets that are projected already, on the last k Gram-Schmidt vectors.

    Args:
        prepared: from `prepare`.
        coordinates: shape (..., k), as from `project`.
        bounds: as for `babai`.

    Returns:
        For each target, the coefficients of the last k rows, and the coordinates of what is left.

    Raises:
        ValueError: as `babai` does.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> nearest = babai_projected(prepare([[2, 0], [1, 4]]), [1.5, 1.25])
        >>> nearest.coefficients.tolist(), nearest.residual.tolist(), float(nearest.squared_norm)
        ([1, 1], [0.0, 0.25], 1.0)
    """
    checked_last(prepared, None)
    array, n = reals("coordinates", coordinates), prepared.shape[0]
    if not (array.ndim and 1 <= array.shape[-1] <= n):
        raise ValueError(f"coordinates must have shape (..., k), 1 <= k <= {n}, not {array.shape}")
    return _babai_projected(prepared, array, checked_bounds(bounds, array.shape))


@jit("last")
def _project(prepared: PreparedBasis, targets: Any, last: int) -> jax.Array:
    y, _ = coordinates_of(lax.stop_gradient(prepared._last(last)), as_rows(targets))
    return with_batch(targets.shape[:-1], y)


@jit()
def _babai_projected(prepared: PreparedBasis, y: Any, bounds: Box | None) -> ProjectedNearest:
    p, rows = lax.stop_gradient(prepared._last(y.shape[-1])), as_rows(y)
    found = solve_projected(p, lax.stop_gradient(rows), jnp.zeros((1, 1)), as_box(bounds, y.shape))
    return with_batch(y.shape[:-1], with_derivatives(p, rows, found))


def coordinates_of(p: PreparedBasis, targets: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The coordinates of rows, and a column of powers of two that scale their errors."""
    rows = lax.stop_gradient(targets)
    usable = within(rows, LARGEST)
    y = jnp.where(usable, flushed(_exact.matmul(rows, p._projection)), jnp.nan)
    scale = jnp.where(usable, power_above(largest(rows)) * p._sensitivity.max(), 0.0)
    return with_derivative_of(y, targets @ p._projection.sum(axis=0)), scale


def measure(
    p: PreparedBasis, y: jax.Array, scale: jax.Array, c: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The coordinates that c leaves of y, and the scale of their errors, given that of y's."""
    bounds = power_above(jnp.maximum(largest(p._mu.T).T, 1))
    mu = _exact.split(p._mu, bounds, _exact.limb_bits(len(p._mu)), _exact.LIMBS)
    size = power_above(jnp.maximum(jnp.maximum(largest(y), largest(c)), 1))
    return flushed(y - c - _exact.matmul(c, mu)), jnp.maximum(size * p._spreads[None], scale)


def projected_result(
    p: PreparedBasis, y: jax.Array, c: jax.Array, residual: jax.Array, ok: jax.Array
) -> ProjectedNearest:
    squared_norm = _exact.row_sums(residual * residual * p._planes().weights[None])
    c, residual = jnp.where(ok[:, None], c, 0.0), jnp.where(ok[:, None], residual, y)
    return ProjectedNearest(c.astype(jnp.int64), residual, jnp.where(ok, squared_norm, jnp.inf), ok)


def with_derivatives(p: PreparedBasis, y: jax.Array, found: ProjectedNearest) -> ProjectedNearest:
    residual = with_derivative_of(found.residual, y)
    scaled = jnp.where(found.ok[:, None], residual, 0.0) * p._lengths[None]
    squared_norm = with_derivative_of(found.squared_norm, (scaled * scaled).sum(axis=1))
    return found._replace(residual=residual, squared_norm=squared_norm)


@merge_batches
def solve_projected(
    p: PreparedBasis, y: jax.Array, scale: jax.Array, box: Box | None
) -> ProjectedNearest:
    """A quick pass, and more for the few targets that it leaves unsure."""
    planes = p._planes()
    c, residual, summary = nearest_plane(planes, y, box, careful=True, rest=True)

    def correct(y: jax.Array, scale: jax.Array, box: Box | None) -> ProjectedNearest:
        usable = is_usable(y, box)
        known = jnp.where(usable[:, None], y, 0.0)
        left = functools.partial(measure, p, known, scale)
        c, ok, residual, _ = refine(planes, left, y, box, LARGEST)
        # Where another device's quick pass may have been sure, its bits are the result.
        start = on_grid(y, planes.grid)
        z = start - c @ on_grid(planes.mu, planes.grid)
        quick = within(start, planes.largest_step)
        quick &= within(z, planes.largest_step) & within(c, planes.largest_step)
        return projected_result(p, y, c, jnp.where(quick, flushed(z - c), residual), ok & usable)

    # `measure` takes the scale of y where that is the larger, so its three ties count too.
    sure = is_sure(planes, summary, 3 * TIE * scale[:, 0])
    if box:
        sure &= (box.low <= box.high).all(axis=1)
    found = ProjectedNearest(c, residual, summary.squared_norm, sure)
    return correct_rows(~sure, correct, found, y, scale, box)
