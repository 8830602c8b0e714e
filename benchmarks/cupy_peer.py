"""Times `kernel_babai.py`, the CuPy kernels of ePrint 2025/1990, if its path has been given."""

import math
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timer import median_seconds

NAME = "CuPy"

_peer: dict[str, Any] = {}


def load(path: Path) -> None:
    _peer.update(runpy.run_path(str(path)))


def _seconds(f: Callable[[], Any]) -> dict[str, float]:
    device = _peer["cp"].cuda.Device()
    seconds = median_seconds(lambda: (f(), device.synchronize()))
    _peer["cp"].get_default_memory_pool().free_all_blocks()
    return {NAME: seconds}


def combinations(n: int, k: int, count: int) -> dict[str, float]:
    if not _peer:
        return {}
    binomials = [[math.comb(i, j) for j in range(k + 1)] for i in range(n + 1)]
    table = _peer["cp"].asarray(np.array(binomials, np.uint64))  # its own is a column short
    return _seconds(lambda: next(_peer["guess_batches_gpu"](n, k, count, table)))


def product(values: np.ndarray, repeat: int) -> dict[str, float]:
    if not _peer:
        return {}
    resident, count = _peer["cp"].asarray(values), len(values) ** repeat
    return _seconds(lambda: next(_peer["value_batches_fp32_gpu"](resident, repeat, count)))


def babai(r: np.ndarray, targets: np.ndarray, q: np.ndarray) -> dict[str, float]:
    """In C order, its faster one. It works in place, and its work does not depend on the values."""
    if not _peer:
        return {}
    cp, ranges = _peer["cp"], _peer["__babai_ranges"](len(r))
    upper, projected = (cp.asarray(np.ascontiguousarray(x)) for x in (r, q.T @ targets.T))
    diagonal = upper.diagonal().copy()
    args = upper, projected, cp.empty_like(projected), ranges, diagonal, 1 / diagonal
    return _seconds(lambda: _peer["nearest_plane_gpu"](*args))
