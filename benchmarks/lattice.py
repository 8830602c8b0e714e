"""Babai from raw targets with all outputs, and its recurrence alone, as the anchor runs it."""

from collections.abc import Iterator

import numpy as np

from benchmarks.timer import BYTES_PER_SECOND, FLOAT64_OPS_PER_SECOND, Case
from jaxalg import lattice
from jaxalg.lattice._nearest_plane import nearest_plane

ANCHORS = {(64, 2**20): 7.0e-3, (128, 2**20): 14.2e-3, (256, 2**18): 26.8e-3, (1024, 2**16): 102e-3}
ANCHOR = "the CuPy kernel of ePrint 2025/1990 on an H100, on projected targets"
CHECKED = 512  # targets, spread over the batch


def _recurrence(mu: np.ndarray, y: np.ndarray) -> np.ndarray:
    c = np.zeros_like(y)
    for j in reversed(range(len(mu))):
        c[:, j] = np.rint(y[:, j] - c @ mu[:, j])
    return c


def _cases(n: int, count: int, rng: np.random.Generator) -> Iterator[Case]:
    basis = rng.integers(-32, 33, (n, n)) + 64 * round(n**0.5) * np.eye(n, dtype=int)
    targets = rng.uniform(-512, 512, (count, n)) @ basis  # anywhere in their cells
    q, r = np.linalg.qr(basis.T)
    mu, y = np.tril(r.T / np.diag(r), -1), targets @ (q / np.diag(r))
    sample = slice(None, None, count // CHECKED)
    anchor, size = ANCHORS.get((n, count)), f"n = {n}, 2^{count.bit_length() - 1} targets"

    def floor(arrays: int, products: float) -> float:
        return max(
            8 * arrays * n * count / BYTES_PER_SECOND,
            2 * products * n * n * count / FLOAT64_OPS_PER_SECOND,
        )

    def is_right(nearest: lattice.Nearest) -> bool:
        c = _recurrence(mu, y[sample])
        residual = targets[sample] - c @ basis
        return (
            nearest.ok.all()
            and np.array_equal(nearest.coefficients[sample], c)
            and np.array_equal(nearest.residual[sample], residual)
            and np.allclose(nearest.squared_norm[sample], (residual**2).sum(axis=1), 1e-13, 0)
        )

    args = lattice.prepare(basis), targets
    yield Case(
        f"lattice.babai, {size}",
        lattice.babai,
        args,
        is_right,
        count,
        "targets",
        floor(4, 2.5),
        anchor,
        ANCHOR,
    )
    on_grid = tuple(np.round(x * 2**30) / 2**30 for x in (mu, y))
    expected = _recurrence(on_grid[0], on_grid[1][sample])
    yield Case(
        f"  its recurrence, {size}",
        nearest_plane,
        on_grid,
        lambda c: np.array_equal(c[sample], expected),
        count,
        "targets",
        floor(2, 0.5),
        anchor,
        ANCHOR,
    )


def cases(full: bool) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for n, count in ANCHORS if full else [(64, 2**14), (256, 2**12)]:
        yield from _cases(n, count, rng)
