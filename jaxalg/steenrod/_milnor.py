"""Milnor's product formula, as one per-thread body that serves both CPU and GPU.

A matrix x of Sq(R) has rows i >= 1 with r_i = sum over j >= 0 of 2**j x[i, j]. It is admissible if
no two entries of an antidiagonal share a bit. Let c be its column sums for j >= 1, and m the ORs
of its antidiagonals. It adds Sq((S - c) | m) to Sq(R) Sq(S) if c <= S and (S - c) & m = 0.

Rows are binary partitions, so threads unrank their own matrices, and no table of them is kept.
They leave x[1, 0] and x[1, 1] open: matrices that differ only there give neighbouring basis
elements, and one word of `Tables.adem` settles 32 of them.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, divide, loop
from jaxalg._bits import WORD, pack_host_bits
from jaxalg.steenrod._basis import XI, partition_counts
from jaxalg.steenrod._packed import GUARDS, Packed, add, exponent, highest_bit, list_terms

WARP = 32
MOST_WORKERS = 2**21  # several times what a GPU holds at once, since terms differ in their work
WORKERS_PER_COPY = 2**12  # of the result, since atomics on one address take turns


class Tables(NamedTuple):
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


@functools.cache
def tables(degrees: int) -> Tables:
    """Host arrays, so that no tracer and no device is cached with them."""
    r, s, x = (axis.astype(np.int16) for axis in np.ogrid[:degrees, :degrees, :WORD])
    arrays = (
        partition_counts(XI),
        partition_counts(tuple(2**k for k in range(len(XI)))),
        pack_host_bits((r >= 2 * x) & (s >= x) & (r - 2 * x & s - x == 0))[..., 0],
        pack_host_bits(x[0].T & x[0] == 0)[:, 0],
    )
    return Tables._make(arrays)


class _Matrix(NamedTuple):
    """A matrix but for x[1, 0] + 2 x[1, 1], which is `left`. It is admissible if `shared` is 0."""

    sums: Packed
    mask: Packed
    left: jax.Array
    shared: jax.Array


def _weight(r: Packed, row: jax.Array | int, right_degree: jax.Array) -> jax.Array:
    """The number that a row, counted from zero, is a binary partition of.

    More than twice the right degree outside column 0 would make c larger than any S. The first
    row leaves two columns open, so it is a partition of half its weight, one column further.
    """
    weight = jnp.minimum(exponent(r, row), 2 * right_degree)
    return weight >> jnp.asarray(row == 0, jnp.int32)


def _count_matrices(tables: Tables, r: Packed, right_degree: jax.Array) -> jax.Array:
    """The number of matrices to try, admissible or not. It stays under 2**31."""

    def times_row(row: jax.Array, count: jax.Array) -> jax.Array:
        return count * tables.binary[len(XI) - 1, _weight(r, row, right_degree)]

    return loop(_length(tables), times_row, jnp.int32(1))


def _unrank_matrix(tables: Tables, r: Packed, right_degree: jax.Array, rank: jax.Array) -> _Matrix:
    """`rank` has a digit for each row, which is the rank of that row's partition."""
    zero = [jnp.uint32(0)] * 2
    Parts = tuple[jax.Array, jax.Array, jax.Array, Packed, Packed]

    def fill_row(row: jax.Array, state: tuple[jax.Array, _Matrix]) -> tuple[jax.Array, _Matrix]:
        rank, (sums, mask, left, shared) = state
        is_first = (row == 0).astype(jnp.int32)
        weight = _weight(r, row, right_degree)
        rank, digit = divide(rank, tables.binary[len(XI) - 1, weight])

        def take_part(parts: Parts) -> Parts:
            level, digit, weight, sums, own = parts
            without = tables.binary[level - 1, weight]
            taken = lax.select(level == 1, digit, (digit >= without).astype(jnp.int32))
            column = level + is_first
            sums, own = add(sums, column - 1, taken), add(own, row + column, taken)
            level_next = level - (taken == 0).astype(jnp.int32)
            return level_next, digit - taken * without, weight - (taken << level), sums, own

        start = (WORD - 1 - lax.clz(weight), digit, weight, sums, zero)
        _, _, ones, sums, own = lax.while_loop(lambda parts: parts[1] > 0, take_part, start)
        rest = exponent(r, row) - (weight - ones << is_first)
        own = add(own, row, rest * (1 - is_first))
        shared |= mask[0] & own[0] | mask[1] & own[1]
        return rank, _Matrix(
            sums, [mask[0] | own[0], mask[1] | own[1]], left + rest * is_first, shared
        )

    empty = _Matrix(zero, zero, jnp.int32(0), jnp.uint32(0))
    return loop(_length(tables), fill_row, (rank, empty))[1]


def _subtract(term: Packed, matrix: _Matrix) -> Packed:
    """S - c, with the guard bit set above each exponent that went negative."""
    return [
        ((s | guard) - c) ^ guard for s, c, guard in zip(term, matrix.sums, GUARDS, strict=True)
    ]


def _passes(term: Packed, matrix: _Matrix) -> jax.Array:
    low, high = (
        x & (m | guard)
        for x, m, guard in zip(_subtract(term, matrix), matrix.mask, GUARDS, strict=True)
    )
    return low | high == 0


