"""Vectors of free modules on the host, as one word for each run of basis elements.

At 2, a run is those on one generator whose exponents agree but for r1 and the five low bits of r2.
Bit b of its word has r2 % 32 = b, and Milnor's formula gives a whole word at a time.
At an odd prime, a run is four neighbours on one generator, with a byte for each.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxalg._bits import WORD, ceil_div, lowest_bit
from jaxalg.ext._engine.records import LINE, MEMBER_BITS
from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import (
    UNBOUNDED,
    XI,
    Window,
    pack_exponents,
    pack_terms,
    vectors_at,
    window_of,
)

ALONG = np.array([-3, 1] + [0] * (len(XI) - 2))  # from one bit of a run to the next


def starts_of(sizes: np.ndarray | Sequence[int]) -> np.ndarray:
    """Where each part begins, and last where the whole ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


class Terms(NamedTuple):
    """Those of a vector, with a row of exponents for each."""

    generators: np.ndarray
    exponents: np.ndarray
    coefficients: np.ndarray


class Runs:
    """The runs of an algebra, tabulated as far as they are asked for.

    Most methods take `degrees`: for each generator, that of the operations on it.

    Attributes:
        window: by which a device finds its way in a vector.
        words: how many a generator has in each degree.
        spread: how many words a device has for each of the host's.
        members: how many equations can share their products.
    """

    spread = 1
    members = WORD

    def __init__(self, basis: Window, window: Window, words: np.ndarray) -> None:
        self.window, self.words, self.vectors = window, words, vectors_at(basis.prime)
        self._basis, self._starts = basis, starts_of(words)
        self._exponents = self._tabulate(0)
        self._packed = self._pack(self._exponents)

    def _tabulate(self, degree: int) -> np.ndarray:
        """The exponents of each of its words."""
        raise NotImplementedError

    def _pack(self, exponents: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def places(self, exponents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The word of each basis element among those of its generator, and its first bit."""
        raise NotImplementedError

    def records(
        self, degrees: np.ndarray, vectors: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each vector a `Value` and its entries, as lines; and the `starts_of` these."""
        raise NotImplementedError

    def terms(self, degrees: np.ndarray, vector: np.ndarray) -> Terms:
        raise NotImplementedError

    def is_vector(self, degrees: np.ndarray, vector: np.ndarray) -> bool:
        """Whether all its bits stand for multiples of basis elements."""
        raise NotImplementedError

    def from_device(self, words: np.ndarray) -> np.ndarray:
        """A vector as a device has added it up."""
        return words.copy()

    def offsets(self, degrees: np.ndarray) -> np.ndarray:
        """Where each generator's words start in a vector."""
        return starts_of(self.words[degrees])

    def _look_up(self, degrees: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The generator of each word of a vector, and its row in the tables."""
        offsets = self.offsets(degrees)
        generators = np.searchsorted(offsets, words, side="right") - 1
        rows = (self._starts[degrees] - offsets[:-1])[generators] + words
        if rows.size and rows.max() >= len(self._packed):
            known = np.searchsorted(self._starts, len(self._packed))
            more = range(known, min(degrees[0] + 17, len(self.words)))
            exponents = np.concatenate([self._exponents, *map(self._tabulate, more)])
            self._exponents, self._packed = exponents, self._pack(exponents)
        return generators, rows

    def vector(self, degrees: np.ndarray, terms: Terms) -> np.ndarray:
        """The converse of `terms`."""
        offsets, (words, bits) = self.offsets(degrees), self.places(terms.exponents)
        vector, parts = np.zeros(offsets[-1], np.uint32), terms.coefficients.astype(int) << bits
        np.bitwise_or.at(vector, offsets[terms.generators] + words, parts.astype(np.uint32))
        return vector


class BitRuns(Runs):
    def __init__(self, basis: Window) -> None:
        (_, second, *rest), bits = basis.high, WORD.bit_length() - 1
        window = Window((0, bits, *(0 for _ in rest)), (UNBOUNDED, max(second, bits), *rest))
        super().__init__(basis, window, window.dimensions)

    def _tabulate(self, degree: int) -> np.ndarray:
        return self.window.exponents(degree)

    def _pack(self, exponents: np.ndarray) -> np.ndarray:
        return pack_exponents(exponents)

    def places(self, exponents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bits = exponents[:, 1] % WORD
        return self.window.indices(exponents - np.outer(bits, ALONG)), bits

    def records(
        self, degrees: np.ndarray, vectors: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        joined, starts = np.concatenate(vectors), starts_of(list(map(len, vectors)))
        places = np.flatnonzero(joined)
        before = np.searchsorted(places, starts)  # how many runs precede each vector
        counts = np.diff(before)
        generators, rows = self._look_up(degrees, places - np.repeat(starts[:-1], counts))
        runs = np.empty((len(places), LINE), np.int32)
        runs[:, :2], runs[:, 3] = self._packed[rows], generators
        runs[:, 2] = joined[places].view(np.int32)
        values = np.zeros((len(vectors), LINE), np.int32)
        values[:, 0], values[counts > 0, 1] = counts, degrees[generators[before[:-1][counts > 0]]]
        return np.insert(runs, before[:-1], values, axis=0), starts_of(counts + 1)

    def terms(self, degrees: np.ndarray, vector: np.ndarray) -> Terms:
        words, bits = np.divmod(
            np.flatnonzero(np.unpackbits(vector.view(np.uint8), bitorder="little")), WORD
        )
        generators, rows = self._look_up(degrees, words)
        exponents = self._exponents[rows] + np.outer(bits, ALONG)
        return Terms(generators, exponents, np.ones(len(rows), np.uint8))

    def is_vector(self, degrees: np.ndarray, vector: np.ndarray) -> bool:
        """Each run's basis elements are neighbours."""
        words = np.flatnonzero(vector)
        _, rows = self._look_up(degrees, words)
        present = vector[words]
        ends = (np.frexp(x)[1] - 1 for x in (present, lowest_bit(present)))  # as places
        first = self._exponents[rows]
        return all(self._basis.holds(first + np.outer(bits, ALONG)).all() for bits in ends)


class ByteRuns(Runs):
    """A device has a word for each coefficient, which it reduces only when it reads it."""

    spread = 4
    members = WORD // MEMBER_BITS

    def __init__(self, basis: Window) -> None:
        super().__init__(basis, basis, -(-basis.dimensions // 4))

    def _tabulate(self, degree: int) -> np.ndarray:
        """[words, 4, parts], with -1 past the last element."""
        rows = self.window.exponents(degree).astype(np.int16)
        padded = np.pad(rows, [(0, -len(rows) % 4), (0, 0)], constant_values=-1)
        return padded.reshape(ceil_div(len(rows), 4), 4, rows.shape[1])

    def _pack(self, exponents: np.ndarray) -> np.ndarray:
        return pack_terms(exponents)

    def places(self, exponents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        indices = self.window.indices(exponents)
        return indices >> 2, 8 * (indices & 3)

    def _entries(self, degrees: np.ndarray, vector: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each term its generator, its place in the flattened tables, and its coefficient."""
        places = np.flatnonzero((octets := vector.view(np.uint8)) > 0)
        generators, rows = self._look_up(degrees, places >> 2)
        return generators, 4 * rows + (places & 3), octets[places]

    def records(
        self, degrees: np.ndarray, vectors: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        values = [self._value(*self._entries(degrees, vector)) for vector in vectors]
        return np.concatenate(values), starts_of(list(map(len, values)))

    def _value(self, generators: np.ndarray, rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
        qs, r = np.take(self._packed.reshape(-1, 2), rows, axis=0).T
        order, sizes = np.argsort(qs.astype(np.uint8), kind="stable"), np.bincount(qs)
        lines = np.zeros((1 + len(rows), LINE), np.int32)
        lines[0, 0], lines[1:, 3] = len(rows), np.repeat(np.cumsum(sizes), sizes)
        for k, field in enumerate([r, qs | (factors.astype(np.int32) << 8), generators]):
            lines[1:, k] = field[order]
        return lines

    def terms(self, degrees: np.ndarray, vector: np.ndarray) -> Terms:
        generators, rows, coefficients = self._entries(degrees, vector)
        exponents = self._exponents[rows >> 2, rows & 3].astype(np.int32)
        return Terms(generators, exponents, coefficients)

    def is_vector(self, degrees: np.ndarray, vector: np.ndarray) -> bool:
        _, rows, coefficients = self._entries(degrees, vector)
        are_elements = self._exponents[rows >> 2, rows & 3, 0] >= 0
        return bool((are_elements & (coefficients < self.vectors.prime)).all())

    def from_device(self, words: np.ndarray) -> np.ndarray:
        return words.astype(np.uint8).view(np.uint32)


@functools.cache
def runs_of(algebra: Subalgebra) -> Runs:
    return (BitRuns if algebra.prime == 2 else ByteRuns)(window_of(algebra))
