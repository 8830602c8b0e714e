"""Milnor's product, as one per-thread body that serves both CPU and GPU."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import SERIAL, Ref, Threads, choose, divide, jit, loop, merge_batches
from jaxalg._bits import WORD, clear_top, place_of, pop_highest, word_of
from jaxalg.steenrod._core.matrices import (
    MilnorMatrix,
    MilnorTables,
    count_matrices,
    each_completion,
    subtract,
    unrank_matrix,
)
from jaxalg.steenrod._core.packed import GUARDS, Packed, exponent, list_terms, rank

WARP = 32
MOST_WORKERS = 2**21  # several times what a GPU holds at once, since terms differ in their work
WORKERS_PER_COPY = 2**12  # of the result, since atomics on one address take turns


@jit("words")
def multiply_rows(
    a: jax.Array, b: jax.Array, degrees: jax.Array, tables: MilnorTables, words: int
) -> jax.Array:
    """Row p is a[p] b[p] in so many words, for factors of `degrees[p]`."""

    def run(threads: Threads, *args: Any, spread: bool = True) -> jax.Array:
        return merge_batches(functools.partial(multiply, threads, spread, words))(*args)

    return choose(functools.partial(run, SERIAL, spread=False), run, tables, a, b, degrees)


def _passes(term: Packed, matrix: MilnorMatrix) -> jax.Array:
    """Whether c <= S and (S - c) & m = 0."""
    low, high = (
        x & (m | guard)
        for x, m, guard in zip(subtract(term, matrix.sums), matrix.mask, GUARDS, strict=True)
    )
    return (low | high) == 0


def _toggle(
    threads: Threads,
    tables: MilnorTables,
    degree: jax.Array,
    term: Packed,
    matrix: MilnorMatrix,
    out: Ref,
    copy: jax.Array,
) -> None:
    """Add what a passing term gives, over every choice of x[1, 1]."""
    t = [x | m for x, m in zip(subtract(term, matrix.sums), matrix.mask, strict=True)]
    s, t2 = exponent(t, 0), exponent(t, 1)
    # Elements that differ only in r1 and r2 are neighbours, in the order of r2.
    index = rank(tables.dimensions, t, degree, range(2, tables.length), first=t2)

    def one_word(word: jax.Array, _: None) -> None:
        x = WORD * word
        bits = tables.adem[matrix.left - 2 * x, s - x] & tables.disjoint[place_of(t2)]
        bits = jnp.where((x & t2) == 0, bits, 0)
        shift = place_of(index).astype(jnp.uint32)
        spill = (bits >> 1) >> (WORD - 1 - shift)  # in two steps, since a shift stays under 32
        for offset, part in enumerate([bits << shift, spill]):
            threads.xor_into(out, (copy, word_of(index) + word + offset), part)

    loop(word_of(jnp.minimum(matrix.left >> 1, s)) + 1, one_word, None)


def multiply(
    threads: Threads,
    spread: bool,
    words: int,
    tables: MilnorTables,
    a: jax.Array,
    b: jax.Array,
    degrees: jax.Array,
) -> jax.Array:
    """`multiply_rows`, with one worker for each product or `spread` over many."""
    count = a.shape[0]
    workers = 1
    if spread:
        wanted = min(MOST_WORKERS // max(count, 1), tables.adem.size * a.shape[1])
        workers = max(wanted // WARP, 1) * WARP
    copies = max(workers // WORKERS_PER_COPY, 1)
    team_unit = min(WARP, workers)

    def milnor_product(item: jax.Array, *refs: Ref) -> None:
        lefts, left_counts, rights, right_counts, degrees, *table_refs, out = refs
        tables = MilnorTables(*table_refs)
        p, worker = divide(item, workers)
        block = worker >> 7  # of 128 threads
        copy = p * copies + divide(block, copies)[1]
        left_count, right_count = left_counts[p], right_counts[p]
        right_degree, degree = degrees[p, 1], degrees[p, 0] + degrees[p, 1]
        # Each term of a gets a team of whole warps, whose members take its matrices in turn.
        teams = jnp.clip(left_count, 1, workers // team_unit)
        team_size = divide(jnp.int32(workers // team_unit), teams)[0] * team_unit
        team, member = divide(worker, team_size)

        def meet_terms(matrix: MilnorMatrix, group: jax.Array, _: None) -> None:
            """Test 32 terms first, so that a warp's threads stay together on the few that pass."""
            first = WORD * group

            def test_two(k: jax.Array, passed: jax.Array) -> jax.Array:
                terms = threads.load(rights, (p, 2 * first + 4 * k), 4)
                for half, term in enumerate((terms[:2], terms[2:])):
                    passes = _passes(term, matrix).astype(jnp.uint32)
                    passed |= passes << (2 * k + half).astype(jnp.uint32)
                return passed

            present = jnp.minimum(right_count - first, WORD)
            passed = loop((present + 1) >> 1, test_two, jnp.uint32(0))
            absent = (WORD - present).astype(jnp.uint32)

            def toggle_one(passed: jax.Array) -> jax.Array:
                k, passed = pop_highest(passed)
                term = threads.load(rights, (p, 2 * (first + k)), 2)
                _toggle(threads, tables, degree, term, matrix, out, copy)
                return passed

            lax.while_loop(lambda passed: passed != 0, toggle_one, clear_top(passed, absent))

        def meet_groups(matrix: MilnorMatrix) -> None:
            loop(word_of(right_count + WORD - 1), functools.partial(meet_terms, matrix), None)

        def one_term(turn: jax.Array, _: None) -> None:
            r = threads.load(lefts, (p, 2 * (team + turn * teams)), 2)
            matrices = count_matrices(tables, r, right_degree)

            def one_matrix(turn: jax.Array, _: None) -> None:
                matrix = unrank_matrix(tables, r, right_degree, member + turn * team_size)
                each_completion(matrix, right_degree, lambda x, _: meet_groups(x), None)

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
