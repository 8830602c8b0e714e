"""Milnor's product at an odd prime, for one pair of basis elements inside a kernel.

In Q(E) P(R) Q(F) P(S), each Q_k of F first moves left, by

    P(R) Q_k = Q_k P(R) + the sum over j >= 1 of Q_{k+j} P(R - p**k D_j).

Then P(R) P(S) has a term P(T) for each matrix x with r_i = the sum of p**j x[i, j] and s_j = the
sum of x[i, j]. Each t_n is the sum of an antidiagonal, and the coefficient is the product of their
multinomials. By Lucas's theorem that is zero if adding an antidiagonal carries in base p.

Coefficients are held as logarithms, so that factorials are added up. Each also counts the sum of
its number's digits, which a carry lowers. So a logarithm of `ZERO` or more stands for zero.

The prime is data, and so all odd primes share their programs.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import loop, when
from jaxalg._bits import low_ones, pop_highest
from jaxalg._types import Integer
from jaxalg.steenrod._core.basis import MOST_POWER, ODD_XIS, QS, parts_at
from jaxalg.steenrod._core.window import Window, counts

# The exponents of P lie in one int32. Above each stands a guard bit, which catches a borrow.
WIDTHS = [(MOST_POWER // ((3**k - 1) // 2)).bit_length() for k in range(1, ODD_XIS + 1)]
SHIFTS = [sum(WIDTHS[:k]) + k for k in range(ODD_XIS)]
GUARDS = sum(1 << (shift + width) for shift, width in zip(SHIFTS, WIDTHS, strict=True))

ZERO = 2**10  # more than the 33 logarithms of a term add up to, of which none is over 29

# The entries x[i, j] with i, j >= 1 but for the first, and the bits that each takes in one word.
ENTRIES = [(i, n - i) for n in range(ODD_XIS, 2, -1) for i in range(1, n)]
ENTRY_WIDTHS = [WIDTHS[i + j - 1] for i, j in ENTRIES]

Emit = Callable[[jax.Array, jax.Array], None]


class Term(NamedTuple):
    """A basis element: a bit for each of its Q_k, and the packed exponents of its P."""

    qs: jax.Array
    r: jax.Array


def pack_terms(exponents: np.ndarray) -> np.ndarray:
    """[..., parts] exponents as [..., 2] fields of a `Term`, on the host."""
    places = np.zeros((QS + ODD_XIS, 2), np.int32)
    places[:QS, 0], places[QS:, 1] = 1 << np.arange(QS), 1 << np.array(SHIFTS)
    return exponents.astype(np.int32) @ places


def _exponent(r: jax.Array, k: int) -> jax.Array:
    """Counted from zero."""
    return (r >> SHIFTS[k]) & low_ones(WIDTHS[k])


class OddTables(NamedTuple):
    """What products below some degree look up.

    Attributes:
        prime: as an array of one.
        xi_degrees: the degree that each exponent of P counts.
        takes: [i, j] is p**j in the place of exponent i, or else enough to borrow.
        entries: for each of `ENTRIES`, the fields of an `_Entry`.
        qs_of_degree: the Q(E) of each degree, since no two have the same.
        signs: the logarithm of -1 to the number of Q_k in each set.
        divisors: that of 1 / n!, plus `ZERO` for each unit of the digits of n.
        logarithms, powers: to the base of a primitive root.
    """

    prime: jax.Array
    xi_degrees: jax.Array
    takes: jax.Array
    entries: jax.Array
    qs_of_degree: jax.Array
    signs: jax.Array
    divisors: jax.Array
    logarithms: jax.Array
    powers: jax.Array


class _Entry(NamedTuple):
    """What one more of a matrix's entry takes from R and from S, and adds to its antidiagonal."""

    from_r: Integer
    from_s: Integer
    to_inner: Integer
    shift: Integer  # these two say where it lies in `_Matrix.entries`
    mask: Integer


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


class OddWindow(NamedTuple):
    """The tables of a `Window`.

    Attributes:
        counts: the rows of its unbounded `counts` for the exponents of P.
        steps: what each of those exponents is a multiple of.
        dividends: [k, n] is the negative of `divisors[n]`, or stands for zero between the steps.
        q_degrees: the degree of each Q(E), or -1 if the window has no such factor.
    """

    counts: jax.Array
    steps: jax.Array
    dividends: jax.Array
    q_degrees: jax.Array


def degrees_for(highest: int) -> int:
    """How many the tables get, so that many degrees and primes share a program."""
    return max(2**10, 2 ** highest.bit_length())


@functools.cache
def _logarithms(prime: int) -> tuple[np.ndarray, np.ndarray]:
    cycles = ([pow(g, k, prime) for k in range(prime - 1)] for g in range(2, prime))
    cycle = next(x for x in cycles if len(set(x)) == prime - 1)
    logarithms = np.zeros(32, int)
    logarithms[cycle] = range(prime - 1)
    return logarithms, np.resize(cycle, ZERO)


