"""Numbers that make any matrix Hermitian, so that the steps of L D L* compute its L D U*."""

import dataclasses
from typing import Any

import jax


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Twin:
    """An entry of a matrix and that of its conjugate transpose, or two arrays or refs of them."""

    lower: Any
    upper: Any

    def __add__(self, other: "Twin") -> "Twin":
        return Twin(self.lower + other.lower, self.upper + other.upper)

    def __sub__(self, other: "Twin") -> "Twin":
        return Twin(self.lower - other.lower, self.upper - other.upper)

    def __mul__(self, other: "Twin") -> "Twin":
        return Twin(self.lower * other.lower, self.upper * other.upper)

    def __truediv__(self, other: "Twin") -> "Twin":
        return Twin(self.lower / other.lower, self.upper / other.upper)

    def conj(self) -> "Twin":
        """The entry at the mirror image."""
        return Twin(self.upper.conj(), self.lower.conj())

    def __getitem__(self, index: Any) -> "Twin":
        return Twin(self.lower[index], self.upper[index])

    def __setitem__(self, index: Any, x: "Twin") -> None:
        self.lower[index], self.upper[index] = x.lower, x.upper


def _each_twin(f: Any, tree: Any) -> Any:
    def is_twin(x: Any) -> bool:
        return isinstance(x, Twin)

    return jax.tree.map(lambda x: f(x) if is_twin(x) else x, tree, is_leaf=is_twin)


def lower_half(tree: Any) -> Any:
    """Other numbers are their own halves."""
    return _each_twin(lambda x: x.lower, tree)


def upper_half(tree: Any) -> Any:
    return _each_twin(lambda x: x.upper, tree)


def of_adjoint(tree: Any) -> Any:
    return _each_twin(lambda x: Twin(x.upper, x.lower), tree)
