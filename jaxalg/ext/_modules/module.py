"""What a resolution asks of a module."""

import abc
import dataclasses
import functools
import math
import re
from typing import Any

import numpy as np

from jaxalg._checks import require_type, static_int
from jaxalg._values import is_zero
from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import Exponents, degree_of, window_of

FARTHEST = 10**6  # degree of a cell


@dataclasses.dataclass(frozen=True, repr=False)
class Module(abc.ABC):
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

    algebra: Subalgebra
    name: str = dataclasses.field(compare=False)

    @property
    @abc.abstractmethod
    def bottom(self) -> int:
        """It is zero below this degree."""

    @property
    @abc.abstractmethod
    def top(self) -> int | None:
        """It is zero above this degree, or this is None."""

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
        return self._action(degree_of(r), degree)[window_of(self.algebra).place(r)]

    def _zero_action(self, n: int, degree: int) -> np.ndarray:
        shape = self.algebra.dimension(n), self.dimension(degree), self.dimension(degree + n)
        return np.zeros(shape, np.uint8)

    def _may_need_generators(self, degree: int) -> bool:
        return self.dimension(degree) > 0

    def _may_need_relations(self, degree: int) -> bool:
        """The actions of the algebra's generators present any module."""
        return any(self.dimension(degree - degree_of(r)) for r in self.algebra.generators())

    def shift(self, degrees: int) -> "Module":
        """The suspension.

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
        from jaxalg.ext._modules.constructions import Shift

        return Shift(self.algebra, f"Σ^{by} {self.name}", self, by) if by else self

    def dual(self) -> "Module":
        """The dual of a finite module, as for a Spanier-Whitehead dual.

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
        from jaxalg.ext._modules.constructions import Dual

        return Dual(self.algebra, f"D({self.name})", self)

    def tensor(self, other: "Module") -> "Module":
        """The tensor product with the diagonal action, as for a smash product.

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
        from jaxalg.ext._modules.constructions import Tensor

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
        from jaxalg.ext._modules.constructions import DirectSum

        return DirectSum(self.algebra, f"{self.name} ⊕ {other.name}", self, other)

    def __add__(self, other: "Module") -> "Module":
        return self if is_zero(other) else self.direct_sum(other)

    def __radd__(self, other: Any) -> "Module":
        return self if is_zero(other) else NotImplemented

    def _check_partner(self, other: "Module", parts: str, purpose: str) -> None:
        check_module("other", other, purpose)
        self._require_action(purpose)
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
        from jaxalg.ext._modules.constructions import Restriction

        return self if algebra == self.algebra else Restriction(algebra, self.name, self)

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


def check_module(name: str, module: Any, purpose: str) -> None:
    require_type(name, module, Module, "build it with ext.cell_module or ext.load_module")
    module._require_action(purpose)
