"""Finite modules, given by how the algebra's generators act on a basis."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Mapping

import numpy as np

from jaxalg.ext._modules.module import Module, algebra_of
from jaxalg.ext._modules.span import Span
from jaxalg.ext._modules.squares import Squares
from jaxalg.ext._modules.text import (
    check_within,
    lines_of,
    naming,
    read_generators,
    read_sum,
    widest_at,
)
from jaxalg.steenrod import A, Subalgebra, dimension, index
from jaxalg.steenrod._core import (
    Exponents,
    WrittenTerm,
    degree_of,
    evaluate,
    generators_of,
    max_degree,
    trimmed,
    vectors_at,
    whole_basis,
    window_of,
    written,
    written_sum,
)

Arrow = tuple[Exponents, int, int]  # an operation, a cell, and a cell in its image. Repeats add
NARROW = 32  # degrees, within which the whole Milnor basis is small


@dataclasses.dataclass(frozen=True, repr=False)
class Cells(Module):
    degrees: tuple[int, ...]
    arrows: tuple[Arrow, ...]
    names: tuple[str, ...] = dataclasses.field(compare=False)

    @property
    def bottom(self) -> int:
        return self.degrees[0] if self.degrees else 0

    @property
    def top(self) -> int:
        return self.degrees[-1] if self.degrees else 0

    def dimension(self, degree: int) -> int:
        return len(self._cells.get(degree, ()))

    def _names(self, degree: int) -> list[str]:
        return [self.names[cell] for cell in self._cells[degree]]

    @functools.cached_property
    def _cells(self) -> dict[int, list[int]]:
        cells = collections.defaultdict(list)
        for cell, degree in enumerate(self.degrees):
            cells[degree].append(cell)
        return dict(cells)

    @functools.cached_property
    def _arrows_at(self) -> dict[tuple[Exponents, int], list[tuple[int, int]]]:
        """The entries of the matrix of each generator of the algebra, from each degree."""
        entries = collections.defaultdict(list)
        for g, i, j in self.arrows:
            d, e = self.degrees[i], self.degrees[j]
            entries[g, d].append((i - self._cells[d][0], j - self._cells[e][0]))
        return entries

    def _given(self, g: Exponents, degree: int) -> np.ndarray:
        high = degree + degree_of(g, self.prime)
        matrix = np.zeros((self.dimension(degree), self.dimension(high)), np.uint8)
        for entry in self._arrows_at.get((g, degree), ()):
            matrix[entry] += 1
        return matrix

    @functools.cached_property
    def _squares(self) -> Squares | None:
        """For a wide module over the whole algebra at 2. Making it checks the relations."""
        if self.algebra != A() or self.top - self.bottom <= NARROW:
            return None
        return Squares(self.degrees, [arrow[1:] for arrow in self.arrows], self.names)

    def _check_relations(self) -> None:
        if not self._squares:
            for low, high in itertools.combinations(self._cells, 2):
                if self.algebra.dimension(high - low):
                    self._action(high - low, low)
                else:  # the products of such a degree must be zero
                    self._action_by_factoring(high - low, low)

    def _action_of(self, r: Exponents, degree: int) -> np.ndarray:
        high = degree + degree_of(r, self.prime)
        zero = np.zeros((self.dimension(degree), self.dimension(high)), np.uint8)
        if not zero.size or not r or not self._squares:
            return super()._action_of(r, degree) if zero.size else zero
        if len(r) == 1:
            return self._squares.square(degree, high)
        return self._squares.action(degree, high).get(r, zero)

    def _derive_action(self, n: int, degree: int) -> np.ndarray:
        if not self._squares:
            return self._action_by_factoring(n, degree)
        action = self._zero_action(n, degree)
        for r, matrix in self._squares.action(degree, degree + n).items():
            action[index(r)] = matrix
        return action

    def _action_by_factoring(self, n: int, degree: int) -> np.ndarray:
        """From products of a generator and an element of lower degree. It checks the relations."""
        vectors, (words, operations, relations) = self._vectors, _factorings(self.algebra, n)
        shape = self.dimension(degree), self.dimension(degree + n)
        parts = [
            vectors.matmul(self._action(rest, degree), self._given(g, degree + rest))
            for g in self._generators
            if (rest := n - degree_of(g, self.prime)) >= 0
        ]
        products = np.concatenate([np.zeros((0, *shape)), *parts]).reshape(
            len(words), shape[0] * shape[1]
        )
        present = products.any(axis=1)

        def totals(sums: np.ndarray) -> np.ndarray:
            return vectors.reduced(sums[:, present] @ products[present]).reshape(len(sums), *shape)

        if (failures := np.argwhere(totals(relations))).size:
            k, i, j = failures[0]
            terms = ((words[x], relations[k, x]) for x in np.flatnonzero(relations[k]))
            relation = written_sum(
                (" ".join(written(r, self.prime) for r in word), int(c)) for word, c in terms
            )
            source, target = self._names(degree)[i], self._names(degree + n)[j]
            raise ValueError(
                f"the actions break the relation {relation} = 0, which takes {source} to {target}"
            )
        return totals(operations)

    def _image(self, r: Exponents, cell: int) -> dict[int, int]:
        """The coefficient of each cell in it."""
        n, degree = degree_of(r, self.prime), self.degrees[cell]
        row = self._action_of(r, degree)[cell - self._cells[degree][0]]
        return {self._cells[degree + n][j]: int(row[j]) for j in np.flatnonzero(row)}


@functools.cache
def _factorings(
    algebra: Subalgebra, n: int
) -> tuple[list[tuple[Exponents, ...]], np.ndarray, np.ndarray]:
    """Each generator times each basis element, which span a positive degree.

    Then which combination of those gives each basis element, and a basis of those that are zero.
    """
    window, prime, vectors = window_of(algebra), algebra.prime, vectors_at(algebra.prime)
    words: list[tuple[Exponents, ...]] = [
        (g, r) if r else (g,)
        for g in generators_of(window)
        if (rest := n - degree_of(g, prime)) >= 0
        for r in trimmed(window.exponents(rest))
    ]
    span = Span(dimension(n, prime=prime), prime)
    relations = span.relations(x.bits for x in evaluate(words, prime))
    places = whole_basis(prime).indices(window.exponents(n)).tolist()
    operations = [span.express(vectors.unit(k)) for k in places]
    unpack = functools.partial(vectors.unpack, width=len(words))
    return words, unpack(operations), unpack([*relations.values()])


def cell_module(
    cells: Mapping[str, int],
    actions: Iterable[str] | str = (),
    *,
    algebra: Subalgebra | None = None,
    prime: int | None = None,
    name: str = "M",
) -> Module:
    """A finite module, from the degrees of its cells and the actions of the algebra's generators.

    Actions that are left out are zero, and repeated ones add. All others follow, and the relations
    of the algebra are checked. An action of an element that is no generator is checked too.

    Args:
        cells: the name and the degree of each basis element.
        actions: lines such as "Sq2 x = y + z" or "P1 x = 2 y - z", in a list or in one text.
        algebra: what acts on the module. By default, the whole Steenrod algebra.
        prime: that of the algebra. By default, 2.
        name: what charts call it.

    Returns:
        The module.

    Raises:
        ValueError: if an action cannot be read, has the wrong degree, or breaks a relation.

    Examples:
        >>> cell_module({"x0": 0, "x1": 1}, ["Sq1 x0 = x1"], name="C2")
        <Module C2 over A(), in degrees 0 to 1>
        >>> cell_module({"a": 0, "b": 1, "c": 2}, ["Sq1 a = b", "Sq1 b = c"])
        Traceback (most recent call last):
        ValueError: the actions break the relation Sq(1) Sq(1) = 0, which takes a to c
    """
    algebra = algebra_of(algebra, prime)
    prime, window = algebra.prime, window_of(algebra)
    is_easy = algebra == A() or not window.dimensions[widest_at(prime) + 1 :].any()
    degrees = read_generators(cells, max_degree(prime) if is_easy else widest_at(prime))
    numbers = {cell: k for k, cell in enumerate(degrees)}
    images: dict[tuple[Exponents, str], collections.Counter[int]] = {}
    for line in lines_of("the actions", actions):
        with naming(f"in the action {line!r}"):
            r, source, targets = _read_action(line, degrees, algebra)
        image = images.setdefault((r, source), collections.Counter())
        for target, coefficient in targets:
            image[numbers[target]] = (image[numbers[target]] + coefficient) % prime
    generators = generators_of(window)
    arrows = [
        (r, numbers[x], y)
        for (r, x), ys in images.items()
        if r in generators
        for y in ys.elements()
    ]
    module = Cells(algebra, str(name), (*degrees.values(),), (*sorted(arrows),), (*degrees,))
    module._check_relations()
    for (r, source), image in images.items():
        if r not in generators and (derived := module._image(r, numbers[source])) != +image:
            raise ValueError(
                f"{written(r, prime)} is no generator of the algebra, and by their actions it "
                f"takes {source} to {written_sum((module.names[j], c) for j, c in derived.items())}"
            )
    return module


def _read_action(
    line: str, degrees: dict[str, int], algebra: Subalgebra
) -> tuple[Exponents, str, list[tuple[str, int]]]:
    match [read_sum(side, degrees, algebra.prime) for side in line.split("=")]:
        case [[WrittenTerm(1, (r,), source)], targets] if not any(x.word for x in targets):
            pass
        case _:
            example = "Sq2 x = y + z" if algebra.prime == 2 else "P1 x = y + 2 z"
            raise ValueError(f"expected one operation on a cell and a sum of cells: {example!r}")
    check_within(algebra, r)
    for _, _, target in targets:
        if degrees[target] != (expected := degrees[source] + degree_of(r, algebra.prime)):
            raise ValueError(
                f"the left side has degree {expected}, but {target} has degree {degrees[target]}"
            )
    return r, source, [(x.rest, x.coefficient) for x in targets]


def sphere(algebra: Subalgebra | None = None, *, prime: int | None = None) -> Module:
    """The cohomology of the sphere: one cell in degree 0. Over A(1) its Ext is that of ko.

    Args:
        algebra: what acts on the module. By default, the whole Steenrod algebra.
        prime: that of the algebra. By default, 2.

    Returns:
        The module.

    Examples:
        >>> sphere()
        <Module S over A(), in degrees 0 to 0>
        >>> sphere(prime=3)
        <Module S over A(prime=3), in degrees 0 to 0>
    """
    return cell_module({"x0": 0}, algebra=algebra, prime=prime, name="S")
