"""Modules, and new ones from old. Each finds its action when it is asked, so it may be infinite."""

import dataclasses
import functools
import itertools
import re
from typing import Any

import numpy as np

from jaxalg._checks import require_type, static_int
from jaxalg._values import is_zero
from jaxalg.ext._modules.action import Action, splittings
from jaxalg.steenrod import A, Subalgebra
from jaxalg.steenrod._core import Exponents, check_one_prime, checked_prime, window_of

FARTHEST = 10**6  # degree of a cell


@dataclasses.dataclass(frozen=True, repr=False)
class Module(Action):
    """A left module over the Steenrod algebra or a subalgebra, such as a spectrum's cohomology.

    `sphere`, `projective_space`, `cell_module` and `load_module` make one.

    Attributes:
        algebra: what acts on it.
        name: what charts call it.

    Examples:
        >>> from jaxalg import ext
        >>> space = ext.projective_space(1, 4)
        >>> space.name, space.algebra, space.bottom, space.top
        ('RP(1, 4)', A(), 1, 4)
    """

    def shift(self, degrees: int) -> "Module":
        """The suspension, which changes no sign.

        Args:
            degrees: by how much every degree rises. It may be negative.

        Returns:
            The shifted module.

        Raises:
            ValueError: for a shift of more than a million.

        Examples:
            >>> from jaxalg import ext
            >>> ext.sphere().shift(3)
            <Module Sigma^3 S over A(), in degrees 3 to 3>
        """
        by = static_int("the shift", degrees, -FARTHEST, FARTHEST)
        return Shift(self.algebra, f"Σ^{by} {self.name}", self, by) if by else self

    def dual(self) -> "Module":
        """The dual of a finite module, as for a Spanier-Whitehead dual, with Koszul's signs.

        Returns:
            A module in the negated degrees.

        Raises:
            ValueError: if this one has no top degree.

        Examples:
            >>> from jaxalg import ext
            >>> ext.projective_space(1, 4).dual()
            <Module D(RP(1, 4)) over A(), in degrees -4 to -1>
        """
        self._require_action("a dual")
        if self.top is None:
            raise ValueError(
                f"only a module with a top degree has a dual, and {self._plain_name} has none"
            )
        return DualModule(self.algebra, f"D({self.name})", self)

    def tensor(self, other: "Module") -> "Module":
        """The tensor product with the diagonal action and Koszul's signs, as for a smash product.

        Args:
            other: the right factor.

        Returns:
            The product.

        Raises:
            ValueError: if the two have different algebras.

        Examples:
            >>> from jaxalg import ext
            >>> moore = ext.projective_space(1, 2)
            >>> moore.tensor(moore).dimension(3)
            2
        """
        self._check_partner(other, "factors", "a tensor product")
        return Tensor(self.algebra, f"{self.name} ⊗ {other.name}", self, other)

    def direct_sum(self, other: "Module") -> "Module":
        """The direct sum, as for a wedge. It is also written `self + other`.

        Args:
            other: the right summand.

        Returns:
            The sum. The names of its elements begin with "L." or "R.", for left and right.

        Raises:
            ValueError: if the two have different algebras.

        Examples:
            >>> from jaxalg import ext
            >>> ext.sphere().direct_sum(ext.projective_space(0, 1)).basis(0)
            ['L.x0', 'R.x0']
        """
        self._check_partner(other, "summands", "a direct sum")
        return DirectSum(self.algebra, f"{self.name} ⊕ {other.name}", self, other)

    def __add__(self, other: "Module") -> "Module":
        return self if is_zero(other) else self.direct_sum(other)

    def __radd__(self, other: Any) -> "Module":
        return self if is_zero(other) else NotImplemented

    def _check_partner(self, other: "Module", parts: str, purpose: str) -> None:
        check_module("other", other, purpose)
        self._require_action(purpose)
        check_one_prime(f"the {parts}", self.prime, other.prime)
        if other.algebra != self.algebra:
            raise ValueError(
                f"the {parts} need one algebra, not {self.algebra} and {other.algebra}: "
                "restrict one with .over(algebra)"
            )

    def over(self, algebra: Subalgebra) -> "Module":
        """The same module over a smaller algebra. Over A(1), its Ext is that of ko smash it.

        Args:
            algebra: a subalgebra of its own.

        Returns:
            The restricted module.

        Raises:
            ValueError: if `algebra` does not lie in its own.

        Examples:
            >>> from jaxalg import ext, steenrod
            >>> ext.sphere().over(steenrod.A(1))
            <Module S over A(1), in degrees 0 to 0>
        """
        check_algebra(algebra)
        self._require_action("a change of algebra")
        if not algebra <= self.algebra:
            raise ValueError(f"{algebra} does not lie in the algebra of {self}")
        return self if algebra == self.algebra else Restriction(algebra, self.name, self)

    def truncated(self, bottom: int | None = None, top: int | None = None) -> "Module":
        """The part in a range of degrees, as for a skeleton or the quotient by one.

        Args:
            bottom: the lowest degree to keep. What is left is a submodule.
            top: the highest. What is left is a quotient.

        Returns:
            The truncated module, whose elements keep their names.

        Raises:
            ValueError: if that leaves no degree.

        Examples:
            >>> from jaxalg import ext
            >>> ext.projective_space(1, None).truncated(3, 6)
            <Module RP(1, infinity)[3, 6] over A(), in degrees 3 to 6>
        """
        self._require_action("a truncation")
        low = self.bottom if bottom is None else static_int("bottom", bottom, None, FARTHEST)
        tops = [static_int("top", x, None, FARTHEST) for x in (top, self.top) if x is not None]
        first, last = max(low, self.bottom), min(tops, default=None)
        if last is not None and last < first:
            raise ValueError(f"{self} has no degree from {low} to {last if top is None else top}")
        name = f"{self.name}[{first}, {'∞' if last is None else last}]"
        return Truncation(self.algebra, name, self, first, last)

    def named(self, name: str) -> "Module":
        """The same module under another name.

        Args:
            name: what charts are to call it.

        Returns:
            A module that equals this one.

        Examples:
            >>> from jaxalg import ext
            >>> ext.projective_space(1, 2).shift(-1).named("C2")
            <Module C2 over A(), in degrees 0 to 1>
        """
        return dataclasses.replace(self, name=str(name))

    @property
    def _plain_name(self) -> str:
        """In ASCII, which every console can print."""
        words = str.maketrans({"Σ": "Sigma", "⊗": "tensor", "⊕": "+", "∞": "infinity"})
        return printable(self.name).translate(words).encode("ascii", "backslashreplace").decode()

    def __repr__(self) -> str:
        degrees = f"{self.bottom} to {'infinity' if self.top is None else self.top}"
        return f"<Module {self._plain_name} over {self.algebra}, in degrees {degrees}>"


