"""Gauss-Jordan elimination of a small matrix, inside one block. Under `vmap`, a block for each.

Rows lie in registers, which cannot be indexed. So they turn by a word whenever one is finished, and
the loops always work on word 0.
"""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, loop
from jaxalg._backend.cuda import CUDA, WARPGROUP, block_min, for_each_block, ptx, when
from jaxalg._bits import WORD, bit_at, ceil_div, round_up
from jaxalg.gf2 import _rows_gpu as block
from jaxalg.gf2._rows_gpu import Row

State = tuple[jax.Array, list[jax.Array], list[Row]]  # the rank, final places or -1, and the rows


def eliminate(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    """See `_small.eliminate_small`."""
    count, words = a.shape
    # Two rows to a thread halve the cost of the votes, where registers allow.
    per_thread = 2 if count > WARPGROUP and words <= 32 else 1
    threads = round_up(ceil_div(count, per_thread), WARPGROUP)

    def gf2_eliminate(
        item: jax.Array, a: Ref, out: Ref, pivots: Ref, shared: Ref, box: Ref
    ) -> None:
        own = [ptx.thread_index() + k * threads for k in range(per_thread)]

        def with_vote(state: State) -> tuple[jax.Array, State]:
            _, places, rows = state
            ballots = (
                block.ballot(jnp.where(place < 0, row[0], 0), i)
                for i, place, row in zip(own, places, rows, strict=True)
            )
            return block_min(functools.reduce(jnp.minimum, ballots), box), state

        def clear_word(word: jax.Array, state: State) -> State:
            def take_pivot(voted: tuple[jax.Array, State]) -> tuple[jax.Array, State]:
                least, (rank, places, rows) = voted
                bit, winner = block.outcome(least)

                def announce(row: Row) -> None:
                    CUDA.store(shared, (0,), row)
                    pivots[rank] = WORD * word + bit

                for i, row in zip(own, rows, strict=True):
                    when(i == winner)(functools.partial(announce, row))
                ptx.barrier()
                pivot = CUDA.load(shared, (0,), words)
                rows = [
                    _add_if_set(row, bit, pivot, i != winner)
                    for i, row in zip(own, rows, strict=True)
                ]
                places = [
                    jnp.where(i == winner, rank, place)
                    for i, place in zip(own, places, strict=True)
                ]
                return with_vote((rank + 1, places, rows))

            voted = lax.while_loop(lambda s: s[0] < block.NOBODY, take_pivot, with_vote(state))
            ptx.barrier()
            rank, places, rows = voted[1]
            return rank, places, [row[1:] + row[:1] for row in rows]

        def write_zero_row(i: jax.Array) -> None:
            CUDA.store(out, (i, 0), [jnp.uint32(0)] * words)
            pivots[i] = jnp.int32(-1)

        start = jnp.int32(0), [jnp.int32(-1)] * per_thread, [block.load_row(a, i) for i in own]
        rank, places, rows = loop(words, clear_word, start)
        for i, place, row in zip(own, places, rows, strict=True):
            when(place >= 0)(functools.partial(CUDA.store, out, (place, 0), row))
            when((rank <= i) & (i < count))(functools.partial(write_zero_row, i))

    out, pivots = for_each_block(
        1,
        gf2_eliminate,
        [a],
        [jax.ShapeDtypeStruct(a.shape, jnp.uint32), jax.ShapeDtypeStruct((count,), jnp.int32)],
        warpgroups=threads // WARPGROUP,
        shared=[jax.ShapeDtypeStruct((words,), jnp.uint32), block.ballot_box(threads)],
    )
    return out, pivots


def _add_if_set(row: Row, bit: jax.Array, pivot: Row, allowed: jax.Array) -> Row:
    """Add the pivot row if word 0 has the bit. A mask does it with no branch."""
    is_set = bit_at(row[0], bit.astype(jnp.uint32)) == 1
    mask = lax.select(is_set & allowed, jnp.uint32(2**WORD - 1), jnp.uint32(0))
    return [ptx.xor_masked(x, y, mask) for x, y in zip(row, pivot, strict=True)]