def _factorials(prime: int, sign: int) -> np.ndarray:
    """The logarithm of n! or of its inverse, without its powers of p and with its digits."""
    digits = np.arange(MOST_POWER + 1)[:, None] // prime ** np.arange(QS)[None] % prime
    logarithms = _logarithms(prime)[0][[math.factorial(n) % prime for n in range(prime)]]
    return sign * logarithms[digits].sum(1) % (prime - 1) - sign * ZERO * digits.sum(1)


def _q_sets(prime: int) -> tuple[np.ndarray, np.ndarray]:
    """The exponents of each Q(E), and its degree."""
    sets = (np.arange(2**QS)[:, None] >> np.arange(QS)[None]) & 1
    return sets, sets @ np.array(parts_at(prime).degrees[:QS])


@functools.cache
def odd_tables(prime: int, degrees: int) -> OddTables:
    """Host arrays, so that no tracer and no device is cached with them."""
    (sets, q_degrees), qs_of_degree = _q_sets(prime), np.zeros(degrees, int)
    qs_of_degree[q_degrees[q_degrees < degrees]] = np.flatnonzero(q_degrees < degrees)
    takes = [
        [min(prime**j, 2**width) << shift for j in range(QS)]
        for width, shift in zip(WIDTHS, SHIFTS, strict=True)
    ]
    entries = [
        _Entry(
            takes[i - 1][j],
            1 << SHIFTS[j - 1],
            1 << SHIFTS[i + j - 1],
            sum(ENTRY_WIDTHS[:k]),
            low_ones(ENTRY_WIDTHS[k]),
        )
        for k, (i, j) in enumerate(ENTRIES)
    ]
    xi_degrees = np.minimum(parts_at(prime).degrees[QS:], degrees)
    signs = sets.sum(axis=1) % 2 * (prime // 2)
    arrays = [prime], xi_degrees, takes, entries, qs_of_degree, signs, _factorials(prime, -1)
    return OddTables._make(np.array(x, np.int32) for x in (*arrays, *_logarithms(prime)))


@functools.cache
def odd_window(window: Window, degrees: int) -> OddWindow:
    table, (sets, q_degrees) = counts(window)[1][QS:, :degrees], _q_sets(window.prime)
    steps = np.minimum(window.steps[QS:], MOST_POWER + 1)
    is_between = np.arange(MOST_POWER + 1)[None] % steps[:, None] > 0
    arrays = (
        np.pad(table, [(0, 0), (0, degrees - table.shape[1])]),
        steps,
        _factorials(window.prime, 1)[None] + ZERO * is_between,
        np.where((sets % window.steps[None, :QS]).any(axis=1), -1, q_degrees),
    )
    return OddWindow._make(np.array(x, np.int32) for x in arrays)


def rank_term(tables: OddTables, window: OddWindow, term: Term) -> jax.Array:
    """Its place, as `Window.indices` finds it. The degree that P leaves decides the Q_k."""
    index, degree = jnp.int32(0), window.q_degrees[term.qs]
    for k in range(ODD_XIS):
        higher = degree + _exponent(term.r, k) * tables.xi_degrees[k]
        index, degree = index + window.counts[k, higher] - window.counts[k, degree], higher
    return index


def unrank_term(tables: OddTables, window: OddWindow, degree: jax.Array, index: jax.Array) -> Term:
    """The converse, by bisecting for each exponent from the last."""

    def exponent_of(k: int, degree: jax.Array, index: jax.Array) -> jax.Array:
        step, size, count = window.steps[k], tables.xi_degrees[k], window.counts[k, degree]

        def try_bit(turn: jax.Array, found: jax.Array) -> jax.Array:
            larger = found + (step << (WIDTHS[k] - 1 - turn))
            rest = degree - larger * size
            is_reached = (rest >= 0) & (count - window.counts[k, jnp.maximum(rest, 0)] <= index)
            return lax.select(is_reached, larger, found)

        return loop(WIDTHS[k], try_bit, jnp.int32(0))

    r = jnp.int32(0)
    for k in reversed(range(ODD_XIS)):
        found = exponent_of(k, degree, index)
        rest = degree - found * tables.xi_degrees[k]
        index -= window.counts[k, degree] - window.counts[k, rest]
        r, degree = r | (found << SHIFTS[k]), rest
    return Term(tables.qs_of_degree[degree], r)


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
        own = _Entry._make(tables.entries[k, field] for field in range(len(_Entry._fields)))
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
        return tables.divisors[_exponent(r, k)] + tables.divisors[_exponent(s, k)]

    def varying_part(degree: jax.Array) -> jax.Array:
        """Of the index, for the degree of the Q_k and r1."""
        return window.counts[0, degree] - window.counts[1, degree]

    for k in range(2, ODD_XIS):
        logarithm += outer_divisors(k) + window.dividends[k, _exponent(t, k)]

    def all_values() -> None:
        r1, s1, t2, prime = _exponent(r, 0), _exponent(s, 0), _exponent(t, 1), tables.prime[0]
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
