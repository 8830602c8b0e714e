"""M4RI as a peer on CPU, where it is installed. Debian's package is libm4ri-dev."""

import ctypes
import ctypes.util
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.timer import SAMPLES
from jaxalg import gf2

LIBRARY = ctypes.util.find_library("m4ri")
Matrix = ctypes.c_void_p


@functools.cache
def _function(name: str, result: Any = Matrix) -> Any:
    function = getattr(ctypes.CDLL(LIBRARY), name)
    function.restype = result
    return function


def _load(a: gf2.BitMatrix) -> Matrix:
    """For a multiple of 64 columns. A callback works whatever this version's layout."""
    words = iter(np.asarray(a.words).view(np.uint64).ravel().tolist())
    source = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)(lambda _: next(words))
    matrix = Matrix(_function("mzd_init")(*a.shape))
    _function("mzd_randomize_custom", None)(matrix, source, None)
    return matrix


def _seconds(overwrite: Callable[[Matrix], Any], start: Matrix, expected: Matrix) -> float:
    samples = []
    for _ in range(SAMPLES):
        matrix = Matrix(_function("mzd_copy")(None, start))
        begin = time.perf_counter()
        overwrite(matrix)
        samples.append(time.perf_counter() - begin)
        if not _function("mzd_equal", ctypes.c_int)(matrix, expected):
            raise SystemExit("M4RI and jaxalg disagree")
        _function("mzd_free", None)(matrix)
    return statistics.median(samples)


def product(a: gf2.BitMatrix, b: gf2.BitMatrix) -> dict[str, float]:
    left, right, expected = map(_load, (a, b, a @ b))
    return {
        "M4RI's `mzd_mul`": _seconds(
            lambda c: _function("mzd_mul")(c, left, right, 0), expected, expected
        )
    }


def rref(a: gf2.BitMatrix) -> dict[str, float]:
    start, expected = map(_load, (a, gf2.rref(a).matrix))
    return {
        "M4RI's `mzd_echelonize`": _seconds(
            lambda m: _function("mzd_echelonize")(m, 1), start, expected
        ),
        "M4RI's `mzd_echelonize_m4ri`": _seconds(
            lambda m: _function("mzd_echelonize_m4ri")(m, 1, 0), start, expected
        ),
    }
