"""The chains of a class, of a map of modules, of Sq^0, and of a Massey product."""

import bisect
import dataclasses
from collections.abc import Sequence

import numpy as np

from jaxalg.ext._chains.chain import Chain
from jaxalg.ext._cover import Cover
from jaxalg.ext._engine import NOTHING, Composite, Engine, FreeMap, runs_of
from jaxalg.ext._modules.maps import ModuleMap
from jaxalg.ext._modules.span import to_integers
from jaxalg.ext._state import Bidegree


@dataclasses.dataclass(eq=False)
class OfClass(Chain):
    """It takes the generators of one degree to the target's first, times their coefficients."""

    coefficients: tuple[int, ...]

    def first(self, generator: int, degree: int) -> np.ndarray:
        own = self.source.d[self.s].at(self.target.module.bottom + self.shift)
        is_present = generator in own and self.coefficients[generator - own.start]
        return self.target.generator(0, 0) if is_present else NOTHING


@dataclasses.dataclass(eq=False)
class NullHomotopy(Chain):
    """Of the composite of the chains of two classes, whose product is zero."""

    outer: Chain
    inner: Chain

    def extra(self, engine: Engine, k: int, generators: range) -> Sequence[Sequence[Composite]]:
        outer, inner = self.outer.maps[k - 1], self.inner.maps[self.outer.s + k - 1]
        return [(Composite(outer, inner, g),) for g in generators]


@dataclasses.dataclass(eq=False)
class AlongAlgebraMap(Chain):
    """The source's differentials are first carried into the target's algebra.

    That is by inclusion, or with `divisor` 2 by Sq(2R) -> Sq(R), which drops all that is odd.
    """

    divisor: int
    carried: list[FreeMap] = dataclasses.field(default_factory=list, kw_only=True)

    def degrees(self, k: int) -> list[int]:
        degrees = self.source.finished(k)
        return [t // self.divisor - self.shift for t in degrees if t % self.divisor == 0]

    def count(self, stem: int, k: int) -> int:
        return bisect.bisect_right(self.degrees(k), stem + k)

    def image_of(self, stem: int, s: int) -> Bidegree:
        return (stem + s + self.shift) * self.divisor - s, s

    def differential(self, k: int, count: int) -> FreeMap:
        d, algebras = self.source.d[k], (self.source.module.algebra, self.target.module.algebra)
        if self.divisor == 1 and algebras[0] == algebras[1]:
            return d
        while len(self.carried) <= k:
            self.carried.append(FreeMap(self.carried[-1] if self.carried else None))
        below, own, (old, new) = self.carried[k - 1], self.carried[k], map(runs_of, algebras)
        below.degrees, own.degrees = self.degrees(k - 1), self.degrees(k)
        numbers = np.cumsum(np.array(self.source.finished(k - 1)) % self.divisor == 0) - 1
        sources = [g for g, t in enumerate(d.degrees) if t % self.divisor == 0]
        for g in range(len(own.values), len(own.degrees)):
            layout = self.source.d[k - 1].layout(d.degrees[sources[g]])
            generators, r = old.terms(layout, d.values[sources[g]])
            kept = ~(r % self.divisor).any(axis=1)
            terms = numbers[generators[kept]], r[kept] // self.divisor
            own.values.append(new.vector(below.layout(own.degrees[g]), *terms))
        return own


@dataclasses.dataclass(eq=False)
class OfModuleMap(AlongAlgebraMap):
    f: ModuleMap

    def first(self, generator: int, degree: int) -> np.ndarray:
        (cell,), d = self.source.d[0].values[generator], self.target.d[0]
        (image,) = to_integers(self.f.matrix(degree + self.shift)[[cell]])
        if not image:
            return NOTHING
        return Cover.whole(self.target.module, d, degree).preimage(image)


@dataclasses.dataclass(eq=False)
class Doubling(AlongAlgebraMap):
    """The identity of a sphere, lifted along Sq(2R) -> Sq(R)."""

    def first(self, generator: int, degree: int) -> np.ndarray:
        return self.target.generator(0, 0)
