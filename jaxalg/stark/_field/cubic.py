"""Which cubics give a field."""

import functools
from collections.abc import Sequence

import numpy as np

from jaxalg._checks import static_int
from jaxalg.stark._field.arithmetic import Cubic, P


def checked_cubic(cubic: Sequence[int]) -> Cubic:
    if np.shape(cubic) != (2,):
        raise ValueError(f"cubic must be a pair (c0, c1), for w**3 = c0 + c1 w, not {cubic!r}")
    c0, c1 = (static_int("cubic", c, None) % P for c in cubic)
    if not _is_irreducible(c0, c1):
        raise ValueError(f"w**3 = {c0} + {c1} w has a root modulo p, and so gives no field")
    return c0, c1


@functools.cache
def _is_irreducible(c0: int, c1: int) -> bool:
    """Whether x -> x**p has order three, on the matrix of multiplication by w."""
    w = np.array([[0, 0, c0], [1, 0, c1], [0, 1, 0]], object)

    def is_fixed(exponent: int) -> bool:
        power = w
        for bit in f"{exponent:b}"[1:]:
            power = (power @ power @ w if bit == "1" else power @ power) % P
        return bool((power == w).all())

    return is_fixed(P**3) and not is_fixed(P)
