"""Yoneda products, by lifting one factor to a chain map, and other maps that are lifted so."""

import numpy as np

from jaxalg._checks import static_int
from jaxalg.ext._chains.chain import CHEAP, Chain, cover, lift
from jaxalg.ext._chains.kinds import Doubling, OfClass
from jaxalg.ext._differentials import multiples, primitive_class, primitives_of, stem_of
from jaxalg.ext._modules.span import Span
from jaxalg.ext._state import Bidegree, Cocycle, State
from jaxalg.steenrod import A
from jaxalg.steenrod._core import check_one_prime, require_two

Matrices = dict[Bidegree, np.ndarray]


def chain_of(x: Cocycle, unit: State) -> OfClass:
    """It multiplies the unit's classes by x, and is kept with the state of x."""
    new = OfClass(x.state, unit, x.s, x.stem + x.s, x.coefficients)
    return x.state.kept.setdefault((unit, x.place), new)


def matrix_of(chain: Chain, stem: int, s: int, progress: bool) -> np.ndarray:
    """Its map on Ext, from a bidegree of its target."""
    shape = chain.target.dimension(stem, s), chain.source.dimension(*chain.image_of(stem, s))
    if 0 in shape:
        return np.zeros(shape, np.uint8)
    cover([chain], stem, s, progress)
    return chain.matrix(stem, s)


def sq0(sphere: State, stem: int, s: int, progress: bool = True) -> np.ndarray:
    require_two("Sq^0", sphere.module.prime)
    if not sphere.is_unit or sphere.module.algebra != A():
        raise ValueError(f"Sq^0 is for the sphere over the whole algebra, not {sphere.module}")
    doubling = sphere.kept.setdefault(Doubling, Doubling(sphere, sphere, s=0, shift=0, divisor=2))
    return matrix_of(doubling, stem, s, progress)


def product(state: State, a: Cocycle, b: Cocycle) -> Cocycle:
    check_one_prime("the factors of a product", a.state.module.prime, b.state.module.prime)
    if b.state is not state or not a.state.acts_on(state):
        raise ValueError(
            f"a must be a class of the sphere over {state.module.algebra}, and b one of this "
            "resolution"
        )
    stem, s = a.stem + b.stem, a.s + b.s
    if not (size := state.dimension(stem, s)) or a.is_zero or b.is_zero:
        return Cocycle(state, stem, s, (0,) * size)
    return Cocycle.of(state, stem, s, _times(a, [b])[0])


def power(x: Cocycle, exponent: int) -> Cocycle:
    if not x.state.is_unit:
        raise ValueError("only the classes of a sphere have powers")
    (result,) = x.state.basis(0, 0)
    for _ in range(static_int("the exponent", exponent)):
        result = product(x.state, x, result)
    return result


def product_matrix(state: State, a: Cocycle, stem: int, s: int, progress: bool) -> np.ndarray:
    if not a.state.acts_on(state) and not state.acts_on(a.state):
        raise ValueError(f"a must be a class of the sphere over {state.module.algebra}")
    classes, home = state.basis(stem, s), state if a.state.is_unit else a.state
    shape = len(classes), home.dimension(stem + a.stem, s + a.s)
    return np.zeros(shape, np.uint8) if 0 in shape or a.is_zero else _times(a, classes, progress)


def _cost(lifted: Cocycle, stem: int, s: int) -> tuple[int, int, int]:
    """An order on the ways to multiply a bidegree of a sphere by one of its classes.

    A chain that was used before is likely to be used again, so it is worth a cheap extension.
    """
    chain = lifted.state.kept.get((lifted.state, lifted.place))
    if chain is not None and chain.covers(stem, s):
        return 0, stem, s
    return 1 if chain is not None and stem <= CHEAP else 2, stem, s


def _times(a: Cocycle, classes: list[Cocycle], progress: bool = True) -> np.ndarray:
    """`a` times each of some classes of one bidegree, as rows. They, or `a`, lie in a sphere."""
    own, stem, s = classes[0].state, classes[0].stem, classes[0].s
    if a.state is own:
        lifts_a = _cost(a, stem, s) <= max(_cost(x, a.stem, a.s) for x in classes)
    else:
        lifts_a = not a.state.is_unit
    if lifts_a:
        cover([chain := chain_of(a, own)], stem, s, progress)
        rows = own.module._vectors.matmul(
            np.array([x.vector for x in classes]), chain.matrix(stem, s)
        )
        return own.signed(rows, a.stem * stem)
    cover(chains := [chain_of(x, a.state) for x in classes], a.stem, a.s, progress)
    return np.array(
        [own.module._vectors.matmul(a.vector, chain.matrix(a.stem, a.s)) for chain in chains]
    )


def table(sphere: State, progress: bool) -> dict[Cocycle, Matrices]:
    if not sphere.is_unit:
        raise ValueError("only the Ext of a sphere is a ring: for a module, use product_matrix")
    with sphere.lock:
        return _table(sphere, progress)


def _table(sphere: State, progress: bool) -> dict[Cocycle, Matrices]:
    """A product has a factor of at most half its stem, so each sweep can double the stems."""
    bidegrees, found = list(sphere.dimensions()), dict[Cocycle, Matrices]()
    band, last = [x for stem, s in bidegrees if s == 1 for x in sphere.basis(stem, s)], -1
    while True:
        found |= _multiples(band, bidegrees, progress)
        if last >= sphere.reach[0]:
            return dict(sorted(found.items(), key=lambda item: item[0].place))
        stems = range(last + 1, 2 * last + 2 or 1)
        wanted = [(stem, s) for stem, s in bidegrees if stem in stems and s > 1]
        band = [x for at in wanted for x in _indecomposables(sphere, found, *at)]
        last = stems[-1]


def _indecomposables(
    sphere: State, found: dict[Cocycle, Matrices], stem: int, s: int
) -> list[Cocycle]:
    span = Span(sphere.dimension(stem, s), sphere.module.prime)
    for a, matrices in found.items():
        if (at := (stem - a.stem, s - a.s)) in matrices:
            for row in span.vectors.pack(matrices[at]):
                span.add(row)
    return [x for x in sphere.basis(stem, s) if span.add(x.packed)]


def _multiples(
    factors: list[Cocycle], bidegrees: list[Bidegree], progress: bool
) -> dict[Cocycle, Matrices]:
    """Those by h_i and a_i are read off the differentials, and the others lifted together."""
    if not factors:
        return {}
    sphere = factors[0].state
    names = (
        x for x in primitives_of(sphere.module.algebra) if sphere.is_computed(stem_of(sphere, x), 1)
    )
    read = {primitive_class(sphere, name): name for name in names}
    chains = {a: chain_of(a, sphere) for a in factors if a not in read}
    top = len(sphere.d) - 1
    lift([(f, (sphere.reach[a.s] - a.stem, top - a.s)) for a, f in chains.items()], progress)
    return {
        a: {
            (stem, s): multiples(sphere, read[a], stem, s)
            if a in read
            else sphere.signed(chains[a].matrix(stem, s), a.stem * stem)
            for stem, s in bidegrees
            if sphere.is_computed(stem + a.stem, s + a.s)
        }
        for a in factors
    }
