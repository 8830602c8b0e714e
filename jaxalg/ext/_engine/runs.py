"""Vectors of free modules on the host, as one word for each run.

A run is the basis elements on one generator whose exponents agree but for r1 and the five low
bits of r2. Bit b of its word has r2 % 32 = b. Milnor's formula gives a whole word at a time.
"""

import functools
from collections.abc import Sequence

import numpy as np

from jaxalg._bits import WORD, lowest_bit
from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import MAX_DEGREE, UNBOUNDED, XI, Window, pack_exponents, window_of

ALONG = np.array([-3, 1] + [0] * (len(XI) - 2))  # from one bit of a run to the next


def starts_of(sizes: np.ndarray | Sequence[int]) -> np.ndarray:
    """Where each part begins, and last where the whole ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


class MilnorRuns:
    """The runs of an algebra, tabulated as far as they are asked for."""

    def __init__(self, algebra: Subalgebra) -> None:
        self._basis = window_of(algebra)
        _, second, *rest = self._basis.high
        bits = WORD.bit_length() - 1
        self.window = Window((0, bits, *(0 for _ in rest)), (UNBOUNDED, max(second, bits), *rest))
        self._starts = starts_of(self.window.dimensions)
        self._exponents = np.zeros((0, len(XI)), np.int32)
        self._packed = pack_exponents(self._exponents)

    def offsets(self, degrees: np.ndarray) -> np.ndarray:
        """Where each generator's words start in a vector, given its operations' degree."""
        return starts_of(self.window.dimensions[degrees])

    def _look_up(self, degrees: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The generator of each word of a vector, and its row in the tables."""
        offsets = self.offsets(degrees)
        generators = np.searchsorted(offsets, words, side="right") - 1
        rows = self._starts[degrees[generators]] + words - offsets[generators]
        if rows.size and rows.max() >= len(self._packed):
            known = np.searchsorted(self._starts, len(self._packed))
            more = range(known, min(degrees[0] + 16, MAX_DEGREE) + 1)
            self._exponents = np.concatenate([self._exponents, *map(self.window.exponents, more)])
            self._packed = pack_exponents(self._exponents)
        return generators, rows

    def records(
        self, degrees: np.ndarray, vectors: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each vector a `Value` and its `Run` records, as lines; and the `starts_of` these."""
        joined, starts = np.concatenate(vectors), starts_of(list(map(len, vectors)))
        places = np.flatnonzero(joined)
        before = np.searchsorted(places, starts)  # how many runs precede each vector
        counts = np.diff(before)
        generators, rows = self._look_up(degrees, places - np.repeat(starts[:-1], counts))
        runs = np.empty((len(places), 4), np.int32)
        runs[:, :2], runs[:, 3] = self._packed[rows], generators
        runs[:, 2] = joined[places].view(np.int32)
        values = np.zeros((len(vectors), 4), np.int32)
        values[:, 0], values[counts > 0, 1] = counts, degrees[generators[before[:-1][counts > 0]]]
        return np.insert(runs, before[:-1], values, axis=0), starts_of(counts + 1)

    def terms(self, degrees: np.ndarray, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The generator and the 9 exponents of each term of a vector."""
        words, bits = np.divmod(
            np.flatnonzero(np.unpackbits(vector.view(np.uint8), bitorder="little")), WORD
        )
        generators, rows = self._look_up(degrees, words)
        return generators, self._exponents[rows] + np.outer(bits, ALONG)

    def is_vector(self, degrees: np.ndarray, vector: np.ndarray) -> bool:
        """Whether all its bits stand for basis elements. Each run's are neighbours."""
        words = np.flatnonzero(vector)
        _, rows = self._look_up(degrees, words)
        present = vector[words]
        ends = (np.frexp(x)[1] - 1 for x in (present, lowest_bit(present)))  # as places
        first = self._exponents[rows]
        return all(self._basis.holds(first + np.outer(bits, ALONG)).all() for bits in ends)

    def vector(self, degrees: np.ndarray, generators: np.ndarray, r: np.ndarray) -> np.ndarray:
        """The converse of `terms`."""
        offsets, bits = self.offsets(degrees), r[:, 1] % WORD
        words = offsets[generators] + self.window.indices(r - np.outer(bits, ALONG))
        vector = np.zeros(offsets[-1], np.uint32)
        np.bitwise_xor.at(vector, words, (1 << bits.astype(np.int64)).astype(np.uint32))
        return vector


runs_of = functools.cache(MilnorRuns)
