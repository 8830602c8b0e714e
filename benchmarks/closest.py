"""Closest vectors: of radio channels, of satellite ambiguities, and of one q-ary lattice."""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from benchmarks.data import DATA
from benchmarks.timer import BYTES_PER_SECOND, FLOAT64_OPS_PER_SECOND, Case, median_seconds
from jaxalg import lattice

CHECKED = 32  # members, spread over the batch
Q, NODES = 3329, 190_000  # of the q-ary lattice, and what fpylll visits for an average target
ANCHORS = {"A sphere decoder in C": 18e-6, "Sionna": 239e-6, "RTKLIB": 57e-6}  # for one problem


def _anchor(name: str, count: int) -> dict[str, Any]:
    return {"anchor": f"{name} on one CPU core", "anchor_seconds": count * ANCHORS[name]}


def _least_norms(basis: np.ndarray, target: np.ndarray, radius: float, top: Any = None) -> Any:
    """All squared norms within a radius, in order, by a breadth-first search in plain NumPy."""
    frame, upper = np.linalg.qr(basis.T)
    rest, norms = (target @ frame)[None], np.zeros(1)
    for j in reversed(range(len(basis))):
        reach = int(radius**0.5 / abs(upper[j, j])) + 1
        center = np.rint(rest[:, j, None] / upper[j, j])
        c = center + np.arange(-reach, reach + 1) if top is None else 0 * center + range(top + 1)
        totals = norms[:, None] + (rest[:, j, None] - c * upper[j, j]) ** 2
        parents, children = np.nonzero(totals <= radius * (1 + 1e-6))
        rest = rest[parents, :j] - np.outer(c[parents, children], upper[:j, j])
        norms = totals[parents, children]
    return np.sort(norms)


