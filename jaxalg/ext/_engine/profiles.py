"""The subalgebras of Nassau's algorithm, where each applies, and their signatures.

A profile p names the subalgebra of the Sq(R) with r_k < 2**p[k]. The signature of any Sq(R) is
its exponents modulo those powers. Far enough from the top cell, the homology of a resolution can
be read off signature zero alone, which is a small part of each matrix.
"""

import functools
import itertools
import operator
from typing import NamedTuple

import numpy as np

from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import XI, Window, degree_of, pack_exponents, padded, window_of

Profile = tuple[int, ...]

PROFILES: tuple[Profile, ...] = (
    *[(), (1,), (1, 1), (2, 1), (2, 1, 1), (2, 2, 1), (3, 2, 1)],
    *[(3, 2, 1, 1), (3, 2, 2, 1), (3, 3, 2, 1), (4, 3, 2, 1), (4, 3, 2, 1, 1)],
)
TOP_DEGREES = {profile: degree_of([2**p - 1 for p in profile]) for profile in PROFILES}


def largest_within(cap: Profile) -> Profile:
    """Each of `PROFILES` lies in the next, so this is the last that fits."""
    return [x for x in PROFILES if all(map(operator.le, x, padded(cap)))][-1]


def largest_valid(s: int, height: int, cap: Profile) -> Profile:
    """The profile to use at filtration s, `height` degrees above the top cell.

    A profile is valid below the vanishing line of Ext over its subalgebra, by Nassau's theorem.
    """
    for smaller, profile in itertools.pairwise(PROFILES):
        highest_bockstein = 2 ** len(profile) - 1
        if smaller == cap or height < highest_bockstein * (s + 1) + TOP_DEGREES[profile]:
            return smaller
    return cap


def zero_window(algebra: Subalgebra, profile: Profile) -> Window:
    """The elements of signature zero."""
    return window_of(algebra)._replace(low=padded(profile))


class Signatures(NamedTuple):
    """A product either keeps a signature or raises its level, so one level is cleared at once.

    The level adds k for each set bit of the k-th exponent, as in the May filtration.
    """

    packed: np.ndarray
    degrees: np.ndarray
    levels: np.ndarray


@functools.cache
def signatures(profile: Profile) -> Signatures:
    sizes = [2**p for p in profile] + [1] * (len(XI) - len(profile))
    exponents = np.indices(sizes).reshape(len(XI), -1).T
    levels = np.bitwise_count(exponents) @ np.arange(1, len(XI) + 1)
    return Signatures(pack_exponents(exponents), exponents @ np.array(XI), levels)
