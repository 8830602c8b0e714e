"""The exponents of the Milnor basis, and the degrees that they count.

At 2 the exponents (r1, r2, ...) stand for Sq(r1, r2, ...). At an odd prime, six come before those:
each is 0 or 1, and (e0, ..., e5, r1, r2, ...) stands for Q_0**e0 ... Q_5**e5 P(r1, r2, ...).
So a basis element is a partition of its degree, with so many parts of each size.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxalg._checks import static_int

MAX_DEGREE = 511  # at 2
XI = tuple(2**k - 1 for k in range(1, 10))  # the degree that each exponent counts there

PRIMES = 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31
MOST_POWER = 255  # at an odd prime, the degrees end before that of the next P(n)
QS, ODD_XIS = 6, 5  # as many of each as fit those degrees at 3

Exponents = tuple[int, ...]


class Parts(NamedTuple):
    """For each exponent, the degree that it counts and the radix in which a profile cuts it."""

    degrees: tuple[int, ...]
    radices: tuple[int, ...]
    qs: int  # how many exponents come before r1
    max_degree: int


def checked_prime(prime: Any) -> int:
    if (prime := static_int("prime", prime, None)) not in PRIMES:
        raise ValueError(f"prime must be a prime from 2 to {PRIMES[-1]}, not {prime}")
    return prime


def check_one_prime(what: str, *primes: int) -> None:
    if len(set(primes)) > 1:
        raise ValueError(f"{what} need one prime, not {' and '.join(map(str, primes))}")


def require_two(purpose: str, prime: int) -> None:
    if prime != 2:
        raise ValueError(f"{purpose} is for the prime 2 alone, and this is at {prime}")


def _part_degree(k: int, prime: int) -> int:
    if prime == 2:
        return 2 ** (k + 1) - 1
    return 2 * prime**k - 1 if k < QS else 2 * (prime ** (k - QS + 1) - 1)


@functools.cache
def parts_at(prime: int) -> Parts:
    if prime == 2:
        return Parts(XI, (2,) * len(XI), 0, MAX_DEGREE)
    degrees = tuple(_part_degree(k, prime) for k in range(QS + ODD_XIS))
    return Parts(degrees, (2,) * QS + (prime,) * ODD_XIS, QS, degrees[QS] * (MOST_POWER + 1) - 1)


def max_degree(prime: int) -> int:
    return parts_at(prime).max_degree


@functools.cache
def partition_counts(parts: tuple[int, ...]) -> np.ndarray:
    """[k, d]: in how many ways d is a sum of the first k + 1 `parts`, the first of which is 1."""
    table = np.ones((len(parts), MAX_DEGREE + 1), np.int32)
    for k in range(1, len(parts)):
        for residue in range(parts[k]):
            table[k, residue :: parts[k]] = np.cumsum(table[k - 1, residue :: parts[k]])
    return table


def degree_of(exponents: Sequence[int], prime: int = 2) -> int:
    return sum(r * _part_degree(k, prime) for k, r in enumerate(exponents) if r)


def padded(exponents: Sequence[int], prime: int = 2) -> Exponents:
    """With zeros added or dropped at the end, so that there is one for each part."""
    count = len(parts_at(prime).degrees)
    return (*exponents, *[0] * count)[:count]


def trimmed(exponents: np.ndarray) -> list[Exponents]:
    """Rows of exponents as tuples without trailing zeros."""
    lengths = np.max((exponents > 0) * np.arange(1, exponents.shape[1] + 1)[None], axis=1)
    return [tuple(r[:n]) for r, n in zip(exponents.tolist(), lengths.tolist(), strict=True)]


def joined(qs: Iterable[int], r: Sequence[int], prime: int) -> Exponents:
    """The exponents of some distinct Q_k in ascending order, times P(r)."""
    present = set(qs)
    exponents = [*(int(k in present) for k in range(parts_at(prime).qs)), *r]
    while exponents[-1:] == [0]:
        exponents.pop()
    return tuple(exponents)


def q_exponents(k: int, prime: int) -> Exponents:
    """Those of Q_k, which at 2 is Sq(0, ..., 0, 1)."""
    if k >= (parts_at(prime).qs or len(XI)) or _part_degree(k, prime) > max_degree(prime):
        raise ValueError(f"the degree of Q_{k} is over {max_degree(prime)}")
    return (*[0] * k, 1)


def spelled(exponents: Exponents, prime: int) -> Any:
    """As users see them: at an odd prime, the indices of the Q_k and then the exponents of P."""
    if prime == 2:
        return exponents
    return tuple(k for k, e in enumerate(exponents[:QS]) if e), exponents[QS:]
