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
from jaxalg.lattice._babai.step import Box
from jaxalg.lattice._babai.ties.in_order import round_in_order
from jaxalg.lattice._exact import flushed, nearest_integer, within

# A coordinate is measured by exact products and a handful of sums that round, each by at most
# 2**-53 of the scale that comes with it. This allows for 32 such roundings. Two coordinates that
# are nearer than TIE times the scale cannot be told apart, so that is the width of a tie.
TIE = 2.0**-48
WIDEST_TIE = 2.0**-16  # a coordinate that is less accurate must be clear of a half to count
SPARE_PASSES = 64  # a pass settles at least one coordinate, once the target has been brought near
ALMOST_HALF = 0.5 - 2.0**-30
# In a high dimension, one wrong step makes the coefficients of earlier rows huge. So for some
# passes they may be out of range, up to a size whose products still cannot overflow.
UNBOUNDED_PASSES, LARGEST_UNBOUNDED = 12, 2.0**128


def is_sure(deviation: jax.Array, error: jax.Array, tie: jax.Array) -> jax.Array:
    """Whether `refine` would end at coefficients that leave coordinates of this size and error.

    `refine` stops where it measures each coordinate within a half plus two ties (`first_moves`),
    and a measurement errs by at most one more. Take other coefficients. In the last place where
    they differ, their coordinate is at least 1 - x, where x is ours. So they are ruled out if every
    true x is under a half less three ties, as wide as those are in the neighbouring cells.
    """
    return deviation + error + 3 * tie < 0.5


def is_even(x: jax.Array) -> jax.Array:
    return nearest_integer(x * 0.5) * 2 == x


def first_moves(y: jax.Array, c: jax.Array, tie: jax.Array) -> jax.Array:
    """What each coefficient must move by if the later ones stay, with ties to an even total."""
    move = nearest_integer(y)
    tied = jnp.abs(y - move) > 0.5 - tie
    move = jnp.where(tied & ~is_even(c + move), move + jnp.where(y > move, 1.0, -1.0), move)
    # An even coefficient stays for a little longer, so that rounding errors cannot toss it about.
    return jnp.where(is_even(c) & (jnp.abs(y) < 0.5 + 2 * tie), 0.0, move)


def clear_of_half(y: jax.Array, move: jax.Array) -> jax.Array:
    """Nearly the same coordinates, which round to their first moves."""
    return flushed(move + jnp.clip(y - move, -ALMOST_HALF, ALMOST_HALF))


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
    active: jax.Array
    passes: jax.Array


def refine(
    mu: jax.Array,
    measure: Callable[[jax.Array], tuple[jax.Array, jax.Array]],
    rows: jax.Array,
    box: Box | None,
    largest_coefficient: Any,
) -> Refined:
    """For each of the rows, correct coefficients until none has to move.

    `measure(c)` gives the coordinates of the residual, and powers of two that scale their errors.
    """

    def one_pass(state: _Progress) -> _Progress:
        (c, ok, _, _), active, passes = state
        y, scale = measure(c)
        tie = jnp.minimum(scale * TIE, WIDEST_TIE)
        move, room = first_moves(y, c, tie), jax.tree.map(lambda bound: bound - c, box)
        settled = within(jnp.clip(move, *room) if room else move, 1)
        in_range = within(c, largest_coefficient)
        ok |= (active & settled & in_range & _is_decided(y, scale * TIE, room))[:, 0]
        active &= ~settled & (in_range | (passes < UNBOUNDED_PASSES))

        def go_on() -> tuple[jax.Array, jax.Array]:
            moved = c + round_in_order(mu, clear_of_half(y, move), room)
            alive = active & within(moved, LARGEST_UNBOUNDED)
            return jnp.where(alive, moved, c), alive

        c, active = lax.cond(active.any(), go_on, lambda: (c, active))
        return _Progress(Refined(c, ok, y, scale), active, passes + 1)

    def unfinished(state: _Progress) -> jax.Array:
        return state.active.any() & (state.passes < len(mu) + SPARE_PASSES)

    # A quick pass would be a better start, but near a tie it differs between devices.
    count = len(rows)
    zeros = jnp.zeros((count, len(mu)))
    c = jnp.clip(zeros, *box) if box else zeros
    found = Refined(c, jnp.zeros(count, bool), zeros, zeros)
    start = _Progress(found, within(c, largest_coefficient), jnp.int32(0))
    return lax.while_loop(unfinished, one_pass, vary_like(start, (mu, box, rows))).found
