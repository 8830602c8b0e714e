"""The search with a thread for each guess, which it drops once its partial norm is too large."""

import math

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, divide, literal, loop, stride
from jaxalg._bits import WORD, ceil_div, pad_to, round_up
from jaxalg.combinatorics._combinations_gpu import next_entry, root_table
from jaxalg.combinatorics._ranks import split_rank
from jaxalg.lattice._guesses import Guesses
from jaxalg.lattice._nearest_plane_gpu import Block, eliminate, finish_block
from jaxalg.lattice._step import Tally, nearest_integer, tallied

BLOCK = 8  # coordinates between two looks at the norm


def mark_hits(
    threads: Threads, guesses: Guesses, start: jax.Array, length: jax.Array, *, count: int
) -> jax.Array:
    """See `_search._mark_by_chunks`."""
    (supports, _), planes = guesses.space._tables, guesses.planes
    n, weight, choices = supports.n, supports.k, guesses.choices
    size, workers = round_up(len(planes.mu), BLOCK), min(count, threads.resident)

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

            def one_block(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
                first, tally = state[0] - BLOCK, Tally(*[state[1]] * 3)

                def use_known(turn: jax.Array, z: Block) -> Block:
                    row = state[0] + turn
                    return eliminate(threads, minus_mu, row, first, known[row, worker], z)

                terms = zip(*(threads.load(table, (r, first), BLOCK) for r in rows), strict=True)
                z = loop(size - state[0], use_known, [sum(rest, x) for x, *rest in terms])
                z = finish_block(threads, minus_mu, first, z, [None] * BLOCK)
                own_weights = threads.load(weights, (first,), BLOCK)
                for j in reversed(range(BLOCK)):
                    known[first + j, worker] = nearest_integer(z[j])
                    tally = tallied(tally, z[j], own_weights[j], None)
                return first, tally.squared_norm

            _, norm = lax.while_loop(
                lambda state: (state[0] > 0) & (state[1] <= limit),
                one_block,
                (jnp.int32(size), jnp.float64(0)),
            )
            word, bit = divide(i, WORD)
            threads.xor_into(marks, (word,), (norm <= limit).astype(jnp.uint32) << jnp.uint32(bit))

        stride(worker, length[0], workers, try_guess, None)

    inputs = [supports._tables, root_table(weight), pad_to(guesses.table, size)]
    inputs += [pad_to(-planes.mu, size, size), pad_to(planes.weights, size)]
    inputs += [x[None] for x in (guesses.threshold, start, length)]
    known = jax.ShapeDtypeStruct((size, workers), jnp.float64)
    marks = jnp.zeros_like(start, jnp.uint32, (ceil_div(count, WORD),))
    return threads.for_each(workers, guess_search, inputs, [known, marks])[1]
