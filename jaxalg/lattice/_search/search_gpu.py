"""The search with a thread for each guess, which it drops once its partial norm is too large."""

import math

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import (
    SIDE,
    Ref,
    Threads,
    Tile,
    Tiles,
    as_factors,
    divide,
    literal,
    stride,
)
from jaxalg._bits import WORD, ceil_div, pad_to
from jaxalg.combinatorics._core import binomials_of, next_entry, root_table, split_rank
from jaxalg.lattice._babai.near.nearest_plane_gpu import round_in_turn, summarize_row
from jaxalg.lattice._babai.step import Summary, on_grid
from jaxalg.lattice._search.guesses import Guesses


def mark_hits(
    threads: Threads, guesses: Guesses, start: jax.Array, length: jax.Array, *, count: int
) -> jax.Array:
    """See `search._mark_by_chunks`."""
    space, planes = guesses.space, guesses.planes
    n, weight, choices = space.n, space.weight, guesses.choices
    end, workers = ceil_div(len(planes.mu), SIDE), min(count, threads.resident)

    def guess_search(worker: jax.Array, *refs: Ref) -> None:
        binomials, roots, table, minus_mu, weights, threshold, start, length, known, marks = refs

        def rows_of(rank: jax.Array) -> list[jax.Array]:
            rank, digits = split_rank(rank, choices**weight)
            rest = literal(math.comb(n, weight) - 1, binomials.dtype) - rank.astype(binomials.dtype)
            support = []
            for place in range(weight - 1):
                entry, rest = next_entry(threads, binomials, roots, jnp.int32(place), rest)
                support.append(entry)
            rows = [jnp.int32(n * choices)]
            for entry in reversed([*support, n - 1 - rest.astype(jnp.int32)]):
                digits, digit = divide(digits, choices)
                rows.append(entry * choices + digit.astype(jnp.int32))
            return rows

        def try_guess(i: jax.Array, _: None) -> None:
            rows, limit = rows_of(start[0] + i.astype(start.dtype)), threshold[0]

            def one_tile(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
                tile, boxes = state[0] - 1, [None] * SIDE

                def use_known(k: jax.Array, z: Tile) -> Tile:
                    c = [known[k * SIDE + j, worker] for j in range(SIDE)]
                    return Tiles(threads, worker).add_product(z, c, minus_mu, (k, tile))

                terms = [threads.load(table, (row, tile * SIDE), SIDE) for row in rows]
                z = [sum(rest, x) for x, *rest in zip(*terms, strict=True)]
                z = stride(tile + 1, end, 1, use_known, z)
                z, c = round_in_turn(threads, [minus_mu], tile, z, boxes)
                for j, x in enumerate(c):
                    known[tile * SIDE + j, worker] = x
                own_weights = threads.load(weights, (tile * SIDE,), SIDE)
                so_far = Summary(*[state[1]] * 3)  # of which only the norm is used
                return tile, summarize_row(so_far, z, c, own_weights, boxes).squared_norm

            _, norm = lax.while_loop(
                lambda state: (state[0] > 0) & (state[1] <= limit),
                one_tile,
                (jnp.int32(end), jnp.float64(0)),
            )
            word, bit = divide(i, WORD)
            threads.xor_into(marks, (word,), (norm <= limit).astype(jnp.uint32) << jnp.uint32(bit))

        stride(worker, length[0], workers, try_guess, None)

    size, minus_mu = end * SIDE, as_factors(-on_grid(planes.mu, planes.grid), end, end)
    inputs = [binomials_of(space), root_table(weight), pad_to(guesses.table, size)]
    inputs += [minus_mu, pad_to(planes.weights, size)]
    inputs += [x[None] for x in (guesses.threshold, start, length)]
    known = jax.ShapeDtypeStruct((size, workers), jnp.float64)
    marks = jnp.zeros_like(start, jnp.uint32, (ceil_div(count, WORD),))
    return threads.for_each(workers, guess_search, inputs, [known, marks])[1]
