"""Babai's nearest plane: quick passes, and more for the few targets that they leave unsure."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import choose, eager, jit, merge_batches, with_batch
from jaxalg._types import ArrayLike, Tree
from jaxalg.lattice import _exact
from jaxalg.lattice._babai.far import Approach, come_nearer, one_pass, reach
from jaxalg.lattice._babai.near.remainder import is_plain, squared_length, vector_of, widest
from jaxalg.lattice._babai.pending import correct_rows, only_if
from jaxalg.lattice._babai.projected import coordinates_of, solve_measured
from jaxalg.lattice._babai.step import Box
from jaxalg.lattice._babai.targets import (
    as_box,
    as_rows,
    checked_bounds,
    checked_vectors,
    is_solvable,
    is_usable,
)
from jaxalg.lattice._babai.ties.refine import refine
from jaxalg.lattice._babai.ties.settle_gpu import settle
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
    prepared: PreparedBasis, targets: ArrayLike, *, last: int | None = None, bounds: Any = None
) -> Nearest:
    """The lattice vector that the nearest plane algorithm finds for each target. Ties go to even.

    The coefficients are those of exact arithmetic, but a coordinate within about 2**-47 s of a half
    counts as a tie. Here s is the largest coordinate that a vector of the residual's size could
    have. With `last=k`, it is about k times the largest coordinate or coefficient. If a coordinate
    falls in a tie that is wider than 2**-16, `ok` is false.

    The vector is exact for an integer basis. For a real one it is rounded to float64, and the
    residual inherits that error, so s counts an eighth of the target as part of the residual. The
    norm adds its terms in order, so its relative error is at most d 2**-53.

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
    is_small = eager.is_small(*jax.tree.leaves((prepared, array, box)))
    if is_small and last is None and array.ndim == 2:
        return _in_two_programs(prepared, array, box)
    return _babai(prepared, array, box, last)


@jit("last")
def _babai(
    prepared: PreparedBasis, targets: ArrayLike, bounds: Box | None, last: int | None
) -> Nearest:
    p, smooth = lax.stop_gradient(prepared)._whole(last), as_rows(targets)
    batch, rows = targets.shape[:-1], lax.stop_gradient(smooth)
    found = (_solve_last if last else _solve)(p, rows, as_box(bounds, (*batch, p.shape[0])))

    plain = prepared._plain(last)
    vector = with_derivative_of(found.vector, found.coefficients.astype(float) @ plain.basis)
    residual = with_derivative_of(found.residual, smooth - vector)
    frame = plain.projection * plain.lengths[None] if last else plain.metric
    squared_norm = differentiable_norm(found.squared_norm, residual, frame)
    return with_batch(batch, Nearest(found.coefficients, vector, residual, squared_norm, found.ok))


def _completed(p: PreparedBasis, targets: jax.Array, c: jax.Array, ok: jax.Array) -> Nearest:
    ok = ok[:, None] & within(c, widest(p))
    vector = vector_of(p, jnp.where(ok, c, 0.0))
    ok &= within(vector, 2 * LARGEST)
    c, vector, rest = (jnp.where(ok, x, 0.0) for x in (c, vector, flushed(targets - vector)))
    squared_norm = jnp.where(ok[:, 0], squared_length(p, rest), jnp.inf)
    residual = jnp.where(ok, rest, targets)
    return Nearest(c.astype(jnp.int64), vector, residual, squared_norm, ok[:, 0])


def _solve_last(p: PreparedBasis, targets: jax.Array, box: Box | None) -> Nearest:
    """In coordinates, since along the other rows the residual grows with the coefficients."""
    projected = solve_measured(p, *coordinates_of(p, targets), box)
    found = _completed(p, targets, projected.coefficients.astype(jnp.float64), projected.ok)
    return found._replace(squared_norm=jnp.where(found.ok, projected.squared_norm, jnp.inf))


@merge_batches
def _solve(p: PreparedBasis, targets: jax.Array, box: Box | None) -> Nearest:
    def finish(so_far: Nearest, p: PreparedBasis) -> Nearest:
        c, vector, residual, *_ = so_far  # these very arrays, so that none is copied
        rest = first.remainder._replace(vector=vector, residual=residual)
        return _finished(p, targets, box, first._replace(coefficients=c, remainder=rest))

    first = one_pass(p, targets, box)
    nearest = _as_nearest(p, box, first)
    return only_if(~nearest.ok.all(), finish, nearest, p)


def _in_two_programs(prepared: PreparedBasis, targets: ArrayLike, bounds: Box | None) -> Nearest:
    """Outside `jit`. Most of the compiling is for the second, which near targets never need."""
    first, ok = _first_program(prepared, targets, bounds)
    if np.all(ok):
        vector, residual, squared_norm, *_ = first.remainder
        return Nearest(first.coefficients, vector, residual, squared_norm, ok)
    return _second_program(prepared, targets, bounds, first)


@jit()
def _first_program(prepared: PreparedBasis, targets: ArrayLike, bounds: Box | None) -> Tree:
    p = prepared._whole(None)
    box = as_box(bounds, (len(targets), p.shape[0]))
    first = one_pass(p, as_rows(targets), box)
    return first, _as_nearest(p, box, first).ok


@jit()
def _second_program(
    prepared: PreparedBasis, targets: ArrayLike, bounds: Box | None, first: Approach
) -> Nearest:
    p = prepared._whole(None)
    return _finished(p, as_rows(targets), as_box(bounds, (len(targets), p.shape[0])), first)


def _as_nearest(p: PreparedBasis, box: Box | None, found: Approach) -> Nearest:
    sure = found.is_sure(p) & is_solvable(p, box)
    return Nearest(found.coefficients, *found.remainder[:3], sure)


def _finished(p: PreparedBasis, targets: jax.Array, box: Box | None, first: Approach) -> Nearest:
    found = _as_nearest(p, box, come_nearer(p, targets, box, first))
    if is_plain(p) and not box:
        found = Nearest(*choose(lambda *x: x[-1], settle, p, targets, tuple(found)))
    return correct_rows(~found.ok, _correct, found, p, targets, box)


def _correct(p: PreparedBasis, targets: jax.Array, box: Box | None) -> Nearest:
    """By the slow way, which every device takes alike."""
    usable = is_usable(p, targets, box)
    known = jnp.where(usable[:, None], targets, 0.0)

    def left(c: jax.Array) -> tuple[jax.Array, jax.Array]:
        residual = known - vector_of(p, c)
        bound = power_above(reach(p, largest(known), largest(residual)))
        return _exact.matmul(residual, p._projection), bound * p._sensitivity[None]

    c, ok, _, _ = refine(p._mu, left, targets, box, widest(p))
    return _completed(p, targets, c, ok & usable)
