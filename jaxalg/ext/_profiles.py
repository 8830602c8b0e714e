"""The subalgebras of Nassau's algorithm, where each applies, and their signatures."""

import functools
from typing import NamedTuple

import numpy as np

from jaxalg.steenrod._basis import XI, degree_of
from jaxalg.steenrod._packed import pack_exponents
from jaxalg.steenrod._subalgebra import Subalgebra
from jaxalg.steenrod._window import Window

Profile = tuple[int, ...]

PROFILES: tuple[Profile, ...] = (
    *[(), (1,), (1, 1), (2, 1), (2, 1, 1), (2, 2, 1), (3, 2, 1)],
    *[(3, 2, 1, 1), (3, 2, 2, 1), (3, 3, 2, 1), (4, 3, 2, 1), (4, 3, 2, 1, 1)],
)
TOPS = [degree_of([2**p - 1 for p in profile]) for profile in PROFILES]


def largest_within(cap: Profile) -> int:
    """The number of the last profile that a cap allows."""
    padded = cap + (0,) * len(XI)
    return sum(all(p <= c for p, c in zip(x, padded, strict=False)) for x in PROFILES) - 1


def largest_valid(s: int, height: int, limit: int) -> int:
    """The number of the profile to use at filtration s, `height` degrees above the top cell."""
    for k in range(1, limit + 1):
        if height < (2 ** len(PROFILES[k]) - 1) * (s + 1) + TOPS[k]:
            return k - 1
    return limit


def zero_window(algebra: Subalgebra, profile: Profile) -> Window:
    """The elements of signature zero."""
    return algebra._window._replace(low=(profile + (0,) * len(XI))[: len(XI)])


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
