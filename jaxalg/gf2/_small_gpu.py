"""Gauss-Jordan elimination of a small matrix, inside one block. Under `vmap`, a block for each."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from jaxalg._backend import Ref, loop, ptx
from jaxalg._backend.cuda import CUDA, WARPGROUP, for_each_block
from jaxalg._bits import WORD, round_up
from jaxalg.gf2 import _rows_gpu as block
from jaxalg.gf2._rows_gpu import Row

State = tuple[jax.Array, jax.Array, Row]  # the rank, this row's final place or -1, and the row


def eliminate(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    """See `_small.eliminate_small`."""
    rows, words = a.shape
    threads = round_up(rows, WARPGROUP)

    def gf2_eliminate(
        item: jax.Array, a: Ref, out: Ref, pivots: Ref, shared: Ref, box: Ref
    ) -> None:
        thread = ptx.thread_index()

        def with_vote(state: State) -> tuple[jax.Array, State]:
            _, place, row = state
            return block.vote(jnp.where(place < 0, row[0], 0), box), state

        def clear_word(word: jax.Array, state: State) -> State:
            def take_pivot(voted: tuple[jax.Array, State]) -> tuple[jax.Array, State]:
                choice, (rank, place, row) = voted
                bit, won = block.outcome(choice)

                @pl.when(won)
                def _() -> None:
                    CUDA.store(shared, (0,), row)
                    pivots[rank] = WORD * word + bit

                ptx.barrier()
                row = block.add_if_set(row, bit, CUDA.load(shared, (0,), words), ~won)
                return with_vote((rank + 1, jnp.where(won, rank, place), row))

            voted = lax.while_loop(lambda s: s[0] < block.NOBODY, take_pivot, with_vote(state))
            ptx.barrier()
            rank, place, row = voted[1]
            return rank, place, block.turn(row)

        start = jnp.int32(0), jnp.int32(-1), block.load_row(a, thread)
        rank, place, row = loop(words, clear_word, start)
        pl.when(place >= 0)(lambda: CUDA.store(out, (place, 0), row))

        @pl.when((rank <= thread) & (thread < rows))
        def _() -> None:
            CUDA.store(out, (thread, 0), [jnp.uint32(0)] * words)
            pivots[thread] = jnp.int32(-1)

    out, pivots = for_each_block(
        1,
        gf2_eliminate,
        [a],
        [jax.ShapeDtypeStruct(a.shape, jnp.uint32), jax.ShapeDtypeStruct((rows,), jnp.int32)],
        scratch_types=[plgpu.SMEM((words,), jnp.uint32), block.ballot_box(threads)],
        num_threads=threads // WARPGROUP,
        thread_name="warpgroup",
    )
    return out, pivots
