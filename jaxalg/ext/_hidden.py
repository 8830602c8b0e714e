"""Products in the Adams spectral sequence, to one filtration beyond those of Ext."""

import numpy as np

from jaxalg.ext import _d2
from jaxalg.ext._chains.chain import cover, lift
from jaxalg.ext._chains.secondary import OfSecondaryMap
from jaxalg.ext._class import Class, cocycle_of
from jaxalg.ext._differentials import multiples
from jaxalg.ext._modules.span import MOD_2, Span
from jaxalg.ext._products import chain_of
from jaxalg.ext._state import Cocycle, holding
from jaxalg.steenrod._core import require_two


def secondary_product(a: Class, b: Class) -> tuple[Class, Class]:
    """The product of two classes that survive to E3, with its term one filtration higher.

    Each class stands for a standard lift `[x]` to the cofiber of λ^2, and `[a][b] = [ab] + λ z`.
    Where ab is zero, z is a hidden extension. Other lifts change it by multiples of a and of b.
    This is a host step, and extends the resolutions as `Resolution.d2` does.

    Args:
        a: a class of any module over the whole algebra, with d2(a) = 0.
        b: a class of the sphere, with d2(b) = 0.

    Returns:
        ab, and z modulo the image of d2.

    Raises:
        ValueError: if d2 of either is not zero, ab is not computed, or as for `Resolution.d2`.

    Examples:
        >>> from jaxalg import ext
        >>> sphere = ext.resolve(ext.sphere(), 33, 3)
        >>> [x.name for x in secondary_product(sphere.h(2), sphere.h(4) ** 2)]
        ['0', 'p']

    References:
        D. Chua, arXiv:2105.07628.
    """
    factors = cocycle_of("a", a), cocycle_of("b", b)
    require_two("a secondary product", factors[0].state.module.prime)
    own, state, unit = a.resolution, factors[0].state, factors[1].state
    if not unit.acts_on(state):
        raise ValueError(f"b must be a class of the sphere over {own.module.algebra}")
    with holding(state, unit):
        product = own.product(b, a)
        for name, x in ("a", a), ("b", b):
            if image := x.d2():
                raise ValueError(f"{name} does not survive, as d2({name}) = {image} is not zero")
        stem, s = product.stem, product.s + 1
        own.extend(max(stem, own.module.bottom) + 1, max(s, 2))
        higher = np.zeros(own.dimension(stem, s), np.uint8)
        if not (a and b and higher.size):
            return product, Class(own, stem, s, tuple(higher))
        _d2.finder(state).require_one_homotopy(stem, f"a product's term in ({stem}, {s})")
        boundaries = Span.of(_d2.boundaries(state, stem, s))
        (term,) = MOD_2.pack(_higher_term(*factors)[None])
        (reduced,) = MOD_2.unpack([boundaries.reduce(term)], len(higher))
    return product, Class(own, stem, s, tuple(reduced))


def _higher_term(a: Cocycle, b: Cocycle) -> np.ndarray:
    own, unit, f = a.state, b.state, chain_of(a, b.state)
    stem, s = a.stem + b.stem, a.s + b.s
    _d2.finder(own).find(stem + 1, max(s - 1, 0))
    _d2.finder(unit).grow(b.stem, max(b.s - 1, 0))
    cover([f], b.stem, b.s + 1)
    cover([f], b.stem + 1, max(b.s - 1, 0))
    new = OfSecondaryMap(own, unit, f.s + 1, f.shift + 1, f)
    h = own.kept.setdefault((f, own.homotopy[0]), new)  # which another homotopy outdates
    if not h.covers(b.stem, b.s):
        lift([(h, (b.stem, b.s))])
    # Products are signed integers mod 4 here, and twice a class is λ h0 times it.
    sums = (-1) ** (a.s * (b.stem + b.s)) * (b.vector.astype(int) @ f.matrix(b.stem, b.s))
    twos = (sums % 4 // 2).astype(np.uint8)
    return (b.vector @ h.matrix(b.stem, b.s) + twos @ multiples(own, "h0", stem, s)) & 1
