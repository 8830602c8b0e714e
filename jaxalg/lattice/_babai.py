"""Babai's nearest plane: a quick pass, a check, and more passes for the few targets that fail it.

A result is Babai's exactly if each Gram-Schmidt coordinate of its residual lies within a half.
That test is accurate, since the residual is small, however far the target was.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg._bits import ceil_div
from jaxalg._checks import reals, require_type, require_x64
from jaxalg.lattice import _exact
from jaxalg.lattice._nearest_plane import nearest_plane
from jaxalg.lattice._prepare import LARGEST, PreparedBasis

QUICK_LIMBS = 2
TIE = 2.0**-48  # the width of a tie, relative to the size of the residual: a few rounding errors
WIDEST_TIE = 2.0**-16
SPARE_PASSES = 64  # a pass settles at least one coordinate, once the target has been brought near


class Nearest(NamedTuple):
    """The result of `babai` for targets of shape (..., d).

    Attributes:
        coefficients: int64[..., n].
        vector: float64[..., d], `coefficients @ basis`, which is exact for an integer basis.
        residual: float64[..., d], `targets - vector`.
        squared_norm: float64[...], of the residual.
        ok: bool[...]. False for a target that is not finite or too large to settle exactly. Its
            coefficients and vector are then zero, and its squared norm is infinite.
    """

    coefficients: jax.Array
    vector: jax.Array
    residual: jax.Array
    squared_norm: jax.Array
    ok: jax.Array


def babai(prepared: PreparedBasis, targets: Any) -> Nearest:
    """The lattice vector that the nearest plane algorithm finds for each target. Ties go to even.

    >>> from jaxalg.lattice import prepare
    >>> nearest = babai(prepare([[2, 0], [1, 3]]), [[4, 5], [0.9, 0]])
    >>> nearest.coefficients.tolist(), nearest.squared_norm.tolist()
    ([[1, 2], [0, 0]], [1.0, 0.81])

    Reference: L. Babai, On Lovász' lattice reduction and the nearest lattice point problem,
    Combinatorica 6 (1986).
    """
    require_x64("jaxalg.lattice")
    require_type("prepared", prepared, PreparedBasis, "make one with lattice.prepare(basis)")
    if prepared._basis.ndim != 3:
        raise ValueError("prepared holds a batch of bases: map over it with vmap")
    array = reals("targets", targets)
    if array.shape[-1:] != prepared.shape[1:]:
        raise ValueError(
            f"targets must have shape (..., {prepared.shape[1]}) like the basis rows, "
            f"not {array.shape}"
        )
    return _babai(prepared, array)


@jit()
def _babai(prepared: PreparedBasis, targets: Any) -> Nearest:
    batch = targets.shape[:-1]
    if targets.dtype.itemsize < 8 and jnp.issubdtype(targets.dtype, jnp.floating):
        # Only some devices flush subnormals as they widen them.
        targets = jnp.where(
            jnp.abs(targets) < jnp.finfo(jnp.float32).tiny.astype(targets.dtype), 0, targets
        )
    targets = targets.astype(jnp.float64).reshape(math.prod(batch), prepared.shape[1])
    coefficients, vector, ok = _solve(*lax.stop_gradient((prepared, targets)))
    residual, squared_norm = _measure(targets, vector, ok)
    results = coefficients.astype(jnp.int64), vector, residual, squared_norm, ok
    return Nearest._make(x.reshape(batch + x.shape[1:]) for x in results)


@jax.custom_jvp
def _measure(targets: jax.Array, vector: jax.Array, ok: jax.Array) -> tuple[jax.Array, jax.Array]:
    residual = jnp.where(ok[:, None], _exact.tidy(_exact.tidy(targets) - vector), targets)
    return residual, jnp.where(ok, _exact.squared_norm(residual), jnp.inf)


@_measure.defjvp
def _(primals: Any, tangents: Any) -> Any:
    residual, squared_norm = _measure(*primals)
    slope = jnp.where(primals[2][:, None], 2 * residual, 0.0)
    return (residual, squared_norm), (tangents[0], jnp.sum(slope * tangents[0], axis=1))


def _largest(x: jax.Array) -> jax.Array:
    return jnp.max(jnp.abs(x), axis=1, keepdims=True)


def _within(x: jax.Array, bound: Any) -> jax.Array:
    """For each row. Unlike a maximum, this treats NaN alike on all devices."""
    return jnp.all(jnp.abs(x) < bound, axis=1, keepdims=True)


def _vector(p: PreparedBasis, c: jax.Array) -> jax.Array:
    return _exact.tidy(_exact.add_in_order([c @ limb for limb in p._basis]))


def _coordinates(p: PreparedBasis, x: jax.Array, limbs: int) -> tuple[jax.Array, jax.Array]:
    """The Gram-Schmidt coordinates of x, and the powers of two that scale their errors."""
    bound = _exact.power_above(jnp.maximum(_largest(x), p._radius / 2))
    pieces = _exact.split(x, bound, _exact.limb_bits(x.shape[1]), limbs)
    return _exact.matmul(pieces, list(p._projection)), bound * p._sensitivity[None]


def _on_grid(p: PreparedBasis, y: jax.Array) -> jax.Array:
    return jnp.round(y * (1 / p._grid)) * p._grid


def _solve(p: PreparedBasis, targets: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    count, d = targets.shape
    ok = _within(targets, LARGEST)
    targets = jnp.where(ok, _exact.tidy(targets), 0.0)

    y, _ = _coordinates(p, targets, QUICK_LIMBS)
    c = nearest_plane(p._mu, _on_grid(p, y))
    exact = _within(y, p._largest_step) & _within(
        c, jnp.minimum(p._largest_step, p._largest_coefficient)
    )
    c = jnp.where(exact, c, 0.0)
    vector = _vector(p, c)
    y, scale = _coordinates(p, targets - vector, QUICK_LIMBS)
    margin = 2.0 ** (2 + (d - 1).bit_length() - QUICK_LIMBS * _exact.limb_bits(d))
    pending = ~_within(y, 0.5 - scale * margin) & ok

    State = tuple[jax.Array, jax.Array, jax.Array, jax.Array]

    def refine_some(state: State) -> State:
        c, vector, ok, pending = state
        rows = jnp.flatnonzero(
            pending, size=max(ceil_div(count, 16), min(count, 256)), fill_value=count
        )
        found = _refine(p, *(x.at[rows].get(mode="fill", fill_value=0) for x in (targets, c)))
        updates = zip(state, (*found, False), strict=True)
        c, vector, ok, pending = (x.at[rows].set(new, mode="drop") for x, new in updates)
        return c, vector, ok, pending

    if count:
        start = vary_like((c, vector, ok, pending), pending)
        c, vector, ok, _ = lax.while_loop(lambda state: state[3].any(), refine_some, start)
    return c, vector, ok[:, 0]


def _first_moves(y: jax.Array, c: jax.Array, tie: jax.Array) -> jax.Array:
    """What each coefficient must move by if the later ones stay, with ties to an even total."""

    def is_even(x: jax.Array) -> jax.Array:
        return jnp.round(x / 2) * 2 == x

    move = jnp.round(y)
    tied = jnp.abs(y - move) > 0.5 - tie
    move = jnp.where(tied & ~is_even(c + move), move + jnp.sign(y - move), move)
    # An even coefficient stays for a little longer, so that rounding errors cannot toss it about.
    return jnp.where(is_even(c) & (jnp.abs(y) < 0.5 + 2 * tie), 0.0, move)


class _Progress(NamedTuple):
    coefficients: jax.Array
    limit: jax.Array  # of the coordinates that go into a pass; it shrinks when one overflows
    active: jax.Array
    ok: jax.Array
    passes: jax.Array


def _refine(
    p: PreparedBasis, targets: jax.Array, c: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Correct the coefficients from their residual until none has to move."""

    def one_pass(state: _Progress) -> _Progress:
        c, limit, active, ok, passes = state
        y, scale = _coordinates(p, targets - _vector(p, c), _exact.LIMBS)
        tie = jnp.minimum(scale * TIE, WIDEST_TIE)
        move = _first_moves(y, c, tie)
        settled = _within(move, 1)
        ok |= active & settled & _within(scale * TIE, WIDEST_TIE)
        # The grid must not undo those decisions, so coordinates keep one unit clear of a half.
        near = move + jnp.clip(_on_grid(p, y - move), p._grid - 0.5, 0.5 - p._grid)
        # A far target comes nearer in strides of a power of two.
        stride = _exact.power_above(jnp.maximum(_largest(near) * (1 / limit), 0.5))
        step = nearest_plane(p._mu, _on_grid(p, near * (1 / stride)))
        exact = _within(step, p._largest_step)
        moved = c + jnp.where(exact, step, 0.0) * stride
        limit = jnp.where(exact, limit, limit / 4)
        active &= ~settled & _within(moved, p._largest_coefficient) & (limit >= 4)
        return _Progress(jnp.where(active, moved, c), limit, active, ok, passes + 1)

    def unfinished(state: _Progress) -> jax.Array:
        return state.active.any() & (state.passes < p.shape[0] + SPARE_PASSES)

    column = c[:, :1]
    start = _Progress(
        c,
        jnp.full_like(column, p._largest_step / 2),
        jnp.ones_like(column, bool),
        jnp.zeros_like(column, bool),
        jnp.int32(0),
    )
    c, _, _, ok, _ = lax.while_loop(unfinished, one_pass, vary_like(start, (p, targets)))
    c = jnp.where(ok, c, 0.0)
    return c, _vector(p, c), ok