def _toggle(
    threads: Threads,
    tables: Tables,
    degree: jax.Array,
    term: Packed,
    matrix: _Matrix,
    out: Ref,
    copy: jax.Array,
) -> None:
    """Add what a passing term gives, over every choice of x[1, 1]."""
    t = [x | m for x, m in zip(_subtract(term, matrix), matrix.mask, strict=True)]
    s, t2 = exponent(t, 0), exponent(t, 1)
    index = t2
    for k in reversed(range(2, _length(tables))):
        rest = degree - exponent(t, k) * XI[k]
        index, degree = index + tables.dimensions[k, degree] - tables.dimensions[k, rest], rest

    def one_word(word: jax.Array, _: None) -> None:
        x = WORD * word
        bits = tables.adem[matrix.left - 2 * x, s - x] & tables.disjoint[t2 & WORD - 1]
        bits = jnp.where(x & t2 == 0, bits, 0)
        shift = (index & WORD - 1).astype(jnp.uint32)
        for offset, part in enumerate([bits << shift, bits >> 1 >> WORD - 1 - shift]):
            threads.xor_into(out, (copy, (index >> 5) + word + offset), part)

    loop((jnp.minimum(matrix.left >> 1, s) >> 5) + 1, one_word, None)


def _length(tables: Tables) -> int:
    """How many exponents the degrees of these tables can have."""
    return sum(xi < tables.adem.shape[0] for xi in XI)


def multiply(
    threads: Threads,
    spread: bool,
    words: int,
    tables: Tables,
    a: jax.Array,
    b: jax.Array,
    degrees: jax.Array,
) -> jax.Array:
    """Row p is a[p] b[p], for factors of `degrees[p]`, by one worker or `spread` over many."""
    count = a.shape[0]
    workers = 1
    if spread:
        wanted = min(MOST_WORKERS // max(count, 1), tables.adem.size * a.shape[1])
        workers = max(wanted // WARP, 1) * WARP
    copies = max(workers // WORKERS_PER_COPY, 1)
    team_unit = min(WARP, workers)

    def milnor_product(item: jax.Array, *refs: Ref) -> None:
        lefts, left_counts, rights, right_counts, degrees, *table_refs, out = refs
        tables = Tables(*table_refs)
        p, worker = divide(item, workers)
        copy = p * copies + divide(worker >> 7, copies)[1]
        left_count, right_count = left_counts[p], right_counts[p]
        right_degree, degree = degrees[p, 1], degrees[p, 0] + degrees[p, 1]
        # Each term of a gets a team of whole warps, whose members take its matrices in turn.
        teams = jnp.clip(left_count, 1, workers // team_unit)
        team_size = divide(jnp.int32(workers // team_unit), teams)[0] * team_unit
        team, member = divide(worker, team_size)

        def meet_terms(matrix: _Matrix, group: jax.Array, _: None) -> None:
            """Test 32 terms first, so that a warp's threads stay together on the few that pass."""
            first = WORD * group

            def test_two(k: jax.Array, passed: jax.Array) -> jax.Array:
                terms = threads.load(rights, (p, 2 * first + 4 * k), 4)
                for half, term in enumerate((terms[:2], terms[2:])):
                    passed |= _passes(term, matrix).astype(jnp.uint32) << (2 * k + half).astype(
                        jnp.uint32
                    )
                return passed

            passed = loop(WORD // 2, test_two, jnp.uint32(0))
            absent = jnp.maximum(first + WORD - right_count, 0).astype(jnp.uint32)

            def toggle_one(passed: jax.Array) -> jax.Array:
                k, passed = highest_bit(passed)
                _toggle(
                    threads,
                    tables,
                    degree,
                    threads.load(rights, (p, 2 * (first + k)), 2),
                    matrix,
                    out,
                    copy,
                )
                return passed

            lax.while_loop(lambda passed: passed != 0, toggle_one, passed << absent >> absent)

        def one_term(turn: jax.Array, _: None) -> None:
            r = threads.load(lefts, (p, 2 * (team + turn * teams)), 2)
            matrices = _count_matrices(tables, r, right_degree)

            def one_matrix(turn: jax.Array, _: None) -> None:
                matrix = _unrank_matrix(tables, r, right_degree, member + turn * team_size)
                groups = jnp.where(matrix.shared == 0, right_count + WORD - 1 >> 5, 0)
                loop(groups, functools.partial(meet_terms, matrix), None)

            loop(_turns(member, matrices, team_size), one_matrix, None)

        loop(jnp.where(team < teams, _turns(team, left_count, teams), 0), one_term, None)

    lists = [list_terms(threads, x, degrees[:, k], tables.dimensions) for k, x in enumerate((a, b))]
    # One spare word takes the empty upper part of a shifted last word.
    zeros = jnp.zeros_like(a, shape=(count * copies, words + 1))
    (out,) = threads.for_each(
        count * workers, milnor_product, [*lists[0], *lists[1], degrees, *tables], [zeros]
    )
    return jnp.bitwise_xor.reduce(out.reshape(count, copies, words + 1)[..., :words], axis=1)


def _turns(start: jax.Array, stop: jax.Array, step: jax.Array) -> jax.Array:
    """`len(range(start, stop, step))`, for start < step."""
    return divide(stop - start + step - 1, step)[0]
