"""Stunted real projective spaces."""

import dataclasses

import numpy as np

from jaxalg._checks import static_int
from jaxalg.ext._modules.module import FARTHEST, Module, check_algebra
from jaxalg.steenrod import A, Subalgebra
from jaxalg.steenrod._core import window_of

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
        inside = self.first <= degree and (self.last is None or degree <= self.last)
        return int(inside and not (self.clear_bottom and degree - self.first in CLEARED))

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
            that does not lie in A(2).

    Examples:
        >>> projective_space(-1, 4)
        <Module RP(-1, 4) over A(), in degrees -1 to 4>
    """
    check_algebra(algebra)
    bottom = static_int("the bottom cell", bottom, -FARTHEST, FARTHEST)
    if clear_bottom:
        if not algebra <= A(2):
            raise ValueError(f"clear_bottom needs an algebra that lies in A(2), not {algebra}")
        bottom |= 7  # up to the next cell that is -1 mod 8
    if top is not None:
        top = static_int("the top cell", top, bottom, FARTHEST)
    name = f"RP({bottom}, {'∞' if top is None else top})"
    return Projective(algebra, name, bottom, top, bool(clear_bottom))
