"""LLL on q-ary bases with a modulus of 28 bits, alone and in a batch, and a whole attack on LWE."""

import functools
import hashlib
import importlib.util
import tempfile
from collections.abc import Iterator

import jax
import numpy as np

from benchmarks.first import Job, first_call
from benchmarks.timer import (
    FLOAT64_OPS_PER_SECOND,
    Case,
    Result,
    in_a_fresh_process,
    median_seconds,
)
from jaxalg import lattice
from jaxalg.combinatorics import SparseVectors

Q = 179067461
STEEPEST = {1: -0.067, 8: -0.043}  # slope of the log2 of the profile, for each depth


def q_ary(n: int, seed: int) -> np.ndarray:
    """The bases on which BLASter was timed."""
    digest = hashlib.shake_128(f"{n} {Q} {seed}".encode()).digest(2 * n * n)
    return lattice.qary_basis(np.frombuffer(digest, "<u8").reshape(n // 2, -1), Q)


def _fpylll(bases: np.ndarray) -> dict[str, float]:
    if bases.shape[1] > 128 or not importlib.util.find_spec("fpylll"):
        return {}
    from fpylll import LLL, IntegerMatrix

    seconds = median_seconds(lambda: LLL.reduction(IntegerMatrix.from_matrix(bases[0].tolist())), 1)
    return {"fpylll": seconds}


def _reduction(n: int, depth: int, count: int, blaster_seconds: float) -> Case:
    """The floor is only that of factoring each basis once."""
    bases, reduce = (
        np.stack([q_ary(n, seed) for seed in range(count)]),
        functools.partial(lattice.lll, depth=depth),
    )

    def is_right(found: lattice.Reduction) -> bool:
        reduced, transform = (np.reshape(x, bases.shape) for x in found)
        profiles = np.log2([lattice.profile(x) for x in reduced])
        has_volume = np.allclose(profiles.sum(axis=1), n / 2 * np.log2(Q), rtol=1e-9)
        is_flat = np.polyfit(range(n), profiles.T, 1)[0].min() >= STEEPEST[depth]
        return has_volume and is_flat and np.array_equal(transform @ bases, reduced)

    return Case(
        f"`lll`, n = {n}, depth {depth}" + f", {count} under `vmap`" * (count > 1),
        jax.vmap(reduce) if count > 1 else lambda bases: reduce(bases[0]),
        (bases,),
        is_right,
        count,
        "bases",
        count * 2 * n**3 / FLOAT64_OPS_PER_SECOND,
        blaster_seconds,
        f"BLASter's {'LLL' if depth == 1 else 'BKZ-40'} on one CPU core",
        peers=_fpylll if depth == 1 else lambda *_: {},
    )


def attack(full: bool) -> Job:
    """A sparse secret of LWE, from the instance to the secret, in a lattice of dimension 267."""
    rng, q, samples, kept, scale, sigma = np.random.default_rng(0), 8209, 150, 117, 4, 0.8
    guesses = SparseVectors(guessed := 200, 4 if full else 2, [-1, 1])
    secret, hidden = np.zeros(guessed + kept, int), guessed + rng.choice(kept, 5, replace=False)
    secret[:guessed] = guesses.to_dense(guesses.unrank(int(rng.integers(guesses.size))))
    secret[hidden] = rng.choice([-1, 1], 5)
    a = rng.integers(0, q, (guessed + kept, samples))
    b = (secret @ a + np.rint(rng.normal(0, sigma, samples)).astype(int)) % q

    def find() -> np.ndarray:
        basis = lattice.lll(
            lattice.qary_basis(a[guessed:], q, scale), depth=8, progress=False
        ).basis
        target, columns = np.pad(b, (0, kept)), np.pad(a[:guessed], [(0, 0), (0, kept)])
        prepared, threshold = lattice.prepare(basis), lattice.chi_square_threshold(60, 1.1 * sigma)
        hits = lattice.sweep(prepared, target, columns, guesses, threshold, last=60, progress=False)
        starts = np.asarray(guesses.to_dense(guesses.unrank(hits.ranks)))
        nearest = jax.device_get(lattice.babai(prepared, target - starts @ columns))
        return np.c_[starts, nearest.residual[:, samples:] / scale][nearest.squared_norm.argmin()]

    name = f"`lll` at depth 8, `prepare`, `sweep` of {guesses.size:,} guesses and `babai`, n = 267"
    return name, find, lambda found: np.array_equal(found, secret)


def cases(full: bool) -> Iterator[Case | Result]:
    on_gpu = (256, 1, 1, 1.38), (512, 1, 1, 8.2), (256, 8, 1, 4.71), (256, 8, 32, 32 * 4.71)
    for sizes in on_gpu if full else [(128, 1, 1, 0.27), (128, 8, 1, 0.51)]:
        yield _reduction(*sizes)
    with tempfile.TemporaryDirectory() as folder:
        first = in_a_fresh_process(first_call, attack, full, folder)
    yield Result(f"{first.name}, first call", first.seconds)
    yield Result("The same, called again", first.other_seconds["A later call"])
