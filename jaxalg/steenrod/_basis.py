"""The Milnor basis of each degree."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxalg._checks import static_int
from jaxalg.steenrod._core import (
    Exponents,
    checked_prime,
    degree_of,
    joined,
    max_degree,
    q_exponents,
    spelled,
    whole_basis,
)


def checked_degree(degree: int, prime: int, name: str = "degree") -> int:
    return static_int(name, degree, 0, max_degree(prime))


def dimension(degree: int, *, prime: int = 2) -> int:
    """The number of basis elements of a degree.

    Args:
        degree: from 0 to 511 at the prime 2, and to 512 (p - 1) - 1 at any other.
        prime: from 2 to 31.

    Returns:
        The length of `basis(degree)`.

    Raises:
        ValueError: for a degree or a prime out of range.

    Examples:
        >>> dimension(100), dimension(100, prime=3)
        (1189, 13)
    """
    prime = checked_prime(prime)
    return int(whole_basis(prime).dimensions[checked_degree(degree, prime)])


def checked_exponents(qs: Sequence[int], r: Sequence[int], prime: int) -> Exponents:
    """Those of some Q_k times P(r), or at 2 of Sq(r)."""
    letter = "Sq" if prime == 2 else "P"
    indices = [len(q_exponents(static_int("the index of a Q", k), prime)) - 1 for k in qs]
    if indices != sorted(set(indices)):
        raise ValueError(f"the indices of the Q's must ascend, and {indices} do not")
    exponents = joined(indices, [static_int(f"an exponent of {letter}", e) for e in r], prime)
    checked_degree(degree_of(exponents, prime), prime, f"the degree of {letter}")
    return exponents


def index(r: Sequence[Any], *, prime: int = 2) -> int:
    """The place of a basis element in the basis of its degree.

    Args:
        r: the element, as `basis` gives it.
        prime: from 2 to 31.

    Returns:
        Its index in `basis`, which is also the place of its coefficient in an `Element`.

    Raises:
        ValueError: for a negative exponent, or a degree past the last.

    Examples:
        >>> index((4, 2)), index(((0,), (1,)), prime=3)
        (2, 1)
    """
    prime = checked_prime(prime)
    if prime > 2 and (len(r) != 2 or not all(np.ndim(x) == 1 for x in r)):
        raise TypeError(f"at an odd prime, give a pair such as ((0, 1), (2,)), not {r!r}")
    qs, powers = ((), r) if prime == 2 else r
    return whole_basis(prime).place(checked_exponents(qs, powers, prime))


def basis(degree: int, *, prime: int = 2) -> list[Any]:
    """The Milnor basis of a degree, in the order of an `Element`'s coefficients. A host step.

    It is sorted by the reversed exponents of Sq or P. At 2, that is the order of the `sseq`
    library, and the reverse of Sage's.

    Args:
        degree: as for `dimension`.
        prime: from 2 to 31.

    Returns:
        At 2, the exponents of each Sq(r1, r2, ...), without trailing zeros. At an odd prime, a pair
        for each element: the indices of its Q's, and such exponents of its P.

    Raises:
        ValueError: for a degree or a prime out of range.

    Examples:
        >>> basis(10)
        [(10,), (7, 1), (4, 2), (1, 3), (3, 0, 1), (0, 1, 1)]
        >>> basis(5, prime=3)
        [((1,), ()), ((0,), (1,))]
    """
    places = np.arange(dimension(degree, prime=prime))
    return [spelled(r, prime) for r in whole_basis(prime).at(degree, places)]
