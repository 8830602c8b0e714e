"""What a resolution asks of a module."""

import abc
import dataclasses
import functools
import math
from collections.abc import Iterator

import numpy as np

from jaxalg._checks import static_int
from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import (
    Exponents,
    Vectors,
    degree_of,
    generators_of,
    parts_at,
    vectors_at,
    window_of,
)


@dataclasses.dataclass(frozen=True, repr=False)
class Action(abc.ABC):
    """A graded basis, and the matrices by which an algebra acts on it."""

    algebra: Subalgebra
    name: str = dataclasses.field(compare=False)

    @property
    def prime(self) -> int:
        """That of its algebra."""
        return self.algebra.prime

    @property
    def _vectors(self) -> Vectors:
        return vectors_at(self.prime)

    @property
    def _generators(self) -> list[Exponents]:
        """Those of its algebra."""
        return generators_of(window_of(self.algebra))

    @property
    @abc.abstractmethod
    def bottom(self) -> int:
        """It is zero below this degree."""

    @property
    @abc.abstractmethod
    def top(self) -> int | None:
        """It is zero above this degree, or this is None."""

    def _is_in_range(self, degree: int) -> bool:
        return self.bottom <= degree and (self.top is None or degree <= self.top)

    @abc.abstractmethod
    def dimension(self, degree: int) -> int:
        """The size of one degree.

        Args:
            degree: any integer.

        Returns:
            The number of basis elements there.

        Examples:
            >>> from jaxalg import ext
            >>> [ext.projective_space(1, 2).dimension(degree) for degree in range(4)]
            [0, 1, 1, 0]
        """

    def basis(self, degree: int) -> list[str]:
        """The names of the basis elements of a degree, by which maps and homotopies are given.

        Args:
            degree: any integer.

        Returns:
            Those of the cells, or names that are made from those of the module's parts.

        Examples:
            >>> from jaxalg import ext
            >>> moore = ext.projective_space(1, 2)
            >>> moore.basis(2), moore.tensor(moore).basis(3), moore.dual().basis(-1)
            (['x2'], ['x1.x2', 'x2.x1'], ["x1'"])
        """
        degree = static_int("the degree", degree, None)
        return self._names(degree) if self.dimension(degree) else []

    @abc.abstractmethod
    def _names(self, degree: int) -> list[str]:
        """`basis`, for a degree that is not empty."""

    @property
    def _last_named(self) -> float:
        """Above this degree, the names are only those of operations on lower elements."""
        return math.inf if self.top is None else self.top

    def _require_action(self, purpose: str) -> None:  # noqa: B027, as only a cofiber objects
        """Refuse what needs more than a resolution."""

    @abc.abstractmethod
    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        """`_action`, where n is positive and neither of the module's degrees is empty."""

    @functools.cached_property
    def _known_actions(self) -> dict[tuple[int, int], np.ndarray]:
        return {}

    def _action(self, n: int, degree: int) -> np.ndarray:
        """uint8[k, i, j]: the coefficient of element j in `algebra.basis(n)[k]` times element i."""
        if n == 0:
            return np.eye(self.dimension(degree), dtype=np.uint8)[None]
        if not (zero := self._zero_action(n, degree)).size:
            return zero
        if (n, degree) not in self._known_actions:
            self._known_actions[n, degree] = self._derive_action(n, degree)
        return self._known_actions[n, degree]

    def _action_of(self, r: Exponents, degree: int) -> np.ndarray:
        """The matrix of one basis element of the algebra."""
        return self._action(degree_of(r, self.prime), degree)[window_of(self.algebra).place(r)]

    def _zero_action(self, n: int, degree: int) -> np.ndarray:
        shape = self.algebra.dimension(n), self.dimension(degree), self.dimension(degree + n)
        return np.zeros(shape, np.uint8)

    def _may_need_generators(self, degree: int) -> bool:
        return self.dimension(degree) > 0

    def _may_need_relations(self, degree: int) -> bool:
        """The actions of the algebra's generators present any module."""
        return any(self.dimension(degree - degree_of(r, self.prime)) for r in self._generators)


def splittings(
    algebra: Subalgebra, n: int, i: int, left: np.ndarray, right: np.ndarray, passed: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The coproduct's terms of degrees i and n - i, where both factors' actions are nonzero.

    For each left factor, this gives its matrix, the operations that have it, and the matrices of
    the matching right factors. Those have the sign of passing its Q_k, and then a degree.
    """
    window, qs = window_of(algebra), parts_at(algebra.prime).qs
    rights = np.flatnonzero(right.any(axis=(1, 2)))
    if rights.size:
        first, second = window.exponents(i), window.exponents(n - i)[rights]
        for k in np.flatnonzero(left.any(axis=(1, 2))).tolist():
            inside = window.holds(first[k] + second)
            swaps = second[inside, :qs] @ np.cumsum(first[k, :qs][::-1])[::-1] + (n - i) * passed
            signed = right[rights[inside]] * (1 - 2 * (swaps % 2))[:, None, None].astype(np.int16)
            yield left[k], window.indices(first[k] + second[inside]), signed
