"""Numbers that make any matrix Hermitian, so that the steps of L D L* compute its L D U*."""

import dataclasses
from typing import Any

import jax

from jaxalg._types import Tree
from jaxalg.sparse._scalars import Scalar


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Mirrored:
    """An entry of a matrix and that of its conjugate transpose, or two arrays or refs of them."""

    lower: Scalar
    upper: Scalar

    def __add__(self, other: "Mirrored") -> "Mirrored":
        return Mirrored(self.lower + other.lower, self.upper + other.upper)

    def __sub__(self, other: "Mirrored") -> "Mirrored":
        return Mirrored(self.lower - other.lower, self.upper - other.upper)

    def __mul__(self, other: "Mirrored") -> "Mirrored":
        return Mirrored(self.lower * other.lower, self.upper * other.upper)

    def __truediv__(self, other: "Mirrored") -> "Mirrored":
        return Mirrored(self.lower / other.lower, self.upper / other.upper)

    def conj(self) -> "Mirrored":
        """The entry at the mirror image."""
        return Mirrored(self.upper.conj(), self.lower.conj())

    def __getitem__(self, index: Any) -> "Mirrored":
        return Mirrored(self.lower[index], self.upper[index])

    def __setitem__(self, index: Any, x: "Mirrored") -> None:
        self.lower[index], self.upper[index] = x.lower, x.upper


def _each_half(f: Any, tree: Tree) -> Tree:
    def is_mirrored(x: Scalar) -> bool:
        return isinstance(x, Mirrored)

    return jax.tree.map(lambda x: f(x) if is_mirrored(x) else x, tree, is_leaf=is_mirrored)


def lower_half(tree: Tree) -> Tree:
    """Other numbers are their own halves."""
    return _each_half(lambda x: x.lower, tree)


def upper_half(tree: Tree) -> Tree:
    return _each_half(lambda x: x.upper, tree)


def of_adjoint(tree: Tree) -> Tree:
    return _each_half(lambda x: Mirrored(x.upper, x.lower), tree)
