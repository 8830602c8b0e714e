"""New modules from old. Each works out its action when it is asked, so it may be infinite."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator

import numpy as np

from jaxalg.ext._modules.module import Module
from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import Exponents, window_of


def _splittings(
    algebra: Subalgebra, n: int, i: int, left: np.ndarray, right: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The coproduct's terms of degrees i and n - i, where both factors' actions are nonzero.

    For each left factor: the operations that have it, and the matching right factors.
    """
    window = window_of(algebra)
    rights = np.flatnonzero(right.any(axis=(1, 2)))
    if rights.size:
        first, second = window.exponents(i), window.exponents(n - i)[rights]
        for k in np.flatnonzero(left.any(axis=(1, 2))).tolist():
            inside = window.holds(first[k] + second)
            yield k, window.indices(first[k] + second[inside]), rights[inside]


@dataclasses.dataclass(frozen=True, repr=False)
class Shift(Module):
    inner: Module
    by: int

    @property
    def bottom(self) -> int:
        return self.inner.bottom + self.by

    @property
    def top(self) -> int | None:
        return None if self.inner.top is None else self.inner.top + self.by

    def dimension(self, degree: int) -> int:
        return self.inner.dimension(degree - self.by)

    def _names(self, degree: int) -> list[str]:
        return self.inner.basis(degree - self.by)

    @property
    def _last_named(self) -> float:
        return self.inner._last_named + self.by

    def _action_of(self, r: Exponents, degree: int) -> np.ndarray:
        return self.inner._action_of(r, degree - self.by)

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        return self.inner._action(n, degree - self.by)

    def _may_need_generators(self, degree: int) -> bool:
        return self.inner._may_need_generators(degree - self.by)

    def _may_need_relations(self, degree: int) -> bool:
        return self.inner._may_need_relations(degree - self.by)


@dataclasses.dataclass(frozen=True, repr=False)
class Restriction(Module):
    inner: Module

    @property
    def bottom(self) -> int:
        return self.inner.bottom

    @property
    def top(self) -> int | None:
        return self.inner.top

    def dimension(self, degree: int) -> int:
        return self.inner.dimension(degree)

    def _names(self, degree: int) -> list[str]:
        return self.inner.basis(degree)

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        kept = window_of(self.inner.algebra).indices(window_of(self.algebra).exponents(n))
        return self.inner._action(n, degree)[kept]


@dataclasses.dataclass(frozen=True, repr=False)
class Dual(Module):
    inner: Module

    @property
    def bottom(self) -> int:
        assert self.inner.top is not None
        return -self.inner.top

    @property
    def top(self) -> int:
        return -self.inner.bottom

    def dimension(self, degree: int) -> int:
        return self.inner.dimension(-degree)

    def _names(self, degree: int) -> list[str]:
        return [f"{name}'" for name in self.inner.basis(-degree)]

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        """The transposed action of the conjugates, from the equation that defines them."""
        action = self._zero_action(n, degree)
        for i in range(n):
            left, right = self._action(i, degree), self.inner._action(n - i, -degree - n)
            for k, operations, rights in _splittings(self.algebra, n, i, left, right):
                action[operations] ^= (left[k] @ right[rights].mT) & 1
        return action


@dataclasses.dataclass(frozen=True, repr=False)
class Tensor(Module):
    """Its basis is ordered by the left degree, the left element, and then the right one."""

    left: Module
    right: Module

    @property
    def bottom(self) -> int:
        return self.left.bottom + self.right.bottom

    @property
    def top(self) -> int | None:
        if self.left.top is None or self.right.top is None:
            return None
        return self.left.top + self.right.top

    @functools.cached_property
    def _known_parts(self) -> dict[int, dict[int, slice]]:
        return {}

    def _parts(self, degree: int) -> dict[int, slice]:
        """Where the elements of each left degree lie."""
        if degree not in self._known_parts:
            low, high = self.left.bottom, degree - self.right.bottom
            low = low if self.right.top is None else max(low, degree - self.right.top)
            high = high if self.left.top is None else min(high, self.left.top)
            lefts = range(low, high + 1)
            sizes = (self.left.dimension(d) * self.right.dimension(degree - d) for d in lefts)
            bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
            parts = zip(lefts, bounds, strict=True)
            self._known_parts[degree] = {d: slice(a, b) for d, (a, b) in parts if a < b}
        return self._known_parts[degree]

    def dimension(self, degree: int) -> int:
        return sum(part.stop - part.start for part in self._parts(degree).values())

    def _names(self, degree: int) -> list[str]:
        factors = ((self.left.basis(d), self.right.basis(degree - d)) for d in self._parts(degree))
        return [f"{x}.{y}" for lefts, rights in factors for x in lefts for y in rights]

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        action = self._zero_action(n, degree)
        for d, sources in self._parts(degree).items():
            for e, targets in self._parts(degree + n).items():
                if 0 <= (i := e - d) <= n:
                    left, right = self.left._action(i, d), self.right._action(n - i, degree - d)
                    for k, operations, rights in _splittings(self.algebra, n, i, left, right):
                        action[operations, sources, targets] ^= np.kron(
                            left[k][None], right[rights]
                        )
        return action


@dataclasses.dataclass(frozen=True, repr=False)
class DirectSum(Module):
    """In each degree, the left elements come first."""

    left: Module
    right: Module

    @property
    def bottom(self) -> int:
        return min(self.left.bottom, self.right.bottom)

    @property
    def top(self) -> int | None:
        if self.left.top is None or self.right.top is None:
            return None
        return max(self.left.top, self.right.top)

    def dimension(self, degree: int) -> int:
        return self.left.dimension(degree) + self.right.dimension(degree)

    def _names(self, degree: int) -> list[str]:
        sides = ("L", self.left), ("R", self.right)
        return [f"{side}.{name}" for side, part in sides for name in part.basis(degree)]

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        action, left = self._zero_action(n, degree), self.left._action(n, degree)
        _, rows, columns = left.shape
        action[:, :rows, :columns], action[:, rows:, columns:] = left, self.right._action(n, degree)
        return action

    def _may_need_generators(self, degree: int) -> bool:
        return any(part._may_need_generators(degree) for part in (self.left, self.right))

    def _may_need_relations(self, degree: int) -> bool:
        return any(part._may_need_relations(degree) for part in (self.left, self.right))
