"""LLL on q-ary bases with a modulus of 28 bits, alone and in a batch."""

import functools
import hashlib
import importlib.util
from collections.abc import Iterator

import jax
import numpy as np

from benchmarks.timer import FLOAT64_OPS_PER_SECOND, Case, median_seconds
from jaxalg import lattice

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


def cases(full: bool) -> Iterator[Case]:
    on_gpu = (256, 1, 1, 1.38), (512, 1, 1, 8.2), (256, 8, 1, 4.71), (256, 8, 32, 32 * 4.71)
    for sizes in on_gpu if full else [(128, 1, 1, 0.27), (128, 8, 1, 0.51)]:
        yield _reduction(*sizes)
