"""Milnor's product, as one per-thread body that serves both CPU and GPU."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, divide, loop
from jaxalg._bits import WORD
from jaxalg.steenrod._basis import XI
from jaxalg.steenrod._matrices import (
    Matrix,
    Tables,
    count_matrices,
    each_completion,
    subtract,
    unrank_matrix,
)
from jaxalg.steenrod._packed import GUARDS, Packed, exponent, highest_bit, list_terms

WARP = 32
MOST_WORKERS = 2**21  # several times what a GPU holds at once, since terms differ in their work
WORKERS_PER_COPY = 2**12  # of the result, since atomics on one address take turns


def _passes(term: Packed, matrix: Matrix) -> jax.Array:
    low, high = (
        x & (m | guard)
        for x, m, guard in zip(subtract(term, matrix), matrix.mask, GUARDS, strict=True)
    )
    return low | high == 0


def _toggle(
    threads: Threads,
    tables: Tables,
    degree: jax.Array,
    term: Packed,
    matrix: Matrix,
    out: Ref,
    copy: jax.Array,
) -> None:
    """Add what a passing term gives, over every choice of x[1, 1]."""
    t = [x | m for x, m in zip(subtract(term, matrix), matrix.mask, strict=True)]
    s, t2 = exponent(t, 0), exponent(t, 1)
    index = t2
    for k in reversed(range(2, tables.length)):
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

        def meet_terms(matrix: Matrix, group: jax.Array, _: None) -> None:
            """Test 32 terms first, so that a warp's threads stay together on the few that pass."""
            first = WORD * group

            def test_two(k: jax.Array, passed: jax.Array) -> jax.Array:
                terms = threads.load(rights, (p, 2 * first + 4 * k), 4)
                for half, term in enumerate((terms[:2], terms[2:])):
                    passed |= _passes(term, matrix).astype(jnp.uint32) << (2 * k + half).astype(
                        jnp.uint32
                    )
                return passed

            present = jnp.minimum(right_count - first, WORD)
            passed = loop(present + 1 >> 1, test_two, jnp.uint32(0))
            absent = (WORD - present).astype(jnp.uint32)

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

        def meet_groups(matrix: Matrix) -> None:
            loop(right_count + WORD - 1 >> 5, functools.partial(meet_terms, matrix), None)

        def one_term(turn: jax.Array, _: None) -> None:
            r = threads.load(lefts, (p, 2 * (team + turn * teams)), 2)
            matrices = count_matrices(tables, r, right_degree)

            def one_matrix(turn: jax.Array, _: None) -> None:
                matrix = unrank_matrix(tables, r, right_degree, member + turn * team_size)
                each_completion(matrix, right_degree, meet_groups)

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
