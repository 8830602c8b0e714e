"""Gram-Schmidt coordinates, and Babai's nearest plane for targets that are given in them."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, merge_batches, vary_like, with_batch
from jaxalg._checks import reals
from jaxalg._types import ArrayLike, Tree
from jaxalg.lattice import _exact
from jaxalg.lattice._babai.near.measure import measure, measure_all, weighted_norm
from jaxalg.lattice._babai.near.nearest_plane import nearest_plane, rough_pass
from jaxalg.lattice._babai.pending import are_many, correct_rows, only_if
from jaxalg.lattice._babai.step import Box, drift, on_grid
from jaxalg.lattice._babai.targets import (
    as_box,
    as_rows,
    checked_bounds,
    checked_vectors,
    is_solvable,
    is_usable,
)
from jaxalg.lattice._babai.ties.refine import TIE, is_sure, refine
from jaxalg.lattice._basis.prepared import PreparedBasis, checked_last
from jaxalg.lattice._exact import (
    LARGEST,
    differentiable_norm,
    flushed,
    largest,
    power_above,
    with_derivative_of,
    within,
)

GLANCE = 8  # coordinates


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


def project(prepared: PreparedBasis, targets: ArrayLike, *, last: int | None = None) -> jax.Array:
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
    prepared: PreparedBasis, coordinates: ArrayLike, *, bounds: Any = None
) -> ProjectedNearest:
    """`babai` for targets that are projected already, on the last k Gram-Schmidt vectors.

    Ties are those of `babai` with `last`. The recurrence runs on a grid whose step g is a power of
    two: about 2**-34 for 80 rows of a reduced basis, and coarser for more. For coefficients c, that
    moves each coordinate of the residual by at most g (1 + sum |c|) / 2, unless the target is far.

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
def _project(prepared: PreparedBasis, targets: ArrayLike, last: int) -> jax.Array:
    rows = as_rows(targets)
    y, _ = coordinates_of(lax.stop_gradient(prepared)._whole(last), lax.stop_gradient(rows))
    y = with_derivative_of(y, rows @ prepared._plain(last).projection)
    return with_batch(targets.shape[:-1], y)


@jit()
def _babai_projected(prepared: PreparedBasis, y: Any, bounds: Box | None) -> ProjectedNearest:
    p, rows = lax.stop_gradient(prepared)._whole(y.shape[-1]), as_rows(y)
    found = _solve_on_grid(p, lax.stop_gradient(rows), as_box(bounds, y.shape))

    plain, c = prepared._plain(y.shape[-1]), found.coefficients.astype(float)
    residual = with_derivative_of(found.residual, rows - c - c @ plain.mu)
    scaled = jnp.where(found.ok[:, None], residual, 0.0) * plain.lengths[None]
    squared_norm = differentiable_norm(found.squared_norm, scaled, None)
    return with_batch(y.shape[:-1], found._replace(residual=residual, squared_norm=squared_norm))


