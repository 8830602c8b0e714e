"""The subalgebras of Nassau's algorithm, where each applies, and their signatures.

At 2, a profile p names the subalgebra of the Sq(R) with r_k < 2**p[k]. At an odd prime its first
entry counts the Q_k, and the others bound the exponents of P. So A(2) is (3, 2, 1) at every prime.

The signature of any basis element is its exponents modulo those bounds. Far enough from the top
cell, the homology of a resolution can be read off signature zero alone, which is a small part of
each matrix.
"""

import functools
import operator
from typing import NamedTuple

import numpy as np

from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import (
    Window,
    degree_of,
    joined,
    pack_exponents,
    pack_terms,
    padded,
    parts_at,
    whole_basis,
    window_of,
)

Profile = tuple[int, ...]

_AT_TWO: tuple[Profile, ...] = (
    *[(), (1,), (1, 1), (2, 1), (2, 1, 1), (2, 2, 1), (3, 2, 1)],
    *[(3, 2, 1, 1), (3, 2, 2, 1), (3, 3, 2, 1), (4, 3, 2, 1), (4, 3, 2, 1, 1)],
)
_AT_ODD_PRIMES: tuple[Profile, ...] = (
    *[(), (1,), (2,), (2, 1), (3, 1), (3, 1, 1), (3, 2, 1)],
    *[(4, 2, 1), (4, 2, 1, 1), (4, 2, 2, 1), (4, 3, 2, 1)],
)


def profiles_at(prime: int) -> tuple[Profile, ...]:
    """Each lies in the next."""
    return _AT_TWO if prime == 2 else _AT_ODD_PRIMES


def largest_within(cap: Profile, prime: int) -> Profile:
    return [x for x in profiles_at(prime) if all(map(operator.le, x, padded(cap)))][-1]


def _digits(profile: Profile, prime: int) -> tuple[int, ...]:
    """How many of each exponent belong to the signature."""
    own = profile if prime == 2 else joined(range(sum(profile[:1])), profile[1:], prime)
    return padded(own, prime)


@functools.cache
def _vanishing_line(profile: Profile, prime: int) -> tuple[int, int]:
    """The most degree that a filtration adds in Ext over its subalgebra, and its top degree.

    Each Q_k gives that Ext a polynomial class in filtration 1. At an odd prime, each P^s_t gives
    one of p times its degree in filtration 2.
    """
    parts, digits = parts_at(prime), _digits(profile, prime)
    bounds = [radix**k for radix, k in zip(parts.radices, digits, strict=True)]
    if prime == 2:
        slope = 2 ** len(profile) - 1
    else:
        slope = max(n * size // 2 * (n > 1) for n, size in zip(bounds, parts.degrees, strict=True))
    return slope, degree_of([n - 1 for n in bounds], prime)


def largest_valid(s: int, height: int, cap: Profile, prime: int) -> Profile:
    """The profile to use at filtration s, `height` degrees above the top cell.

    A profile is valid below the vanishing line of Ext over its subalgebra, by Nassau's theorem.
    """
    smaller: Profile = ()
    for profile in profiles_at(prime)[1:]:
        slope, top = _vanishing_line(profile, prime)
        if smaller == cap or height < slope * (s + 1) + top:
            break
        smaller = profile
    return smaller


@functools.cache
def zero_window(algebra: Subalgebra, profile: Profile) -> Window:
    """The elements of signature zero."""
    return window_of(algebra)._replace(low=_digits(profile, algebra.prime))


class Signatures(NamedTuple):
    """A product either keeps a signature or raises its level, so one level is cleared at once.

    The level adds k for each unit of r_k's digits, and k + 1 for Q_k, as in the May filtration.

    Attributes:
        degrees: those that occur, in ascending order.
        rungs: for each signature, the place of its degree among those.
    """

    packed: np.ndarray
    degrees: list[int]
    rungs: np.ndarray
    levels: np.ndarray


@functools.cache
def signatures(profile: Profile, prime: int) -> Signatures:
    parts, bounds = parts_at(prime), whole_basis(prime)._replace(low=_digits(profile, prime)).steps
    exponents = np.indices(tuple(bounds)).reshape(len(bounds), -1).T
    digits = sum(exponents // prime**k % prime for k in range(max(profile, default=1)))
    levels = digits @ np.r_[1 : parts.qs + 1, 1 : len(bounds) - parts.qs + 1]
    degrees, rungs = np.unique(exponents @ np.array(parts.degrees), return_inverse=True)
    packed = (pack_exponents if prime == 2 else pack_terms)(exponents)
    return Signatures(packed, degrees.tolist(), rungs, levels)
