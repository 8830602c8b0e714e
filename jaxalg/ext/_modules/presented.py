"""Modules that are given by generators and relations."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from jaxalg._checks import static_int
from jaxalg.ext._modules.module import Module, algebra_of
from jaxalg.ext._modules.span import Span
from jaxalg.ext._modules.text import (
    check_width,
    check_within,
    lines_of,
    naming,
    read_generators,
    read_sum,
    widest_at,
)
from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import (
    Exponents,
    degree_of,
    evaluate,
    max_degree,
    trimmed,
    vectors_at,
    whole_basis,
    window_of,
    written,
)

Monomial = tuple[int, Exponents]  # a generator and the operation on it
Sum = tuple[Monomial, ...]  # in which each stands as often as its coefficient says


class _Quotient(NamedTuple):
    """One degree. In the free module, element i on generator g has place `starts[g] + i`."""

    starts: list[int]
    relations: Span
    basis: dict[int, Monomial]  # by its place


@dataclasses.dataclass(frozen=True, repr=False)
class Presented(Module):
    degrees: tuple[int, ...]
    relations: tuple[Sum, ...]
    names: tuple[str, ...] = dataclasses.field(default=(), compare=False)  # older files have none

    @property
    def bottom(self) -> int:
        return min(self.degrees, default=0)

    @functools.cached_property
    def top(self) -> int | None:
        """Over a finite algebra, it ends at the first gap that no operation can cross."""
        if (highest := self.algebra.top_degree) is None or highest > widest_at(self.prime):
            return None if self.degrees else self.bottom
        gap = max((degree_of(r, self.prime) for r in self._generators), default=0)
        top = degree = self.bottom
        while degree <= max([top + gap, *self.degrees]):
            top = degree if self.dimension(degree) else top
            degree += 1
        return top

    @property
    def _generator_names(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{g}" for g in range(len(self.degrees)))

    @property
    def _last_named(self) -> float:
        return max(self.degrees, default=0)

    def _names(self, degree: int) -> list[str]:
        monomials = self._quotient(degree).basis.values()
        return [
            f"{written(r, self.prime)} " * bool(r) + self._generator_names[g] for g, r in monomials
        ]

    def dimension(self, degree: int) -> int:
        return len(self._quotient(degree).basis)

    def _degree_of(self, relation: Sum) -> int:
        generator, r = relation[0]
        return self.degrees[generator] + degree_of(r, self.prime)

    def _may_need_generators(self, degree: int) -> bool:
        return degree in self.degrees

    def _may_need_relations(self, degree: int) -> bool:
        return degree in map(self._degree_of, self.relations)

    @functools.cached_property
    def _known_quotients(self) -> dict[int, _Quotient]:
        return {}

    def _quotient(self, degree: int) -> _Quotient:
        if degree not in self._known_quotients:
            self._known_quotients[degree] = self._derive_quotient(degree)
        return self._known_quotients[degree]

    def _derive_quotient(self, degree: int) -> _Quotient:
        whole, own = whole_basis(self.prime), window_of(self.algebra)
        heights = {g: degree - d for g, d in enumerate(self.degrees) if d <= degree}
        if heights:
            static_int("a degree above a generator", heights[0], 0, max_degree(self.prime))
        starts = np.cumsum([0, *whole.dimensions[[*heights.values()]]]).tolist()
        starts += starts[-1:] * (len(self.degrees) - len(heights))
        span = Span(starts[-1], self.prime)
        for vector in self._products(starts, self._multiples(self.relations, degree)):
            span.add(vector)
        free, basis = set(span.free_places()), dict[int, Monomial]()
        for g, n in heights.items():
            places = (starts[g] + whole.indices(exponents := own.exponents(n))).tolist()
            basis |= {
                k: (g, r) for k, r in zip(places, trimmed(exponents), strict=True) if k in free
            }
        return _Quotient(starts, span, basis)

    def _multiples(self, sums: Iterable[Sum], degree: int) -> list[tuple[Exponents, Sum]]:
        fitting = [(x, n) for x in sums if (n := degree - self._degree_of(x)) >= 0]
        return [(r, x) for x, n in fitting for r in trimmed(window_of(self.algebra).exponents(n))]

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        starts, span, basis = self._quotient(degree + n)
        sources = [(x,) for x in self._quotient(degree).basis.values()]
        products = self._products(starts, self._multiples(sources, degree + n))
        rows = self._vectors.unpack(list(map(span.reduce, products)), starts[-1])[:, list(basis)]
        return rows.reshape(len(sources), -1, len(basis)).swapaxes(0, 1)

    def _satisfies(self, relation: Sum) -> bool:
        starts, span, _ = self._quotient(self._degree_of(relation))
        return not span.reduce(*self._products(starts, [((), relation)]))

    def _products(self, starts: list[int], pairs: list[tuple[Exponents, Sum]]) -> list[int]:
        """Each operation times its sum, in the free module."""
        words = [[x for x in (r, s) if x] for r, monomials in pairs for _, s in monomials]
        vectors, products = self._vectors, iter(evaluate(words, self.prime))
        return [
            vectors.total(vectors.moved(next(products).bits, starts[g]) for g, _ in monomials)
            for _, monomials in pairs
        ]


def presented_module(
    generators: Mapping[str, int],
    relations: Iterable[str] | str = (),
    *,
    algebra: Subalgebra | None = None,
    prime: int | None = None,
    name: str = "M",
) -> Module:
    """A free module, divided by what some relations generate.

    Args:
        generators: the name and the degree of each.
        relations: sums of products that end in a generator, spelled as for `steenrod.parse`.
        algebra: what acts on the module. By default, the whole Steenrod algebra.
        prime: that of the algebra. By default, 2.
        name: what charts call it.

    Returns:
        The module.

    Raises:
        ValueError: if a relation cannot be read, mixes degrees, or leaves the algebra.

    Examples:
        >>> ko = presented_module({"x": 0}, ["Sq1 x", "Sq2 x"])
        >>> [ko.dimension(degree) for degree in range(9)]
        [1, 0, 0, 0, 1, 0, 1, 1, 1]
    """
    algebra = algebra_of(algebra, prime)
    degrees, sums = read_generators(generators, widest_at(algebra.prime)), set()
    for line in lines_of("the relations", relations):
        with naming(f"in the relation {line!r}"):
            sums.add(_read_relation(line, degrees, algebra))
    kept = tuple(sorted(sums - {()}))
    return Presented(algebra, str(name), (*degrees.values(),), kept, (*degrees,))


def _read_relation(line: str, degrees: dict[str, int], algebra: Subalgebra) -> Sum:
    prime, (left, equals, right) = algebra.prime, line.partition("=")
    terms = read_sum(left, degrees, prime)
    for term in read_sum(right, degrees, prime) if equals else ():
        terms.append(term._replace(coefficient=-term.coefficient))
    totals = {term.degree(prime) + degrees[term.rest] for term in terms}
    if len(totals) > 1:
        raise ValueError(f"its terms need one degree, not {sorted(totals)}")
    for total in totals:
        check_width(total - min(degrees.values()), widest_at(prime))
    monomials = collections.Counter[Monomial]()
    for term, (bits, n) in zip(terms, evaluate([term.word for term in terms], prime), strict=True):
        generator, entries = list(degrees).index(term.rest), vectors_at(prime).entries(bits)
        for r, c in zip(whole_basis(prime).at(n, [*entries]), entries.values(), strict=True):
            monomials[generator, r] = (monomials[generator, r] + c * term.coefficient) % prime
    for _, r in +monomials:
        check_within(algebra, r, "its term ")
    return (*sorted(monomials.elements()),)