def coordinates_of(p: PreparedBasis, rows: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The coordinates of rows, and a column of powers of two that scale their errors."""
    usable = within(rows, LARGEST) & p._ok
    y = jnp.where(usable, flushed(_exact.matmul(rows, p._projection)), jnp.nan)
    return y, jnp.where(usable, power_above(largest(rows)) * p._sensitivity.max(), 0.0)


def _tie_nearby(p: PreparedBasis, size: jax.Array) -> jax.Array:
    """The widest tie of `measure` in the cells around coordinates and coefficients of this size.

    Their coefficients exceed ours by no more than the growth of the inverse of 1 + mu, and
    `prepare` makes the largest step 16 times that.
    """
    planes = p._planes()
    growth = jnp.where(planes.has_grid, planes.largest_step / 16, LARGEST)
    return TIE * p._spreads.max() * power_above(size + growth)


def _result(
    p: PreparedBasis, y: jax.Array, c: jax.Array, residual: jax.Array, ok: jax.Array
) -> ProjectedNearest:
    squared_norm = weighted_norm(p._planes().weights, residual)
    c, residual = jnp.where(ok[:, None], c, 0.0), jnp.where(ok[:, None], residual, y)
    return ProjectedNearest(c.astype(jnp.int64), residual, jnp.where(ok, squared_norm, jnp.inf), ok)


def _refined(
    p: PreparedBasis, y: jax.Array, scale: jax.Array, box: Box | None
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The coefficients, the residual and `ok`, by the slow way that every device takes alike."""
    usable = is_usable(p, y, box)
    left = functools.partial(measure, p, jnp.where(usable[:, None], y, 0.0), scale)
    c, ok, residual, _ = refine(p._mu, left, y, box, LARGEST)
    return c, residual, ok & usable


def _guessed(
    p: PreparedBasis, y: jax.Array, scale: jax.Array, box: Box | None
) -> tuple[ProjectedNearest, jax.Array]:
    """Plain floats guess, and are `ok` if the residual proves them right. Also gives their size."""
    c, _, summary = rough_pass(p._planes(), y, box)
    residual, squared_norm, deviation = measure_all(p, y, c, box)
    tie = jnp.maximum(_tie_nearby(p, summary.largest), TIE * scale[:, 0])
    sure = is_sure(deviation, tie, tie) & (summary.largest < LARGEST) & is_solvable(p, box)
    return ProjectedNearest(c, residual, squared_norm, sure), summary.largest


@merge_batches
def solve_measured(
    p: PreparedBasis, y: jax.Array, scale: jax.Array, box: Box | None
) -> ProjectedNearest:
    """With a residual that is free of the errors of the grid."""

    def correct(
        p: PreparedBasis, y: jax.Array, scale: jax.Array, box: Box | None
    ) -> ProjectedNearest:
        return _result(p, y, *_refined(p, y, scale, box))

    found, _ = _guessed(p, y, scale, box)
    return correct_rows(~found.ok, correct, found, p, y, scale, box)


def pass_on_grid(p: PreparedBasis, y: jax.Array, box: Box | None) -> tuple[ProjectedNearest, Any]:
    """One pass, which is `ok` where it is sure, and the rows that are too far for it."""
    planes = p._planes()
    c, residual, summary = nearest_plane(planes, y, box, careful=True, rest=True)
    exact = summary.largest < planes.largest_step - 1  # a coefficient can exceed its coordinate
    # The deviation allows for mu's drift, and y has moved to the grid by under a unit.
    sure = exact & is_sure(summary.deviation, planes.grid, _tie_nearby(p, summary.largest))
    found = ProjectedNearest(c, residual, summary.squared_norm, sure & is_solvable(p, box))
    return found, ~exact & (summary.largest < LARGEST) & planes.has_grid


def _pass_unless_far(p: PreparedBasis, y: jax.Array, box: Box | None) -> Tree:
    """A glance may show that a pass would be in vain. The kernel takes its own."""
    planes = p._planes()
    too_far = (largest(y[:, -GLANCE:])[:, 0] >= planes.largest_step) & planes.has_grid
    unsolved = ProjectedNearest(jnp.zeros_like(y, jnp.int64), y, y[:, 0], jnp.zeros_like(too_far))
    skipped = vary_like((unsolved, too_far), (p, y, box))
    return lax.cond(are_many(~too_far), lambda: pass_on_grid(p, y, box), lambda: skipped)


@merge_batches
def _solve_on_grid(p: PreparedBasis, y: jax.Array, box: Box | None) -> ProjectedNearest:
    """A near target has the residual of the pass on the grid, and a far one a measured residual."""

    def finish(found: ProjectedNearest, p: PreparedBasis, too_far: jax.Array) -> ProjectedNearest:
        found = only_if(are_many(too_far), _take_far, found, p, y, box)
        return correct_rows(~found.ok, _correct_on_grid, found, p, y, box)

    found, too_far = lax.platform_dependent(p, y, box, cpu=_pass_unless_far, default=pass_on_grid)
    return only_if(~found.ok.all(), finish, found, p, too_far)


def _take_far(
    near: ProjectedNearest, p: PreparedBasis, y: jax.Array, box: Box | None
) -> ProjectedNearest:
    def restore_near(far: ProjectedNearest, p: PreparedBasis, y: jax.Array) -> ProjectedNearest:
        """By a second pass: to keep the first, a batch with no near target would be copied."""
        again, _ = pass_on_grid(p, y, box)
        return jax.tree.map(functools.partial(jax.vmap(jnp.where), again.ok), again, far)

    (_, _, grid, step), (far, size) = p._planes(), _guessed(p, y, jnp.zeros((1, 1)), box)
    is_far = size > step + 1 + drift(grid, y.shape[1], step)  # so also on the grid
    return only_if(near.ok.any(), restore_near, far._replace(ok=far.ok & is_far), p, y)


def _correct_on_grid(p: PreparedBasis, y: jax.Array, box: Box | None) -> ProjectedNearest:
    (mu, _, grid, step), (c, residual, ok) = p._planes(), _refined(p, y, jnp.zeros((1, 1)), box)
    # Where another device's quick pass may have been sure, its bits are the result.
    start = on_grid(y, grid)
    z = start - c @ on_grid(mu, grid)
    quick = within(start, step) & within(z, step) & within(c, step)
    return _result(p, y, c, jnp.where(quick, flushed(z - c), residual), ok)
