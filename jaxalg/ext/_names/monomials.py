"""Classes as products of named ones."""

import collections
import heapq
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from jaxalg.ext._differentials import multiples, primitives_of, stem_of
from jaxalg.ext._modules.span import Span
from jaxalg.ext._names.standard import class_named, names
from jaxalg.ext._products import product
from jaxalg.ext._state import Bidegree, Cocycle, State

Monomial = tuple[str, ...]

# High stems have more monomials than can be tried for a name, since each lifts a chain map.
MOST_LISTED, MOST_TRIED = 20_000, 32


def operators(state: State) -> list[str]:
    """The h_i and a_i, which multiply any module's classes, unless the user took their names."""
    return sorted(primitives_of(state.module.algebra).keys() - state.names.keys())


def evaluate(state: State, monomial: Sequence[str]) -> Cocycle:
    """From the right."""
    x = class_named(state, monomial[-1] if monomial else "1")
    for name in reversed(monomial[:-1]):
        if name in operators(state):
            at = x.stem + stem_of(state, name), x.s + 1
            x = Cocycle(state, *x.image(multiples(state, name, x.stem, x.s), *at))
        else:
            x = product(state, class_named(state, name), x)
    return x


def name_of(x: Cocycle) -> str | None:
    """Its own, or that of the class of highest stem which some h_i and a_i multiply to it.

    Failing that, such a class may be a product of a sphere's named ones, with the fewest factors.
    """
    state, named = x.state, names(x.state)
    if own := [name for name, y in named.items() if y == x]:
        return own[0]
    if x.is_zero or (state.is_unit and x.s == 0):
        return str(max(x.coefficients, default=0))
    divisions = []
    for at, factors in _divisions(x):
        divisions.append((at, factors))
        for name in (name for name, y in named.items() if (y.stem, y.s) == at):
            if text := _if_proportional(x, (*factors, name)):
                return text
    if not state.is_unit:
        return None
    others = {k: (y.stem, y.s) for k, y in named.items() if k not in operators(state) and y.s}
    products = _monomials(others, x.stem, x.s)
    candidates = ((*factors, *own) for at, factors in divisions for own in products.get(at, ()))
    texts = (_if_proportional(x, own) for own in itertools.islice(candidates, MOST_TRIED))
    return next(filter(None, texts), None)


def _divisions(x: Cocycle) -> Iterator[tuple[Bidegree, Monomial]]:
    """Each product of `operators` that divides it, after the quotients' bidegree. Highest first."""
    state, vectors = x.state, x.state.module._vectors
    queue: list[tuple[int, int, Monomial]] = [(-x.stem, -x.s, ())]
    matrices: dict[Monomial, np.ndarray] = {(): np.eye(len(x.coefficients), dtype=np.uint8)}
    while queue:
        minus_stem, minus_s, factors = heapq.heappop(queue)
        stem, s, matrix = -minus_stem, -minus_s, matrices.pop(factors)
        yield (stem, s), factors
        for name in operators(state) if s else ():
            below = stem - stem_of(state, name), s - 1
            if factors[-1:] <= (name,) and state.is_computed(*below):
                longer = vectors.matmul(multiples(state, name, *below), matrix)
                if not Span.of(longer, vectors.prime).reduce(x.packed):
                    matrices[*factors, name] = longer
                    heapq.heappush(queue, (-below[0], -below[1], (*factors, name)))


def _monomials(named: dict[str, Bidegree], stem: int, s: int) -> dict[Bidegree, list[Monomial]]:
    """Those of several factors through a bidegree. The shortest come first."""
    factors = sorted(named, key=named.__getitem__)
    found = collections.defaultdict[Bidegree, list[Monomial]](list)
    level: list[tuple[int, int, int, Monomial]] = [
        (*named[name], k, (name,)) for k, name in enumerate(factors)
    ]
    while 0 < len(level) <= MOST_LISTED:
        level = [
            (n + named[name][0], k + named[name][1], last, (*monomial, name))
            for n, k, first, monomial in level
            for last, name in enumerate(factors[first:], first)
            if n + named[name][0] <= stem and k + named[name][1] <= s
        ]
        for n, k, _, monomial in level:
            found[n, k].append(monomial)
    return found


def _if_proportional(x: Cocycle, monomial: Monomial) -> str | None:
    """The multiple of it that a class is, if it is one."""
    powers = collections.Counter(monomial)
    value = evaluate(x.state, list(powers.elements()))
    for c in range(1, x.state.module.prime):
        if value.scaled(c) == x:
            factors = [name + f"^{k}" * (k > 1) for name, k in powers.items()]
            return " ".join([str(c)] * (c > 1) + factors)
    return None
