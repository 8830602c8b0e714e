"""Kernels that clear some signatures of dx, by adding to x what the reduced blocks say."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, loop, when
from jaxalg._bits import parity, pop_highest, unit
from jaxalg.ext._engine.action_gpu import act
from jaxalg.ext._engine.reader import OddReader, OfMember, Reader, RecordReader, word_in_row
from jaxalg.ext._engine.records import (
    LINE,
    RUNS,
    RecordBlock,
    Seed,
    System,
    Task,
)
from jaxalg.steenrod._core import Packed


def task_of(
    reader: RecordReader, tasks: jax.Array, item: jax.Array, pivots: Ref
) -> tuple[Task, RecordBlock, jax.Array, jax.Array]:
    """An item's task, block and column, and the row of that column's pivot or -1."""
    task, _ = reader.find(Task, tasks, item)
    block, column = reader.read(RecordBlock, task.block), item - task.first
    return task, block, column, pivots[block.pivots + block.rows + column] - 1


def ext_gather(
    warp: Warp,
    reader: Reader | OddReader,
    tasks: jax.Array,
    start: jax.Array,
    stop: jax.Array,
    pivots: Ref,
    vectors: Ref,
    matrices: Ref,
) -> None:
    """A thread for each column writes down each dx's entry in the row of its pivot."""

    def one_column(item: jax.Array) -> None:
        task, block, column, row = task_of(reader, tasks, item, pivots)
        system = reader.read(System, task.system)

        def write(entry_of: OfMember) -> None:
            def one_member(member: jax.Array, _: None) -> None:
                word, shift = reader.in_row(task.sides + member * block.lines, column)
                entry = entry_of(member).astype(jnp.uint32)
                reader.threads.xor_into(matrices, word, entry << shift)

            loop(system.members, one_member, None)

        def gather() -> None:
            r: Any  # of the reader's own kind
            generator, r, _ = reader.signed_element(task, block.target, block.first_row + row)
            write(reader.in_dx(vectors, system, generator, r))

        def write_seeds() -> None:
            own = block.first_column + column
            write(lambda member: reader.read(Seed, system.seeds + member).column == own)

        when(row >= 0, gather)
        has_signature_zero = (task.low | task.high) == 0
        when((row < 0) & has_signature_zero, write_seeds)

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
    """A warp for each column decides which x it joins, and adds its image to their dx."""
    threads = reader.threads

    def one_column(item: jax.Array) -> None:
        task, block, column, row = task_of(reader, tasks, item, pivots)
        system = reader.read(System, task.system)

        def decide(member: jax.Array, chosen: jax.Array) -> jax.Array:
            side = task.sides + member * block.lines

            def overlap(line: jax.Array, total: jax.Array) -> jax.Array:
                starts = block.matrix + row * block.lines, side
                lines = (threads.load(matrices, (x + line, 0), LINE) for x in starts)
                return functools.reduce(operator.xor, map(operator.and_, *lines), total)

            lines = block.lines * (row >= 0).astype(jnp.int32)
            total = warp.reduce("xor", warp.by_lanes(lines, overlap, jnp.uint32(0)))
            total ^= matrices[word_in_row(side, column)] & unit(column)
            return chosen | (unit(member) * parity(total))

        def join() -> None:
            generator, r, value = reader.signed_element(task, block.source, column)
            word, bit = reader.place(system.x_space, generator, r)
            first = system.x + word * system.members
            warp.once(lambda: _toggle(threads, vectors, first, chosen, unit(bit)))
            add_to_dx(warp, reader, system, chosen, r, value, vectors)

        chosen = loop(system.members, decide, jnp.uint32(0))
        when(chosen != 0, join)

    warp.by_warps(start, stop, one_column)


def add_to_dx(
    warp: Warp,
    reader: Reader,
    system: System,
    chosen: jax.Array,
    r: Packed,
    value: jax.Array,
    vectors: Ref,
    right_less: Packed | None = None,
) -> None:
    """Add Sq(r) times a value to the dx of each chosen member."""

    def add_run(generator: jax.Array, first: Packed, bits: jax.Array) -> None:
        word = reader.rank(system.dx_space, RUNS, generator, first)
        _toggle(reader.threads, vectors, system.dx + word * system.members, chosen, bits)

    act(warp, reader, r, value, [jnp.uint32(0)] * 2, add_run, right_less)


def _toggle(
    threads: Threads, vectors: Ref, first: jax.Array, chosen: jax.Array, bits: jax.Array
) -> None:
    """The same bits, for each chosen member."""

    def one_member(chosen: jax.Array) -> jax.Array:
        member, others = pop_highest(chosen)
        threads.xor_into(vectors, (first + member,), bits)
        return others

    lax.while_loop(lambda chosen: chosen != 0, one_member, chosen)
