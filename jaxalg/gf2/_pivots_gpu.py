"""The search for a panel's pivots, as a tournament between blocks: no barrier spans the grid."""

import math

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, divide, jit, loop
from jaxalg._backend.cuda import CUDA, WARPGROUP, block_min, for_each_block, ptx, when
from jaxalg._bits import WORD, ceil_div, pad_to, round_up, word_of
from jaxalg.gf2 import _rows_gpu as block
from jaxalg.gf2._rows_gpu import Row

FEW_ROWS = 2048  # one block takes this many sooner than two rounds would


def find_pivots(panel: jax.Array) -> tuple[jax.Array, jax.Array]:
    """See `_pivots.find_pivots`. Each block spans some rows, and then one spans their sources."""
    rows, size = panel.shape[0], WORD * panel.shape[1]
    if rows <= FEW_ROWS:
        sources, transforms = _span(
            panel, jnp.arange(rows, dtype=jnp.int32)[None], jnp.ones(1, bool)
        )
        return sources[0], transforms[0]
    # Each block has as many rows as the final has sources, so that one kernel serves both.
    blocks = math.isqrt(ceil_div(rows, size) - 1) + 1
    heat_rows = jnp.arange(blocks * blocks * size, dtype=jnp.int32).reshape(blocks, -1)
    nonzero = pad_to(panel, heat_rows.size, panel.shape[1]).reshape(blocks, -1)
    sources, transforms = heats = _span(panel, heat_rows, nonzero.any(axis=1))
    # A heat that found a pivot in every column has won, and the final is skipped.
    complete = (sources >= 0).all(axis=1)
    finalists = jnp.broadcast_to(sources.reshape(1, -1), heat_rows.shape)
    final = _span(panel, finalists, (jnp.arange(blocks) == 0) & ~complete.any())
    sources, transform = (
        jnp.where(complete.any(), heat[complete.argmax()], last[0])
        for heat, last in zip(heats, final, strict=True)
    )
    return sources, transform


@jit()
def _span(
    panel: jax.Array, candidates: jax.Array, wanted: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """`find_pivots` for each wanted list of rows. They stream past a block, one to a thread.

    After each row comes its tag: the sources that have been added to it. `basis[j]` begins at
    column j, and is kept turned as rows are when they reach that column. `known` has a bit for each
    column that has a pivot.
    """
    width, (lists, length) = panel.shape[1], candidates.shape
    size = WORD * width
    threads = round_up(size, WARPGROUP)

    def gf2_pivots(item: jax.Array, panel: Ref, candidates: Ref, stops: Ref, *refs: Ref) -> None:
        sources, transform, basis, known, box = refs
        thread = ptx.thread_index()
        zeros = [jnp.uint32(0)] * width

        @when(thread < size)
        def _() -> None:
            CUDA.store(basis, (thread, 0), zeros + zeros)
            sources[item, thread] = jnp.int32(-1)
            known[word_of(thread)] = jnp.uint32(0)

        ptx.barrier()

        def vote(row: Row) -> jax.Array:
            return block_min(block.ballot(row[0], thread), box)

        def turn(row: Row) -> Row:
            return block.turn(row[:width]) + block.turn(row[width:])

        def clear(word: jax.Array, bit: jax.Array, row: Row, after: jax.Array | int = -1) -> Row:
            column = WORD * word + bit
            pivot = CUDA.load(basis, (column, 0), 2 * width)
            return block.add_if_set(row, bit, pivot, column > after)

        def clear_known(word: jax.Array, row: Row, after: jax.Array | int = -1) -> Row:
            def clear_one(state: tuple[jax.Array, Row]) -> tuple[jax.Array, Row]:
                bits, row = state
                return block.without_lowest_bit(bits), clear(
                    word, block.lowest_bit(bits), row, after
                )

            return lax.while_loop(lambda state: state[0] != 0, clear_one, (known[word], row))[1]

        def take_rows(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            start, rank = state
            # Past the end, threads repeat the last row, and lose every vote to its owner.
            index = candidates[item, jnp.minimum(start + thread, length - 1)]

            def clear_word(word: jax.Array, state: tuple[jax.Array, Row]) -> tuple[jax.Array, Row]:
                def take_pivot(
                    state: tuple[jax.Array, jax.Array, Row],
                ) -> tuple[jax.Array, jax.Array, Row]:
                    choice, rank, row = state
                    bit, winner = block.outcome(choice)

                    @when(thread == winner)
                    def _() -> None:
                        unit = jnp.uint32(1) << bit.astype(jnp.uint32)
                        tagged = [*row[:width], row[width] | unit, *row[width + 1 :]]
                        CUDA.store(basis, (WORD * word + bit, 0), tagged)
                        sources[item, WORD * word + bit] = index
                        known[word] |= unit

                    ptx.barrier()
                    row = clear(word, bit, row)
                    return vote(row), rank + 1, row

                rank, row = state[0], clear_known(word, state[1])
                voted = vote(row), rank, row
                _, rank, row = lax.while_loop(lambda s: s[0] < block.NOBODY, take_pivot, voted)
                ptx.barrier()
                return rank, turn(row)

            rank, _ = loop(width, clear_word, (rank, block.load_row(panel, index) + zeros))
            return start + threads, rank

        stop = stops[item]
        lax.while_loop(lambda s: (s[0] < stop) & (s[1] < size), take_rows, (jnp.int32(0),) * 2)

        @when(thread < size)
        def _() -> None:
            """Back substitution."""
            places = [divide(k + width - word_of(thread), width)[1] for k in range(width)]
            row = [basis[thread, half + k] for half in (0, width) for k in places]
            row = loop(width, lambda word, row: turn(clear_known(word, row, thread)), row)
            CUDA.store(transform, (item, thread, 0), row[width:])

    sources, transforms = for_each_block(
        lists,
        gf2_pivots,
        [panel, candidates, wanted.astype(jnp.int32) * length],
        [
            jax.ShapeDtypeStruct((lists, size), jnp.int32),
            jax.ShapeDtypeStruct((lists, size, width), jnp.uint32),
        ],
        warpgroups=threads // WARPGROUP,
        shared=[
            jax.ShapeDtypeStruct((size, 2 * width), jnp.uint32),
            jax.ShapeDtypeStruct((width,), jnp.uint32),
            block.ballot_box(threads),
        ],
    )
    return sources, transforms
