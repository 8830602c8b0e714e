"""The parts of the Milnor basis that are cut out by the bits of the exponents."""

import functools
from typing import NamedTuple

import numpy as np

from jaxalg.steenrod._basis import MAX_DEGREE, XI

UNBOUNDED = MAX_DEGREE.bit_length()


class Window(NamedTuple):
    """The Sq(r1, r2, ...) in which r_k is a multiple of 2**low[k] and less than 2**high[k].

    They are in the order of the whole basis. Both tuples have an entry for each of `XI`.
    """

    low: tuple[int, ...]
    high: tuple[int, ...]

    def exponents(self, degree: int) -> np.ndarray:
        """[dimension, 9]: its basis in a degree."""
        rows = np.zeros((1, len(XI)), np.int32)
        rows[0, 0] = degree  # what the other exponents leave
        for k in reversed(range(1, len(XI))):
            choices = (np.minimum(rows[:, 0] // XI[k], 2 ** self.high[k] - 1) >> self.low[k]) + 1
            rows = np.repeat(rows, choices, axis=0)
            turn = np.arange(len(rows)) - np.repeat(np.cumsum(choices) - choices, choices)
            rows[:, k] = turn << self.low[k]
            rows[:, 0] -= rows[:, k] * XI[k]
        return rows[self.holds(rows)]

    def indices(self, exponents: np.ndarray) -> np.ndarray:
        """The converse of `exponents`, for any degrees and leading axes."""
        degrees = np.cumsum(exponents * np.array(XI), axis=-1)
        table, k = counts(self)[1], np.arange(1, len(XI))
        return (table[k, degrees[..., 1:]] - table[k, degrees[..., :-1]]).sum(axis=-1)

    def holds(self, exponents: np.ndarray) -> np.ndarray:
        return ~(exponents & ~(2 ** np.array(self.high) - 2 ** np.array(self.low))).any(axis=-1)

    @property
    def dimensions(self) -> np.ndarray:
        """In each degree."""
        return counts(self)[0][-1]


@functools.cache
def counts(window: Window) -> tuple[np.ndarray, np.ndarray]:
    """[k, d]: its elements of degree d with k + 1 exponents; and the same if the last is unbounded.

    An element's index is a sum of differences of the second table, as in `index_of`.
    """
    bounded, unbounded = np.zeros((2, len(XI), MAX_DEGREE + 1), np.int32)
    before = np.eye(1, MAX_DEGREE + 1, dtype=np.int32)[0]
    for k, (xi, low, high) in enumerate(zip(XI, *window, strict=True)):
        step, limit = xi << low, xi << high
        padded = np.pad(before, (0, -len(before) % step))
        bounded[k] = unbounded[k] = padded.reshape(-1, step).cumsum(axis=0).ravel()[: len(before)]
        bounded[k, limit:] -= unbounded[k, :-limit]
        before = bounded[k]
    return bounded, unbounded
