"""The Milnor basis of each degree, and its order.

Sq(r1, r2, ...) is a partition of its degree with r_k parts of size 2**k - 1. Basis elements are
sorted by their reversed exponents, so an index is a sum of counts of partitions.
"""

import functools
from collections.abc import Sequence

import numpy as np

from jaxalg._checks import static_int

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


def dimension(degree: int) -> int:
    """The number of basis elements of a degree.

    >>> dimension(100)
    1189
    """
    return int(partition_counts(XI)[-1, static_int("degree", degree, 0, MAX_DEGREE)])


def index(r: Sequence[int]) -> int:
    """The place of Sq(*r) in the basis of its degree.

    >>> index((4, 2))
    2
    """
    exponents = [static_int("an exponent of Sq", e) for e in r]
    static_int("the degree of Sq", degree_of(exponents), 0, MAX_DEGREE)
    return index_of(exponents)


def degree_of(exponents: Sequence[int]) -> int:
    return sum(r * (2**k - 1) for k, r in enumerate(exponents, 1))


def index_of(exponents: Sequence[int]) -> int:
    counts, degree, index = partition_counts(XI), degree_of(exponents), 0
    for k in reversed(range(1, min(len(exponents), len(XI)))):
        rest = degree - exponents[k] * XI[k]
        index, degree = index + int(counts[k, degree] - counts[k, rest]), rest
    return index


def exponents_at(degree: int, indices: np.ndarray) -> list[Exponents]:
    """The inverse of `index_of`, without trailing zeros."""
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


def trimmed(exponents: np.ndarray) -> list[Exponents]:
    """Rows of 9 exponents as tuples without trailing zeros."""
    lengths = np.max((exponents > 0) * np.arange(1, len(XI) + 1)[None], axis=1)
    return [tuple(r[:n]) for r, n in zip(exponents.tolist(), lengths.tolist(), strict=True)]


def basis(degree: int) -> list[Exponents]:
    """The exponents of the Milnor basis of a degree, in the order of an `Element`'s bits.

    This is a host step. The order is that of the `sseq` library, and the reverse of Sage's.

    >>> basis(10)
    [(10,), (7, 1), (4, 2), (1, 3), (3, 0, 1), (0, 1, 1)]
    """
    degree = static_int("degree", degree, 0, MAX_DEGREE)
    return exponents_at(degree, np.arange(dimension(degree)))
