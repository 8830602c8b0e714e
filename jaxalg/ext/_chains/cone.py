"""The minimal resolution of a cofiber, from the mapping cone of its self-map.

In filtration k the cone has the *lower* generators of the module's resolution, and the *upper* ones
of a shifted copy. The self-map f takes a lower one to upper ones, and its unit coefficients make
the cone larger than minimal. So we divide by lower generators g on which those are independent, and
by their dg. That leaves a free complex on the other generators, and a projection p onto it.
At an odd prime, f has the sign (-1)**k.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxalg.ext._chains.chain import Obstructed, lift
from jaxalg.ext._chains.kinds import OfClass
from jaxalg.ext._engine import NOTHING, Composite, FreeMap, Sum
from jaxalg.ext._modules.cofiber import Cofiber
from jaxalg.ext._modules.span import Span
from jaxalg.ext._state import State, combination, signed_map, unit_coefficients


def resolve_cofiber(
    state: State, stem: int, filtration: int, resolve: Callable[[State, int, int], None]
) -> None:
    """In place, and from the start, through a range that holds what the state has."""
    module = state.module
    assert isinstance(module, Cofiber)
    # The self-map is checked up to its top cell, whatever range is asked for.
    last, top = max(stem, module.top), max(filtration, module.s) + 1
    profile = state.max_profile if module.max_profile is None else module.max_profile
    resolve(inner := State(module.inner, profile), last, top)
    cone = _Cone(module, _self_map(module, inner, last, top), stem, filtration + 1)
    state.begin(filtration)
    for s in range(filtration + 1):
        own, found = state.d[s], cone.minimal.d[s]
        own.values, own.degrees, state.reach[s] = found.values, found.degrees, stem


def _self_map(module: Cofiber, inner: State, stem: int, top: int) -> OfClass:
    shift, place = module.stem + module.s, f"({module.bottom + module.stem}, {module.s})"
    count = len(inner.d[module.s].at(module.bottom + shift))
    if module.coefficients is None and module.index >= count:
        raise ValueError(f"the 'cofiber' has 'idx' {module.index}, but {place} has {count} classes")
    if module.coefficients is None and module.prime > 2 and count > 1:
        raise ValueError(
            f"the 'cofiber' has an 'idx' among the {count} classes of {place}, and at an odd prime "
            "our basis is not sseq's: give the class to ext.cofiber"
        )
    coefficients = module.coefficients or tuple(int(k == module.index) for k in range(count))
    f = OfClass(inner, inner, module.s, shift, coefficients)
    try:
        lift([(f, (stem, top - module.s))], progress=False)
    except Obstructed:
        raise ValueError(f"the 'cofiber' names a class in {place} that is no self-map") from None
    return f


class _Cone:
    """`minimal` is right below the filtration `top`."""

    def __init__(self, module: Cofiber, f: OfClass, stem: int, top: int) -> None:
        self._module, self._f, self._d = module, f, f.source.d
        self.minimal = State(module, f.source.max_profile)
        self.minimal.begin(top)
        self._on_lower, self._on_upper = ([FreeMap(d) for d in self.minimal.d] for _ in range(2))
        self._maps = [signed_map(x, j, module.prime) for j, x in enumerate(f.maps)]
        self._without_units = list(map(_without_units, self._maps))
        engine = f.source.engine(stem, top)
        for t in range(module.bottom, stem + top + 1):
            filtrations = range(max(t - stem, 0), top + 1)
            sums = [x for k in filtrations if k for x in self._boundaries(k, t)]
            found = iter(engine.apply(sums))
            boundaries = {
                k: [
                    [next(found) if k else NOTHING for _ in side] for side in self._generators(k, t)
                ]
                for k in filtrations
            }
            for k in filtrations:
                self._add_generators(k, t, boundaries)

    def _generators(self, k: int, t: int) -> tuple[range, range]:
        """The lower and the upper ones, by their numbers in the module's resolution."""
        j = k - self._f.s + 1
        return self._d[k].at(t), self._d[j].at(t - self._f.shift) if j >= 0 else range(0)

    def _boundaries(self, k: int, t: int) -> list[Sum]:
        """p(dg) for each generator, but for the unit terms of dg."""
        j, (lower, upper) = k - self._f.s, self._generators(k, t)
        terms = [[Composite(self._on_lower[k - 1], self._d[k], g)] for g in lower]
        for own, g in zip(terms, lower if j >= 0 else (), strict=False):
            own.append(Composite(self._on_upper[k - 1], self._without_units[j], g))
        terms += [[Composite(self._on_upper[k - 1], self._d[j + 1], g)] * (j >= 0) for g in upper]
        return [Sum(self.minimal.d[k - 1], t, own) for own in terms]

    def _units(self, k: int, t: int) -> tuple[Span, dict[int, int]]:
        """The span of the unit terms of the lower dg, and its `relations`."""
        j, count = k - self._f.s, len(self._d[k].at(t)) if k < len(self.minimal.d) else 0
        matrix = np.zeros((0, count), np.uint8)
        if j >= 0 and count:
            matrix = unit_coefficients(self._maps[j], t - self._f.shift)
        span = Span(len(matrix), self._module.prime)
        return span, span.relations(span.vectors.pack(matrix.T))

    def _add_generators(
        self, k: int, t: int, boundaries: dict[int, list[list[np.ndarray]]]
    ) -> None:
        (lower, upper), d, vectors = boundaries[k], self.minimal.d[k], self._module._vectors
        (_, cycles), (hit, _) = self._units(k, t), self._units(k + 1, t)
        pivots = vectors.entries(hit.pivots)
        kept = [i for i in range(len(upper)) if i not in pivots]

        def terms(packed: int, parts: Any, sign: int = 1) -> list[tuple[int, np.ndarray]]:
            return [(sign * c, parts[i]) for i, c in vectors.entries(packed).items()]

        if k:
            values = [combination(terms(cycle, lower), vectors.prime) for cycle in cycles.values()]
            values += [upper[i] for i in kept]
        else:
            values = self._cells(t, kept)
        first = len(d.degrees)
        d.values += values
        d.degrees += [t] * len(values)

        new = (self.minimal.generator(k, g) for g in range(first, len(d.degrees)))
        on_lower = [next(new) if i in cycles else NOTHING for i in range(len(lower))]
        on_upper = {i: next(new) for i in kept}
        for i in pivots:
            sources = terms(hit.express(vectors.unit(i)), boundaries[k + 1][0], -1)
            others = terms(hit.reduce(vectors.unit(i)), on_upper)
            on_upper[i] = combination([*sources, *others], vectors.prime)
        for p, own in (
            (self._on_lower[k], on_lower),
            (self._on_upper[k], [on_upper[i] for i in range(len(upper))]),
        ):
            p.values += own
            p.degrees += [t] * len(own)

    def _cells(self, t: int, kept: list[int]) -> list[np.ndarray]:
        """What the generators of filtration zero cover."""
        (lower, upper), cells = self._generators(0, t), self._d[0].values
        before = np.uint32(self._module.inner.dimension(t))
        return [cells[g] for g in lower] + [cells[upper[i]] + before for i in kept]


def _without_units(f: FreeMap) -> FreeMap:
    assert f.target is not None
    counts = [len(f.target.at(t)) for t in f.degrees]
    values = [x[: max(len(x) - count, 0)] for x, count in zip(f.values, counts, strict=True)]
    return FreeMap(f.target, f.degrees, values)
