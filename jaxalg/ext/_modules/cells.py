"""Finite modules, given by how the algebra's generators act on a basis."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Mapping

import numpy as np

from jaxalg.ext._modules.module import Module, check_algebra
from jaxalg.ext._modules.span import Span, ones, to_integers
from jaxalg.ext._modules.squares import Squares
from jaxalg.ext._modules.text import WIDEST, lines_of, naming, read_generators, read_sum
from jaxalg.steenrod import A, Subalgebra, dimension, index
from jaxalg.steenrod._core import (
    MAX_DEGREE,
    Exponents,
    WrittenTerm,
    degree_of,
    evaluate,
    window_of,
    written,
)

Arrow = tuple[Exponents, int, int]  # an operation, a cell, and a cell in its image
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
        matrix = np.zeros((self.dimension(degree), self.dimension(degree + degree_of(g))), np.uint8)
        for entry in self._arrows_at.get((g, degree), ()):
            matrix[entry] = 1
        return matrix

    @functools.cached_property
    def _squares(self) -> Squares | None:
        """For a wide module over the whole algebra. Making it checks the relations."""
        if self.algebra != A() or self.top - self.bottom <= NARROW:
            return None
        return Squares(self.degrees, [arrow[1:] for arrow in self.arrows], self.names)

    def _check_relations(self) -> None:
        if not self._squares:
            for low, high in itertools.combinations(self._cells, 2):
                self._action(high - low, low)

    def _action_of(self, r: Exponents, degree: int) -> np.ndarray:
        high = degree + degree_of(r)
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
        operations, relations = _factorings(self.algebra, n)
        products = np.concatenate(
            [
                (self._action(rest, degree) @ self._given(g, degree + rest)) & 1
                for g in self.algebra.generators()
                if (rest := n - degree_of(g)) >= 0
            ]
        )
        entries = to_integers(products.reshape(len(products), -1).T)

        def totals(sums: list[int]) -> np.ndarray:
            parities = [[(x & entry).bit_count() & 1 for entry in entries] for x in sums]
            return np.array(parities, np.uint8).reshape(len(sums), *products.shape[1:])

        if (failures := np.argwhere(totals(relations))).size:
            k, i, j = failures[0]
            words = _words(self.algebra, n)
            relation = " + ".join(" ".join(map(written, words[x])) for x in ones(relations[k]))
            source, target = (
                self.names[self._cells[degree][i]],
                self.names[self._cells[degree + n][j]],
            )
            raise ValueError(
                f"the actions break the relation {relation} = 0, which takes {source} to {target}"
            )
        return totals(operations)

    def _image(self, r: Exponents, cell: int) -> set[int]:
        n, degree = degree_of(r), self.degrees[cell]
        row = self._action_of(r, degree)[cell - self._cells[degree][0]]
        return {self._cells[degree + n][j] for j in np.flatnonzero(row)}


def _words(algebra: Subalgebra, n: int) -> list[tuple[Exponents, ...]]:
    """A generator times a basis element, in every way. They span a positive degree."""
    fitting = [g for g in algebra.generators() if degree_of(g) <= n]
    return [(g, r) if r else (g,) for g in fitting for r in algebra.basis(n - degree_of(g))]


@functools.cache
def _factorings(algebra: Subalgebra, n: int) -> tuple[list[int], list[int]]:
    """Which `_words` sum to each basis element, and a basis of the sums that are zero."""
    width = dimension(n)
    span = Span(width)
    # Each row carries a unit vector above the product, which records the words that it sums.
    rows = [x.bits | (1 << (width + k)) for k, x in enumerate(evaluate(_words(algebra, n)))]
    relations = [span.reduce(row) >> width for row in rows if not span.add(row)]
    return [span.reduce(1 << index(r)) >> width for r in algebra.basis(n)], relations


def cell_module(
    cells: Mapping[str, int],
    actions: Iterable[str] | str = (),
    *,
    algebra: Subalgebra = A(),
    name: str = "M",
) -> Module:
    """A finite module, from the degrees of its cells and the actions of the algebra's generators.

    Actions that are left out are zero, and repeated ones add. All others follow, and the relations
    of the algebra are checked. An action of an element that is no generator is checked too.

    Args:
        cells: the name and the degree of each basis element.
        actions: lines such as "Sq2 x = y + z", in a list or in one text.
        algebra: what acts on the module.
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
    check_algebra(algebra)
    is_easy = algebra == A() or not any(map(algebra.dimension, range(WIDEST + 1, MAX_DEGREE + 1)))
    degrees = read_generators(cells, MAX_DEGREE if is_easy else WIDEST)
    numbers = {cell: k for k, cell in enumerate(degrees)}
    images: dict[tuple[Exponents, str], set[int]] = collections.defaultdict(set)
    for line in lines_of("the actions", actions):
        with naming(f"in the action {line!r}"):
            r, source, targets = _read_action(line, degrees, algebra)
        image = images[r, source]
        for target in targets:
            image ^= {numbers[target]}
    generators = algebra.generators()
    arrows = [(r, numbers[x], y) for (r, x), ys in images.items() if r in generators for y in ys]
    module = Cells(algebra, str(name), (*degrees.values(),), (*sorted(arrows),), (*degrees,))
    module._check_relations()
    for (r, source), image in images.items():
        if r not in generators and (derived := module._image(r, numbers[source])) != image:
            raise ValueError(
                f"{written(r)} is no generator of the algebra, and by their actions it takes "
                f"{source} to {' + '.join(module.names[j] for j in sorted(derived)) or 0}"
            )
    return module


def _read_action(
    line: str, degrees: dict[str, int], algebra: Subalgebra
) -> tuple[Exponents, str, list[str]]:
    match [read_sum(side, degrees) for side in line.split("=")]:
        case [[WrittenTerm(True, (r,), source)], targets] if not any(x.word for x in targets):
            pass
        case _:
            raise ValueError("expected one operation on a cell and a sum of cells: 'Sq2 x = y + z'")
    if not window_of(algebra).contains(r):
        raise ValueError(f"{written(r)} does not lie in {algebra}")
    for _, _, target in targets:
        if degrees[target] != (expected := degrees[source] + degree_of(r)):
            raise ValueError(
                f"the left side has degree {expected}, but {target} has degree {degrees[target]}"
            )
    return r, source, [x.rest for x in targets if x.is_odd]


def sphere(algebra: Subalgebra = A()) -> Module:
    """The cohomology of the sphere: one cell in degree 0. Over A(1) its Ext is that of ko.

    Args:
        algebra: what acts on the module.

    Returns:
        The module.

    Examples:
        >>> sphere()
        <Module S over A(), in degrees 0 to 0>
    """
    return cell_module({"x0": 0}, algebra=algebra, name="S")
