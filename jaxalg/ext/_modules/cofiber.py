"""The cofiber of a self-map of positive filtration. It has Ext, but is a complex and no module."""

import dataclasses
from typing import NoReturn

from jaxalg._checks import static_int
from jaxalg.ext._modules.module import FARTHEST, Module


@dataclasses.dataclass(frozen=True, repr=False)
class Cofiber(Module):
    """The self-map takes one generator of the resolution to the bottom cell, and the rest to zero.

    Attributes:
        inner: a module with a top degree.
        stem, s, index: of that generator, with the stem counted from the bottom cell.
    """

    inner: Module
    stem: int
    s: int
    index: int

    @property
    def bottom(self) -> int:
        return self.inner.bottom

    @property
    def top(self) -> int:
        assert self.inner.top is not None
        return self.inner.top + self.stem + 1

    def dimension(self, degree: int) -> int:
        return self.inner.dimension(degree) + self.inner.dimension(degree - self.stem - 1)

    def _names(self, degree: int) -> list[str]:
        upper = self.inner.basis(degree - self.stem - 1)
        return [*self.inner.basis(degree), *(f"C.{name}" for name in upper)]

    def _require_action(self, purpose: str) -> NoReturn:
        raise ValueError(
            f"{purpose} cannot be computed for {self._plain_name}, which is given as a 'cofiber'"
        )

    def _derive_action(self, n: int, degree: int) -> NoReturn:
        self._require_action("an action")

    def shift(self, degrees: int) -> Module:
        by = static_int("the shift", degrees, -FARTHEST, FARTHEST)
        name = f"Σ^{by} {self.name}" if by else self.name
        return dataclasses.replace(self, name=name, inner=self.inner.shift(by))
