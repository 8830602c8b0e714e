"""Vectors modulo a prime, with their entries packed: a bit each at 2, and else a byte each.

Arrays hold them in uint32 words, and host steps in one Python integer.
"""

import functools
import operator
from collections.abc import Callable, Iterable

import jax
import numpy as np

from jaxalg._bits import WORD, ceil_div, low_ones
from jaxalg._types import Array

LOWEST_BITS = 0x01010101  # of a word's bytes


def add_words(a: Array, b: Array, prime: Array | int) -> Array:
    """At an odd prime. Adding 128 - p sets the top bit of each byte that has reached p."""
    total = a + b
    return total - prime * (((total + (128 - prime) * LOWEST_BITS) >> 7) & LOWEST_BITS)


def to_words(integer: int, words: int) -> np.ndarray:
    return np.frombuffer(integer.to_bytes(4 * words, "little"), "<u4")


def to_integer(words: jax.Array | np.ndarray) -> int:
    return int.from_bytes(np.asarray(words, "<u4").tobytes(), "little")


def _bytes_of(vector: int) -> bytes:
    return vector.to_bytes(ceil_div(vector.bit_length(), 8), "little")


class Vectors:
    """The arithmetic of those at one prime."""

    def __init__(self, prime: int) -> None:
        self.prime, self.bits = prime, 1 if prime == 2 else 8
        self.per_word = WORD // self.bits
        self._multiples = [bytes(c * x % prime for x in range(256)) for c in range(prime)]
        self.add: Callable[[int, int], int] = operator.xor if prime == 2 else self._add_bytes

    def _add_bytes(self, a: int, b: int) -> int:
        return self.scale(a + b, 1)

    def scale(self, vector: int, factor: int) -> int:
        if self.prime == 2:
            return vector if factor % 2 else 0
        return int.from_bytes(
            _bytes_of(vector).translate(self._multiples[factor % self.prime]), "little"
        )

    def subtract(self, a: int, b: int) -> int:
        return self.add(a, self.scale(b, -1))

    def total(self, vectors: Iterable[int]) -> int:
        return functools.reduce(self.add, vectors, 0)

    def moved(self, vector: int, places: int) -> int:
        """With so many zeros before it."""
        return vector << (self.bits * places)

    def unit(self, place: int) -> int:
        return self.moved(1, place)

    def mask(self, width: int) -> int:
        """All the bits of so many entries."""
        return low_ones(self.bits * width)

    def entries(self, vector: int) -> dict[int, int]:
        """Those that are not zero, by their places in ascending order."""
        (row,) = self.unpack([vector], ceil_div(vector.bit_length(), self.bits))
        places = np.flatnonzero(row)
        return dict(zip(places.tolist(), row[places].tolist(), strict=True))

    def pack(self, rows: np.ndarray) -> list[int]:
        octets = np.packbits(rows, axis=1, bitorder="little") if self.prime == 2 else rows
        return [int.from_bytes(row.tobytes(), "little") for row in octets.astype(np.uint8)]

    def unpack(self, vectors: list[int], width: int) -> np.ndarray:
        """As rows of uint8."""
        size = ceil_div(self.bits * width, 8)
        data = np.frombuffer(
            bytearray().join(x.to_bytes(size, "little") for x in vectors), np.uint8
        )
        octets = data.reshape(len(vectors), size)
        if self.prime == 2:
            return np.unpackbits(octets, axis=1, count=width, bitorder="little")
        return octets

    def reduced(self, integers: np.ndarray) -> np.ndarray:
        """Any array of integers, as uint8 residues."""
        return (integers % self.prime).astype(np.uint8)

    def matmul(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Of arrays of residues. Bytes would wrap around, which only keeps parities."""
        return self.reduced(a @ b if self.prime == 2 else a.astype(np.int32) @ b)

    def combine_words(self, a: Array, b: Array, factor: int = 1) -> Array:
        """a + factor * b, for arrays of words."""
        factor %= self.prime
        if self.prime == 2:
            return a ^ b if factor else a
        for k in range(factor.bit_length()):
            b = add_words(b, b, self.prime) if k else b
            a = add_words(a, b, self.prime) if factor >> k & 1 else a
        return a


vectors_at = functools.cache(Vectors)
