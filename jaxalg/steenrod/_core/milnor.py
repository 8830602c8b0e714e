"""Milnor's product, as one body that serves both CPU and GPU."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import (
    SERIAL,
    Ref,
    Threads,
    Warp,
    choose,
    divide,
    jit,
    loop,
    merge_batches,
    stride,
    when,
)
from jaxalg._bits import WORD, place_of, pop_highest, unit, word_of
from jaxalg._types import Carry
from jaxalg.steenrod._core.matrices import (
    MilnorMatrix,
    MilnorTables,
    count_matrices,
    each_completion,
    no_matrix,
    subtract,
    unrank_matrix,
)
from jaxalg.steenrod._core.packed import GUARDS, Packed, exponent, list_terms, rank

MOST_WARPS = 2**17  # many times what a GPU holds at once, since terms differ in their work
FEW_TERMS = 10  # on the right, which a lane takes sooner alone than its warp would share them
WARPS_PER_COPY = 2**7  # of the result, since atomics on one address take turns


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


def _add_products(
    warp: Warp,
    queue: Carry,
    matrix: MilnorMatrix,
    terms: Callable[[jax.Array], Packed],
    count: jax.Array,
    toggle: Callable[[jax.Array, MilnorMatrix], None],
) -> Carry:
    """The lanes share the terms. Each tests up to 32, and the few that pass wait in the queue."""

    def one_group(first: jax.Array, queue: Carry) -> Carry:
        def test_two(k: jax.Array, passed: jax.Array) -> jax.Array:
            for bit in k, k + 1:
                passes = _passes(terms(first + warp.lanes * bit + warp.lane), matrix)
                passed |= passes.astype(jnp.uint32) << bit.astype(jnp.uint32)
            return passed

        def hand_on(state: tuple[jax.Array, Carry]) -> tuple[jax.Array, Carry]:
            bit, others = pop_highest(state[0])
            own = first + warp.lanes * bit
            is_wanted = (passed & unit(bit) != 0) & (own + warp.lane < count)
            return others, warp.enqueue(state[1], is_wanted, own, matrix, toggle)

        turns = jnp.minimum(divide(count - first + (warp.lanes - 1), warp.lanes)[0], WORD)
        passed = stride(0, turns, 2, test_two, jnp.uint32(0))
        return lax.while_loop(lambda x: x[0] != 0, hand_on, (warp.reduce("or", passed), queue))[1]

    return stride(0, count, WORD * warp.lanes, one_group, queue)


def multiply(
    threads: Threads,
    spread: bool,
    words: int,
    tables: MilnorTables,
    a: jax.Array,
    b: jax.Array,
    degrees: jax.Array,
) -> jax.Array:
    """`multiply_rows`, with one warp for each product or `spread` over many.

    The lanes of a warp unrank a matrix each, and then take the admissible ones together.
    """
    if not (count := len(a)):
        return jnp.zeros_like(a, shape=(0, words))
    wanted = min(MOST_WARPS // count, tables.adem.size * a.shape[1] // WORD)
    warps = max(wanted, 1) if spread else 1
    copies = max(warps // WARPS_PER_COPY, 1)

    def milnor_product(warp: Warp, *refs: Ref) -> None:
        warp.by_warps(0, count * warps, lambda item: one_warp(warp, *divide(item, warps), *refs))

    def one_warp(warp: Warp, p: jax.Array, index: jax.Array, *refs: Ref) -> None:
        lefts, left_counts, rights, right_counts, degrees, *table_refs, out = refs
        tables, copy = MilnorTables(*table_refs), p * copies + divide(index, copies)[1]
        left_count, right_count = left_counts[p], right_counts[p]
        right_degree, degree = degrees[p, 1], degrees[p, 0] + degrees[p, 1]
        # Each term of a gets a team of warps, which take its matrices in turn.
        teams = jnp.clip(left_count, 1, warps)
        team_size = divide(jnp.int32(warps), teams)[0]
        team, member = divide(index, team_size)

        def right_term(k: jax.Array) -> Packed:
            return threads.load(rights, (p, jnp.minimum(2 * k, rights.shape[1] - 2)), 2)

        def toggle(k: jax.Array, matrix: MilnorMatrix) -> None:
            _toggle(threads, tables, degree, right_term(k), matrix, out, copy)

        def one_matrix(warp: Warp, matrix: MilnorMatrix, queue: Carry) -> Carry:
            def meet_terms(whole: MilnorMatrix, queue: Carry) -> Carry:
                return _add_products(warp, queue, whole, right_term, right_count, toggle)

            return each_completion(matrix, right_degree, meet_terms, queue)

        def one_term(k: jax.Array, queue: Carry) -> Carry:
            def try_matrices(first: jax.Array, queue: Carry) -> Carry:
                rank = first + warp.lane
                matrix = unrank_matrix(tables, r, right_degree, jnp.minimum(rank, matrices - 1))
                is_wanted = (rank < matrices) & (matrix.shared == 0)
                if warp.lanes > 1:
                    is_alone = right_count <= FEW_TERMS
                    when(is_wanted & is_alone, lambda: one_matrix(Warp(), matrix, None))
                    is_wanted &= ~is_alone
                return warp.each_lane(is_wanted, matrix, functools.partial(one_matrix, warp), queue)

            r = threads.load(lefts, (p, 2 * k), 2)
            matrices = count_matrices(tables, r, right_degree)
            start, step = warp.lanes * member, warp.lanes * team_size
            return stride(start, matrices, step, try_matrices, queue)

        queue = warp.new_queue(no_matrix())
        stop = jnp.where(team < teams, left_count, 0)
        warp.drain(stride(team, stop, teams, one_term, queue), toggle)

    lists = [list_terms(threads, x, degrees[:, k], tables.dimensions) for k, x in enumerate((a, b))]
    # One spare word takes the empty upper part of a shifted last word.
    zeros = jnp.zeros_like(a, shape=(count * copies, words + 1))
    (out,) = threads.on_drawing_warps(
        milnor_product, [*lists[0], *lists[1], degrees, *tables], [zeros]
    )
    return jnp.bitwise_xor.reduce(out.reshape(count, copies, words + 1)[..., :words], axis=1)
