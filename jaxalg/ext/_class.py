"""Elements of Ext."""

import dataclasses
import operator
from typing import Any

import numpy as np

from jaxalg._checks import require_type, static_int
from jaxalg._values import is_zero, may_hold_numbers
from jaxalg.ext import _d2, _products
from jaxalg.ext._names.monomials import name_of
from jaxalg.ext._state import Cocycle, State
from jaxalg.steenrod._core import check_one_prime, written_sum


@dataclasses.dataclass(frozen=True, eq=False)
class Class:
    """An element of Ext in one bidegree. `Resolution.basis` and `Resolution.lookup` give some.

    Classes add and subtract, are multiplied by and compared with integers, and are false if zero.
    `*` and `**` are the Yoneda product, which is graded commutative in the stems. Resolutions of
    one module with one `max_profile` share their classes.

    Attributes:
        resolution: whose Ext it lies in.
        stem: its internal degree less its filtration.
        s: its filtration.
        coefficients: from 0 to p - 1, for each generator of the bidegree.

    Raises:
        ValueError: if the bidegree is not computed, or has another number of generators.

    Examples:
        >>> from jaxalg import ext
        >>> sphere = ext.resolve(ext.sphere(), 3)
        >>> h1 = Class(sphere, stem=1, s=1, coefficients=(1,))
        >>> h1 * h1, h1 + h1
        (x(2, 2, 0), 0)
    """

    resolution: Any  # a `Resolution`, whose methods make classes
    stem: int
    s: int
    coefficients: tuple[int, ...]

    def __post_init__(self) -> None:
        most = self.resolution.module.prime - 1
        row = tuple(static_int("a coefficient", x, 0, most) for x in self.coefficients)
        if len(row) != (size := self.resolution.dimension(self.stem, self.s)):
            raise ValueError(f"({self.stem}, {self.s}) needs {size} coefficients, not {len(row)}")
        object.__setattr__(self, "coefficients", row)

    def __bool__(self) -> bool:
        return any(self.coefficients)

    @property
    def _basis(self) -> tuple[Any, ...]:
        """All that the meaning of the coefficients depends on."""
        return self.resolution.module, self.stem, self.s, self.resolution.max_profile

    @property
    def _cocycle(self) -> Cocycle:
        return Cocycle(self.resolution._state, self.stem, self.s, self.coefficients)

    @property
    def name(self) -> str | None:
        """Such as "d0", "h0 h3^2" or "d0 e0", if it has a name or is a product of such.

        It tries at most 32 products, so far out it may be None though a name exists.
        """
        return name_of(self._cocycle)

    def d2(self) -> "Class":
        """Its Adams d2, as `Resolution.d2` finds it.

        Returns:
            A class one stem lower and two filtrations higher.

        Examples:
            >>> from jaxalg import ext
            >>> ext.resolve(ext.sphere(), 15, 3).h(4).d2().name
            'h0 h3^2'
        """
        x = self._cocycle
        (image,) = _d2.finder(x.state).of(x.vector[None], x.stem, x.s)
        return Class(self.resolution, self.stem - 1, self.s + 2, tuple(image))

    def sq0(self) -> "Class":
        """Its image under `Resolution.sq0`.

        Returns:
            A class of the same filtration and twice the internal degree.

        Examples:
            >>> from jaxalg import ext
            >>> ext.resolve(ext.sphere(), 3).h(1).sq0().name
            'h2'
        """
        matrix = self.resolution.sq0(self.stem, self.s)
        return Class(self.resolution, *self._cocycle.image(matrix, 2 * self.stem + self.s, self.s))

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, Class):
            return self._equals_scalar(other)
        if not self or not other:
            return not self and not other
        if self._basis != other._basis and self._basis[:-1] == other._basis[:-1]:
            raise ValueError(
                "another max_profile gives other bases: multiply out in one resolution"
            )
        return (self._basis, self.coefficients) == (other._basis, other.coefficients)

    def _equals_scalar(self, other: Any) -> Any:
        if isinstance(other, np.ndarray) or not may_hold_numbers(other):
            return NotImplemented  # NumPy then compares entry by entry
        try:
            scalar = operator.index(other) % self.resolution.module.prime
        except TypeError:
            raise TypeError(
                f"a Class compares with a Class or an integer, not with {other!r}"
            ) from None
        is_unit = self._cocycle.state.is_unit and self.s == 0
        return is_unit and self.coefficients == (scalar,) if scalar else not self

    def __hash__(self) -> int:
        return hash((self._basis, self.coefficients) if self else 0)

    def __add__(self, other: "Class") -> "Class":
        if not isinstance(other, Class):
            return self if is_zero(other) else NotImplemented
        check_one_prime("the terms of a sum", *(x.resolution.module.prime for x in (self, other)))
        if self._basis != other._basis:
            raise ValueError("the terms of a sum need one resolution and one bidegree")
        return Class(self.resolution, *self._cocycle.plus(other._cocycle).place)

    __radd__ = __add__

    def __neg__(self) -> "Class":
        return -1 * self

    def __sub__(self, other: "Class") -> "Class":
        return self + -other

    def __rsub__(self, other: "Class") -> "Class":
        return -self + other

    def __mul__(self, other: "Class | int") -> "Class":
        if isinstance(other, int | np.integer):
            return Class(self.resolution, *self._cocycle.scaled(int(other)).place)
        if not isinstance(other, Class):
            return NotImplemented
        if self._cocycle.state.is_unit:
            return other.resolution.product(self, other)
        return self.resolution.product(other, self) * (-1) ** (self.stem * other.stem % 2)

    def __rmul__(self, other: int) -> "Class":
        return self * other if isinstance(other, int | np.integer) else NotImplemented

    def __pow__(self, exponent: int) -> "Class":
        return Class(self.resolution, *_products.power(self._cocycle, exponent).place)

    def __repr__(self) -> str:
        terms = enumerate(self.coefficients)
        return written_sum((f"x({self.stem}, {self.s}, {k})", c) for k, c in terms if c)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(self.name or repr(self))


def cocycle_of(name: str, x: Class, state: State | None = None) -> Cocycle:
    """With a state, it is the same class there, which must have the same bases."""
    require_type(name, x, Class, "take it from Resolution.basis")
    own = x._cocycle
    if state is None:
        return own
    if (own.state.module, own.state.max_profile) != (state.module, state.max_profile):
        raise ValueError(f"{name} must be a class of {state.module}, with the same max_profile")
    return own._replace(state=state)
