"""Corrections for the few targets whose first pass was not sure.

A result is Babai's exactly if each Gram-Schmidt coordinate of its residual lies within a half, or
points out of the box. That test is accurate, since the residual is small however far the target is.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import vary_like
from jaxalg.lattice._babai.nearest_plane import nearest_plane
from jaxalg.lattice._babai.step import Box, Summary, on_grid
from jaxalg.lattice._basis.planes import Planes
from jaxalg.lattice._exact import LARGEST, largest, power_above, within

# A coordinate is measured by exact products and a handful of sums that round, each by at most
# 2**-53 of the scale that comes with it. This allows for 32 such roundings. Two coordinates that
# are nearer than TIE times the scale cannot be told apart, so that is the width of a tie.
TIE = 2.0**-48
WIDEST_TIE = 2.0**-16  # a coordinate that is less accurate must be clear of a half to count
SPARE_PASSES = 64  # a pass settles at least one coordinate, once the target has been brought near


def is_exact(planes: Planes, summary: Summary) -> jax.Array:
    """Whether no sum of a pass rounded. A coefficient can exceed its coordinate by a half."""
    return summary.largest < planes.largest_step - 1


def is_sure(planes: Planes, summary: Summary, error: jax.Array) -> jax.Array:
    """Whether `refine` would end where a careful pass did, if that had this error in its input.

    `refine` stops where it measures each coordinate within a half plus two ties (`_first_moves`),
    and a measurement errs by at most one more. Take other coefficients than those of the pass. In
    the last place where they differ, their coordinate is at least 1 - x, where x is ours. So they
    are ruled out if every true x is under a half less three ties. To the deviation that the pass
    saw, which allows for mu's drift, a true x can add `error`, and a unit for y's move to the grid.

    A tie is TIE times the scale that `projected.measure` gives: the spread, times a power of two
    above all coordinates and coefficients. Those of a neighbouring cell exceed ours by no more than
    the growth of the inverse of 1 + mu, and `prepare` makes the largest step 16 times that.
    """
    spread = planes.grid * LARGEST / planes.largest_step  # by the choice of the grid
    ties = 3 * TIE * spread * power_above(summary.largest + planes.largest_step / 16)
    return is_exact(planes, summary) & (summary.deviation + planes.grid + ties + error < 0.5)


def _first_moves(y: jax.Array, c: jax.Array, tie: jax.Array) -> jax.Array:
    """What each coefficient must move by if the later ones stay, with ties to an even total."""

    def is_even(x: jax.Array) -> jax.Array:
        return jnp.round(x / 2) * 2 == x

    move = jnp.round(y)
    tied = jnp.abs(y - move) > 0.5 - tie
    move = jnp.where(tied & ~is_even(c + move), move + jnp.sign(y - move), move)
    # An even coefficient stays for a little longer, so that rounding errors cannot toss it about.
    return jnp.where(is_even(c) & (jnp.abs(y) < 0.5 + 2 * tie), 0.0, move)


def _is_decided(y: jax.Array, error: jax.Array, room: Box | None) -> jax.Array:
    """Whether each coordinate is accurate enough to tell a tie, or else is clear of one."""
    above, below = y + error >= 0.5, y - error <= -0.5
    if room:
        above, below = above & (room.high > 0), below & (room.low < 0)
    return ((error < WIDEST_TIE) | ~(above | below)).all(axis=1, keepdims=True)


class Refined(NamedTuple):
    coefficients: jax.Array  # as float64
    ok: jax.Array
    residual: jax.Array  # with `scale`, the last measurement: where `ok`, of those coefficients
    scale: jax.Array


class _Progress(NamedTuple):
    found: Refined
    limit: jax.Array  # of the coordinates that go into a pass; it shrinks when one overflows
    active: jax.Array
    passes: jax.Array


def refine(
    planes: Planes,
    measure: Callable[[jax.Array], tuple[jax.Array, jax.Array]],
    rows: jax.Array,
    box: Box | None,
    largest_coefficient: Any,
) -> Refined:
    """For each of the rows, correct coefficients until none has to move.

    `measure(c)` gives the coordinates of the residual, and powers of two that scale their errors.
    """

    def one_pass(state: _Progress) -> _Progress:
        (c, ok, _, _), limit, active, passes = state
        y, scale = measure(c)
        tie = jnp.minimum(scale * TIE, WIDEST_TIE)
        move, room = _first_moves(y, c, tie), jax.tree.map(lambda bound: bound - c, box)
        settled = within(jnp.clip(move, *room) if room else move, 1)
        ok |= (active & settled & _is_decided(y, scale * TIE, room))[:, 0]
        active &= ~settled

        def go_on() -> tuple[jax.Array, ...]:
            step, exact = _step(planes, y, move, room, limit)
            narrowed = jnp.where(exact, limit, limit / 4)
            alive = active & within(c + step, largest_coefficient) & (narrowed >= 4)
            return jnp.where(alive, c + step, c), narrowed, alive

        c, limit, active = lax.cond(active.any(), go_on, lambda: (c, limit, active))
        return _Progress(Refined(c, ok, y, scale), limit, active, passes + 1)

    def unfinished(state: _Progress) -> jax.Array:
        return state.active.any() & (state.passes < len(planes.mu) + SPARE_PASSES)

    # A quick pass would be a better start, but near a tie it differs between devices.
    count = len(rows)
    zeros = jnp.zeros((count, len(planes.mu)))
    c = jnp.clip(zeros, *box) if box else zeros
    found = Refined(c, jnp.zeros(count, bool), zeros, zeros)
    limit = jnp.full((count, 1), planes.largest_step / 2)
    start = _Progress(found, limit, within(c, largest_coefficient), jnp.int32(0))
    return lax.while_loop(unfinished, one_pass, vary_like(start, (planes, box, rows))).found


def _step(
    planes: Planes, y: jax.Array, move: jax.Array, room: Box | None, limit: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """What to add to coefficients whose first moves are known, and where that did not overflow."""
    # The grid must not undo those decisions, so coordinates keep one unit clear of a half.
    near = move + jnp.clip(on_grid(y - move, planes.grid), planes.grid - 0.5, 0.5 - planes.grid)
    # A far target comes nearer in strides of a power of two.
    reach = largest(jnp.clip(near, *room) if room else near)
    stride = power_above(jnp.maximum(reach * (1 / limit), 0.5))
    near *= 1 / stride
    if room:  # a coordinate far outside the box must not overflow the pass
        room = Box(*(jnp.trunc(bound * (1 / stride)) for bound in room))
        near = jnp.clip(near, room.low - limit / 2, room.high + limit / 2)
    step, _, summary = nearest_plane(planes, near, room)
    exact = is_exact(planes, summary)[:, None]
    return jnp.where(exact, step, 0).astype(jnp.float64) * stride, exact
