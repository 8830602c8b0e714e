"""The parts of the Milnor basis that are cut out by the bits of the exponents."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from jaxalg.steenrod._core.basis import MAX_DEGREE, XI, padded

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
        """The converse of `exponents`, for any degrees and leading axes.

        The elements before Sq(R) that first differ from it in r_k, reading from the right, have a
        smaller r_k. Those with no smaller r_k are, less that many parts, all the elements of a
        lower degree. So each k adds a difference of two counts. `packed.rank` is this on a device.
        """
        degrees = np.cumsum(exponents * np.array(XI), axis=-1)
        table, k = counts(self)[1], np.arange(1, len(XI))
        return (table[k, degrees[..., 1:]] - table[k, degrees[..., :-1]]).sum(axis=-1)

    def place(self, r: Sequence[int]) -> int:
        """`indices` for one element."""
        return int(self.indices(np.array(padded(r))))

    def holds(self, exponents: np.ndarray) -> np.ndarray:
        """For each row of 9 exponents, whether it lies in the window."""
        allowed_bits = 2 ** np.array(self.high) - 2 ** np.array(self.low)
        return ~(exponents & ~allowed_bits).any(axis=-1)

    def contains(self, r: Sequence[int]) -> bool:
        """`holds` for one element."""
        return all(x < 2**high and x % 2**low == 0 for x, low, high in zip(r, *self, strict=False))

    @property
    def dimensions(self) -> np.ndarray:
        """In each degree."""
        return counts(self)[0][-1]


@functools.cache
def counts(window: Window) -> tuple[np.ndarray, np.ndarray]:
    """[k, d]: its elements of degree d with k + 1 exponents; and the same if the last is unbounded.

    An element's index is a sum of differences of the second table, as `Window.indices` explains.
    """
    bounded, unbounded = np.zeros((2, len(XI), MAX_DEGREE + 1), np.int32)
    before = np.eye(1, MAX_DEGREE + 1, dtype=np.int32)[0]
    for k, (xi, low, high) in enumerate(zip(XI, *window, strict=True)):
        step, limit = xi << low, xi << high
        rows = np.pad(before, (0, -len(before) % step))
        bounded[k] = unbounded[k] = rows.reshape(-1, step).cumsum(axis=0).ravel()[: len(before)]
        bounded[k, limit:] -= unbounded[k, :-limit]
        before = bounded[k]
    return bounded, unbounded


WHOLE_BASIS = Window((0,) * len(XI), (UNBOUNDED,) * len(XI))


class HasProfile(Protocol):
    """A `steenrod.Subalgebra`."""

    @property
    def profile(self) -> tuple[int, ...]: ...

    @property
    def truncated(self) -> bool: ...


def window_of(algebra: HasProfile) -> Window:
    """A subalgebra's basis. Two that agree through degree 511 have equal windows."""
    return _window(algebra.profile, algebra.truncated)


@functools.cache
def _window(profile: tuple[int, ...], truncated: bool) -> Window:
    rest = (0 if truncated else UNBOUNDED,) * len(XI)
    high = (min(p, UNBOUNDED - k) for k, p in enumerate((profile + rest)[: len(XI)]))
    return Window((0,) * len(XI), tuple(high))
