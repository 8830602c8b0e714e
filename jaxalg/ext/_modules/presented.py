"""Modules that are given by generators and relations."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from jaxalg._bits import bit_at
from jaxalg.ext._modules.module import Module, check_algebra
from jaxalg.ext._modules.span import Span, ones, to_rows
from jaxalg.ext._modules.text import (
    WIDEST,
    check_width,
    lines_of,
    naming,
    read_generators,
    read_sum,
)
from jaxalg.steenrod import A, Subalgebra, dimension
from jaxalg.steenrod._core import (
    WHOLE_BASIS,
    Exponents,
    degree_of,
    evaluate,
    exponents_at,
    trimmed,
    window_of,
    written,
)

Monomial = tuple[int, Exponents]  # a generator and the operation on it
Sum = tuple[Monomial, ...]


class _Quotient(NamedTuple):
    """One degree. The free module's basis element i on generator g is bit `starts[g] + i`."""

    starts: list[int]
    relations: Span
    basis: dict[int, Monomial]  # by its bit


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
        if (highest := self.algebra.top_degree) is None or highest > WIDEST:
            return None if self.degrees else self.bottom
        gap = max(map(degree_of, self.algebra.generators()), default=0)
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
        return [f"{written(r)} " * bool(r) + self._generator_names[g] for g, r in monomials]

    def dimension(self, degree: int) -> int:
        return len(self._quotient(degree).basis)

    def _degree_of(self, relation: Sum) -> int:
        generator, r = relation[0]
        return self.degrees[generator] + degree_of(r)

    def _may_need_generators(self, degree: int) -> bool:
        return degree in self.degrees

    def _may_need_relations(self, degree: int) -> bool:
        return degree in map(self._degree_of, self.relations)

    @functools.cached_property
    def _known_quotients(self) -> dict[int, _Quotient]:
        return {}

    def _quotient(self, degree: int) -> _Quotient:
        if degree not in self._known_quotients:
            sizes = [dimension(degree - d) if d <= degree else 0 for d in self.degrees]
            starts = np.cumsum([0, *sizes]).tolist()
            span = Span(starts[-1])
            for vector in _products(starts, self._multiples(self.relations, degree)):
                span.add(vector)
            by_bit: dict[int, Monomial] = {}
            for g, d in enumerate(self.degrees):
                if d <= degree:
                    exponents = window_of(self.algebra).exponents(degree - d)
                    bits = (starts[g] + WHOLE_BASIS.indices(exponents)).tolist()
                    by_bit |= {bit: (g, r) for bit, r in zip(bits, trimmed(exponents), strict=True)}
            basis = {bit: x for bit, x in by_bit.items() if not bit_at(span.pivots, bit)}
            self._known_quotients[degree] = _Quotient(starts, span, basis)
        return self._known_quotients[degree]

    def _multiples(self, sums: Iterable[Sum], degree: int) -> list[tuple[Exponents, Sum]]:
        fitting = [(x, n) for x in sums if (n := degree - self._degree_of(x)) >= 0]
        return [(r, x) for x, n in fitting for r in self.algebra.basis(n)]

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        starts, span, basis = self._quotient(degree + n)
        sources = [(x,) for x in self._quotient(degree).basis.values()]
        images = [span.reduce(x) for x in _products(starts, self._multiples(sources, degree + n))]
        rows = to_rows(images, starts[-1])[:, list(basis)]
        return rows.reshape(len(sources), -1, len(basis)).swapaxes(0, 1)

    def _satisfies(self, relation: Sum) -> bool:
        starts, span, _ = self._quotient(self._degree_of(relation))
        return not span.reduce(*_products(starts, [((), relation)]))


def _products(starts: list[int], pairs: list[tuple[Exponents, Sum]]) -> list[int]:
    """Each operation times its sum, in the free module."""
    words = [[x for x in (r, s) if x] for r, monomials in pairs for _, s in monomials]
    products, vectors = iter(evaluate(words)), [0] * len(pairs)
    for k, (_, monomials) in enumerate(pairs):
        for generator, _ in monomials:
            vectors[k] ^= next(products).bits << starts[generator]
    return vectors


def presented_module(
    generators: Mapping[str, int],
    relations: Iterable[str] | str = (),
    *,
    algebra: Subalgebra = A(),
    name: str = "M",
) -> Module:
    """A free module, divided by what some relations generate.

    Args:
        generators: the name and the degree of each.
        relations: sums of products that end in a generator, spelled as for `steenrod.parse`.
        algebra: what acts on the module.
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
    check_algebra(algebra)
    degrees, sums = read_generators(generators, WIDEST), set()
    for line in lines_of("the relations", relations):
        with naming(f"in the relation {line!r}"):
            sums.add(_read_relation(line, degrees, algebra))
    kept = tuple(sorted(sums - {()}))
    return Presented(algebra, str(name), (*degrees.values(),), kept, (*degrees,))


def _read_relation(line: str, degrees: dict[str, int], algebra: Subalgebra) -> Sum:
    terms = read_sum(line.replace("=", "+", 1), degrees)
    totals = {term.degree + degrees[term.rest] for term in terms}
    if len(totals) > 1:
        raise ValueError(f"its terms need one degree, not {sorted(totals)}")
    for total in totals:
        check_width(total - min(degrees.values()))
    terms = [term for term in terms if term.is_odd]
    monomials: set[Monomial] = set()
    for term, (bits, n) in zip(terms, evaluate([term.word for term in terms]), strict=True):
        generator = list(degrees).index(term.rest)
        monomials ^= {(generator, r) for r in exponents_at(n, np.array(ones(bits), int))}
    for _, r in monomials:
        if not window_of(algebra).contains(r):
            raise ValueError(f"its term {written(r)} does not lie in {algebra}")
    return (*sorted(monomials),)
