"""Sq(R) times a vector, by Milnor's formula with its multinomial coefficients mod 4.

This follows `action_gpu`, but the entries of an antidiagonal are added, not united. A multinomial
has a factor of 2 for each carry in that sum (Kummer), so one carry survives. With none it is -1 if
the sum has an odd number of pairs of neighbouring ones that no single entry has (Granville).
A matrix's `mask` holds the sums, and its `shared` twice the carries plus that parity.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, divide, loop, stride, when
from jaxalg._bits import WORD, bit_at, clear_top, pack_host_bits, place_of, pop_highest, word_start
from jaxalg.ext._engine.action_gpu import OUTER
from jaxalg.ext._engine.reader import Reader, packed
from jaxalg.ext._engine.records import Run, Value
from jaxalg.steenrod._core import (
    GUARDS,
    MilnorMatrix,
    Packed,
    add,
    count_matrices,
    exponent,
    subtract,
    unrank_matrix,
)

TWO_CARRIES = 4  # as `shared`, from which a coefficient is zero


class BitPlanes(NamedTuple):
    """32 numbers mod 4, with a bit in each word."""

    ones: jax.Array
    twos: jax.Array

    def plus(self, other: "BitPlanes") -> "BitPlanes":
        return BitPlanes(self.ones ^ other.ones, self.twos ^ other.twos ^ (self.ones & other.ones))

    def times(self, other: "BitPlanes") -> "BitPlanes":
        return BitPlanes(
            self.ones & other.ones, (self.ones & other.twos) ^ (self.twos & other.ones)
        )


class Binomials(NamedTuple):
    """Tables of `BitPlanes`, whose two words are neighbours in a row.

    Attributes:
        pascal: number x of [m, n] is the binomial coefficient of n + x over m.
        adem: number x of [r, s] is the coefficient of Sq(r + s - 3x, x) in Sq(r) Sq(s).
    """

    pascal: Ref
    adem: Ref


@functools.cache
def binomial_tables(degrees: int) -> Binomials:
    triangle = np.zeros((2 * degrees, 2 * degrees), np.uint8)
    triangle[:, 0] = 1
    for above, row in itertools.pairwise(triangle):
        row[1:] = (above[1:] + above[:-1]) % 4

    def as_planes(numbers: np.ndarray) -> np.ndarray:
        return pack_host_bits(np.stack([numbers & 1, numbers >> 1], 2)).reshape(len(numbers), -1)

    m, n, x = np.ogrid[: degrees // 2, : degrees // 2, :WORD]  # second exponents are under a third
    r, s, _ = np.ogrid[:degrees, :degrees, :1]
    adem = triangle[r + s - 3 * x, r - 2 * x] * ((r >= 2 * x) & (s >= x))
    return Binomials(as_planes(triangle[n + x, m]), as_planes(adem))


def _join(
    threads: Threads, sums: Packed, shared: jax.Array, row: Packed
) -> tuple[Packed, jax.Array]:
    totals = [x + y for x, y in zip(sums, row, strict=True)]
    pairs = jnp.uint32(0)
    for x, y, total in zip(sums, row, totals, strict=True):
        shared += 2 * threads.count_ones(x ^ y ^ total)
        pairs ^= (x & (x >> 1)) ^ (y & (y >> 1)) ^ (total & (total >> 1))
    return totals, shared ^ (threads.count_ones(pairs) & 1)


def _everywhere(bit: jax.Array) -> jax.Array:
    return jnp.uint32(0) - bit.astype(jnp.uint32)


Emit = Callable[[jax.Array, Packed, BitPlanes], None]


def act_mod_4(
    warp: Warp, reader: Reader, binomials: Binomials, r: Packed, value: jax.Array, emit: Emit
) -> None:
    """Call `emit(generator, exponents of bit 0, planes)` with runs whose sum is Sq(r) value."""
    runs, degree = reader.read(Value, value)
    matrices, zero = count_matrices(reader.tables, r, degree), [jnp.uint32(0)] * 2
    join = functools.partial(_join, reader.threads)

    def meet_runs(matrix: MilnorMatrix) -> None:
        def meet_run(k: jax.Array, _: None) -> None:
            run = reader.read(Run, value + 1 + k)
            low, high = subtract(packed(run), matrix.sums)
            low &= jnp.uint32(OUTER)
            sums, shared = join(matrix.mask, matrix.shared, [low, high])
            fits = ((low & GUARDS[0]) | (high & GUARDS[1])) == 0
            whole = matrix._replace(mask=sums, shared=shared)
            when(
                fits & (shared < TWO_CARRIES),
                lambda: _times_run(reader, binomials, whole, run, emit),
            )

        warp.by_lanes(runs * (matrix.shared < TWO_CARRIES).astype(jnp.int32), meet_run, None)

    def complete(matrix: MilnorMatrix, _: None) -> None:
        def choose(x: jax.Array, _: None) -> None:
            """x[1, 2] = x."""
            mask, shared = join(matrix.mask, matrix.shared, add(zero, 2, x))
            meet_runs(MilnorMatrix(add(matrix.sums, 1, x), mask, matrix.left - 4 * x, shared))

        most = jnp.minimum(matrix.left >> 2, divide(degree, 3)[0] - exponent(matrix.sums, 1))
        loop(most + 1, choose, None)

    def try_matrices(first: jax.Array, _: None) -> None:
        rank = first + warp.lane
        matrix = unrank_matrix(reader.tables, r, degree, jnp.minimum(rank, matrices - 1), join)
        warp.each_lane((rank < matrices) & (matrix.shared < TWO_CARRIES), matrix, complete, None)

    stride(0, matrices, warp.lanes, try_matrices, None)


def _times_run(
    reader: Reader, binomials: Binomials, matrix: MilnorMatrix, run: Run, emit: Emit
) -> None:
    """The matrix has all but the first two antidiagonals. Term b and x[1, 1] = x settle those."""

    def look_up(table: Ref, i: jax.Array, j: jax.Array) -> BitPlanes:
        return BitPlanes(*reader.threads.load(table, (i, 2 * j), 2))

    s1, s2 = (exponent(packed(run), k) - exponent(matrix.sums, k) for k in range(2))
    # Only terms count that have s1 - 3b >= 0 and s2 + b >= 0. The first of them becomes term 0.
    skipped = jnp.maximum(-s2, 0)
    s1, m2 = s1 - 3 * skipped, exponent(matrix.mask, 1)
    t2 = m2 + s2 + skipped
    beyond = WORD - 1 - jnp.minimum(divide(jnp.maximum(s1, 0), 3)[0], WORD - 1)
    present = run.bits.astype(jnp.uint32) >> place_of(skipped).astype(jnp.uint32)
    present = clear_top(present, beyond.astype(jnp.uint32))
    present &= _everywhere((skipped < WORD) & (s1 >= 0))

    is_odd = matrix.shared < 2
    scalar = BitPlanes(present & _everywhere(is_odd), present & _everywhere(matrix.shared > 0))
    last_row = binomials.pascal.shape[0] - 1  # which only a run with no terms present can pass
    terms = scalar.times(look_up(binomials.pascal, *(jnp.minimum(x, last_row) for x in (m2, t2))))
    nonzero = terms.ones | terms.twos

    def to_word(r2: jax.Array, _: None) -> None:
        """The 32 results from the second exponent r2 = t2 + b + x on."""

        def add_term(state: tuple[jax.Array, BitPlanes]) -> tuple[jax.Array, BitPlanes]:
            b, others = pop_highest(state[0])
            x, shift = jnp.maximum(r2 - t2 - b, 0), jnp.maximum(t2 + b - r2, 0)
            r, s = matrix.left - 2 * x, s1 - 3 * b - x
            counts = _everywhere(((r | s) >= 0) & (shift < WORD))
            first = look_up(binomials.adem, jnp.maximum(r, 0), jnp.maximum(s, 0))
            first = BitPlanes(*((y & counts) << place_of(shift).astype(jnp.uint32) for y in first))
            second = look_up(binomials.pascal, t2 + b, r2)
            own = BitPlanes(*(_everywhere(bit_at(y, b.astype(jnp.uint32))) for y in terms))
            return others, state[1].plus(first.times(second).times(own))

        start = nonzero, BitPlanes(jnp.uint32(0), jnp.uint32(0))
        total = lax.while_loop(lambda s: s[0] != 0, add_term, start)[1]
        outer = [matrix.mask[0] & jnp.uint32(OUTER), matrix.mask[1]]
        first = add(add(outer, 0, matrix.left + s1 + 3 * (t2 - r2)), 1, r2)
        when((total.ones | total.twos) != 0, lambda: emit(run.generator, first, total))

    farthest = jnp.minimum(s1, (matrix.left >> 1) + pop_highest(nonzero | 1)[0])
    stop = t2 + jnp.minimum(farthest, lax.div(matrix.left + s1, jnp.int32(3))) + 1
    stride(word_start(t2), stop * (nonzero != 0).astype(jnp.int32), WORD, to_word, None)
