"""The Adams d2, by Chua's algorithm (arXiv:2105.07628), after Baues and Nassau.

In the secondary Steenrod algebra dd is not zero but a relation: dd(g) = 2 u(g) plus the sum over
k < l of Y[k, l] y[k, l](g). An operation a takes such relations back into the Steenrod algebra, by
a function A. The homotopy h lowers s by 2 and t by 1, and for dg = sum of a_i g_i it solves

    d h(g) = h(dg) + sum of A(a_i, dd(g_i)).

Its unit coefficients are d2. Below, D_n is the sequence with one 1 in place n, and D_0 is zero.
"""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from jaxalg.ext._chains.chain import Chain
from jaxalg.ext._chains.kinds import over
from jaxalg.ext._engine import Composite, Engine, FreeMap, Sum, Twist
from jaxalg.ext._state import Choice, State, combination
from jaxalg.steenrod import A
from jaxalg.steenrod._core import XI, Exponents, degree_of, require_two

ON_TWO: tuple[Twist, ...] = (Twist(less=(1,)),)  # A(Sq(R), 2) = Sq(R - D_1)


def _exponents(*parts: tuple[int, int]) -> Exponents:
    """The sum of 2**k D_n, over the pairs (n, k)."""
    return tuple(sum(2**k for n, k in parts if n == place) for place in range(1, len(XI) + 1))


def _degree_of_y(low: int, high: int) -> int:
    return 2**low + 2**high - 1


@functools.cache
def _giving_y(low: int, high: int) -> tuple[Twist, ...]:
    """Y[m + k, n + k] has in Sq(R) Sq(S) the factor Sq(R - 2**k (D_m + D_n)) Sq(S - D_{k+1})."""
    return tuple(
        Twist(less=_exponents((low - k, k), (high - k, k)), right_less=_exponents((k + 1, 0)))
        for k in range(low + 1)
    )


@functools.cache
def _on_y(low: int, high: int, highest: int) -> tuple[Twist, ...]:
    """A(Sq(R), Y[k, l]), for results up to a degree.

    It is the sum over p >= k and p >= q >= l of Sq(D_p + D_q) Sq(R - 2**k D_{p-k} - 2**l D_{q-l}).
    Milnor's formula for those products has one matrix, or two if p = q.
    """
    twists = []
    for q, p in itertools.combinations_with_replacement(range(high, len(XI)), 2):
        less, more = [(p - low, low), (q - high, high)], _exponents((p, 0), (q, 0))
        if degree_of(more) <= highest:
            twists.append(Twist(_exponents(*less), more))
            if p == q:
                twists.append(Twist(_exponents(*less, (1, 0)), _exponents((p + 1, 0))))
    return tuple(twists)


Relations = list[tuple[FreeMap, tuple[Twist, ...]]]  # u and each y, with how A acts on them


def _relations(
    engine: Engine, target: FreeMap, degree: int, pairs: list[tuple[FreeMap, FreeMap]]
) -> Relations:
    """Those of a sum of composites that is zero mod 2, on the generators that go below a degree.

    Each pair is an outer map and an inner one. The first outer map keeps degrees.
    """
    inner = pairs[0][1]
    degrees = inner.degrees[: inner.below(degree)]
    highest = degree - 1 - min(target.degrees, default=degree)  # of the operations that come up

    def sums(drop: int, twists: tuple[Twist, ...]) -> list[Sum]:
        return [
            Sum(target, t - drop, [Composite(*pair, g, twists) for pair in pairs])
            for g, t in enumerate(degrees)
        ]

    u = FreeMap(target, degrees, engine.halve(sums(0, (Twist(),))))
    indices = itertools.combinations(range(len(XI)), 2)
    drops = {pair: _degree_of_y(*pair) for pair in indices if _degree_of_y(*pair) <= highest}
    wanted = [x for pair, drop in drops.items() for x in sums(drop, _giving_y(*pair))]
    found, parts = iter(engine.apply(wanted)), [(u, ON_TWO)]
    for pair, drop in drops.items():
        y = FreeMap(target, [t - drop for t in degrees], [next(found) for _ in degrees])
        parts.append((y, _on_y(*pair, highest)))
    return parts


def _relations_of_dd(engine: Engine, state: State, s: int, degree: int) -> Relations:
    return _relations(engine, state.d[s - 2], degree, [(state.d[s - 1], state.d[s])])


@dataclasses.dataclass(eq=False)
class OfCocycle(Chain):
    """The difference of two homotopies, whose first maps differ by these images."""

    images: Choice

    def first(self, generator: int, degree: int) -> np.ndarray:
        return over(self.target, self.images.get(generator, 0), degree)


@dataclasses.dataclass(eq=False)
class Homotopy(Chain):
    title: ClassVar[str] = "Finding d2"

    @classmethod
    def of(cls, state: State) -> "Homotopy":
        require_two("d2", state.module.prime)
        state.module._require_action("d2")
        if state.module.algebra != A():
            raise ValueError(
                f"d2 is for the whole algebra, not {state.module.algebra}: resolve the module "
                "that this one induces, such as A/(Sq1, Sq2) for ko"
            )
        return cls(state, state, s=2, shift=1, maps=state.homotopy)

    def first(self, generator: int, degree: int) -> np.ndarray:
        return over(self.target, self.source.choice.get(generator, 0), degree)

    def extra(self, engine: Engine, k: int, generators: range) -> Sequence[Sequence[Composite]]:
        d = self.source.d[k + 2]
        parts = _relations_of_dd(engine, self.source, k + 1, d.degrees[generators[-1]])
        return [[Composite(f, d, g, twists) for f, twists in parts] for g in generators]


@dataclasses.dataclass(eq=False)
class OfSecondaryMap(Chain):
    """Completes the chain map f of a class on which d2 is zero to one of secondary resolutions.

    There df - fd is a relation, and for f(g) = sum of b_j e_j it solves

        d H(g) = H(dg) + f(h(g)) + h(f(g)) + sum of A(a_i, (df - fd)(g_i)) + sum of A(b_j, dd(e_j)).
    """

    f: Chain

    def extra(self, engine: Engine, k: int, generators: range) -> Sequence[Sequence[Composite]]:
        (before, own, after), s, target = self.f.maps[k - 1 : k + 2], self.f.s + k, self.target
        (lower, d), degree = self.source.d[s : s + 2], after.degrees[generators[-1]]
        (u, on_two), *ys = _relations(
            engine, target.d[k - 1], degree, [(target.d[k], own), (before, lower)]
        )
        # That halved df + fd, which is more by 2 fd.
        fd = [
            Sum(target.d[k - 1], t, [Composite(before, lower, g)]) for g, t in enumerate(u.degrees)
        ]
        u.values = [
            combination([(1, x), (1, y)], 2)
            for x, y in zip(u.values, engine.apply(fd), strict=True)
        ]
        on_f = _relations_of_dd(engine, target, k + 1, degree)
        return [
            [
                Composite(before, self.source.homotopy[s - 1], g),
                Composite(target.homotopy[k - 1], after, g),
                *(Composite(x, d, g, twists) for x, twists in [(u, on_two), *ys]),
                *(Composite(x, after, g, twists) for x, twists in on_f),
            ]
            for g in generators
        ]
