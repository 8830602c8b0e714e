"""Babai on real bases and on made-up ones, and the search for a planted secret."""

import functools
from collections.abc import Iterator

import numpy as np

from benchmarks import cupy_peer
from benchmarks.data import DATA
from benchmarks.timer import BYTES_PER_SECOND, FLOAT64_OPS_PER_SECOND, Case, median_seconds
from jaxalg import lattice
from jaxalg.combinatorics import SparseVectors

ANCHORS = {(64, 2**20): 7.0e-3, (128, 2**20): 14.2e-3, (256, 2**18): 26.8e-3, (1024, 2**16): 102e-3}
ANCHOR = "CuPy on an H100"
REAL_BASES = {  # each file's dimension and modulus, and the anchor for 2**18 targets
    "babai_n80_q28bit": (80, 179067461, 7.0e-3),
    "far_targets": (160, 179067461, 16.7e-3),
    "babai_n256_q3329_zshape": (256, 3329, 24.9e-3),
}
CHECKED = 512  # targets, spread over the batch


def _by_blocks(mu: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and residuals in plain NumPy, with a column for each target."""
    c, rest = np.zeros_like(y), y.copy()

    def solve(low: int, high: int) -> None:
        if high - low == 1:
            np.rint(rest[low], out=c[low])
            return
        middle = (low + high) // 2
        solve(middle, high)
        rest[low:middle] -= mu[middle:high, low:middle].T @ c[middle:high]
        solve(low, middle)

    solve(0, len(mu))
    return c, np.subtract(rest, c, out=rest)


def _numpy_seconds(mu: np.ndarray, lengths: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Each in the best of several chunk sizes."""

    def same_results(size: int) -> None:
        c, residual, norms = np.empty_like(y, np.int64), np.empty_like(y), np.empty(len(y))
        for rows in (slice(i, i + size) for i in range(0, len(y), size)):
            found, rest = _by_blocks(mu, y[rows].T)
            c[rows], residual[rows], norms[rows] = found.T, rest.T, lengths**2 @ rest**2

    def recurrence(size: int) -> float:
        chunks = [x.T.copy() for x in np.split(y, len(y) // size)]
        return median_seconds(lambda: [_by_blocks(mu, x) for x in chunks])

    sizes = 512, 1024, 4096, len(y)
    return {
        "Blocked NumPy": min(median_seconds(functools.partial(same_results, x)) for x in sizes),
        "Its recurrence alone": min(map(recurrence, sizes)),
    }


def _floor(n: int, count: int, arrays: int, products: float) -> float:
    return max(
        8 * arrays * n * count / BYTES_PER_SECOND,
        2 * products * n * n * count / FLOAT64_OPS_PER_SECOND,
    )


def _is_babai(basis: np.ndarray, targets: np.ndarray, nearest: lattice.Nearest) -> bool:
    """Babai's residual is the one whose coordinates all lie within a half."""
    sample, (q, r) = slice(None, None, len(targets) // CHECKED), np.linalg.qr(basis.T)
    residual = targets[sample] - nearest.coefficients[sample] @ basis
    return (
        nearest.ok.all()
        and np.abs(residual @ q / np.diag(r)).max() < 0.5 + 1e-9
        and np.array_equal(nearest.residual[sample], residual)
        and np.allclose(nearest.squared_norm[sample], (residual**2).sum(axis=1), 1e-13, 0)
    )


def _real_basis(name: str, count: int, full: bool, rng: np.random.Generator) -> Iterator[Case]:
    """Targets modulo q, as LWE has them. The stand-in's lengths fall as they do after LLL."""
    (n, q, anchor), path = REAL_BASES[name], DATA / "lattice" / f"{name}.npz"
    if path.exists():
        basis = np.load(path)["basis"].astype(np.int64)
    else:
        lengths = np.clip(q**0.5 * 1.04 ** (n // 2 - np.arange(n)), 1, q).round()
        basis = ((np.tril(rng.uniform(-0.5, 0.5, (n, n)), -1) + np.eye(n)) * lengths).astype(int)
    prepared, targets = lattice.prepare(basis), rng.integers(0, q, (count, n)).astype(float)
    frame, upper = np.linalg.qr(basis.T)
    far = Case(
        f"`babai`, {'real' if path.exists() else 'stand-in'} basis, n = {n}, targets modulo q",
        lattice.babai,
        (prepared, targets),
        functools.partial(_is_babai, basis, targets),
        count,
        "targets",
        _floor(n, count, 4, 2.5),
        *((anchor, ANCHOR) if full and path.exists() else ()),
    )
    yield far._replace(peers=lambda *_: cupy_peer.babai(upper, targets, frame))
    near = np.array(lattice.babai(prepared, targets).residual)
    tied = np.r_[basis[-1:] / 2, near[1:]]
    for kind, own in ("near targets", near), ("near targets, one of them tied", tied):
        is_right = functools.partial(_is_babai, basis, own)
        yield Case(f"The same on {kind}", far.f, (prepared, own), is_right, *far[4:7])


def _babai(n: int, count: int, full: bool, rng: np.random.Generator) -> Iterator[Case]:
    basis = rng.integers(-32, 33, (n, n)) + 64 * round(n**0.5) * np.eye(n, dtype=int)
    targets = rng.uniform(-1000, 1000, (count, n)) @ basis  # anywhere in their cells
    q, r = np.linalg.qr(basis.T)
    mu, projection = np.tril(r.T / np.diag(r), -1), q / np.diag(r)
    prepared, y = lattice.prepare(basis), targets @ projection
    sample, size = (
        slice(None, None, count // CHECKED),
        f"n = {n}, 2^{count.bit_length() - 1} targets",
    )
    c, rest = (x.T for x in _by_blocks(mu, y[sample].T))

    def projected_is_right(nearest: lattice.ProjectedNearest) -> bool:
        return (
            nearest.ok.all()
            and np.array_equal(nearest.coefficients[sample], c)
            and np.allclose(nearest.residual[sample], rest, 0, 1e-5)
            and np.allclose(nearest.squared_norm[sample], rest**2 @ np.diag(r) ** 2, 1e-5, 0)
        )

    case = Case(
        f"`babai_projected`, {size}",
        lattice.babai_projected,
        (prepared, y),
        projected_is_right,
        count,
        "targets",
        _floor(n, count, 3, 0.5),
        ANCHORS.get((n, count)) if full else None,
        ANCHOR,
    )
    yield case._replace(
        peers=lambda *_: (
            cupy_peer.babai(r, targets, q) if full else _numpy_seconds(mu, np.diag(r), y)
        )
    )
    case, moved = case._replace(anchor=None), y * 2**10
    far_c = _by_blocks(mu, moved[sample].T)[0].T
    yield case._replace(
        name="The same with coefficients to 2^20",
        args=(prepared, moved),
        is_right=lambda x: x.ok.all() and (x.coefficients[sample] == far_c).all(),
    )
    for name, raw in ("under 2^10", targets), ("to 2^30", targets * 2**20):
        yield case._replace(
            name=f"The same by `babai`, with coefficients {name}",
            f=lattice.babai,
            args=(prepared, raw),
            is_right=functools.partial(_is_babai, basis, raw),
            floor_seconds=_floor(n, count, 4, 2.5),
        )


def _search(r: int, shortest: float, rng: np.random.Generator) -> Case:
    """The last 80 of 300 lengths, which fall as after BKZ-60, with errors of deviation 16.

    The shorter the last length, the longer a wrong guess takes to pass the threshold.
    """
    n, k, sigma = 300, 80, 16
    lengths = shortest * sigma * 1.023 ** np.arange(n)[::-1]
    mu = np.tril(rng.uniform(-0.5, 0.5, (n, n)), -1) + np.eye(n)
    basis = np.rint(mu * lengths)
    space, columns = SparseVectors(r, 3, [-1, 1]), rng.integers(0, 2**20, (r, n))
    rank, threshold = space.size * 2 // 3, lattice.chi_square_threshold(k, sigma)
    error = np.rint(sigma * rng.normal(size=n).clip(-2.5, 2.5))  # or Babai might miss the secret
    target = np.asarray(space.to_dense(space.unrank(rank))) @ columns + error
    return Case(
        f"`search`, {r} places, last length of {shortest} deviations",
        functools.partial(lattice.search, threshold=threshold, last=k),
        (lattice.prepare(basis), target, columns, space),
        lambda hits: hits.count == 1 and hits.ranks[0] == rank,
        space.size,
        "guesses",
        space.size * 2 * (3 * 8 + 28) / FLOAT64_OPS_PER_SECOND,  # eight coordinates each
    )


def cases(full: bool) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for name in REAL_BASES:
        yield from _real_basis(name, 2**18 if full else 2**14, full, rng)
    for n, count in ANCHORS if full else [(64, 2**16), (128, 2**15), (256, 2**14)]:
        yield from _babai(n, count, full, rng)
    for shortest in 20, 6:
        yield _search(748 if full else 157, shortest, rng)
