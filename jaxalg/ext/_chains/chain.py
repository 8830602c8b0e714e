"""Chain maps that are kept, and the sweep that lifts many of them at once."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from jaxalg._progress import bar
from jaxalg.ext._engine import NOTHING, Composite, Engine, Equation, FreeMap, Piece
from jaxalg.ext._state import Bidegree, State, holding, unit_coefficients
from jaxalg.ext._step import profile_at

CHEAP = 40  # stems above the bottom, through which a lift costs little more than starting one


class Obstructed(ArithmeticError):
    """The first of a chain's maps has no second."""


@dataclasses.dataclass(eq=False)
class Chain:
    """Maps f_k from filtration s + k of the source to k of the target, which lower t by `shift`.

    They satisfy d f_k(g) = f_{k-1}(dg) + `extra`. Each is known on its first so many generators.
    A range is given by a bidegree of the target, and is cut to what the two resolutions know.
    """

    title: ClassVar[str] = "Lifting"

    source: State
    target: State
    s: int
    shift: int
    maps: list[FreeMap] = dataclasses.field(default_factory=list, kw_only=True)

    def first(self, generator: int, degree: int) -> np.ndarray:
        """f_0 of a generator, which lies in this degree."""
        return NOTHING

    def extra(self, engine: Engine, k: int, generators: range) -> Sequence[Sequence[Composite]]:
        """For each generator, what a homotopy has beyond a chain map."""
        return [()] * len(generators)

    def degrees(self, k: int) -> list[int]:
        """Those of the values of f_k, on all the generators that are known."""
        return [t - self.shift for t in self.source.finished(self.s + k)]

    def count(self, stem: int, k: int) -> int:
        """How many of those lie through a stem of the target."""
        if (s := self.s + k) >= len(self.source.d):
            return 0
        return self.source.d[s].below(min(stem + k + self.shift, self.source.reach[s] + s) + 1)

    def differential(self, k: int, count: int) -> FreeMap:
        """That of the source of f_k, on at least so many generators."""
        return self.source.d[self.s + k]

    def image_of(self, stem: int, s: int) -> Bidegree:
        """Where the map on Ext, which goes from the target to the source, takes a bidegree."""
        return stem + self.shift - self.s, s + self.s

    def covers(self, stem: int, s: int) -> bool:
        """Whether it is known through a range. A filtration can lag behind a higher one."""
        return all(self._knows(stem, k) for k in range(s + 1))

    def _knows(self, stem: int, k: int) -> bool:
        return k < len(self.maps) and len(self.maps[k].degrees) >= self.count(stem, k)

    def matrix(self, stem: int, s: int) -> np.ndarray:
        """The map on Ext from a bidegree that is covered, with a row for each class."""
        assert self._knows(stem, s), "what is not lifted must not pass for zero"
        return unit_coefficients(self.maps[s], stem + s)

    def ahead_of(self, stem: int, s: int) -> Bidegree:
        """A range to extend to. A loop over bidegrees would otherwise start a sweep for each."""
        if not self.maps:
            return stem, s
        height = stem - self.target.module.bottom
        return stem + max(CHEAP - height, height // 10), max(2 * s, 8)


def lift(
    wanted: Sequence[tuple[Chain, Bidegree]],
    progress: bool = True,
    after_step: Callable[[], None] = lambda: None,
) -> None:
    """Extend chains with one target through their ranges, a filtration at a time for all."""
    if not wanted:
        return
    title, target = wanted[0][0].title, wanted[0][0].target
    stem, top = (max(at[i] for _, at in wanted) for i in range(2))
    with holding(target, *{chain.source for chain, _ in wanted}):
        top = min(top, len(target.d) - 1)
        engine = target.engine(min(stem, target.reach[0]), top)
        for k in bar(title, "filtrations", progress, range(top + 1)):
            _step(engine, target, k, [(chain, stem) for chain, (stem, s) in wanted if k <= s])
            after_step()


def cover(chains: Sequence[Chain], stem: int, s: int, progress: bool = True) -> None:
    """`lift` on demand."""
    lift([(x, x.ahead_of(stem, s)) for x in chains if not x.covers(stem, s)], progress)


def _step(engine: Engine, target: State, k: int, wanted: list[tuple[Chain, int]]) -> None:
    missing = []
    for chain, stem in wanted:
        if len(chain.maps) == k:
            chain.maps.append(FreeMap(target.d[k]))
        count = chain.count(min(stem, target.reach[k]), k)
        if new := range(len(chain.maps[k].degrees), count):
            missing.append((chain, new, chain.degrees(k)[new.start : count]))

    if k:
        values = _solve(engine, target, k, missing)
    else:
        values = [list(map(chain.first, new, degrees)) for chain, new, degrees in missing]
    for (chain, new, degrees), own in zip(missing, values, strict=True):
        # The degrees come last and say what is known, in case of an interrupt between these lines.
        chain.maps[k].values[new.start :] = own
        chain.maps[k].degrees += degrees


def _solve(
    engine: Engine, target: State, k: int, missing: list[tuple[Chain, range, list[int]]]
) -> list[list[np.ndarray]]:
    d, lowest = target.d[k], target.d[k - 1].degrees[:1]

    @functools.cache
    def piece(t: int) -> Piece:
        return Piece(d, t, profile_at(target.module, target.max_profile, k + 1, t), d.below(t + 1))

    equations, places = [], []
    for j, (chain, new, degrees) in enumerate(missing):
        before, differential = chain.maps[k - 1], chain.differential(k, new.stop)
        for i, (t, extra) in enumerate(zip(degrees, chain.extra(engine, k, new), strict=True)):
            if lowest and t >= lowest[0]:  # below that, both sides are zero
                equations.append(
                    Equation(piece(t), (Composite(before, differential, new[i]), *extra))
                )
                places.append((j, i))

    # Neighbours of one degree share their products.
    order = sorted(range(len(equations)), key=lambda n: equations[n].piece.degree)
    try:
        solutions = engine.solve([equations[n] for n in order])
    except ArithmeticError as error:
        raise (Obstructed(*error.args) if k == 1 else error) from None
    values = [[NOTHING] * len(new) for _, new, _ in missing]
    for n, x in zip(order, solutions, strict=True):
        j, i = places[n]
        values[j][i] = x
    return values
