"""Corrections for the few targets whose first pass was not sure.

A result is Babai's exactly if each Gram-Schmidt coordinate of its residual lies within a half, or
points out of the box. That test is accurate, since the residual is small however far the target is.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Threads, choose, vary_like
from jaxalg._bits import ceil_div
from jaxalg.lattice._exact import LARGEST, largest, power_above, within
from jaxalg.lattice._nearest_plane import nearest_plane
from jaxalg.lattice._step import Box, Planes, Tally, on_grid

T = TypeVar("T")

TIE = 2.0**-48  # the width of a tie, relative to the scale of errors: a few roundings
WIDEST_TIE = 2.0**-16
SPARE_PASSES = 64  # a pass settles at least one coordinate, once the target has been brought near


def is_exact(planes: Planes, tally: Tally) -> jax.Array:
    return tally.largest < planes.largest_step - 1


def is_sure(planes: Planes, tally: Tally, error: jax.Array) -> jax.Array:
    """Whether `refine` would end where a careful pass did, if that had this error in its input.

    It would not within a tie, whose width allows for a neighbour's coefficients.
    """
    spread = planes.grid * LARGEST / planes.largest_step
    ties = 3 * TIE * spread * power_above(tally.largest + planes.largest_step / 16)
    return is_exact(planes, tally) & (tally.lean + planes.grid + ties + error < 0.5)


def mend_rows(
    pending: jax.Array, mend: Callable[..., T], results: T, rows: jax.Array, *others: Any
) -> T:
    """Replace the pending rows of `results` by `mend(rows, *others)`, some rows at a time.

    Few rows are pending as a rule, so a CPU takes few. A GPU takes enough to be worth a launch.
    """
    count, width = rows.shape

    def on_gpu(threads: Threads, *args: Any) -> T:
        return _in_rounds(mend, max(8 * threads.resident // width, 64), *args)

    portable = functools.partial(_in_rounds, mend, max(ceil_div(count, 64), 64))
    # Only the length differs, so there is no body for a CPU to run one thread at a time.
    return choose(portable, on_gpu, pending, results, (rows, *others), cooperative=True)


def _in_rounds(mend: Callable[..., T], most: int, pending: jax.Array, results: T, inputs: Any) -> T:
    count, length = len(pending), min(most, len(pending))

    def mend_some(state: tuple[T, jax.Array]) -> tuple[T, jax.Array]:
        results, done = state
        steps = jnp.arange(length, dtype=done.dtype)
        rows = jnp.searchsorted(totals, done + steps, "right").astype(done.dtype)
        padded = jnp.where(rows < count, rows, rows[0])
        mended = mend(*jax.tree.map(lambda x: x if len(x) == 1 else x[padded], inputs))
        # Unless places are unique, a GPU sets a boolean by a whole word, even past the array's end.
        places = jnp.where(rows < count, rows, count + steps)

        def put(x: jax.Array, new: jax.Array) -> jax.Array:
            return x.at[places].set(new, mode="drop", unique_indices=True)

        return jax.tree.map(put, results, mended), done + length

    if not count:
        return results
    totals = jnp.cumsum(pending, dtype=jnp.int32 if count < 2**30 else jnp.int64)
    start = vary_like((results, jnp.zeros_like(totals[0])), (pending, results, inputs))
    return lax.while_loop(lambda state: state[1] < totals[-1], mend_some, start)[0]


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
    step, _, tally = nearest_plane(planes, near, room)
    exact = is_exact(planes, tally)[:, None]
    return jnp.where(exact, step, 0).astype(jnp.float64) * stride, exact
