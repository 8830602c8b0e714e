"""Basis elements and coefficients at an odd prime as kernels hold them, and their tables.

Coefficients are held as logarithms, so that factorials are added up. Each also counts the sum of
its number's digits, which a carry lowers. So a logarithm of `ZERO` or more stands for zero.

The prime is data, and so all odd primes share their programs.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import loop
from jaxalg._bits import low_ones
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


class Term(NamedTuple):
    """A basis element: a bit for each of its Q_k, and the packed exponents of its P."""

    qs: jax.Array
    r: jax.Array


def pack_terms(exponents: np.ndarray) -> np.ndarray:
    """[..., parts] exponents as [..., 2] fields of a `Term`, on the host."""
    places = np.zeros((QS + ODD_XIS, 2), np.int32)
    places[:QS, 0], places[QS:, 1] = 1 << np.arange(QS), 1 << np.array(SHIFTS)
    return exponents.astype(np.int32) @ places


def exponent_in(r: jax.Array, k: int) -> jax.Array:
    """Counted from zero."""
    return (r >> SHIFTS[k]) & low_ones(WIDTHS[k])


class OddTables(NamedTuple):
    """What products below some degree look up.

    Attributes:
        prime: as an array of one.
        xi_degrees: the degree that each exponent of P counts.
        takes: [i, j] is p**j in the place of exponent i, or else enough to borrow.
        entries: for each of `ENTRIES`, the fields of an `Entry`.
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


class Entry(NamedTuple):
    """What one more of a matrix's entry takes from R and from S, and adds to its antidiagonal."""

    from_r: Integer
    from_s: Integer
    to_inner: Integer
    shift: Integer  # these two say where it lies in that word
    mask: Integer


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
def tables_at(prime: int, degrees: int) -> OddTables:
    """Host arrays, so that no tracer and no device is cached with them."""
    (sets, q_degrees), qs_of_degree = _q_sets(prime), np.zeros(degrees, int)
    qs_of_degree[q_degrees[q_degrees < degrees]] = np.flatnonzero(q_degrees < degrees)
    takes = [
        [min(prime**j, 2**width) << shift for j in range(QS)]
        for width, shift in zip(WIDTHS, SHIFTS, strict=True)
    ]
    entries = [
        Entry(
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
        higher = degree + exponent_in(term.r, k) * tables.xi_degrees[k]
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
