"""Kernels that clear some signatures of dx, by adding to x what the reduced blocks say."""

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Warp, when
from jaxalg._bits import WORD
from jaxalg.ext._action import act
from jaxalg.ext._records import (
    LINE,
    RUNS,
    Block,
    Equation,
    Generator,
    Header,
    Reader,
    Run,
    Task,
    along_run,
    packed,
    unit,
    word_in_row,
)
from jaxalg.steenrod._packed import Packed


def _task_of(
    reader: Reader, tasks: jax.Array, item: jax.Array, pivots: Ref
) -> tuple[Task, Block, jax.Array, jax.Array]:
    """An item's task, block and column, and the row of that column's pivot or -1."""
    task, _ = reader.find(Task, tasks, item)
    block, column = reader.read(Block, task.block), item - task.first
    return task, block, column, pivots[block.pivots + block.rows + column] - 1


def _signed(task: Task, r: Packed) -> Packed:
    return [x | q for x, q in zip(r, packed(task), strict=True)]


def ext_gather(
    warp: Warp,
    reader: Reader,
    tasks: jax.Array,
    start: jax.Array,
    stop: jax.Array,
    pivots: Ref,
    vectors: Ref,
    matrices: Ref,
) -> None:
    """A thread for each column writes down the bit of dx in the row of its pivot."""

    def one_column(item: jax.Array) -> None:
        task, block, column, row = _task_of(reader, tasks, item, pivots)
        side = word_in_row(task.side, column)

        def gather() -> None:
            equation = reader.read(Equation, task.equation)
            generator, t, _ = reader.element(block.target, row)
            word, bit = reader.place(equation.dx_space, generator, _signed(task, t))
            is_set = vectors[equation.dx + word] >> bit.astype(jnp.uint32) & 1
            reader.threads.xor_into(matrices, side, is_set * unit(column))

        when(row >= 0, gather)
        reader.threads.xor_into(
            matrices, side, unit(column) * (column == task.seed).astype(jnp.uint32)
        )

    warp.by_threads(start, stop, one_column)


def ext_correct(
    warp: Warp,
    reader: Reader,
    tasks: jax.Array,
    start: jax.Array,
    stop: jax.Array,
    pivots: Ref,
    matrices: Ref,
    vectors: Ref,
) -> None:
    """A warp for each column decides whether it joins x, and if so adds its image to dx."""
    threads = reader.threads

    def one_column(item: jax.Array) -> None:
        task, block, column, row = _task_of(reader, tasks, item, pivots)

        def overlap(line: jax.Array, total: jax.Array) -> jax.Array:
            starts = block.matrix + row * block.lines, task.side
            words, sides = (threads.load(matrices, (x + line, 0), LINE) for x in starts)
            for word, side in zip(words, sides, strict=True):
                total ^= word & side
            return total

        lines = block.lines * (row >= 0).astype(jnp.int32)
        total = warp.xor(warp.by_lanes(lines, overlap, jnp.uint32(0)))
        total ^= matrices[word_in_row(task.side, column)] & unit(column)
        for half in (16, 8, 4, 2, 1):
            total ^= total >> half

        def join() -> None:
            equation = reader.read(Equation, task.equation)
            generator, r, value = reader.element(block.source, column)
            word, bit = reader.place(equation.x_space, generator, r := _signed(task, r))
            warp.once(lambda: threads.xor_into(vectors, (equation.x + word,), unit(bit)))
            _add_to_dx(warp, reader, equation, r, value, vectors)

        when(total & 1 == 1, join)

    warp.by_warps(start, stop, one_column)


def ext_apply(warp: Warp, reader: Reader, sums: jax.Array, vectors: Ref) -> None:
    """A warp for each bit of some vectors adds its image under a map to an equation's dx.

    A task's `block` is here the space that holds the map's values, and its `side` the vector.
    """

    def one_bit(item: jax.Array) -> None:
        task, _ = reader.find(Task, sums, item)
        place = item - task.first
        run, bit = reader.read(Run, task.side + 1 + (place >> 5)), place & WORD - 1

        def add_image() -> None:
            value = reader.read(Generator, task.block + 1 + run.generator).value
            equation = reader.read(Equation, task.equation)
            _add_to_dx(warp, reader, equation, along_run(packed(run), bit), value, vectors)

        when(run.bits.astype(jnp.uint32) & unit(bit) != 0, add_image)

    warp.by_warps(0, reader.read(Header, sums).items, one_bit)


def _add_to_dx(
    warp: Warp, reader: Reader, equation: Equation, r: Packed, value: jax.Array, vectors: Ref
) -> None:
    def add_run(generator: jax.Array, first: Packed, bits: jax.Array) -> None:
        word = reader.rank(equation.dx_space, RUNS, generator, first)
        reader.threads.xor_into(vectors, (equation.dx + word,), bits)

    act(warp, reader, r, value, [jnp.uint32(0)] * 2, add_run)
