"""The matrices of Milnor's product formula.

A matrix x of Sq(R) has rows i >= 1 with r_i = sum over j >= 0 of 2**j x[i, j]. It is admissible if
no two entries of an antidiagonal share a bit. Let c be its column sums for j >= 1, and m the ORs
of its antidiagonals. It adds Sq((S - c) | m) to Sq(R) Sq(S) if c <= S and (S - c) & m = 0.

Rows are binary partitions, so threads unrank their own matrices, and no table of them is kept.
They leave the first three entries of row 1 open. A cheap loop then visits the admissible x[1, 2].
Matrices that differ only in x[1, 0] and x[1, 1] give neighbouring basis elements, and one word of
`MilnorTables.adem` settles 32 of them.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import divide, loop
from jaxalg._bits import WORD, pack_host_bits
from jaxalg.steenrod._core.basis import XI, partition_counts
from jaxalg.steenrod._core.packed import GUARDS, Packed, add, exponent

T = TypeVar("T")


class MilnorTables(NamedTuple):
    """What products below some degree look up.

    Attributes:
        dimensions, binary: `partition_counts` for parts 2**k - 1 and for parts 2**k.
        adem: bit x of [r, s] is the coefficient of Sq(r + s - 3x, x) in Sq(r) Sq(s).
        disjoint: bit x of [m] says that x & m = 0.
    """

    dimensions: jax.Array
    binary: jax.Array
    adem: jax.Array
    disjoint: jax.Array

    @property
    def length(self) -> int:
        """How many exponents the degrees of these tables can have."""
        return sum(xi < self.adem.shape[0] for xi in XI)


@functools.cache
def tables(degrees: int) -> MilnorTables:
    """Host arrays, so that no tracer and no device is cached with them."""
    r, s, x = (axis.astype(np.int16) for axis in np.ogrid[:degrees, :degrees, :WORD])
    # The matrix with x[1, 1] = x has r - 2x and s - x on its first antidiagonal.
    is_admissible = (r >= 2 * x) & (s >= x) & (((r - 2 * x) & (s - x)) == 0)
    arrays = (
        partition_counts(XI),
        partition_counts(tuple(2**k for k in range(len(XI)))),
        pack_host_bits(is_admissible)[..., 0],
        pack_host_bits((x[0].T & x[0]) == 0)[:, 0],
    )
    return MilnorTables._make(arrays)


class MilnorMatrix(NamedTuple):
    """A matrix of which some entries of row 1 are still open.

    Attributes:
        sums, mask: c and m.
        left: what the open entries must weigh together.
        shared: the bits that two entries of an antidiagonal share. It is admissible if none are.
    """

    sums: Packed
    mask: Packed
    left: jax.Array
    shared: jax.Array


def no_matrix() -> MilnorMatrix:
    zero = [jnp.uint32(0)] * 2
    return MilnorMatrix(zero, zero, jnp.int32(0), jnp.uint32(0))


def _weight(r: Packed, row: jax.Array | int, right_degree: jax.Array) -> jax.Array:
    """The number that a row, counted from zero, is a binary partition of.

    More than twice the right degree outside column 0 would make c larger than any S. The first
    row leaves three columns open, so it is a partition of a quarter of its weight, two further.
    """
    weight = jnp.minimum(exponent(r, row), 2 * right_degree)
    return weight >> (2 * jnp.asarray(row == 0, jnp.int32))


def count_matrices(tables: MilnorTables, r: Packed, right_degree: jax.Array) -> jax.Array:
    """The number of matrices to try, admissible or not. It stays under 2**31."""

    def times_row(row: jax.Array, count: jax.Array) -> jax.Array:
        return count * tables.binary[len(XI) - 1, _weight(r, row, right_degree)]

    return loop(tables.length, times_row, jnp.int32(1))


def _unite(mask: Packed, shared: jax.Array, row: Packed) -> tuple[Packed, jax.Array]:
    return [mask[0] | row[0], mask[1] | row[1]], shared | (mask[0] & row[0]) | (mask[1] & row[1])


def unrank_matrix(
    tables: MilnorTables,
    r: Packed,
    right_degree: jax.Array,
    rank: jax.Array,
    join: Callable[[Packed, jax.Array, Packed], tuple[Packed, jax.Array]] = _unite,
) -> MilnorMatrix:
    """`rank` has a digit for each row, which is the rank of that row's partition.

    `join(mask, shared, row)` takes a row into those two fields. The default is for products mod 2.
    """
    zero = [jnp.uint32(0)] * 2
    Parts = tuple[jax.Array, jax.Array, jax.Array, Packed, Packed]

    def fill_row(
        row: jax.Array, state: tuple[jax.Array, MilnorMatrix]
    ) -> tuple[jax.Array, MilnorMatrix]:
        rank, (sums, mask, left, shared) = state
        is_first = (row == 0).astype(jnp.int32)
        weight = _weight(r, row, right_degree)
        rank, digit = divide(rank, tables.binary[len(XI) - 1, weight])

        def take_part(parts: Parts) -> Parts:
            """Take one part of size 2**level, or go down a level. Parts of 2 go all at once."""
            level, digit, weight, sums, own = parts
            without = tables.binary[level - 1, weight]
            taken = lax.select(level == 1, digit, (digit >= without).astype(jnp.int32))
            column = level + 2 * is_first
            sums, own = add(sums, column - 1, taken), add(own, row + column, taken)
            level_next = level - (taken == 0).astype(jnp.int32)
            return level_next, digit - taken * without, weight - (taken << level), sums, own

        start = (WORD - 1 - lax.clz(weight), digit, weight, sums, zero)
        _, _, ones, sums, own = lax.while_loop(lambda parts: parts[1] > 0, take_part, start)
        rest = exponent(r, row) - ((weight - ones) << (2 * is_first))
        own = add(own, row, rest * (1 - is_first))
        mask, shared = join(mask, shared, own)
        return rank, MilnorMatrix(sums, mask, left + rest * is_first, shared)

    return loop(tables.length, fill_row, (rank, no_matrix()))[1]


def each_completion(
    matrix: MilnorMatrix, right_degree: jax.Array, body: Callable[[MilnorMatrix, T], T], state: T
) -> T:
    """Call `body` for each x[1, 2] that leaves the matrix admissible."""
    taken = exponent(matrix.mask, 2)
    most = jnp.minimum(matrix.left >> 2, divide(right_degree, 3)[0] - exponent(matrix.sums, 1))
    most = lax.select(matrix.shared == 0, most, jnp.int32(-1))

    def visit(carried: tuple[jax.Array, T]) -> tuple[jax.Array, T]:
        x, state = carried
        sums, mask = add(matrix.sums, 1, x), add(matrix.mask, 2, x)
        whole = MilnorMatrix(sums, mask, matrix.left - 4 * x, matrix.shared)
        return _next_disjoint(x, taken), body(whole, state)

    return lax.while_loop(lambda carried: carried[0] <= most, visit, (jnp.int32(0), state))[1]


def _next_disjoint(x: jax.Array, taken: jax.Array) -> jax.Array:
    """The next number that has no bit of `taken`. With those bits set, a carry skips them."""
    return ((x | taken) + 1) & ~taken


def subtract(term: Packed, sums: Packed) -> Packed:
    """S - c, with the guard bit set above each exponent that went negative."""
    return [((s | guard) - c) ^ guard for s, c, guard in zip(term, sums, GUARDS, strict=True)]
