"""Single elements as Python integers, for a verifier, which would otherwise wait on compiling."""

import dataclasses
import functools
from typing import Any

import numpy as np

from jaxalg.stark._field.array import FieldArray
from jaxalg.stark._field.extension import Field, adjugate_and_norm, minus, plus, schoolbook
from jaxalg.stark._field.ring import Ring
from jaxalg.stark._types import FieldLike


@dataclasses.dataclass
class _Integers(Ring):
    """They are reduced only at the end of an operation."""

    p: int

    def add(self, a: int, b: int) -> int:
        return a + b

    def subtract(self, a: int, b: int) -> int:
        return a - b

    def negative(self, a: int) -> int:
        return -a

    def multiply(self, a: int, b: int) -> int:
        return a * b

    def times_constant(self, a: int, constant: int) -> int:
        return a * constant


@functools.cache
def _over_integers(field: Field) -> Field:
    return field._replace(base=_Integers(field.base.p))


class Scalar:
    """An element of an extension. Its operators also take integers, and broadcast in NumPy."""

    __slots__ = ("coordinates", "field")

    def __init__(self, coordinates: Any, field: Field) -> None:
        p, zeros = field.base.p, [0] * (field.degree - len(coordinates))
        self.coordinates, self.field = (*[x % p for x in coordinates], *zeros), field

    def _apply(self, f: Any, other: FieldLike) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        theirs = other.coordinates if isinstance(other, Scalar) else (other,)
        return Scalar(f(self.coordinates, theirs, _over_integers(self.field)), self.field)

    def __add__(self, other: FieldLike) -> Any:
        return self._apply(plus, other)

    def __sub__(self, other: FieldLike) -> Any:
        return self._apply(minus, other)

    def __mul__(self, other: FieldLike) -> Any:
        return self._apply(schoolbook, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: FieldLike) -> Any:
        return self * -1 + other

    def __pow__(self, exponent: int) -> "Scalar":
        power = Scalar([1], self.field)
        for bit in f"{exponent:b}":
            power = power * power * self if bit == "1" else power * power
        return power

    def inverse(self) -> "Scalar":
        """Zero gives zero."""
        adjugate, norm = adjugate_and_norm(self.coordinates, _over_integers(self.field))
        return Scalar(adjugate, self.field) * (pow(norm, -1, self.field.base.p) if norm else 0)

    def __eq__(self, other: object) -> bool:
        return not any((self - other).coordinates)

    def __str__(self) -> str:
        """With the least residues, and for a base element only the first."""
        p = self.field.base.p
        least = [x - p if x > p // 2 else x for x in self.coordinates]
        return str(least if any(least[1:]) else least[0])


@functools.cache
def is_field(field: Field) -> bool:
    """Whether the rule is irreducible. For a prime degree, x -> x**p must have that order."""
    w, p = Scalar((0, 1), field), field.base.p
    return w ** (p**field.degree) == w != w**p


def horner(coefficients: FieldLike, x: FieldLike) -> Any:
    """A polynomial at x, in any arithmetic. Its coefficients come lowest first."""
    return functools.reduce(lambda total, c: total * x + c, coefficients[::-1])


def scalars(x: FieldArray) -> Any:
    """A NumPy array of objects, or one: Python integers for a base field, and else `Scalar`."""
    planes = [np.asarray(plane).astype(object) for plane in x._planes]
    if len(planes) == 1:
        return planes[0][()]
    return np.frompyfunc(lambda *coordinates: Scalar(coordinates, x._field), len(planes), 1)(
        *planes
    )
