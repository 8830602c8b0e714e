"""Yoneda products: which factor to lift, and the table of those by indecomposables."""

from typing import TYPE_CHECKING

import numpy as np

from jaxalg.ext._chains.chain import CHEAP, cover, lift
from jaxalg.ext._chains.kinds import OfClass
from jaxalg.ext._class import Class
from jaxalg.ext._modules.span import Span, to_integers
from jaxalg.ext._state import Bidegree

if TYPE_CHECKING:
    from jaxalg.ext._resolution import Resolution

Matrices = dict[Bidegree, np.ndarray]


def chain_of(x: Class, unit: "Resolution") -> OfClass:
    """It multiplies the unit's classes by x, and is kept with the resolution of x."""
    kept, key = x.resolution._chains, (unit._state, x._place)
    new = OfClass(x.resolution._state, unit._state, x.s, x.stem + x.s, x.coefficients)
    return kept.setdefault(key, new)


def _cost(lifted: Class, stem: int, s: int) -> tuple[int, int, int]:
    """An order on the ways to multiply a bidegree of a sphere by one of its classes.

    A chain that was used before is likely to be used again, so it is worth a cheap extension.
    """
    chain = lifted.resolution._chains.get((lifted.resolution._state, lifted._place))
    if chain is not None and chain.covers(stem, s):
        return 0, stem, s
    return 1 if chain is not None and stem <= CHEAP else 2, stem, s


def times(a: Class, classes: list[Class], progress: bool = True) -> np.ndarray:
    """A row for each of some classes of one bidegree. They, or `a`, lie in a sphere."""
    own, stem, s = classes[0].resolution, classes[0].stem, classes[0].s
    if a.resolution is own:
        lifts_a = _cost(a, stem, s) <= max(_cost(x, a.stem, a.s) for x in classes)
    else:
        lifts_a = not a.resolution._is_unit
    if lifts_a:
        cover([chain := chain_of(a, own)], stem, s, progress)
        return np.array([x._vector for x in classes]) @ chain.matrix(stem, s) & 1
    cover(chains := [chain_of(x, a.resolution) for x in classes], a.stem, a.s, progress)
    return np.array([a._vector @ chain.matrix(a.stem, a.s) & 1 for chain in chains])


def table(sphere: "Resolution", progress: bool) -> dict[Class, Matrices]:
    """A product has a factor of at most half its stem, so each sweep can double the stems."""
    bidegrees, found = list(sphere.dimensions()), dict[Class, Matrices]()
    band, last = [x for stem, s in bidegrees if s == 1 for x in sphere.basis(stem, s)], -1
    while True:
        found |= _multiples(band, bidegrees, progress)
        if last >= sphere._reach[0]:
            return dict(sorted(found.items(), key=lambda item: item[0]._place))
        stems = range(last + 1, 2 * last + 2 or 1)
        wanted = [(stem, s) for stem, s in bidegrees if stem in stems and s > 1]
        band = [x for at in wanted for x in _indecomposables(sphere, found, *at)]
        last = stems[-1]


def _indecomposables(
    sphere: "Resolution", found: dict[Class, Matrices], stem: int, s: int
) -> list[Class]:
    span = Span(sphere.dimension(stem, s))
    for a, matrices in found.items():
        if (at := (stem - a.stem, s - a.s)) in matrices:
            for row in to_integers(matrices[at]):
                span.add(row)
    return [x for k, x in enumerate(sphere.basis(stem, s)) if span.add(1 << k)]


def _multiples(
    factors: list[Class], bidegrees: list[Bidegree], progress: bool
) -> dict[Class, Matrices]:
    """Those by h_i are read off the differentials, and the others lifted together."""
    if not factors:
        return {}
    sphere = factors[0].resolution
    hopf = {sphere.h(i): i for i in sphere._hopf_indices() if sphere.is_computed(2**i - 1, 1)}
    chains = {a: chain_of(a, sphere) for a in factors if a not in hopf}
    top = len(sphere._d) - 1
    lift([(f, (sphere._reach[a.s] - a.stem, top - a.s)) for a, f in chains.items()], progress)
    return {
        a: {
            (stem, s): sphere.h_products(hopf[a], stem, s)
            if a in hopf
            else chains[a].matrix(stem, s)
            for stem, s in bidegrees
            if sphere.is_computed(stem + a.stem, s + a.s)
        }
        for a in factors
    }
