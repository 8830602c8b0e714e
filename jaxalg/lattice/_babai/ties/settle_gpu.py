"""A short cut for a few unsure targets, as the small steps of `refine` cost a GPU a millisecond.

A warp measures a target in double-double numbers, and corrects it. It is sure if each coordinate is
clear of a half, or belongs to an even coefficient and is within a quarter of the narrowest tie of
one. `refine`, whose errors are a small part of a tie, would not stay at the odd neighbour either.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, loop, when
from jaxalg._bits import ceil_div, pad_to, round_up
from jaxalg._types import Carry, Tree
from jaxalg.lattice._babai.near.remainder import widest
from jaxalg.lattice._babai.pending import are_many
from jaxalg.lattice._babai.ties.in_order import round_on_warp
from jaxalg.lattice._babai.ties.refine import (
    TIE,
    WIDEST_TIE,
    clear_of_half,
    first_moves,
    is_even,
    is_sure,
)
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._doubled import dot, largest_term
from jaxalg.lattice._exact import LARGEST, flushed, times

MOST_PASSES = 8
AHEAD = 8  # entries that a lane asks for at once, as few other warps will fill its waits
MOVED, SURE, UNSURE = range(3)


def settle(threads: Threads, p: PreparedBasis, targets: jax.Array, nearest: Any) -> Tree:
    """The fields of `Nearest`, with more rows `ok`. For an integer basis and no box."""
    (n, d), count = p.shape, len(targets)

    def product(row: Ref, matrix: Ref, column: jax.Array) -> jax.Array:
        """The matrix is padded with rows of zeros."""

        def factors(i: jax.Array) -> tuple[jax.Array, jax.Array]:
            return row[jnp.minimum(i, row.shape[0] - 1)], matrix[i, column]

        return dot(threads.arithmetic, matrix.shape[0], factors, ahead=AHEAD).high

    def babai_settle(
        item: jax.Array, warp: Warp, inputs: Tree, outputs: Tree, scratch: Tree
    ) -> None:
        (basis, projection, mu, ties, limits, targets, wanted), (c, y, step, rest) = inputs, scratch
        coefficients, vector, residual, squared_norm, settled = outputs

        def one_row(row: jax.Array) -> None:
            def start(j: jax.Array) -> None:
                c[j] = jnp.float64(coefficients[row, j])

            def subtract(k: jax.Array) -> jax.Array:
                vector[row, k] = x = product(c, basis, k)
                rest[k] = residual[row, k] = left = flushed(targets[row, k] - x)
                return (jnp.abs(left) < limits[0]) & (jnp.abs(x) < LARGEST / 2)

            def measure(j: jax.Array) -> jax.Array:
                x = product(rest, projection, j)
                y[j] = clear_of_half(x, first_moves(x, c[j], ties[j] * 0.25))
                is_tied = is_even(c[j]) & (jnp.abs(jnp.abs(x) - 0.5) < ties[j] * 0.25)
                is_tied &= 2 * ties[j] < WIDEST_TIE
                is_clear = is_sure(jnp.abs(x), ties[j] * 0.25, 2 * ties[j])
                return (is_tied | is_clear) & (jnp.abs(c[j]) < limits[1])

            def move(j: jax.Array) -> None:
                c[j] += step[j]

            def one_pass(state: Carry) -> Carry:
                def correct() -> None:
                    round_on_warp(warp, mu, lambda j: y[j], lambda _: None, step)
                    warp.share(n, move)

                when(state[0] > 0, correct)
                sure = warp.all(d, subtract) & warp.all(n, measure)
                stays = warp.all(n, lambda j: jnp.abs(y[j]) < 0.5)
                outcome = jnp.where(sure, SURE, jnp.where(stays, jnp.int32(UNSURE), MOVED))
                return state[0] + 1, outcome

            def put(j: jax.Array) -> None:
                coefficients[row, j] = c[j].astype(jnp.int64)

            def add_square(k: jax.Array, total: jax.Array) -> jax.Array:
                return total + times(rest[d - 1 - k], rest[d - 1 - k])

            warp.share(n, start)
            _, settled[row] = lax.while_loop(
                lambda state: (state[0] < MOST_PASSES) & (state[1] == MOVED),
                one_pass,
                (jnp.int32(0), jnp.int32(MOVED)),
            )
            squared_norm[row] = loop(d, add_square, jnp.float64(0))
            warp.share(n, put)

        row = item * warp.lanes + warp.lane
        is_wanted = (row < count) & (wanted[jnp.minimum(row, count - 1)] != 0)
        warp.each_lane(is_wanted, row, lambda row, _: one_row(row), None)

    *fields, sure = nearest
    wanted = (~sure & ~are_many(~sure) & p._ok).astype(jnp.int32)
    # With residuals inside the radius, this is the least tie that `refine` takes, and half of
    # the most that it takes in a neighbouring cell.
    ties = TIE * p._radius * p._sensitivity
    exact = p._largest_coefficient * (largest_term(n) / LARGEST)
    limits = jnp.stack([p._radius, jnp.minimum(widest(p), exact)])  # of residuals and coefficients
    padded = (pad_to(x, round_up(len(x), AHEAD), x.shape[1]) for x in p._plain()[:2])
    inputs, outputs = (*padded, p._mu, ties, limits, targets, wanted), (*fields, 0 * wanted)
    scratch = tuple(jax.ShapeDtypeStruct((x,), float) for x in (n, n, n, d))
    items = ceil_div(count, threads.lanes)
    *fields, settled = threads.for_each_on_warp(items, babai_settle, inputs, outputs, scratch)
    return *fields, sure | (settled == SURE)
