"""At an odd prime, the kernels that multiply: they build blocks, apply maps and correct vectors.

They are those of the prime 2, with a byte for each entry of a matrix and a word for each of a
vector. A system's dx holds its right side less d x.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Warp, loop, when
from jaxalg._bits import low_ones, pop_highest
from jaxalg.ext._engine.correct_gpu import task_of
from jaxalg.ext._engine.reader import OddReader
from jaxalg.ext._engine.records import (
    LINE,
    MEMBER_BITS,
    RUNS,
    Address,
    BlockEntry,
    Image,
    ListHeader,
    OddTerm,
    RecordBlock,
    SpaceHeader,
    System,
    Value,
)
from jaxalg.steenrod._core import OddWindow, Term, add_words, each_matrix, each_move

Emit = Callable[[jax.Array, jax.Array], None]


def _act(
    warp: Warp,
    reader: OddReader,
    left: Term,
    value: jax.Array,
    space: jax.Array,
    window: OddWindow,
    emit: Emit,
) -> None:
    """Call `emit(index, coefficient)` with terms of a space whose sum is `left` times a value.

    The value's terms that have the same Q_k are neighbours, so those move left once for all.
    """
    tables, count = reader.tables, reader.read(Value, value).runs
    firsts = space + 1 + reader.read(SpaceHeader, space).generators

    def one_group(start: jax.Array) -> jax.Array:
        head = reader.read(OddTerm, value + 1 + start)

        def times_powers(moved: Term, sign: jax.Array) -> None:
            def one_term(k: jax.Array, _: None) -> None:
                term = reader.read(OddTerm, value + 1 + start + k)
                first = reader.records[firsts + (term.generator >> 2), term.generator & (LINE - 1)]
                own = sign + tables.logarithms[term.coefficient]
                each_matrix(tables, window, moved, term.r, own, lambda i, c: emit(first + i, c))

            warp.by_lanes(head.stop - start, one_term, None)

        each_move(tables, window, left, head.qs, times_powers)
        return head.stop

    lax.while_loop(lambda start: start < count, one_group, jnp.int32(0))


def ext_odd_build(warp: Warp, reader: OddReader, columns: jax.Array, matrices: Ref) -> None:
    """A warp for each column of a list of blocks."""
    prime = reader.tables.prime[0].astype(jnp.uint32)

    def one_column(item: jax.Array) -> None:
        entry, _ = reader.find(BlockEntry, columns, item)
        block, column = reader.read(RecordBlock, entry.block), item - entry.first

        def add_term(index: jax.Array, coefficient: jax.Array) -> None:
            row = jnp.clip(index - block.first_row, 0, block.rows - 1)  # whatever a file has held
            word, shift = reader.in_row(block.matrix + row * block.lines, column)
            change = coefficient.astype(jnp.uint32) << shift
            reader.threads.update(matrices, word, lambda x: add_words(x, change, prime))

        _, left, value = reader.element(block.source, block.first_column + column)
        window = reader.window(reader.read(SpaceHeader, block.target).window)
        _act(warp, reader, left, value, block.target, window, add_term)

    warp.by_warps(0, reader.read(ListHeader, columns).items, one_column)


def _add_to_dx(
    warp: Warp,
    reader: OddReader,
    system: System,
    factors: jax.Array,
    left: Term,
    value: jax.Array,
    vectors: Ref,
) -> None:
    """Add `left` times a value to each member's dx, times that member's digit of `factors`."""

    def add_term(index: jax.Array, coefficient: jax.Array) -> None:
        def one_member(factors: jax.Array) -> jax.Array:
            member = lax.div(pop_highest(factors)[0], jnp.int32(MEMBER_BITS))
            shift = (MEMBER_BITS * member).astype(jnp.uint32)
            change = (factors >> shift) * coefficient.astype(jnp.uint32)
            reader.threads.add_to(vectors, (system.dx + index * system.members + member,), change)
            return factors & ((jnp.uint32(1) << shift) - 1)

        lax.while_loop(lambda factors: factors != 0, one_member, factors)

    _act(warp, reader, left, value, system.dx_space, reader.window(RUNS), add_term)


def _for_member(factor: jax.Array, member: jax.Array) -> jax.Array:
    return ((factor & low_ones(MEMBER_BITS)) << (MEMBER_BITS * member)).astype(jnp.uint32)


def ext_odd_apply(warp: Warp, reader: OddReader, images: jax.Array, vectors: Ref) -> None:
    """A warp for each term of the vectors that a list names."""

    def one_term(item: jax.Array) -> None:
        image, _ = reader.find(Image, images, item)
        term = reader.read(OddTerm, image.value + 1 + item - image.first)
        value = reader.read(Address, image.map + term.generator).value
        system, factors = (
            reader.read(System, image.system),
            _for_member(term.coefficient, image.member),
        )
        _add_to_dx(warp, reader, system, factors, Term(term.qs, term.r), value, vectors)

    warp.by_warps(0, reader.read(ListHeader, images).items, one_term)


def ext_odd_correct(
    warp: Warp,
    reader: OddReader,
    tasks: jax.Array,
    start: jax.Array,
    stop: jax.Array,
    pivots: Ref,
    matrices: Ref,
    vectors: Ref,
) -> None:
    """A warp for each column finds its coefficient in each x, and takes its image from their dx."""
    threads, prime = reader.threads, reader.tables.prime[0]

    def one_column(item: jax.Array) -> None:
        task, block, column, row = task_of(reader, tasks, item, pivots)
        system = reader.read(System, task.system)

        def decide(member: jax.Array, factors: jax.Array) -> jax.Array:
            side = task.sides + member * block.lines

            def add_line(line: jax.Array, total: jax.Array) -> jax.Array:
                starts = block.matrix + row * block.lines, side
                for x, y in zip(
                    *(threads.load(matrices, (k + line, 0), LINE) for k in starts), strict=True
                ):
                    total = threads.arithmetic.dot_bytes(x, y, total)
                return total

            lines = block.lines * (row >= 0).astype(jnp.int32)
            total = warp.sum(warp.by_lanes(lines, add_line, jnp.uint32(0)))
            own = reader.residue(total + reader.entry(matrices, side, column)).astype(jnp.int32)
            return factors | _for_member((prime - own) * jnp.minimum(own, 1), member)

        def join() -> None:
            own = block.first_column + column
            generator, term, value = reader.signed_element(task, block.source, own)
            first = system.x + reader.index(system.x_space, generator, term) * system.members

            def write(member: jax.Array, _: None) -> None:
                shift = (MEMBER_BITS * member).astype(jnp.uint32)
                factor = (factors >> shift) & low_ones(MEMBER_BITS)
                negative = prime.astype(jnp.uint32) - factor
                vectors[first + member] = negative * jnp.minimum(factor, 1)

            warp.by_lanes(system.members, write, None)
            _add_to_dx(warp, reader, system, factors, term, value, vectors)

        factors = loop(system.members, decide, jnp.uint32(0))
        when(factors != 0, join)

    warp.by_warps(start, stop, one_column)
