"""At an odd prime, the kernel that reduces blocks of any sizes, in place.

As at 2, rows are taken in order, and a row's pivot is its last column that has none yet. The step
for pivot j solves that row for its unknown, takes 1 from its entry j, and adds to each other row
the multiple that its entry j says. Column j then holds the row operations.
"""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Warp, loop, stride, when
from jaxalg._bits import pop_highest
from jaxalg.ext._engine.reader import OddReader
from jaxalg.ext._engine.records import LINE, BlockEntry, ListHeader, RecordBlock
from jaxalg.steenrod._core import add_words

TEAM = 32  # warps that reduce a block together


def ext_odd_reduce(
    warp: Warp, reader: OddReader, rows: jax.Array, matrices: Ref, pivots: Ref
) -> None:
    """A block of warps for each matrix."""
    threads, tables = reader.threads, reader.tables
    prime = tables.prime[0]

    def one_block(k: jax.Array, _: None) -> None:
        block = reader.read(RecordBlock, reader.read(BlockEntry, rows + 1 + k).block)
        taken = block.matrix + block.rows * block.lines

        def add_multiple(to: jax.Array, source: jax.Array, factor: jax.Array) -> None:
            def one_line(line: jax.Array, _: None) -> None:
                def add() -> None:
                    own = threads.load(matrices, (to + line, 0), LINE)
                    threads.store(matrices, (to + line, 0), _plus(own, words, factor, prime))

                words = threads.load(matrices, (source + line, 0), LINE)
                when((words[0] | words[1] | words[2] | words[3]) != 0, add)

            warp.by_lanes(block.lines, one_line, None)

        def choose_pivot(row: jax.Array, start: jax.Array) -> None:
            def last_free(line: jax.Array, found: jax.Array) -> jax.Array:
                """Its column, and below that a byte with its entry."""
                words, masks = (threads.load(matrices, (x + line, 0), LINE) for x in (start, taken))
                for k, (word, mask) in enumerate(zip(words, masks, strict=True)):
                    free = word & ~mask
                    byte = pop_highest(free | 1)[0] >> 3
                    entry = (free >> (8 * byte).astype(jnp.uint32)).astype(jnp.int32)
                    own = ((4 * (LINE * line + k) + byte) << 8) | entry
                    found = lax.select(free != 0, own, found)
                return found

            def solve_for(column: jax.Array, entry: jax.Array) -> None:
                inverse = tables.powers[prime - 1 - tables.logarithms[entry]]

                def toggle(k: jax.Array, _: None) -> None:
                    word, shift = reader.in_row(lax.select(k == 0, start, taken), column)
                    bits = lax.select(k == 0, (prime - 1) ^ (inverse - 1), jnp.int32(255))
                    matrices[word] ^= bits.astype(jnp.uint32) << shift

                def record() -> None:
                    loop(2, toggle, None)  # unrolled, XLA would copy all the matrices on CPU
                    pivots[block.pivots + row] = column + 1
                    pivots[block.pivots + block.rows + column] = row + 1

                add_multiple(start, start, prime - 1 - inverse)  # which leaves -1 at the pivot
                warp.sync()
                warp.once(record)

            found = warp.reduce("max", warp.by_lanes(block.lines, last_free, jnp.int32(-1)))
            when(found >= 0, lambda: solve_for(found >> 8, found & 255))

        def one_step(row: jax.Array, _: None) -> None:
            start = block.matrix + row * block.lines
            when(jnp.equal(warp.index, 0), lambda: choose_pivot(row, start))
            warp.sync_block()
            column = pivots[block.pivots + row] - 1

            def some_rows(first: jax.Array, _: None) -> None:
                """Neighbours, which tend to be alike, go to different warps."""
                own = first + warp.lane * warp.per_block
                to = block.matrix + jnp.minimum(own, block.rows - 1) * block.lines
                factor = reader.entry(matrices, to, column).astype(jnp.int32)
                is_wanted = (own < block.rows) & (own != row) & (factor > 0)
                warp.each_lane(
                    is_wanted, (to, factor), lambda x, _: add_multiple(x[0], start, x[1]), None
                )

            to_clear = block.rows * (column >= 0).astype(jnp.int32)
            stride(warp.index, to_clear, warp.lanes * warp.per_block, some_rows, None)
            warp.sync_block()

        loop(block.rows, one_step, None)

    stride(warp.block, reader.read(ListHeader, rows).entries, warp.blocks, one_block, None)


def _plus(
    total: list[jax.Array], words: list[jax.Array], factor: jax.Array, prime: jax.Array
) -> list[jax.Array]:
    """total + factor * words, by doubling."""
    State = tuple[jax.Array, list[jax.Array], list[jax.Array]]
    prime = prime.astype(jnp.uint32)

    def one_bit(state: State) -> State:
        factor, total, words = state
        total = [add_words(x, y * (factor & 1), prime) for x, y in zip(total, words, strict=True)]
        return factor >> 1, total, [add_words(y, y, prime) for y in words]

    return lax.while_loop(lambda x: x[0] > 0, one_bit, (factor.astype(jnp.uint32), total, words))[1]
