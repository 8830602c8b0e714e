"""The chains of a class, of a map of modules, of an exact sequence, of Sq^0, and of a bracket."""

import bisect
import dataclasses
from collections.abc import Sequence

import numpy as np

from jaxalg.ext._chains.chain import Chain
from jaxalg.ext._cover import Cover
from jaxalg.ext._engine import NOTHING, Composite, Engine, FreeMap, Terms, runs_of
from jaxalg.ext._modules.maps import ModuleMap, check_exact
from jaxalg.ext._modules.span import Span
from jaxalg.ext._state import Bidegree, State, signed_map
from jaxalg.steenrod._core import window_of


@dataclasses.dataclass(eq=False)
class OfClass(Chain):
    """It takes the generators of one degree to the target's first, times their coefficients.

    Its map on Ext is multiplication by the class x from the right. The product a x is the composite
    with the sign of the stem of a times the filtration of x, which makes it graded commutative in
    the stems.
    """

    coefficients: tuple[int, ...]

    def first(self, generator: int, degree: int) -> np.ndarray:
        own = self.source.d[self.s].at(self.target.module.bottom + self.shift)
        coefficient = generator in own and self.coefficients[generator - own.start]
        return self.target.generator(0, 0) * coefficient if coefficient else NOTHING

    def matrix(self, stem: int, s: int) -> np.ndarray:
        return self.target.signed(super().matrix(stem, s), stem * self.s)


@dataclasses.dataclass(eq=False)
class NullHomotopy(Chain):
    """Of the composite of the chains of two classes, whose product is zero."""

    outer: Chain
    inner: Chain

    def extra(self, engine: Engine, k: int, generators: range) -> Sequence[Sequence[Composite]]:
        outer = signed_map(self.outer.maps[k - 1], k, self.target.module.prime)
        return [(Composite(outer, self.inner.maps[self.outer.s + k - 1], g),) for g in generators]


@dataclasses.dataclass(eq=False)
class Connecting(Chain):
    """From the resolution of the quotient to that of the submodule of a short exact sequence.

    A relation of the quotient, on lifts of its generators, gives an element of the submodule.
    """

    f: ModuleMap
    g: ModuleMap
    checked: int = dataclasses.field(default=0, kw_only=True)  # degrees of the middle module

    def first(self, generator: int, degree: int) -> np.ndarray:
        middle, (d, relations), t = self.f.target, self.source.d[:2], degree + self.shift
        vectors, window = middle._vectors, window_of(middle.algebra)
        owners, r, factors = runs_of(middle.algebra).terms(d.layout(t), relations.values[generator])
        total = 0
        for owner in np.unique(owners).tolist():
            low, is_own = d.degrees[owner] - self.g.degree, owners == owner
            lifted = _preimage(self.g, low, vectors.unit(int(d.values[owner][0])))
            action = middle._action(t - d.degrees[owner], low)[window.indices(r[is_own])]
            images = vectors.matmul(vectors.unpack([lifted], middle.dimension(low))[0], action)
            (image,) = vectors.pack(vectors.matmul(factors[None, is_own], images))
            total = vectors.add(total, image)
        return over(self.target, _preimage(self.f, degree, total), degree)

    def matrix(self, stem: int, s: int) -> np.ndarray:
        """Infinite modules are checked as far as they are used."""
        bottom = self.f.target.bottom
        degrees = range(bottom + self.checked, stem + self.f.degree + 2)
        check_exact(self.f, self.g, degrees)
        self.checked += len(degrees)
        return super().matrix(stem, s)


def _preimage(f: ModuleMap, degree: int, element: int) -> int:
    """In a degree of the source."""
    span = Span(f.target.dimension(degree + f.degree), f.target.prime)
    span.relations(span.vectors.pack(f.matrix(degree)))
    if span.reduce(element):
        raise ValueError(f"the sequence is not exact at degree {degree + f.degree} of {f.target}")
    return span.express(element)


def over(state: State, element: int, degree: int) -> np.ndarray:
    """A vector of filtration zero that covers an element of the module."""
    return Cover.whole(state.module, state.d[0], degree).preimage(element) if element else NOTHING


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
            generators, r, factors = old.terms(layout, d.values[sources[g]])
            kept = ~(r % self.divisor).any(axis=1)
            terms = Terms(numbers[generators[kept]], r[kept] // self.divisor, factors[kept])
            own.values.append(new.vector(below.layout(own.degrees[g]), terms))
        return own


@dataclasses.dataclass(eq=False)
class OfModuleMap(AlongAlgebraMap):
    f: ModuleMap

    def first(self, generator: int, degree: int) -> np.ndarray:
        (cell,), vectors = self.source.d[0].values[generator], self.source.module._vectors
        return over(self.target, vectors.pack(self.f.matrix(degree + self.shift))[cell], degree)


@dataclasses.dataclass(eq=False)
class Doubling(AlongAlgebraMap):
    """The identity of a sphere, lifted along Sq(2R) -> Sq(R)."""

    def first(self, generator: int, degree: int) -> np.ndarray:
        return self.target.generator(0, 0)
