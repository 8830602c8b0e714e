"""The arithmetic of a field and its extensions, over any `Ring`.

An element is a tuple of planes: one for the base field, or (a0, a1, ...) for a0 + a1 w + ...
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxalg.stark._field.bears import BABYBEAR, KOALABEAR
from jaxalg.stark._field.goldilocks import GOLDILOCKS
from jaxalg.stark._field.ring import PrimeField

Planes = tuple[Any, ...]
Rule = tuple[int, int]


class Field(NamedTuple):
    """A base field, or its extension in which w**degree = rule[0] + rule[1] w."""

    base: Any
    degree: int = 1
    rule: Rule = (0, 0)

    def __str__(self) -> str:
        if self.degree == 1:
            return str(self.base)
        return f"Ext{self.degree} of {self.base} with w**{self.degree} = %d + %d w" % self.rule


# The rule that each extension has by default.
RULES: dict[tuple[PrimeField, int], Rule] = {
    (GOLDILOCKS, 2): (7, 0),
    (GOLDILOCKS, 3): (2, 0),
    (KOALABEAR, 4): (3, 0),
    (BABYBEAR, 4): (11, 0),
}


def plus(a: Planes, b: Planes, field: Field) -> Planes:
    return *map(field.base.add, a, b), *a[len(b) :], *b[len(a) :]


def minus(a: Planes, b: Planes, field: Field) -> Planes:
    return *map(field.base.subtract, a, b), *a[len(b) :], *map(field.base.negative, b[len(a) :])


def reduce_polynomial(c: Sequence[Any], field: Field) -> Planes:
    """The element that is a polynomial in w, of degree under 2 * field.degree - 1."""
    low = list(c[: field.degree])
    for k, high in enumerate(c[field.degree :]):
        for j, constant in enumerate(field.rule):
            low[k + j] = field.base.add_multiple(low[k + j], high, constant)
    return tuple(low)


def combine_planes(products: Sequence[Planes], field: Field) -> Planes:
    """A product of elements, given the product of each plane of the one with all of the other."""
    terms = ((k, x) for i, planes in enumerate(products) for k, x in enumerate(planes, i))
    return _collected(terms, field)


def _collected(terms: Any, field: Field) -> Planes:
    """The sum of x w**k over the pairs (k, x)."""
    sums: dict[int, Any] = {}
    for k, x in terms:
        sums[k] = field.base.add(sums[k], x) if k in sums else x
    return reduce_polynomial([sums[k] for k in range(len(sums))], field)


def schoolbook(a: Planes, b: Planes, field: Field) -> Planes:
    """`times` with the fewest operations, for a ring in which a product costs what a sum does."""
    return combine_planes([tuple(field.base.multiply(x, y) for y in b) for x in a], field)


def times(a: Planes, b: Planes, field: Field) -> Planes:
    """By Karatsuba's rule, in which one product gives a_i b_j + a_j b_i."""
    if len(a) == 1 or len(b) == 1:
        return schoolbook(a, b, field)
    ring = field.base
    own = list(map(ring.multiply, a, b))

    def coefficient(i: int, j: int) -> Any:
        if i == j:
            return own[i]
        product = ring.multiply(ring.add(a[i], a[j]), ring.add(b[i], b[j]))
        return ring.subtract(product, ring.add(own[i], own[j]))

    pairs = itertools.combinations_with_replacement(range(field.degree), 2)
    return _collected(((i + j, coefficient(i, j)) for i, j in pairs), field)


def adjugate_and_norm(a: Planes, field: Field) -> tuple[Planes, Any]:
    """An extension element whose product with `a` lies in the base field, and that product.

    This is Cramer's rule on the matrix of multiplication by a, whose columns are a, a w, ...
    """
    ring, degree, columns = field.base, field.degree, [a]
    while len(columns) < degree:
        first, *rest = columns[-1]
        shifted = (
            ring.scale(rest[-1], field.rule[0]),
            ring.add_multiple(first, rest[-1], field.rule[1]),
        )
        columns.append((*shifted, *rest[:-1]))

    @functools.cache
    def minor(own: tuple[int, ...]) -> Any:
        """Of these columns and the last rows, by Laplace's expansion."""
        if len(own) == 1:
            return columns[own[0]][-1]
        total, *terms = (
            ring.multiply(columns[j][-len(own)], minor(own[:k] + own[k + 1 :]))
            for k, j in enumerate(own)
        )
        for k, term in enumerate(terms):
            total = (ring.add if k % 2 else ring.subtract)(total, term)
        return total

    everything = tuple(range(degree))
    minors = (minor(everything[:k] + everything[k + 1 :]) for k in everything)
    return tuple(ring.negative(x) if k % 2 else x for k, x in enumerate(minors)), minor(everything)
