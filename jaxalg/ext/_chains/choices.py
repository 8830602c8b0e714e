"""The homotopies that a module allows, which are the ways to find its d2.

A homotopy is fixed by its first map, a cochain in Hom(C_2, M) of degree -1. That has a second map
if its coboundary is the obstruction, which is a linear equation. Two solutions differ by a cocycle,
and their d2 by the product with its class in Ext(M, M). So where such products vanish, the
cohomology decides d2.
"""

import collections
import dataclasses

import numpy as np

from jaxalg._bits import low_ones
from jaxalg.ext._chains.secondary import Homotopy
from jaxalg.ext._cover import Cover
from jaxalg.ext._engine import Sum, runs_of
from jaxalg.ext._modules.span import MOD_2, Span
from jaxalg.ext._state import Choice, State
from jaxalg.steenrod import A
from jaxalg.steenrod._core import WHOLE_BASIS


class _Cochains:
    """Maps of degree -1 from a filtration to the module, on the generators through a stem.

    Each is an integer, with a bit for each generator and each basis element that it can meet.
    """

    def __init__(self, state: State, s: int, stem: int) -> None:
        self.s, self.degrees = s, [t for t in state.finished(s) if t <= stem + s]
        self.sizes = [state.module.dimension(t - 1) for t in self.degrees]
        self.starts: list[int] = np.cumsum([0, *self.sizes]).tolist()
        self.width = self.starts[-1]

    def pack(self, choice: Choice) -> int:
        return sum(element << self.starts[g] for g, element in choice.items())

    def unpack(self, cochain: int, count: int) -> Choice:
        """On the first so many generators."""
        places = zip(self.starts, self.sizes[:count], strict=False)
        elements = ((cochain >> start) & low_ones(size) for start, size in places)
        return {g: element for g, element in enumerate(elements) if element}


def _coboundaries(state: State, lower: _Cochains, upper: _Cochains) -> list[int]:
    """That of each basis cochain."""
    rows = [0] * lower.width
    for g, t in enumerate(upper.degrees):
        if not upper.sizes[g]:
            continue
        layout, value = state.d[lower.s].layout(t), state.d[upper.s].values[g]
        owners, r, _ = runs_of(A()).terms(layout, value)
        for e in np.unique(owners).tolist():
            action = state.module._action(t - lower.degrees[e], lower.degrees[e] - 1)
            total = np.bitwise_xor.reduce(action[WHOLE_BASIS.indices(r[owners == e])])
            for i, row in enumerate(MOD_2.pack(total), lower.starts[e]):
                rows[i] ^= row << upper.starts[g]
    return rows


def _obstruction(state: State, stem: int, third: _Cochains) -> int:
    """For each g in filtration 3, the image in the module of the sum of A(a_i, dd(g_i))."""
    if not (wanted := [g for g, size in enumerate(third.sizes) if size]):
        return 0
    engine, d = state.engine(stem, 3), state.d[0]
    sides = Homotopy.of(state).extra(engine, 1, range(wanted[-1] + 1))
    sums = [Sum(d, third.degrees[g] - 1, sides[g]) for g in wanted]
    images = (
        Cover.whole(state.module, d, x.degree).image(vector)
        for x, vector in zip(sums, engine.apply(sums), strict=True)
    )
    return third.pack(dict(zip(wanted, images, strict=True)))


@dataclasses.dataclass(frozen=True)
class Choices:
    """The first maps that lift through a stem. Each method sees the first `count` generators."""

    stem: int
    _cochains: _Cochains
    _least: int | None
    _cocycles: Span
    _classes: list[int]

    @classmethod
    def through(cls, stem: int, state: State) -> "Choices":
        """The state must be resolved that far in filtration 3."""
        first, second, third = (_Cochains(state, s, stem) for s in (1, 2, 3))
        cocycles, classes = Span(second.width), []
        for row in _coboundaries(state, first, second):
            cocycles.add(row)
        images = Span(third.width)
        for cocycle in images.relations(_coboundaries(state, second, third)).values():
            # Reduced, a class begins as late as any that it stands for.
            if cocycles.add(cocycle := cocycles.reduce(cocycle)):
                classes.append(cocycle)
        obstruction = _obstruction(state, stem, third)
        solution, rest = images.express(obstruction), images.reduce(obstruction)
        return cls(stem, second, None if rest else cocycles.reduce(solution), cocycles, classes)

    def least(self, count: int) -> Choice | None:
        """The one that stays zero for longest, or None if none lifts."""
        return None if self._least is None else self._cochains.unpack(self._least, count)

    def changes(self, count: int) -> list[Choice]:
        """A basis of the differences between them, modulo coboundaries, which change no d2."""
        return [change for x in self._classes if (change := self._cochains.unpack(x, count))]

    def allow(self, choice: Choice, count: int) -> bool:
        """Whether one of them begins so."""
        if self._least is None:
            return False
        difference = self._cocycles.reduce(self._least ^ self._cochains.pack(choice))
        return not self._cochains.unpack(difference, count)


def combined(least: Choice, changes: list[Choice], number: int) -> Choice:
    """With the changes that the bits of a number pick."""
    total = collections.defaultdict(int, least)
    for k in MOD_2.entries(number):
        for g, element in changes[k].items():
            total[g] ^= element
    return {g: total[g] for g in sorted(total) if total[g]}
