"""Small linear algebra on the host, with vectors as Python integers."""

import numpy as np

from jaxalg._bits import low_ones, lowest_bit


def to_integers(rows: np.ndarray) -> list[int]:
    return [int.from_bytes(row, "little") for row in np.packbits(rows, axis=1, bitorder="little")]


def to_rows(vectors: list[int], width: int) -> np.ndarray:
    size = (width + 7) // 8
    data = np.frombuffer(b"".join(x.to_bytes(size, "little") for x in vectors), np.uint8)
    return np.unpackbits(data.reshape(len(vectors), size), axis=1, count=width, bitorder="little")


def ones(vector: int) -> list[int]:
    """The places of a vector's ones."""
    return [k for k, digit in enumerate(f"{vector:b}"[::-1]) if digit == "1"]


class Span:
    """Vectors that begin at different bits below `width`. The higher bits are carried along."""

    def __init__(self, width: int) -> None:
        self._low, self._rows, self.pivots = low_ones(width), dict[int, int](), 0

    @classmethod
    def of(cls, rows: np.ndarray) -> "Span":
        span = cls(rows.shape[1])
        for row in to_integers(rows):
            span.add(row)
        return span

    def reduce(self, vector: int) -> int:
        while present := vector & self.pivots:
            vector ^= self._rows[lowest_bit(present).bit_length()]
        return vector

    def add(self, vector: int) -> bool:
        """Whether it was new."""
        vector = self.reduce(vector)
        pivot = lowest_bit(vector) & self._low
        if pivot:
            self._rows[pivot.bit_length()] = vector
            self.pivots |= pivot
        return bool(pivot)


def rank(matrix: np.ndarray) -> int:
    return Span.of(matrix).pivots.bit_count()