def _are_least(found: lattice.Closest, problem: Callable[[int], Any], top: Any = None) -> bool:
    """`problem(i)` gives the basis and target of member i, whose coefficients are 0 to `top`."""

    def is_right(i: int) -> bool:
        norms = found.squared_norm[i]
        least = _least_norms(*problem(i), norms[-1], top)[: len(norms)]
        return len(least) == len(norms) and np.allclose(least, norms, 1e-6, 0)

    return found.ok.all() and all(map(is_right, range(0, len(found.ok), len(found.ok) // CHECKED)))


def _mimo(count: int, rng: np.random.Generator) -> Iterator[Case]:
    """8 x 8 Rayleigh channels with 16-QAM, whose levels are 0 to 3, at 22 dB."""
    channels = (rng.normal(size=(count, 8, 8, 2)) @ [1, 1j]) * 2**0.5
    sent = rng.integers(0, 4, (count, 8, 2)) @ [1, 1j]
    noise = rng.normal(size=(count, 8, 2)) @ [1, 1j] * (40 / 10**2.2) ** 0.5
    bases, targets = lattice.from_complex(channels, np.einsum("brt,bt->br", channels, sent) + noise)

    def closest(basis: jax.Array, target: jax.Array) -> lattice.Closest:
        return lattice.closest(lattice.prepare(basis), target, bounds=(0, 3))

    def beam(basis: jax.Array, target: jax.Array) -> lattice.Closest:
        return lattice.beam(lattice.prepare(basis), target, 64, bounds=(0, 3))

    def is_exact(found: lattice.Closest) -> bool:
        return _are_least(found, lambda i: (bases[i], targets[i]), 3)

    def detects(found: lattice.Closest) -> bool:
        """Babai's algorithm alone would lose 14% of the symbols."""
        sample, levels = slice(None, None, count // CHECKED), np.c_[sent.real, sent.imag]
        norms = ((targets[sample, None] - found.coefficients[sample] @ bases[sample]) ** 2).sum(2)
        is_true = found.ok.all() and np.allclose(found.squared_norm[sample], norms)
        return is_true and (found.coefficients[:, 0] != levels).mean() < 0.005

    for name, f, is_right, k in (
        ("`closest`", closest, is_exact, 1),
        ("a `beam` of 64", beam, detects, 64),
    ):
        floor = count * 8 * (16 * 17 + k * 33) / BYTES_PER_SECOND
        title = f"8 x 8 MIMO: `prepare` and {name}, 2^{count.bit_length() - 1}"
        case = Case(title, jax.vmap(f), (bases, targets), is_right, count, "channels", floor)
        yield case._replace(**_anchor("Sionna" if k > 1 else "A sphere decoder in C", count))


def _ambiguities(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An epoch of double differences: 9 satellites, 2 frequencies, code of 0.8 m, phase of 3 mm."""
    elevation, azimuth = np.radians(np.sort(rng.uniform(10, 90, 9))[::-1]), rng.uniform(0, 2, 9)
    level = np.cos(elevation) * np.exp(1j * np.pi * azimuth)
    differences = np.c_[-np.ones(8), np.eye(8)]
    geometry = differences @ np.c_[level.imag, level.real, np.sin(elevation)]
    noise = 2 * differences / np.sin(elevation) ** 2 @ differences.T
    position = 0.8**2 / 2 * np.linalg.inv(geometry.T @ np.linalg.solve(noise, geometry))
    cycles = 1 / np.array([0.190294, 0.244210])  # in a metre
    covariance = np.kron(np.outer(cycles, cycles), geometry @ position @ geometry.T)
    covariance += np.kron(np.diag(cycles**2), 0.003**2 * noise)
    errors = np.linalg.cholesky(covariance) @ rng.normal(size=16)
    return (covariance + covariance.T) / 2, rng.integers(-(10**7), 10**7, 16) + errors


def _gnss(count: int, rng: np.random.Generator) -> Case:
    covariances, floats = map(
        np.array, zip(*(_ambiguities(rng) for _ in range(count)), strict=True)
    )

    def fix(covariance: jax.Array, target: jax.Array) -> lattice.Closest:
        basis = lattice.lll(covariance=covariance).basis
        return lattice.closest(lattice.prepare(basis, covariance=covariance), target, 2)

    def is_right(found: lattice.Closest) -> bool:
        def problem(i: int) -> tuple[np.ndarray, np.ndarray]:
            metric = np.linalg.inv(np.linalg.cholesky(covariances[i])).T
            basis = lattice.lll(covariance=covariances[i]).basis
            return basis @ metric, (floats[i] - found.vector[i, 0]) @ metric

        return _are_least(found, problem)

    name = f"GNSS, n = 16: `lll`, `prepare` and the two best, 2^{count.bit_length() - 1}"
    floor = count * 8 * (16 * 17 + 2 * 33) / BYTES_PER_SECOND
    case = Case(name, jax.vmap(fix), (covariances, floats), is_right, count, "fixes", floor)
    return case._replace(**_anchor("RTKLIB", count))


def _fpylll(basis: np.ndarray, targets: np.ndarray, *_: Any) -> dict[str, float]:
    """On one core, scaled up from the first targets. Its enumeration starts from Babai's vector."""
    if not importlib.util.find_spec("fpylll"):
        return {}
    import fpylll

    matrix, some = fpylll.IntegerMatrix.from_matrix(basis.tolist()), targets[:64].tolist()
    gso = fpylll.GSO.Mat(matrix, update=True)

    def enumerate_from_babai(target: list[int]) -> Any:
        rest = np.subtract(target, matrix.multiply_left(gso.babai(target)))
        center = gso.from_canonical(rest.tolist())
        return fpylll.Enumeration(gso).enumerate(0, len(basis), 1.001 * (rest @ rest), 0, center)

    ways = {
        "fpylll's `CVP.closest_vector`": functools.partial(fpylll.CVP.closest_vector, matrix),
        "fpylll's `Enumeration`": enumerate_from_babai,
    }
    return {
        name: median_seconds(lambda f=f: list(map(f, some)), 3) * len(targets) / len(some)
        for name, f in ways.items()
    }


def _qary(count: int, rng: np.random.Generator) -> Case:
    if (path := DATA / "lattice" / "closest_4best.npz").exists():
        basis = np.load(path)["basis32"].astype(np.int64)
    else:
        basis = lattice.lll(lattice.qary_basis(rng.integers(0, Q, (16, 16)), Q)).basis
    targets = rng.integers(0, Q, (count, 32))

    def is_right(found: lattice.Closest) -> bool:
        residuals = targets - found.coefficients[:, 0] @ basis
        is_true = np.array_equal(found.squared_norm[:, 0], (residuals**2).sum(axis=1))
        return is_true and _are_least(found, lambda i: (basis, residuals[i]))

    kind, size = "real" if path.exists() else "stand-in", count.bit_length() - 1
    return Case(
        f"`closest`, {kind} basis, n = 32, 2^{size}",
        lattice.closest,
        (lattice.prepare(basis), targets),
        is_right,
        count,
        "targets",
        count * NODES * 16 / FLOAT64_OPS_PER_SECOND,  # each takes about 16 operations at the least
        peers=functools.partial(_fpylll, basis, targets),
    )


def cases(full: bool) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    yield from _mimo(2**18 if full else 2**10, rng)
    yield _gnss(2**16 if full else 2**9, rng)
    yield _qary(2**14 if full else 2**6, rng)
