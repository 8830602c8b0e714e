"""Milnor's formula in NumPy, for products so small that a kernel would not repay its compiling."""

import itertools
import math

import numpy as np

from jaxalg._bits import pack_host_bits, unpack_host_bits
from jaxalg.steenrod._core.basis import XI, Exponents
from jaxalg.steenrod._core.window import WHOLE_BASIS

MOST_PAIRS = 64  # of terms
MOST_MATRICES = 2**14


def small_product(a: np.ndarray, b: np.ndarray, left: int, right: int) -> np.ndarray | None:
    """The words of a product, from those of factors of two degrees. None if it is not small."""
    lefts = np.flatnonzero(unpack_host_bits(a, WHOLE_BASIS.dimensions[left]))
    rights = np.flatnonzero(unpack_host_bits(b, WHOLE_BASIS.dimensions[right]))
    if max(len(lefts), 1) * max(len(rights), 1) > MOST_PAIRS:
        return None
    pairs = list(itertools.product(WHOLE_BASIS.at(left, lefts), WHOLE_BASIS.at(right, rights)))
    if sum(math.prod(_choices(r, s)) for r, s in pairs) > MOST_MATRICES:
        return None
    counts = np.zeros(WHOLE_BASIS.dimensions[left + right], int)
    for r, s in pairs:
        np.add.at(counts, WHOLE_BASIS.indices(_terms(r, s)), 1)
    return pack_host_bits(counts & 1)


def _choices(r: Exponents, s: Exponents) -> list[int]:
    """How many values each x[i, j] with i, j >= 1 can take, row by row."""
    return [min(weight >> j, total) + 1 for weight in r for j, total in enumerate(s, 1)]


def _terms(r: Exponents, s: Exponents) -> np.ndarray:
    """The exponents that each admissible matrix of Sq(r) Sq(s) gives."""
    choices = np.array(_choices(r, s), int)
    count = choices.prod()
    inner = np.arange(count)[:, None] // (np.cumprod(choices) // choices) % choices
    inner = inner.reshape(count, len(r), len(s))
    x = np.zeros((count, len(r) + 1, len(s) + 1), int)
    x[:, 1:, 1:] = inner
    x[:, 1:, 0] = np.array(r, int) - (inner << np.arange(1, len(s) + 1)).sum(axis=2)
    x[:, 0, 1:] = np.array(s, int) - inner.sum(axis=1)
    x = x[(x >= 0).all(axis=(1, 2))]
    # The entries of an antidiagonal share no bit just if their sum is their OR.
    sums, ors = np.zeros((2, len(x), 2 * len(XI) + 1), int)
    for i in range(len(r) + 1):
        sums[:, i : i + len(s) + 1] += x[:, i]
        ors[:, i : i + len(s) + 1] |= x[:, i]
    return sums[(sums == ors).all(axis=1), 1 : len(XI) + 1]
