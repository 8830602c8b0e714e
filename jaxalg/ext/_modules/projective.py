"""Stunted projective spaces, real and complex."""

import dataclasses
import math

import numpy as np

from jaxalg._checks import static_int
from jaxalg.ext._modules.module import FARTHEST, Module, algebra_of, check_algebra
from jaxalg.steenrod import A, Subalgebra
from jaxalg.steenrod._core import parts_at, require_two, window_of

CLEARED = 1, 2, 3, 5, 9  # what A(2) reaches from below a cell that is -1 mod 8, counted from it


@dataclasses.dataclass(frozen=True, repr=False)
class Projective(Module):
    first: int
    last: int | None
    clear_bottom: bool

    @property
    def bottom(self) -> int:
        return self.first

    @property
    def top(self) -> int | None:
        return self.last

    def dimension(self, degree: int) -> int:
        is_cleared = self.clear_bottom and degree - self.first in CLEARED
        return int(self._is_in_range(degree) and not is_cleared)

    def _names(self, degree: int) -> list[str]:
        return [f"x{degree}"]

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        """Sq(R) x**m is nonzero if the exponents divide among them some of the bits of m."""
        r = window_of(self.algebra).exponents(n)
        bits = np.bitwise_or.reduce(r, axis=1)
        return ((bits == r.sum(axis=1)) & ((bits & ~degree) == 0)).astype(np.uint8)[:, None, None]


def projective_space(
    bottom: int = 1,
    top: int | None = None,
    *,
    algebra: Subalgebra = A(),
    clear_bottom: bool = False,
) -> Module:
    """The cohomology of a stunted real projective space, which has one cell in each degree.

    Args:
        bottom: the lowest cell, which may be negative.
        top: the highest cell. By default they go on for ever.
        algebra: what acts on the module.
        clear_bottom: divides out all that A(2) generates from lower cells.

    Returns:
        The module.

    Raises:
        ValueError: if the top is below the bottom, or `clear_bottom` is given with an algebra
            that does not lie in A(2), or the prime is odd.

    Examples:
        >>> projective_space(-1, 4)
        <Module RP(-1, 4) over A(), in degrees -1 to 4>
    """
    check_algebra(algebra)
    require_two("a real projective space", algebra.prime)
    bottom = static_int("the bottom cell", bottom, -FARTHEST, FARTHEST)
    if clear_bottom:
        if not algebra <= A(2):
            raise ValueError(f"clear_bottom needs an algebra that lies in A(2), not {algebra}")
        bottom |= 7  # up to the next cell that is -1 mod 8
    if top is not None:
        top = static_int("the top cell", top, bottom, FARTHEST)
    name = f"RP({bottom}, {'∞' if top is None else top})"
    return Projective(algebra, name, bottom, top, bool(clear_bottom))


@dataclasses.dataclass(frozen=True, repr=False)
class ComplexProjective(Module):
    """The powers of a class of degree 2, from `first` to `last`."""

    first: int
    last: int | None

    @property
    def bottom(self) -> int:
        return 2 * self.first

    @property
    def top(self) -> int | None:
        return None if self.last is None else 2 * self.last

    def dimension(self, degree: int) -> int:
        return int(self._is_in_range(degree) and degree % 2 == 0)

    def _names(self, degree: int) -> list[str]:
        return [f"x{degree}"]

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        """P(R) x**m has the multinomial of m and R. At 2, Sq(2R) has. All else gives zero."""
        p, exponents = self.prime, window_of(self.algebra).exponents(n)
        if p == 2:
            r, others = np.divmod(exponents, 2)
        else:
            others, r = np.split(exponents, [parts_at(p).qs], axis=1)
        binomials = np.array([[math.comb(a, b) % p for b in range(p)] for a in range(p)])
        coefficients = ~others.any(axis=1) * 1
        for place in (p**k for k in range(int(r.max()).bit_length())):  # by Lucas's theorem
            left = np.full(len(r), degree // 2 // place % p)
            for digits in (r // min(place, 2**9) % p).T:
                coefficients = coefficients * binomials[left, digits] % p
                left = np.maximum(left - digits, 0)
        return coefficients.astype(np.uint8)[:, None, None]


def complex_projective_space(
    bottom: int = 1,
    top: int | None = None,
    *,
    algebra: Subalgebra | None = None,
    prime: int | None = None,
) -> Module:
    """The cohomology of a stunted complex projective space, with a cell in each even degree.

    Args:
        bottom: the complex dimension of the lowest cell, which may be negative.
        top: that of the highest. By default they go on for ever.
        algebra: what acts on the module. By default, the whole Steenrod algebra.
        prime: that of the algebra. By default, 2.

    Returns:
        The module.

    Raises:
        ValueError: if the top is below the bottom.

    Examples:
        >>> complex_projective_space(1, 3, prime=3)
        <Module CP(1, 3) over A(prime=3), in degrees 2 to 6>
    """
    bottom = static_int("the bottom cell", bottom, -FARTHEST // 2, FARTHEST // 2)
    if top is not None:
        top = static_int("the top cell", top, bottom, FARTHEST // 2)
    name = f"CP({bottom}, {'∞' if top is None else top})"
    return ComplexProjective(algebra_of(algebra, prime), name, bottom, top)
