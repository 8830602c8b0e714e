"""A short cut for a few unsure targets, as the small steps of `refine` cost a GPU a millisecond.

A warp measures a target in double-double numbers, and corrects it. It is sure if each coordinate is
clear of a half, or belongs to an even coefficient and is within a quarter of the narrowest tie of
one. `refine`, whose errors are a small part of a tie, would not stay at the odd neighbour either.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Threads, Warp, loop, when
from jaxalg._bits import ceil_div
from jaxalg.lattice._babai.in_order import round_on_warp
from jaxalg.lattice._babai.pending import are_many
from jaxalg.lattice._babai.refine import (
    TIE,
    WIDEST_TIE,
    clear_of_half,
    first_moves,
    is_even,
    is_sure,
)
from jaxalg.lattice._babai.remainder import widest
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._doubled import dot, largest_term
from jaxalg.lattice._exact import LARGEST, flushed, times

MOST_PASSES = 8


def settle(threads: Threads, p: PreparedBasis, targets: jax.Array, nearest: Any) -> Any:
    """The fields of `Nearest`, with more rows `ok`. For an integer basis and no box."""
    (n, d), count, arithmetic = p.shape, len(targets), threads.arithmetic

    def babai_settle(item: jax.Array, warp: Warp, inputs: Any, outputs: Any, scratch: Any) -> None:
        (basis, ties, limits, targets, wanted), (c, y, step, rest) = inputs, scratch
        coefficients, vector, residual, squared_norm, settled = outputs

        def one_row(row: jax.Array) -> None:
            def start(j: jax.Array) -> None:
                c[j] = jnp.float64(coefficients[row, j])

            def subtract(k: jax.Array) -> jax.Array:
                vector[row, k] = x = dot(arithmetic, n, lambda i: (c[i], basis.basis[i, k])).high
                rest[k] = residual[row, k] = left = flushed(targets[row, k] - x)
                return (jnp.abs(left) <= limits[0]) & (jnp.abs(x) < LARGEST / 2)

            def measure(j: jax.Array) -> jax.Array:
                x = dot(arithmetic, d, lambda k: (rest[k], basis.projection[k, j])).high
                y[j] = clear_of_half(x, first_moves(x, c[j], ties[j] * 0.25))
                is_tied = is_even(c[j]) & (jnp.abs(jnp.abs(x) - 0.5) < ties[j] * 0.25)
                is_tied &= 4 * ties[j] < WIDEST_TIE
                is_clear = is_sure(jnp.abs(x), ties[j], 4 * ties[j])
                return (is_tied | is_clear) & (jnp.abs(c[j]) < limits[1])

            def move(j: jax.Array) -> None:
                c[j] += step[j]

            def one_pass(state: Any) -> Any:
                def correct() -> None:
                    round_on_warp(warp, basis.mu, lambda j: y[j], lambda _: None, step)
                    warp.share(n, move)

                when(state[0] > 0, correct)
                return state[0] + 1, jnp.int32(warp.all(d, subtract) & warp.all(n, measure))

            def put(j: jax.Array) -> None:
                coefficients[row, j] = c[j].astype(jnp.int64)

            def add_square(k: jax.Array, total: jax.Array) -> jax.Array:
                return total + times(rest[d - 1 - k], rest[d - 1 - k])

            warp.share(n, start)
            _, settled[row] = lax.while_loop(
                lambda state: (state[0] < MOST_PASSES) & (state[1] == 0),
                one_pass,
                (jnp.int32(0), jnp.int32(0)),
            )
            squared_norm[row] = loop(d, add_square, jnp.float64(0))
            warp.share(n, put)

        row = item * warp.lanes + warp.lane
        warp.each_lane((row < count) & (wanted[jnp.minimum(row, count - 1)] != 0), row, one_row)

    *fields, sure = nearest
    wanted = (~sure & ~are_many(~sure) & p._ok).astype(jnp.int32)
    # With residuals inside the radius, this is the least tie that `refine` takes, and a quarter
    # of the most that it takes in a neighbouring cell.
    ties = TIE * p._radius * p._sensitivity
    exact = p._largest_coefficient * (largest_term(n) / LARGEST)
    limits = jnp.stack([p._radius, jnp.minimum(widest(p), exact)])  # of residuals and coefficients
    inputs, outputs = (p._plain(), ties, limits, targets, wanted), (*fields, 0 * wanted)
    scratch = tuple(jax.ShapeDtypeStruct((x,), float) for x in (n, n, n, d))
    items = ceil_div(count, threads.lanes)
    *fields, settled = threads.for_each_on_warp(items, babai_settle, inputs, outputs, scratch)
    return *fields, sure | (settled != 0)
