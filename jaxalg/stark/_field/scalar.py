"""Single elements as Python integers, for a verifier, which would otherwise wait on compiling."""

import functools
import itertools
from typing import Any

import numpy as np

from jaxalg.stark._field.arithmetic import Cubic, P
from jaxalg.stark._field.array import FieldArray


class Scalar:
    """An element of the extension. Its operators also take integers, and broadcast in NumPy."""

    __slots__ = ("coordinates", "cubic")

    def __init__(self, coordinates: Any, cubic: Cubic) -> None:
        self.coordinates, self.cubic = tuple(x % P for x in coordinates), cubic

    def __add__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        theirs = other.coordinates if isinstance(other, Scalar) else (other,)
        return Scalar(
            map(sum, itertools.zip_longest(self.coordinates, theirs, fillvalue=0)), self.cubic
        )

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if not isinstance(other, Scalar):
            return Scalar((x * other for x in self.coordinates), self.cubic)
        (a0, a1, a2), (b0, b1, b2), (c0, c1) = self.coordinates, other.coordinates, self.cubic
        w3, w4 = a1 * b2 + a2 * b1, a2 * b2
        w1, w2 = a0 * b1 + a1 * b0, a0 * b2 + a1 * b1 + a2 * b0
        return Scalar((a0 * b0 + c0 * w3, w1 + c1 * w3 + c0 * w4, w2 + c1 * w4), self.cubic)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        return self + other * -1

    def __rsub__(self, other: Any) -> Any:
        return self * -1 + other

    def __pow__(self, exponent: int) -> "Scalar":
        power = Scalar((1, 0, 0), self.cubic)
        for bit in f"{exponent:b}":
            power = power * power * self if bit == "1" else power * power
        return power

    def inverse(self) -> "Scalar":
        """By Cramer's rule, as in `adjugate_and_norm`. Zero gives zero."""
        w = Scalar((0, 1, 0), self.cubic)
        _, u, v = zip(*(x.coordinates for x in (self, self * w, self * w * w)), strict=True)
        adjugate = Scalar(
            (u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))), self.cubic
        )
        norm = (self * adjugate).coordinates[0]
        return adjugate * (pow(norm, -1, P) if norm else 0)

    def __eq__(self, other: object) -> bool:
        return not any((self - other).coordinates)

    def __str__(self) -> str:
        """With the least residues, and for a base element only the first."""
        least = [x - P if x > P // 2 else x for x in self.coordinates]
        return str(least if any(least[1:]) else least[0])


def horner(coefficients: Any, x: Any) -> Any:
    """A polynomial at x, in any arithmetic. Its coefficients come lowest first."""
    return functools.reduce(lambda total, c: total * x + c, coefficients[::-1])


def scalars(x: FieldArray) -> Any:
    """A NumPy array of objects, or one: Python integers for the base field, and else `Scalar`."""
    planes = [np.asarray(plane).astype(object) for plane in x._planes]
    if len(planes) == 1:
        return planes[0][()]
    return np.frompyfunc(lambda *coordinates: Scalar(coordinates, x._cubic), len(planes), 1)(
        *planes
    )
