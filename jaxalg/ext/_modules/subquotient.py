"""The kernel and the cokernel of a map of modules."""

import dataclasses
import functools
from typing import NamedTuple, Protocol

import numpy as np

from jaxalg.ext._modules.module import Module
from jaxalg.ext._modules.span import Span


class GradedMap(Protocol):
    """A `ModuleMap`."""

    @property
    def source(self) -> Module: ...

    @property
    def target(self) -> Module: ...

    @property
    def degree(self) -> int: ...

    def matrix(self, degree: int) -> np.ndarray: ...


class Bases(NamedTuple):
    """One degree of a subquotient, beside that of the whole module.

    Attributes:
        places: the element of the whole after which each of its own is named.
        into, onto: matrices to the whole and from it, whose product is the identity.
    """

    places: list[int]
    into: np.ndarray
    onto: np.ndarray


@dataclasses.dataclass(frozen=True, repr=False)
class Subquotient(Module):
    f: GradedMap
    is_kernel: bool

    @property
    def _whole(self) -> Module:
        return self.f.source if self.is_kernel else self.f.target

    @functools.cached_property
    def _ends(self) -> tuple[int, int | None]:
        bottom, top = self._whole.bottom, self._whole.top
        if top is None:
            return bottom, top
        degrees = [d for d in range(bottom, top + 1) if self.dimension(d)] or [bottom]
        return degrees[0], degrees[-1]

    @property
    def bottom(self) -> int:
        return self._ends[0]

    @property
    def top(self) -> int | None:
        return self._ends[1]

    def dimension(self, degree: int) -> int:
        return len(self.bases(degree).places) if self._whole.dimension(degree) else 0

    def _names(self, degree: int) -> list[str]:
        """An element of a kernel that is a sum is named after its last term."""
        names, (places, into, _) = self._whole.basis(degree), self.bases(degree)
        are_sums = np.count_nonzero(into, axis=1) > 1
        return ["K." * bool(x) + names[k] for k, x in zip(places, are_sums, strict=True)]

    @functools.cached_property
    def _known_bases(self) -> dict[int, Bases]:
        return {}

    def bases(self, degree: int) -> Bases:
        if degree not in self._known_bases:
            self._known_bases[degree] = self._derive_bases(degree)
        return self._known_bases[degree]

    def _derive_bases(self, degree: int) -> Bases:
        vectors, identity = self._vectors, np.eye(self._whole.dimension(degree), dtype=np.uint8)
        matrix = self.f.matrix(degree if self.is_kernel else degree - self.f.degree)
        span = Span(matrix.shape[1], self.prime)
        relations = span.relations(vectors.pack(matrix))
        if self.is_kernel:
            into = vectors.unpack([*relations.values()], len(identity))
            return Bases([*relations], into, identity[:, [*relations]])
        remainders = vectors.unpack(list(map(span.reduce, vectors.pack(identity))), len(identity))
        return Bases(places := span.free_places(), identity[places], remainders[:, places])

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        images = self._vectors.matmul(self.bases(degree).into, self._whole._action(n, degree))
        return self._vectors.matmul(images, self.bases(degree + n).onto)
