"""Elements of Ext."""

import dataclasses
from typing import TYPE_CHECKING

from jaxalg._checks import static_int

if TYPE_CHECKING:
    from jaxalg.ext._resolution import Resolution


@dataclasses.dataclass(frozen=True)
class Class:
    """An element of Ext in one bidegree. `Resolution.basis` and `Resolution.h` give some.

    Classes add, compare, and are false if zero. `*` and `**` are the Yoneda product.

    Attributes:
        resolution: whose Ext it lies in.
        stem: its internal degree less its filtration.
        s: its filtration.
        coefficients: 0 or 1 for each generator of the bidegree.

    Raises:
        ValueError: if the bidegree is not computed, or has another number of generators.

    Examples:
        >>> from jaxalg import ext
        >>> sphere = ext.resolve(ext.sphere(), 3)
        >>> h1 = Class(sphere, stem=1, s=1, coefficients=(1,))
        >>> h1 * h1, h1 + h1
        (x(2, 2, 0), 0)
    """

    resolution: "Resolution"
    stem: int
    s: int
    coefficients: tuple[int, ...]

    def __post_init__(self) -> None:
        bits = tuple(static_int("a coefficient", x, 0, 1) for x in self.coefficients)
        if len(bits) != (size := self.resolution.dimension(self.stem, self.s)):
            raise ValueError(f"({self.stem}, {self.s}) needs {size} coefficients, not {len(bits)}")
        object.__setattr__(self, "coefficients", bits)

    def __bool__(self) -> bool:
        return any(self.coefficients)

    def __add__(self, other: "Class") -> "Class":
        if not isinstance(other, Class):
            return NotImplemented
        if (self.resolution, self.stem, self.s) != (other.resolution, other.stem, other.s):
            raise ValueError("the terms of a sum need one resolution and one bidegree")
        sums = (x ^ y for x, y in zip(self.coefficients, other.coefficients, strict=True))
        return dataclasses.replace(self, coefficients=tuple(sums))

    def __mul__(self, other: "Class") -> "Class":
        if not isinstance(other, Class):
            return NotImplemented
        if self.resolution._is_unit:
            return other.resolution.product(self, other)
        return self.resolution.product(other, self)

    def __pow__(self, exponent: int) -> "Class":
        if not self.resolution._is_unit:
            raise ValueError("only the classes of a sphere have powers")
        power = self.resolution.basis(0, 0)[0]
        for _ in range(static_int("the exponent", exponent)):
            power = self * power
        return power

    def __repr__(self) -> str:
        terms = [f"x({self.stem}, {self.s}, {k})" for k, x in enumerate(self.coefficients) if x]
        return " + ".join(terms) or "0"
