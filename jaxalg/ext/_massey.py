"""Triple Massey products."""

import dataclasses
from typing import Any

from jaxalg.ext._chains.chain import cover, lift
from jaxalg.ext._chains.kinds import NullHomotopy
from jaxalg.ext._class import Class, cocycle_of
from jaxalg.ext._modules.span import Span
from jaxalg.ext._products import chain_of


@dataclasses.dataclass(frozen=True, eq=False)
class Bracket:
    """A Massey product, which is a coset. `x in bracket` says whether a class lies in it.

    Attributes:
        value: one of its classes.
        indeterminacy: a basis of the differences between them.

    Examples:
        >>> from jaxalg import ext
        >>> sphere = ext.resolve(ext.sphere(), 3)
        >>> sphere.h(1) ** 2 in massey(sphere.h(0), sphere.h(1), sphere.h(0))
        True
    """

    value: Class
    indeterminacy: tuple[Class, ...]

    def __contains__(self, x: Any) -> bool:
        if isinstance(x, Class) and x and x._basis != self.value._basis:
            return x == self.value  # which is false, or says why they cannot be compared
        difference = self.value if x == 0 else self.value - x
        return len(_independent([*self.indeterminacy, difference])) == len(self.indeterminacy)


def _independent(classes: list[Class]) -> tuple[Class, ...]:
    if not classes:
        return ()
    span = Span(len(classes[0].coefficients), classes[0].resolution.module.prime)
    return tuple(x for x in classes if span.add(x._cocycle.packed))


def massey(a: Class, b: Class, c: Class) -> Bracket:
    """The Massey product <a, b, c>. This is a host step.

    It lies one stem above the product abc, and one filtration below. At an odd prime it has
    the signs of J. P. May, with the stem as the degree.

    Args:
        a: a class of the sphere, or of any module if c is one of the sphere.
        b: a class of the sphere, with ab = 0.
        c: a class of any module over the same algebra, with bc = 0.

    Returns:
        A value, and a basis of the indeterminacy a Ext + Ext c.

    Raises:
        ValueError: if ab or bc is not zero, or a bidegree that it needs is not computed.

    Examples:
        >>> from jaxalg import ext
        >>> h0, h1, h2 = map(ext.resolve(ext.sphere(), 3).h, range(3))
        >>> massey(h1, h0, h1)
        Bracket(value=x(3, 2, 0), indeterminacy=())
        >>> massey(h1, h0, h2)
        Traceback (most recent call last):
        ValueError: <a, b, c> is not defined, since b * c = x(3, 2, 0) is not zero

    References:
        R. R. Bruner, Ext in the nineties (1993).
        J. P. May, Matric Massey products, Journal of Algebra 12 (1969).
    """
    left, unit, right = (cocycle_of(name, x).state for name, x in (("a", a), ("b", b), ("c", c)))
    if not (left.acts_on(right) or right.acts_on(left)):
        raise ValueError("a or c must be a class of the sphere over the algebra of the other")
    if not unit.acts_on(right):
        raise ValueError(f"b must be a class of the sphere over {c.resolution.module.algebra}")
    for name, product in ("a * b", lambda: a * b), ("b * c", lambda: b * c):
        if x := product():
            raise ValueError(f"<a, b, c> is not defined, since {name} = {x} is not zero")
    sign = 1
    if not left.is_unit:
        a, c, sign = c, a, (-1) ** ((a.stem * b.stem + (a.stem + b.stem) * c.stem + 1) % 2)
    outer = cocycle_of("the other class of the sphere", a, unit)
    bracket = _bracket(Class(b.resolution, *outer.place), b, c)
    return Bracket(sign * bracket.value, bracket.indeterminacy)


def _bracket(a: Class, b: Class, c: Class) -> Bracket:
    unit, own = b.resolution, c.resolution
    left, right = ((x.stem + b.stem + 1, x.s + b.s - 1) for x in (a, c))
    stem, s = a.stem + right[0], a.s + right[1]
    if s < 0:
        raise ValueError("<a, b, c> would have the filtration -1")
    value = Class(own, stem, s, (0,) * own.dimension(stem, s))
    multiples = [x * c for x in unit.basis(*left)] if left[1] >= 0 else []
    multiples += [own.product(a, x) for x in own.basis(*right)] if right[1] >= 0 else []
    if a and b and c and value.coefficients:
        outer, inner = (chain_of(x._cocycle, unit._state) for x in (b, c))
        cover([inner], *left)
        cover([outer], a.stem + 1, a.s - 1)
        h = NullHomotopy(own._state, unit._state, right[1], outer.shift + inner.shift, outer, inner)
        lift([(h, (a.stem, a.s))])
        # Our chain maps commute with d. As cocycles of a graded algebra they collect this sign.
        exponent = (a.stem + 1) * (b.s + c.s) + b.stem * (c.s + 1)
        matrix = own._state.signed(h.matrix(a.stem, a.s), exponent)
        value = Class(own, *a._cocycle.image(matrix, stem, s))
    return Bracket(value, _independent(multiples))
