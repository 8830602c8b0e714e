"""Gram-Schmidt coordinates, and Babai's nearest plane for targets that are given in them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit
from jaxalg._checks import reals
from jaxalg.lattice import _exact
from jaxalg.lattice._exact import LARGEST, largest, power_above, tidy, with_slope, within
from jaxalg.lattice._nearest_plane import nearest_plane
from jaxalg.lattice._prepare import PreparedBasis, checked_last
from jaxalg.lattice._refine import is_sure, mend_rows, refine
from jaxalg.lattice._step import Box
from jaxalg.lattice._targets import (
    as_box,
    as_rows,
    checked_bounds,
    checked_vectors,
    is_usable,
    with_batch,
)


class ProjectedNearest(NamedTuple):
    """The result of `babai_projected` for coordinates of shape (..., k).

    Attributes:
        coefficients: int64[..., k], for the last k rows.
        residual: float64[..., k], the coordinates of what is left.
        squared_norm: float64[...], the sum of `(residual * profile[-k:])**2`.
        ok: bool[...], as in `Nearest`.
    """

    coefficients: jax.Array
    residual: jax.Array
    squared_norm: jax.Array
    ok: jax.Array


def project(prepared: PreparedBasis, targets: Any, *, last: int | None = None) -> jax.Array:
    """The coordinates <t, b*> / <b*, b*> of targets along all Gram-Schmidt vectors, or the last.

    They are NaN for a target on a device that is not finite, or has an entry of 2**52 or more.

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
    projection, smooth = lax.stop_gradient(prepared._last(last)._projection), as_rows(targets)
    rows = lax.stop_gradient(smooth)
    exact = jnp.where(within(rows, LARGEST), tidy(_exact.matmul(rows, projection)), jnp.nan)
    return with_batch(targets.shape[:-1], with_slope(exact, smooth @ projection.sum(axis=0)))


@jit()
def _babai_projected(prepared: PreparedBasis, y: Any, bounds: Box | None) -> ProjectedNearest:
    p, smooth = lax.stop_gradient(prepared._last(y.shape[-1])), as_rows(y)
    found = _solve(p, lax.stop_gradient(smooth), as_box(bounds, y.shape))
    residual = with_slope(found.residual, smooth)
    scaled = jnp.where(found.ok[:, None], residual, 0.0) * p._lengths[None]
    squared_norm = with_slope(found.squared_norm, (scaled * scaled).sum(axis=1))
    return with_batch(y.shape[:-1], found._replace(residual=residual, squared_norm=squared_norm))


def _solve(p: PreparedBasis, y: jax.Array, box: Box | None) -> ProjectedNearest:
    planes, k = p._planes(), y.shape[1]
    c, residual, tally = nearest_plane(planes, y, box)

    def mend(found: ProjectedNearest, exact: jax.Array, y: jax.Array, box: Box | None) -> Any:
        bounds = power_above(jnp.maximum(largest(p._mu.T).T, 1))
        mu = _exact.split(p._mu, bounds, _exact.limb_bits(k), _exact.LIMBS)
        # A column's 1-norm, from its first limb, so that the sum is exact.
        weights = power_above(1 + jnp.abs(mu[0]).sum(axis=0, keepdims=True))
        usable = is_usable(y, box)[:, None]

        def measure(c: jax.Array) -> tuple[jax.Array, jax.Array]:
            size = power_above(jnp.maximum(jnp.maximum(largest(y), largest(c)), 1))
            return jnp.where(usable, y - c - _exact.matmul(c, mu), 0.0), size * weights

        start = jnp.where(exact[:, None] & usable, found.coefficients, 0).astype(jnp.float64)
        c, ok = refine(planes, measure, start, box, LARGEST)
        ok = ok[:, None] & usable
        residual = jnp.where(ok, tidy(measure(c)[0]), y)
        norm = _exact.squared_norm(tidy(jnp.where(ok, residual, 0.0) * p._lengths[None]))
        c = jnp.where(ok, c, 0.0).astype(jnp.int64)
        return ProjectedNearest(c, residual, jnp.where(ok[:, 0], norm, jnp.inf), ok[:, 0])

    sure = is_sure(planes, tally)
    if box:
        sure &= (box.low <= box.high).all(axis=1)
    found = ProjectedNearest(c, residual, tally.squared_norm, sure)
    return mend_rows(~sure, mend, found, tally.largest < planes.largest_step - 1, y, box)
