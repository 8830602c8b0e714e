"""The cofiber of a self-map of positive filtration. It has Ext, but is a complex and no module."""

import dataclasses
from typing import NoReturn

from jaxalg._checks import static_int
from jaxalg.ext._modules.module import FARTHEST, Module
from jaxalg.steenrod._core import max_degree


@dataclasses.dataclass(frozen=True, repr=False)
class Cofiber(Module):
    """The self-map takes the generators of one bidegree to multiples of the bottom cell.

    Attributes:
        inner: a module with a top degree.
        stem, s, index: of the one generator that a file names, with the stem counted from the
            bottom cell.
        coefficients: those multiples, if a class gave them. They then take the place of `index`.
        max_profile: that of the resolution in whose basis they are.
    """

    inner: Module
    stem: int
    s: int
    index: int
    coefficients: tuple[int, ...] | None = None
    max_profile: tuple[int, ...] | None = None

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


def checked_place(module: Module, stem: int, s: int) -> tuple[int, int]:
    """That of a self-map, with its stem counted from the bottom cell."""
    module._require_action("a cofiber")
    if module.top is None:
        raise ValueError("the module needs a top degree")
    most = max_degree(module.prime)
    s, highest = (
        static_int("the filtration 's'", s, 1, most),
        most - 2 - (module.top - module.bottom),
    )
    return static_int("t - s, less the bottom degree,", stem - module.bottom, 0, highest), s
