"""Barycentric opening of a resident low-degree extension, weights and inversions included."""

import functools
from collections.abc import Iterator

import numpy as np

from benchmarks.timer import BYTES_PER_SECOND, Case
from jaxalg import stark
from tests.oracles import P, coset, cubic_power


def cases(full: bool) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    log_n, columns, stride = (20 if full else 16), 64, 2
    n, shifts, z = (
        2**log_n,
        rng.integers(0, P, columns, np.uint64),
        rng.integers(0, P, 3, np.uint64).tolist(),
    )
    # Column c is (x + shifts[c])**(n - 1): dense, and known anywhere.
    evals = (stark.Goldilocks(np.array(coset(n * stride, 3), np.uint64)) + shifts[:, None]) ** (
        n - 1
    )
    expected = [cubic_power([z[0] + shift, *z[1:]], n - 1) for shift in shifts.tolist()]
    yield Case(
        f"stark.barycentric, 2^{log_n} x {columns}, stride {stride}",
        functools.partial(stark.barycentric, stride=stride),
        (evals, stark.Ext3(z)),
        lambda values: values.to_numpy().tolist() == expected,
        n * columns,
        "values",
        8 * n * stride * columns / BYTES_PER_SECOND,
        0.59e-3 if full else None,
        "plain CUDA on an H100, with the inverses given",
    )