def printable(name: str) -> str:
    """On one line, and with escapes for what a terminal would obey or XML would refuse."""
    line = re.sub(r"[\t\r\n]", " ", str(name))
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in line)


def check_algebra(algebra: Any) -> None:
    require_type("algebra", algebra, Subalgebra, "use steenrod.A(n) or steenrod.Subalgebra")


def algebra_of(algebra: Subalgebra | None, prime: int | None) -> Subalgebra:
    """For a call that takes either, or both if they agree."""
    if algebra is None:
        return A(prime=2 if prime is None else prime)
    check_algebra(algebra)
    if prime is not None and checked_prime(prime) != algebra.prime:
        raise ValueError(f"{algebra} is at the prime {algebra.prime}, not {prime}")
    return algebra


def check_module(name: str, module: Any, purpose: str) -> None:
    require_type(name, module, Module, "build it with ext.cell_module or ext.load_module")
    module._require_action(purpose)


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
class Truncation(Module):
    inner: Module
    first: int
    last: int | None

    @property
    def bottom(self) -> int:
        return self.first

    @property
    def top(self) -> int | None:
        return self.last

    def dimension(self, degree: int) -> int:
        return self.inner.dimension(degree) if self._is_in_range(degree) else 0

    def _names(self, degree: int) -> list[str]:
        return self.inner.basis(degree)

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        return self.inner._action(n, degree)


@dataclasses.dataclass(frozen=True, repr=False)
class DualModule(Module):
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
            for x, operations, ys in splittings(self.algebra, n, i, left, right, degree):
                action[operations] = self._vectors.reduced(
                    action[operations] - x @ ys.mT.astype(int)
                )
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
                    for x, operations, ys in splittings(self.algebra, n, i, left, right, d):
                        part = operations, sources, targets
                        action[part] = self._vectors.reduced(action[part] + np.kron(x[None], ys))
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
