"""The action of the whole algebra on cells that lie far apart, from that of the Sq(2**k).

A high degree has millions of Milnor basis elements, of which few act. So the relations are checked
on squares alone, and an action is kept as its nonzero matrices.
"""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from jaxalg.ext._modules.span import MOD_2
from jaxalg.steenrod._core import Exponents, written


class Squares:
    """For cells in order of degree, and the pairs of them that some Sq(2**k) joins."""

    def __init__(
        self, degrees: Sequence[int], arrows: Iterable[tuple[int, int]], names: Sequence[str]
    ) -> None:
        self._heights = np.array(degrees) - degrees[0]
        self._cells = {
            d: slice(*np.searchsorted(degrees, [d, d + 1])) for d in dict.fromkeys(degrees)
        }
        # Entry [x, z] is that of the one square that can join the two cells.
        self._total = np.zeros((len(degrees), len(degrees)), np.uint8)
        for arrow in arrows:
            self._total[arrow] = 1
        distances = self._heights[None] - self._heights[:, None]
        for n in np.unique(distances[distances > 1]).tolist():
            sources, targets = np.nonzero(distances == n)
            self._derive_square(n, sources, targets, names)
        self._actions: dict[tuple[int, int], dict[Exponents, np.ndarray]] = {}

    def _derive_square(self, n: int, x: np.ndarray, z: np.ndarray, names: Sequence[str]) -> None:
        """Sq^n on the pairs of cells that it can join, and Adem's relations in its degree."""
        levels, starts = np.unique(self._heights, return_index=True)
        paths = np.zeros((len(x), levels[-1] + 1), np.uint8)
        paths[:, levels] = np.bitwise_xor.reduceat(self._total[x] & self._total.T[z], starts, 1)
        # Column c is Sq^(n - c) Sq^c, and row a - 1 of `adem` the relation for Sq^a Sq^(n - a).
        products = np.take_along_axis(paths, self._heights[x, None] + np.arange(n), axis=1)
        a, c = np.ogrid[1 : (2 * n + 2) // 3, :n]
        above, below = n - a - c - 1, a - 2 * c
        adem = (c == n - a) | ((below >= 0) & ((above & below) == below))
        if rest := n - 2 ** (n.bit_length() - 1):  # that relation has the term Sq^n
            self._total[x, z] = (products @ adem[rest - 1].astype(np.uint8)) & 1
        products[:, 0] = self._total[x, z]
        if (failures := np.argwhere(products @ adem.T.astype(np.float32) % 2)).size:
            pair, row = failures[0]
            words = [(n - k, k) if k else (n,) for k in np.flatnonzero(adem[row])[::-1].tolist()]
            relation = " + ".join(" ".join(written((k,)) for k in word) for word in words)
            raise ValueError(
                f"the actions break the relation {relation} = 0, "
                f"which takes {names[x[pair]]} to {names[z[pair]]}"
            )

    def square(self, low: int, high: int) -> np.ndarray:
        """The matrix of the square that joins two degrees."""
        return self._total[self._cells[low], self._cells[high]]

    def action(self, low: int, high: int) -> dict[Exponents, np.ndarray]:
        """The nonzero matrices of the Milnor basis elements that join two degrees."""
        for degree in reversed(self._cells):
            if low <= degree <= high and (degree, high) not in self._actions:
                self._actions[degree, high] = self._derive_action(degree, high)
        return self._actions[low, high]

    def _derive_action(self, low: int, high: int) -> dict[Exponents, np.ndarray]:
        """Each Sq(R) Sq^b acts as is known, and is a triangular sum of the Sq(T) that we seek."""
        shape = self.square(low, high).shape
        if low == high:
            return {(): np.eye(shape[0], dtype=np.uint8)}
        # Matrices, as integers, by the length of R and b, and then by R.
        left: dict[tuple[int, int], dict[Exponents, int]] = collections.defaultdict(dict)

        def add(r: Exponents, b: int, matrix: int) -> None:
            left[len(r), b][r] = left[len(r), b].get(r, 0) ^ matrix

        for middle in self._cells:
            known = self._actions.get((middle, high)) if middle > low else None
            if known and (square := self.square(low, middle)).any():
                products = (square @ np.array([*known.values()])) & 1
                for r, x in zip(known, MOD_2.pack(products.reshape(len(known), -1)), strict=True):
                    add(r, middle - low, x)
        found = {}
        while left:
            _, b = least = min(left)
            for r, matrix in left[least].copy().items():
                if matrix:
                    found[t := (*r[:-1], r[-1] - 2 * b, b) if r else (b,)] = matrix
                    for factors in _factorings(t):
                        add(*factors, matrix)
            del left[least]
        matrices = MOD_2.unpack([*found.values()], shape[0] * shape[1]).reshape(-1, *shape)
        return dict(zip(found, matrices, strict=True))


def _factorings(t: Exponents) -> Iterator[tuple[Exponents, int]]:
    """The R and b > 0 for which Sq(R) Sq^b has the term Sq(T), by Milnor's formula."""
    parts = ([x for x in range(total + 1) if x & total == x] for total in t)
    for column in itertools.islice(itertools.product(*parts), 1, None):
        r = [total - x + 2 * y for total, x, y in zip(t, column, (*column[1:], 0), strict=True)]
        yield tuple(r if r[-1] else r[:-1]), sum(column)
