"""Small linear algebra on the host, with vectors as Python integers."""

from collections.abc import Iterable

import numpy as np

from jaxalg._bits import lowest_bit
from jaxalg.steenrod._core import vectors_at

MOD_2 = vectors_at(2)


class Span:
    """Vectors of one width, in echelon form. Each carries a second vector along.

    Attributes:
        pivots: all the bits of the entries at which its vectors begin.
    """

    vectors = MOD_2

    def __init__(self, width: int, prime: int = 2) -> None:
        self.vectors, self.pivots = vectors_at(prime), 0
        self._low = self.vectors.mask(width)
        self._rows: dict[int, int] = {}  # for each bit of a pivot, the multiple that clears it

    @classmethod
    def of(cls, rows: np.ndarray, prime: int = 2) -> "Span":
        span = cls(rows.shape[1], prime)
        for row in span.vectors.pack(rows):
            span.add(row)
        return span

    def _cleared(self, vector: int) -> int:
        add = self.vectors.add
        while present := vector & self.pivots:
            vector = add(vector, self._rows[lowest_bit(present).bit_length()])
        return vector

    def reduce(self, vector: int) -> int:
        """What is left once some of the span is taken away, so that it is zero at each pivot."""
        return self._cleared(vector) & self._low

    def express(self, vector: int) -> int:
        """What the part that `reduce` takes away carries."""
        return self.vectors.scale(self._cleared(vector) >> self._low.bit_length(), -1)

    def add(self, vector: int, carried: int = 0) -> bool:
        """Whether it was new."""
        vectors, row = self.vectors, self._cleared(vector | (carried << self._low.bit_length()))
        if not row & self._low:
            return False
        place = (lowest_bit(row).bit_length() - 1) // vectors.bits
        first = vectors.bits * place
        inverse = pow((row >> first) & vectors.mask(1), -1, vectors.prime)
        for k in range((vectors.prime - 1).bit_length()):
            self._rows[first + k + 1] = vectors.scale(row, -inverse << k)
        self.pivots |= vectors.moved(vectors.mask(1), place)
        return True

    def relations(self, rows: Iterable[int]) -> dict[int, int]:
        """Add each row, which carries its number as a unit vector.

        For each that is not new, this gives the combination of it and earlier rows that is zero.
        """
        vectors, found = self.vectors, {}
        for k, row in enumerate(rows):
            if not self.add(row, vectors.unit(k)):
                found[k] = vectors.subtract(vectors.unit(k), self.express(row))
        return found

    def free_places(self) -> list[int]:
        """Those without a pivot."""
        return list(self.vectors.entries(self._low & ~self.pivots))


def rank(matrix: np.ndarray, prime: int = 2) -> int:
    return matrix.shape[1] - len(Span.of(matrix, prime).free_places())
