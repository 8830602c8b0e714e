"""Milnor's product at an odd prime, for one pair of basis elements inside a kernel.

In Q(E) P(R) Q(F) P(S), each Q_k of F first moves left, by

    P(R) Q_k = Q_k P(R) + the sum over j >= 1 of Q_{k+j} P(R - p**k D_j).

Then P(R) P(S) has a term P(T) for each matrix x with r_i = the sum of p**j x[i, j] and s_j = the
sum of x[i, j]. Each t_n is the sum of an antidiagonal, and the coefficient is the product of their
multinomials. By Lucas's theorem that is zero if adding an antidiagonal carries in base p.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import when
from jaxalg._bits import pop_highest
from jaxalg.steenrod._core.basis import ODD_XIS
from jaxalg.steenrod._core.odd_tables import (
    ENTRIES,
    GUARDS,
    SHIFTS,
    WIDTHS,
    ZERO,
    Entry,
    OddTables,
    OddWindow,
    Term,
    exponent_in,
    rank_term,
)

Emit = Callable[[jax.Array, jax.Array], None]


class _Matrix(NamedTuple):
    """One with x[1, 1] = 0.

    Attributes:
        entries: the `ENTRIES`, packed.
        r, s: column 0 and row 0, with their guard bits set.
        inner: the sums of the antidiagonals without those.
        logarithm: of the coefficient, so far with the divisors of the `ENTRIES`.
    """

    entries: jax.Array
    r: jax.Array
    s: jax.Array
    inner: jax.Array
    logarithm: jax.Array


def each_move(
    tables: OddTables,
    window: OddWindow,
    left: Term,
    qs: jax.Array,
    body: Callable[[Term, jax.Array], None],
) -> None:
    """Call `body(term, logarithm)` for each term of `left` Q(qs) whose Q_k the window has."""

    def move(k: int, term: Term, logarithm: jax.Array) -> None:
        if k > ODD_XIS:
            when(window.q_degrees[term.qs] >= 0, lambda: body(term, logarithm))
            return
        # Bit j says that Q_k can become Q_{k+j}. Without a Q_k, one turn changes nothing.
        is_present, options = (qs >> k) & 1, jnp.int32(1)
        for j in range(1, ODD_XIS + 1 - k):
            guard = SHIFTS[j - 1] + WIDTHS[j - 1]
            options |= ((((term.r | GUARDS) - tables.takes[j - 1, k]) >> guard) & 1) << j
        options = lax.select(is_present > 0, options & ~(term.qs >> k), jnp.int32(1))

        def one_option(options: jax.Array) -> jax.Array:
            j, others = pop_highest(options)
            taken = tables.takes[jnp.maximum(j - 1, 0), k] * jnp.minimum(j, 1)
            moved = Term(term.qs | (is_present << (k + j)), term.r - taken)
            move(k + 1, moved, logarithm + is_present * tables.signs[term.qs >> (k + j)])
            return others

        lax.while_loop(lambda options: options != 0, one_option, options.astype(jnp.uint32))

    move(0, left, jnp.int32(0))


def each_matrix(
    tables: OddTables,
    window: OddWindow,
    left: Term,
    s: jax.Array,
    logarithm: jax.Array,
    emit: Emit,
) -> None:
    """Call `emit(index, coefficient)` for each term of a multiple of `left` P(s) in the window."""
    start = _Matrix(jnp.int32(0), left.r | GUARDS, s | GUARDS, jnp.int32(0), logarithm)
    possible = sum(
        _is_left(start.r - tables.entries[k, 0], start.s - (1 << SHIFTS[j - 1])).astype(jnp.uint32)
        << k
        for k, (_, j) in enumerate(ENTRIES)
    )

    def visit(state: tuple[jax.Array, _Matrix]) -> tuple[jax.Array, _Matrix]:
        _each_first_entry(tables, window, left.qs, state[1], emit)
        return _next_matrix(tables, state[1], jnp.uint32(possible))

    lax.while_loop(lambda state: state[0] > 0, visit, (jnp.int32(1), start))


def _is_left(r: jax.Array, s: jax.Array) -> jax.Array:
    """Whether nothing has borrowed."""
    return (r & s & GUARDS) == GUARDS


def _next_matrix(
    tables: OddTables, matrix: _Matrix, possible: jax.Array
) -> tuple[jax.Array, _Matrix]:
    """1 and the next, or else 0. The entries that can be nonzero turn like an odometer's wheels."""
    State = tuple[jax.Array, jax.Array, _Matrix]

    def turn(state: State) -> State:
        wheels, _, (entries, r, s, inner, logarithm) = state
        k, slower = pop_highest(wheels)
        own = Entry._make(tables.entries[k, field] for field in range(len(Entry._fields)))
        x, can_grow = (entries >> own.shift) & own.mask, _is_left(r - own.from_r, s - own.from_s)
        change = lax.select(can_grow, jnp.int32(1), -x)
        turned = _Matrix(
            entries + (change << own.shift),
            r - change * own.from_r,
            s - change * own.from_s,
            inner + change * own.to_inner,
            logarithm + tables.divisors[x + change] - tables.divisors[x],
        )
        return lax.select(can_grow, jnp.uint32(0), slower), can_grow.astype(jnp.int32), turned

    return lax.while_loop(lambda x: x[0] != 0, turn, (possible, jnp.int32(0), matrix))[1:]


def _each_first_entry(
    tables: OddTables, window: OddWindow, qs: jax.Array, matrix: _Matrix, emit: Emit
) -> None:
    """x[1, 1] changes only the first two antidiagonals, so the others are settled first."""
    _, r, s, inner, logarithm = matrix
    t = inner + (r - GUARDS) + (s - GUARDS)

    def outer_divisors(k: int) -> jax.Array:
        return tables.divisors[exponent_in(r, k)] + tables.divisors[exponent_in(s, k)]

    def varying_part(degree: jax.Array) -> jax.Array:
        """Of the index, for the degree of the Q_k and r1."""
        return window.counts[0, degree] - window.counts[1, degree]

    for k in range(2, ODD_XIS):
        logarithm += outer_divisors(k) + window.dividends[k, exponent_in(t, k)]

    def all_values() -> None:
        r1, s1, t2, prime = exponent_in(r, 0), exponent_in(s, 0), exponent_in(t, 1), tables.prime[0]
        settled, size = logarithm + outer_divisors(1), tables.xi_degrees[1]
        degree = window.q_degrees[qs] + (r1 + s1) * tables.xi_degrees[0]
        index = rank_term(tables, window, Term(qs, t)) - varying_part(degree)

        def with_value(x: jax.Array) -> jax.Array:
            above, beside = r1 - prime * x, s1 - x
            total = settled + tables.divisors[x] + window.dividends[1, t2 + x]
            total += (
                tables.divisors[above]
                + tables.divisors[beside]
                + window.dividends[0, above + beside]
            )
            when(
                total < ZERO,
                lambda: emit(index + varying_part(degree - x * size), tables.powers[total]),
            )
            return x + 1

        lax.while_loop(lambda x: (prime * x <= r1) & (x <= s1), with_value, jnp.int32(0))

    when(logarithm < ZERO, all_values)
