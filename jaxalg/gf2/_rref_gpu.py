"""The search for a panel's pivots, inside one block: no barrier spans the grid."""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from jaxalg._backend import Ref, divide, loop, ptx
from jaxalg._backend.cuda import CUDA, WARP, WARPGROUP, block_min, for_each_block
from jaxalg._bits import WORD, round_up

Row = list[jax.Array]  # a row of the panel and then its tag, the sources added to it, in registers


def _add_if_set(
    row: Row, basis: Ref, word: int, bit: jax.Array, allowed: jax.Array | bool = True
) -> Row:
    """Clear one column of `row` with the basis row that begins there, if there is one."""
    is_set = (row[word] >> bit.astype(jnp.uint32) & 1) == 1
    mask = jnp.where(is_set & allowed, jnp.uint32(2**WORD - 1), jnp.uint32(0))
    pivot = CUDA.load(basis, (WORD * word + bit, 0), len(row))
    return [x ^ y & mask for x, y in zip(row, pivot, strict=True)]


def _reduce(row: Row, basis: Ref, after: jax.Array | int) -> Row:
    """Clear every pivot column of `row` past the column `after`."""

    def clear(word: int, bit: jax.Array, row: Row) -> Row:
        return _add_if_set(row, basis, word, bit, WORD * word + bit > after)

    for word in range(len(row) // 2):
        row = loop(WORD, functools.partial(clear, word), row)
    return row


def find_pivots(panel: jax.Array) -> tuple[jax.Array, jax.Array]:
    """See `_rref._find_pivots`. Rows stream past, one to a thread, until they span the panel."""
    rows, width = panel.shape
    size = WORD * width
    threads = round_up(size, WARPGROUP)
    nobody = WORD * threads

    def gf2_pivots(
        block: jax.Array,
        panel: Ref,
        span: Ref,
        sources: Ref,
        transform: Ref,
        basis: Ref,
        votes: Ref,
    ) -> None:
        thread = ptx.thread_index()
        zeros = [jnp.uint32(0)] * width

        @pl.when(thread < size)
        def _() -> None:
            CUDA.store(basis, (thread, 0), zeros + zeros)
            sources[thread] = jnp.int32(rows)

        ptx.barrier()

        def take_pivots(
            word: int, index: jax.Array, rank: jax.Array, row: Row
        ) -> tuple[jax.Array, Row]:
            """While any row has a bit in this word, the first with the lowest adds a pivot."""

            def vote(row: Row) -> jax.Array:
                lowest = WORD - 1 - lax.clz(row[word] & ~row[word] + 1).astype(jnp.int32)
                return block_min(
                    jnp.where(row[word] != 0, lowest * threads + thread, nobody), votes
                )

            def take(state: tuple[jax.Array, jax.Array, Row]) -> tuple[jax.Array, jax.Array, Row]:
                choice, rank, row = state
                bit, winner = divide(choice, threads)

                @pl.when(thread == winner)
                def _() -> None:
                    tagged = list(row)
                    tagged[width + word] |= jnp.uint32(1) << bit.astype(jnp.uint32)
                    CUDA.store(basis, (WORD * word + bit, 0), tagged)
                    sources[WORD * word + bit] = index

                ptx.barrier()
                row = _add_if_set(row, basis, word, bit)
                return vote(row), rank + 1, row

            _, rank, row = lax.while_loop(
                lambda state: state[0] < nobody, take, (vote(row), rank, row)
            )
            ptx.barrier()
            return rank, row

        def take_rows(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            start, rank = state
            # Past the end, threads repeat the last row, and lose every vote to its owner.
            index = jnp.minimum(start + thread, rows - 1)
            row = CUDA.load(panel, (index, 0), width) + zeros
            row = lax.cond(rank > 0, lambda: _reduce(row, basis, -1), lambda: row)
            ptx.barrier()
            for word in range(width):
                rank, row = take_pivots(word, index, rank, row)
            return start + threads, rank

        stop = span[1]
        lax.while_loop(lambda s: (s[0] < stop) & (s[1] < size), take_rows, (span[0], jnp.int32(0)))

        @pl.when(thread < size)
        def _() -> None:
            row = _reduce(CUDA.load(basis, (thread, 0), 2 * width), basis, thread)
            CUDA.store(transform, (thread, 0), row[width:])

    index, nonzero = jnp.arange(rows, dtype=jnp.int32), panel.any(axis=1)
    span = jnp.stack(
        [jnp.min(jnp.where(nonzero, index, rows)), jnp.max(jnp.where(nonzero, index + 1, 0))]
    )
    sources, transform = for_each_block(
        1,
        gf2_pivots,
        [panel, span],
        [jax.ShapeDtypeStruct((size,), jnp.int32), jax.ShapeDtypeStruct((size, width), jnp.uint32)],
        scratch_types=[
            plgpu.SMEM((size, 2 * width), jnp.uint32),
            plgpu.SMEM((threads // WARP,), jnp.int32),
        ],
        num_threads=threads // WARPGROUP,
        thread_name="warpgroup",
    )
    return sources, transform
