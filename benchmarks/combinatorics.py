"""Unranking, of ranks in a run, as a sweep meets them, and of random ones."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from benchmarks.timer import BYTES_PER_SECOND, Case
from jaxalg.combinatorics import Combinations, Product

ANCHOR = "the CuPy kernels of ePrint 2025/1990 on an H100"


def _combinations(order: str, ranks: np.ndarray, anchor: float | None) -> Case:
    n, k = 512, 6
    later = np.array([[math.comb(n - 1 - x, k - i) for x in range(n)] for i in range(k)])

    def is_right(items: np.ndarray) -> bool:
        ranked = math.comb(n, k) - 1 - sum(later[i, items[:, i]] for i in range(k))
        return items.min() >= 0 and (np.diff(items) > 0).all() and np.array_equal(ranked, ranks)

    name = f"Combinations(512, 6), 2^{ranks.size.bit_length() - 1} ranks, {order}"
    floor = ranks.size * (8 + 4 * k) / BYTES_PER_SECOND
    return Case(
        name,
        Combinations.unrank,
        (Combinations(n, k), ranks),
        is_right,
        ranks.size,
        "items",
        floor,
        anchor,
        ANCHOR,
    )


def _product(repeat: int, anchor: float | None) -> Case:
    values = np.array([-2, -1, 1, 2], np.float32)
    half = np.array(list(itertools.product(values, repeat=repeat // 2)))
    ranks = np.arange(4**repeat, dtype=np.uint32)

    def is_right(items: np.ndarray) -> bool:
        square = items.reshape(len(half), len(half), 2, -1)
        return (square[:, :, 0] == half[:, None]).all() and (square[:, :, 1] == half[None]).all()

    floor = ranks.size * (4 + 4 * repeat) / BYTES_PER_SECOND
    name = f"Product of 4 values, all 4^{repeat} ranks"
    return Case(
        name,
        Product.unrank,
        (Product(values, repeat), ranks),
        is_right,
        ranks.size,
        "items",
        floor,
        anchor,
        ANCHOR,
    )


def cases(full: bool) -> Iterator[Case]:
    count, size = 2**24 if full else 2**20, math.comb(512, 6)
    yield _combinations("in a run", size // 3 + np.arange(count), 0.90e-3 if full else None)
    yield _combinations("random", np.random.default_rng(0).integers(0, size, count), None)
    yield _product(12, 2.41e-3) if full else _product(10, None)
