"""Dual numbers, on which the steps of a sweep also compute their own derivatives."""

import dataclasses
from typing import Any

import jax

from jaxalg.sparse._scalars import Scalar


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Dual:
    """A number and its tangent, or else two arrays or refs that hold such numbers."""

    value: Scalar
    tangent: Scalar

    def __add__(self, other: "Dual") -> "Dual":
        return Dual(self.value + other.value, self.tangent + other.tangent)

    def __sub__(self, other: "Dual") -> "Dual":
        return Dual(self.value - other.value, self.tangent - other.tangent)

    def __mul__(self, other: "Dual") -> "Dual":
        tangent = self.tangent * other.value + self.value * other.tangent
        return Dual(self.value * other.value, tangent)

    def __truediv__(self, other: "Dual") -> "Dual":
        quotient = self.value / other.value
        return Dual(quotient, (self.tangent - quotient * other.tangent) / other.value)

    def conj(self) -> "Dual":
        return Dual(self.value.conj(), self.tangent.conj())

    def __getitem__(self, index: Any) -> "Dual":
        return Dual(self.value[index], self.tangent[index])

    def __setitem__(self, index: Any, x: "Dual") -> None:
        # In this order, since a tangent may be computed from the value that is overwritten.
        self.tangent[index] = x.tangent
        self.value[index] = x.value
