"""Kernels that build blocks of any sizes and reduce them, all at once and in place.

Rows are taken in order, and a row's pivot is its last column that has none yet. The step for
pivot j clears bit j of that row and adds the row to all others that have the bit. Column j then
holds the row operations instead of zeros, as in an inversion in place.
"""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, divide, loop, stride, when
from jaxalg._bits import WORD, pop_highest, unit
from jaxalg.ext._engine.action_gpu import act
from jaxalg.ext._engine.reader import Reader, along_run, word_in_row
from jaxalg.ext._engine.records import (
    LINE,
    LINE_BITS,
    BlockEntry,
    ListHeader,
    RecordBlock,
    SpaceHeader,
)
from jaxalg.steenrod._core import Packed, exponent

PANEL = WORD  # rows that are reduced among themselves, and then applied to the others in one pass


def ext_build(warp: Warp, reader: Reader, columns: jax.Array, matrices: Ref) -> None:
    """A warp for each column of a list of blocks."""

    def one_column(item: jax.Array) -> None:
        entry, _ = reader.find(BlockEntry, columns, item)
        block, column = reader.read(RecordBlock, entry.block), item - entry.first
        window = reader.read(SpaceHeader, block.target).window
        signature = [reader.windows.below[window, k].astype(jnp.uint32) for k in range(2)]
        r1_steps, r2_steps = (reader.tables.disjoint[exponent(signature, k)] for k in range(2))

        def write_run(generator: jax.Array, first: Packed, bits: jax.Array) -> None:
            def write_term(bits: jax.Array) -> jax.Array:
                bit, bits = pop_highest(bits)
                row = reader.rank(block.target, window, generator, along_run(first, bit))
                word = word_in_row(block.matrix + row * block.lines, column)
                reader.threads.xor_into(matrices, word, unit(column))
                return bits

            # Bit b has r1 - 3b and r2 + b, and 11 is the inverse of 3 modulo 32.
            shift = (11 * exponent(first, 0)) & exponent(signature, 0)
            bits &= (r1_steps << shift.astype(jnp.uint32)) & r2_steps
            lax.while_loop(lambda bits: bits != 0, write_term, bits)

        _, r, value = reader.element(block.source, column)
        act(warp, reader, r, value, signature, write_run)

    warp.by_warps(0, reader.read(ListHeader, columns).items, one_column)


def ext_panel(
    warp: Warp, reader: Reader, rows: jax.Array, panel: jax.Array, matrices: Ref, pivots: Ref
) -> None:
    """A block of warps for one panel of each matrix, and a warp for each of its rows."""
    threads, top = reader.threads, panel * PANEL

    def one_block(k: jax.Array, _: None) -> None:
        block = reader.read(RecordBlock, reader.read(BlockEntry, rows + 1 + k).block)
        height = jnp.minimum(PANEL, block.rows - top)
        taken = block.matrix + block.rows * block.lines

        def choose_pivot(row: jax.Array) -> None:
            start = block.matrix + row * block.lines

            def last_free(line: jax.Array, column: jax.Array) -> jax.Array:
                words, masks = (threads.load(matrices, (x + line, 0), LINE) for x in (start, taken))
                for k, (word, mask) in enumerate(zip(words, masks, strict=True)):
                    free = word & ~mask
                    found = line * LINE_BITS + k * WORD + pop_highest(free | 1)[0]
                    column = lax.select(free != 0, found, column)
                return column

            warp.sync()
            column = warp.reduce("max", warp.by_lanes(block.lines, last_free, jnp.int32(-1)))

            def toggle(k: jax.Array, _: None) -> None:
                matrices[word_in_row(lax.select(k == 0, start, taken), column)] ^= unit(column)

            def record() -> None:
                loop(2, toggle, None)  # unrolled, XLA would copy all the matrices on CPU
                pivots[block.pivots + row] = column + 1
                pivots[block.pivots + block.rows + column] = row + 1

            when(column >= 0, lambda: warp.once(record))

        def one_step(step: jax.Array, _: None) -> None:
            when(divide(step, warp.per_block)[1] == warp.index, lambda: choose_pivot(top + step))
            warp.sync_block()
            column = pivots[block.pivots + top + step] - 1

            def clear(k: jax.Array, _: None) -> None:
                word = word_in_row(block.matrix + (top + k) * block.lines, column)
                has_bit = (matrices[word] & unit(column)) != 0
                # The lanes agree on the bit, and this waits until all have read it.
                chosen = warp.reduce("or", has_bit.astype(jnp.uint32)) * unit(step)
                _add_rows(warp, threads, block, top + k, top, chosen, matrices)

            to_clear = height * (column >= 0).astype(jnp.int32)
            stride(warp.index, to_clear, warp.per_block, clear, None)

        loop(height, one_step, None)

    stride(warp.block, reader.read(ListHeader, rows).entries, warp.blocks, one_block, None)


def ext_update(
    warp: Warp,
    reader: Reader,
    rows: jax.Array,
    count: jax.Array,
    panel: jax.Array,
    pivots: Ref,
    matrices: Ref,
) -> None:
    """A warp for each of the first `count` rows of a list adds the reduced panel to it."""
    top = panel * PANEL

    def one_row(item: jax.Array) -> None:
        entry, _ = reader.find(BlockEntry, rows, item)
        block, row = reader.read(RecordBlock, entry.block), item - entry.first
        start = block.matrix + row * block.lines

        def look(k: jax.Array, chosen: jax.Array) -> jax.Array:
            column = pivots[block.pivots + top + k] - 1
            word = matrices[word_in_row(start, jnp.maximum(column, 0))]
            has_bit = ((word & unit(column)) != 0) & (column >= 0)
            return chosen | (unit(k) * has_bit.astype(jnp.uint32))

        def update() -> None:
            height = jnp.minimum(PANEL, block.rows - top)
            chosen = warp.reduce("xor", warp.by_lanes(height, look, jnp.uint32(0)))
            _add_rows(warp, reader.threads, block, row, top, chosen, matrices)

        # Earlier rows that found no pivot are never read again.
        when((row >= top + PANEL) | ((row < top) & (pivots[block.pivots + row] > 0)), update)

    warp.by_warps(0, count, one_row)


def _add_rows(
    warp: Warp,
    threads: Threads,
    block: RecordBlock,
    row: jax.Array,
    top: jax.Array,
    chosen: jax.Array,
    matrices: Ref,
) -> None:
    """Add row `top + k` to `row`, for each bit k of `chosen`."""
    State = tuple[jax.Array, list[jax.Array]]

    def one_line(line: jax.Array, _: None) -> None:
        def add_one(state: State) -> State:
            k, others = pop_highest(state[0])
            words = threads.load(matrices, (block.matrix + (top + k) * block.lines + line, 0), LINE)
            return others, [x ^ y for x, y in zip(state[1], words, strict=True)]

        own = block.matrix + row * block.lines + line, 0
        start = chosen, threads.load(matrices, own, LINE)
        threads.store(matrices, own, lax.while_loop(lambda s: s[0] != 0, add_one, start)[1])

    warp.by_lanes(block.lines * (chosen != 0).astype(jnp.int32), one_line, None)
