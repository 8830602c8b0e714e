"""Unranking, of ranks in a run, as a sweep meets them, and of random ones."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks import cupy_peer
from benchmarks.timer import BYTES_PER_SECOND, Case
from jaxalg.combinatorics import Combinations, Product

ANCHOR = "CuPy on an H100"
VALUES = np.array([-2, -1, 1, 2], np.float32)


def _combinations(order: str, ranks: np.ndarray, anchor: float | None) -> Case:
    n, k = 512, 6
    later = np.array([[math.comb(n - 1 - x, k - i) for x in range(n)] for i in range(k)])

    def is_right(items: np.ndarray) -> bool:
        ranked = math.comb(n, k) - 1 - sum(later[i, items[:, i]] for i in range(k))
        return items.min() >= 0 and (np.diff(items) > 0).all() and np.array_equal(ranked, ranks)

    name = f"`Combinations(512, 6)`, 2^{ranks.size.bit_length() - 1} ranks {order}"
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
    half = np.array(list(itertools.product(VALUES, repeat=repeat // 2)))
    ranks = np.arange(4**repeat, dtype=np.uint32)

    def is_right(items: np.ndarray) -> bool:
        square = items.reshape(len(half), len(half), 2, -1)
        return (square[:, :, 0] == half[:, None]).all() and (square[:, :, 1] == half[None]).all()

    floor = ranks.size * (4 + 4 * repeat) / BYTES_PER_SECOND
    name = f"`Product` of 4 values, all 4^{repeat} ranks"
    return Case(
        name,
        Product.unrank,
        (Product(VALUES, repeat), ranks),
        is_right,
        ranks.size,
        "items",
        floor,
        anchor,
        ANCHOR,
    )


def _as_batch(case: Case, peers: Callable[[], dict[str, float]]) -> Case:
    """The same run of ranks, which now are not read but counted from the first."""
    space, ranks = case.args
    return case._replace(
        name=f"{case.name}, by `batch`",
        f=lambda space, start: space.batch(start, len(ranks)).items,
        args=(space, ranks[0]),
        floor_seconds=case.floor_seconds - ranks.nbytes / BYTES_PER_SECOND,
        peers=lambda *_: peers(),
    )


def cases(full: bool) -> Iterator[Case]:
    count, size, repeat = 2**24 if full else 2**20, math.comb(512, 6), 12 if full else 10
    subsets = _combinations("in a run", size // 3 + np.arange(count), 0.90e-3 if full else None)
    yield subsets._replace(anchor=None)  # the peer counts its own ranks, as `batch` does
    yield _as_batch(subsets, lambda: cupy_peer.combinations(512, 6, count))
    yield _combinations("at random", np.random.default_rng(0).integers(0, size, count), None)
    tuples = _product(repeat, 2.41e-3 if full else None)
    yield tuples._replace(anchor=None)
    yield _as_batch(tuples, lambda: cupy_peer.product(VALUES, repeat))
