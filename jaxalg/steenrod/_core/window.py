"""The parts of the Milnor basis that are cut out by the digits of the exponents, and their order.

Basis elements are sorted by their reversed exponents, so an index is a sum of counts of partitions.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from jaxalg.steenrod._core.basis import (
    Exponents,
    degree_of,
    joined,
    padded,
    parts_at,
    q_exponents,
    trimmed,
)

UNBOUNDED = 9  # digits, which no exponent has more of


class Window(NamedTuple):
    """The elements whose exponent k is a multiple of radix**low[k], and less than radix**high[k].

    They are in the order of the whole basis. Both tuples have an entry for each of the `Parts`.
    """

    low: tuple[int, ...]
    high: tuple[int, ...]
    prime: int = 2

    @property
    def steps(self) -> np.ndarray:
        return _powers(self.low, self.prime)

    @property
    def limits(self) -> np.ndarray:
        return _powers(self.high, self.prime)

    @property
    def is_whole(self) -> bool:
        return self == whole_basis(self.prime)

    @property
    def dimensions(self) -> np.ndarray:
        """In each degree."""
        return counts(self)[0][-1]

    def exponents(self, degree: int) -> np.ndarray:
        """[dimension, parts]: its basis in a degree."""
        sizes, bounded = parts_at(self.prime).degrees, counts(self)[0]
        rows = np.zeros((int(self.dimensions[degree] > 0), len(sizes)), np.int32)
        rows[:, 0] = degree  # what the other exponents leave, since the first counts ones
        for k in (k for k in reversed(range(1, len(sizes))) if sizes[k] <= degree):
            choices = np.minimum(rows[:, 0] // sizes[k], self.limits[k] - 1) // self.steps[k] + 1
            rows = np.repeat(rows, choices, axis=0)
            turn = np.arange(len(rows)) - np.repeat(np.cumsum(choices) - choices, choices)
            rows[:, k] = turn * self.steps[k]
            rows[:, 0] -= rows[:, k] * sizes[k]
            rows = rows[bounded[k - 1, rows[:, 0]] > 0]
        return rows

    def at(self, degree: int, indices: Sequence[int] | np.ndarray) -> list[Exponents]:
        """Its elements at some places of a degree, without trailing zeros."""
        sizes, bounded = parts_at(self.prime).degrees, counts(self)[0]
        exponents = np.zeros((len(indices), len(sizes)), np.int32)
        indices, left = np.array(indices, int), np.full(len(indices), degree)
        for k in reversed(range(1, len(sizes))):
            later = np.arange(len(indices))
            while (later := later[indices[later] >= bounded[k - 1, left[later]]]).size:
                indices[later] -= bounded[k - 1, left[later]]
                left[later] -= sizes[k] * self.steps[k]
                exponents[later, k] += self.steps[k]
        exponents[:, 0] = left
        return trimmed(exponents)

    def indices(self, exponents: np.ndarray) -> np.ndarray:
        """The converse of `exponents`, for any degrees and leading axes.

        The elements before Sq(R) that first differ from it in r_k, reading from the right, have a
        smaller r_k. Those with no smaller r_k are, less that many parts, all the elements of a
        lower degree. So each k adds a difference of two counts. `packed.rank` is this on a device.
        """
        degrees = np.cumsum(exponents * np.array(parts_at(self.prime).degrees), axis=-1)
        table, k = counts(self)[1], np.arange(1, len(self.low))
        return (table[k, degrees[..., 1:]] - table[k, degrees[..., :-1]]).sum(axis=-1)

    def place(self, r: Sequence[int]) -> int:
        """`indices` for one element."""
        return int(self.indices(np.array(padded(r, self.prime))))

    def holds(self, exponents: np.ndarray) -> np.ndarray:
        """For each row of exponents, whether it lies in the window."""
        inside = (exponents >= 0) & (exponents < self.limits)
        return (inside & (exponents % self.steps == 0) if any(self.low) else inside).all(axis=-1)

    def contains(self, r: Sequence[int]) -> bool:
        """`holds` for one element."""
        return bool(self.holds(np.array(padded(r, self.prime))))


@functools.cache
def _powers(digits: tuple[int, ...], prime: int) -> np.ndarray:
    return np.array(parts_at(prime).radices) ** np.array(digits)


@functools.cache
def counts(window: Window) -> tuple[np.ndarray, np.ndarray]:
    """[k, d]: its elements of degree d with k + 1 exponents; and the same if the last is unbounded.

    An element's index is a sum of differences of the second table, as `Window.indices` explains.
    """
    parts = parts_at(window.prime)
    size = parts.max_degree + 1
    bounded, unbounded = np.zeros((2, len(parts.degrees), size), np.int32)
    before = np.eye(1, size, dtype=np.int32)[0]
    for k, degree in enumerate(parts.degrees):
        step, limit = (min(degree * int(x[k]), size) for x in (window.steps, window.limits))
        rows = np.pad(before, (0, -size % step))
        bounded[k] = unbounded[k] = rows.reshape(-1, step).cumsum(axis=0).ravel()[:size]
        bounded[k, limit:] -= unbounded[k, :-limit]
        before = bounded[k]
    return bounded, unbounded


@functools.cache
def generators_of(window: Window) -> list[Exponents]:
    """Those of a subalgebra, by degree: its Q_k and P^s_t that are no commutator of two others."""
    prime, count = window.prime, parts_at(window.prime).qs
    has_q, p = window.high[:count], (0, *window.high[count:])
    found = [
        joined((), (*[0] * (t - 1), prime**s), prime)
        for t in range(1, len(p))
        for s in range(p[t])
        if not any(s + i < p[t - i] and s < p[i] for i in range(1, t))
    ]
    found += [
        q_exponents(k, prime)
        for k in range(count)
        if has_q[k] and not any(has_q[i] and i < p[k - i] for i in range(k))
    ]
    return sorted(found, key=lambda r: degree_of(r, prime))


class HasProfile(Protocol):
    """A `steenrod.Subalgebra`."""

    @property
    def profile(self) -> tuple[int, ...]: ...

    @property
    def truncated(self) -> bool: ...

    @property
    def prime(self) -> int: ...

    @property
    def qs(self) -> tuple[int, ...]: ...


def window_of(algebra: HasProfile) -> Window:
    """A subalgebra's basis. Two that agree through the last degree have equal windows."""
    return _window(algebra.profile, algebra.truncated, algebra.prime, algebra.qs)


@functools.cache
def whole_basis(prime: int) -> Window:
    return _window((), False, prime, tuple(range(parts_at(prime).qs)))


@functools.cache
def _window(profile: tuple[int, ...], truncated: bool, prime: int, qs: tuple[int, ...]) -> Window:
    parts, rest = parts_at(prime), itertools.repeat(0 if truncated else UNBOUNDED)
    wanted = itertools.chain((int(k in qs) for k in range(parts.qs)), profile, rest)
    high = tuple(
        sum(degree * radix**k <= parts.max_degree for k in range(digits))
        for degree, radix, digits in zip(parts.degrees, parts.radices, wanted, strict=False)
    )
    return Window((0,) * len(high), high, prime)


WHOLE_BASIS = whole_basis(2)
