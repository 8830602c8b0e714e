"""The Milnor basis of each degree, and its order.

Sq(r1, r2, ...) is a partition of its degree with r_k parts of size 2**k - 1. Basis elements are
sorted by their reversed exponents, so an index is a sum of counts of partitions.
"""

import functools
from collections.abc import Sequence

import numpy as np

MAX_DEGREE = 511
XI = tuple(2**k - 1 for k in range(1, 10))  # the degree that each exponent counts

Exponents = tuple[int, ...]


@functools.cache
def partition_counts(parts: tuple[int, ...]) -> np.ndarray:
    """[k, d]: in how many ways d is a sum of the first k + 1 `parts`, the first of which is 1."""
    table = np.ones((len(parts), MAX_DEGREE + 1), np.int32)
    for k in range(1, len(parts)):
        for residue in range(parts[k]):
            table[k, residue :: parts[k]] = np.cumsum(table[k - 1, residue :: parts[k]])
    return table


def degree_of(exponents: Sequence[int]) -> int:
    return sum(r * (2**k - 1) for k, r in enumerate(exponents, 1))


def exponents_at(degree: int, indices: np.ndarray) -> list[Exponents]:
    """The basis elements at some places of a degree, without trailing zeros."""
    counts = partition_counts(XI)
    exponents = np.zeros((len(indices), len(XI)), np.int32)
    indices, left = indices.copy(), np.full(len(indices), degree)
    for k in reversed(range(1, len(XI))):
        later = np.arange(len(indices))
        while (later := later[indices[later] >= counts[k - 1, left[later]]]).size:
            indices[later] -= counts[k - 1, left[later]]
            left[later] -= XI[k]
            exponents[later, k] += 1
    exponents[:, 0] = left
    return trimmed(exponents)


def padded(exponents: Sequence[int]) -> Exponents:
    """With zeros added or dropped at the end, so that there are 9."""
    return (*exponents, *[0] * len(XI))[: len(XI)]


def trimmed(exponents: np.ndarray) -> list[Exponents]:
    """Rows of 9 exponents as tuples without trailing zeros."""
    lengths = np.max((exponents > 0) * np.arange(1, len(XI) + 1)[None], axis=1)
    return [tuple(r[:n]) for r, n in zip(exponents.tolist(), lengths.tolist(), strict=True)]
