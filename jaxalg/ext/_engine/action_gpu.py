"""Sq(R) times a vector, by one warp: Milnor's formula, a run at a time.

The lanes unrank 32 matrices, and then share the runs for each one that is admissible. The
exponents from the third on are tested once for a whole run. Few runs pass, so those wait in a queue
until there is one for most lanes. The letters are those of
`steenrod._core.matrices`.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Warp, loop, stride, when
from jaxalg._bits import WORD, clear_top, low_ones, place_of, pop_highest, word_of, word_start
from jaxalg._types import Carry
from jaxalg.ext._engine.reader import Reader, packed
from jaxalg.ext._engine.records import Run, Value
from jaxalg.steenrod._core import (
    FIELDS,
    GUARDS,
    XI,
    MilnorMatrix,
    MilnorTables,
    Packed,
    add,
    count_matrices,
    each_completion,
    exponent,
    no_matrix,
    subtract,
    unrank_matrix,
)

OUTER = low_ones(WORD) - low_ones(FIELDS[2][1])  # what the low word holds besides r1 and r2

Emit = Callable[[jax.Array, Packed, jax.Array], None]


def act(
    warp: Warp,
    reader: Reader,
    r: Packed,
    value: jax.Array,
    unwanted: Packed,
    emit: Emit,
    right_less: Packed | None = None,
) -> None:
    """Call `emit(generator, exponents of bit 0, bits)` with runs whose sum is Sq(r) value.

    Terms whose exponents have an `unwanted` bit may be left out. `right_less` is first taken from
    the exponents of the value's terms, as if it were one more row of each matrix.
    """
    runs, degree = reader.read(Value, value)
    matrices = count_matrices(reader.tables, r, degree)

    def multiply(k: jax.Array, matrix: MilnorMatrix) -> None:
        run = reader.read(Run, value + 1 + k)
        _times_run(reader.tables, matrix, run, subtract(packed(run), matrix.sums), emit)

    def meet_runs(matrix: MilnorMatrix, queue: Carry) -> Carry:
        low, high = (m | u | g for m, u, g in zip(matrix.mask, unwanted, GUARDS, strict=True))

        def meet_some(first: jax.Array, queue: Carry) -> Carry:
            k = first + warp.lane
            run = reader.read(Run, value + 1 + jnp.minimum(k, runs - 1))
            rest = subtract(packed(run), matrix.sums)
            clash = (rest[0] & low & jnp.uint32(OUTER)) | (rest[1] & high)
            return warp.enqueue(queue, (k < runs) & (clash == 0), first, matrix, multiply)

        is_wanted = (matrix.mask[0] & unwanted[0]) == 0
        return stride(0, runs * is_wanted.astype(jnp.int32), warp.lanes, meet_some, queue)

    def try_matrices(first: jax.Array, queue: Carry) -> Carry:
        rank = first + warp.lane
        matrix = unrank_matrix(reader.tables, r, degree, jnp.minimum(rank, matrices - 1))
        if right_less:
            matrix = matrix._replace(sums=list(map(jnp.add, matrix.sums, right_less)))
        clash = matrix.shared | (matrix.mask[0] & unwanted[0]) | (matrix.mask[1] & unwanted[1])
        # The column sums cannot have a higher degree than the terms that they are taken from.
        room = degree - sum(exponent(matrix.sums, k) * XI[k] for k in range(reader.tables.length))
        return warp.each_lane(
            (rank < matrices) & (clash == 0) & (room >= 0),
            (matrix, room + 3 * exponent(matrix.sums, 1)),
            lambda own, queue: each_completion(own[0], own[1], meet_runs, queue),
            queue,
        )

    queue = warp.new_queue(no_matrix())
    warp.drain(stride(0, matrices, warp.lanes, try_matrices, queue), multiply)


def _times_run(
    tables: MilnorTables, matrix: MilnorMatrix, run: Run, rest: Packed, emit: Emit
) -> None:
    """Bit b has s1 - 3b and s2 + b as the first exponents of S - c. They choose x[1, 1] = x."""
    s1, s2 = (exponent(packed(run), k) - exponent(matrix.sums, k) for k in range(2))
    m2, bits = exponent(matrix.mask, 1), run.bits.astype(jnp.uint32)
    outer = [(rest[0] | matrix.mask[0]) & jnp.uint32(OUTER), rest[1] | matrix.mask[1]]
    weight = s1 + 3 * s2
    # The last term that is present, and whose first exponent is not negative.
    last = jnp.minimum(s2 + pop_highest(bits)[0], lax.div(weight + 3, jnp.int32(3)) - 1)

    def from_word(start: jax.Array, _: None) -> None:
        """The terms whose second exponent, less c, lies in the 32 from `start`."""
        up, down = (jnp.maximum(x, 0).astype(jnp.uint32) for x in (s2 - start, start - s2))
        beyond = jnp.maximum(start + WORD - 1 - last, 0).astype(jnp.uint32)
        aligned = (bits << up) >> down  # bit b now has start + b as that exponent
        terms = clear_top(aligned, beyond) & tables.disjoint[place_of(m2)]
        first = weight - 3 * start

        def to_word(word: jax.Array, _: None) -> None:
            """What they give for the 32 choices of x[1, 1] from x on."""
            x = WORD * word

            def add_term(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
                b, others = pop_highest(state[0])
                s, t2 = first - 3 * b - x, b | place_of(m2)
                choices = tables.adem[matrix.left - 2 * x, jnp.maximum(s, 0)] & tables.disjoint[t2]
                choices *= (s >= 0).astype(jnp.uint32)
                return others, state[1] ^ (choices << t2.astype(jnp.uint32))

            allowed = terms * ((x & (start | m2)) == 0).astype(jnp.uint32)
            total = lax.while_loop(lambda s: s[0] != 0, add_term, (allowed, jnp.uint32(0)))[1]
            r2 = x | start | word_start(m2)
            r1 = matrix.left + weight + 3 * (m2 - r2)
            when(total != 0, lambda: emit(run.generator, add(add(outer, 0, r1), 1, r2), total))

        words = word_of(jnp.minimum(matrix.left >> 1, first)) + 1
        loop(words * ((terms != 0) & ((start & m2) == 0)).astype(jnp.int32), to_word, None)

    stride(word_start(jnp.maximum(s2, 0)), last + 1, WORD, from_word, None)
