"""The host loop that runs many trials for a bound on the distance."""

import dataclasses
import functools
import time
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from jaxalg._backend import ALONE, Peers, default_device, device_count, jit, on_mesh
from jaxalg._checks import is_concrete, owned, require_type, static_int
from jaxalg._progress import bar
from jaxalg._types import Array, Carry, Integer, MatrixLike
from jaxalg._values import Record
from jaxalg.codes._distance import TRIALS_PER_KEY, checked_code, found_by
from jaxalg.codes._information_sets import Code, batch_for, best_trial

STEP_SECONDS = 0.25  # from which steps grow no longer


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class DistanceSearch(Record):
    """The result of `distance_search`, on the host. Pickle it to go on another day.

    Attributes:
        weight: the least so far, or n + 1 if there is none.
        witness: uint8[n], as for `DistanceBound`.
        trials: how many have been run.

    Examples:
        >>> found = distance_search([[1, 1, 0], [0, 1, 1]], None, jax.random.key(0), 1000, goal=3)
        >>> found.weight, found.trials
        (3, 1)
    """

    weight: int
    witness: np.ndarray
    trials: int


def distance_search(
    h: MatrixLike,
    logicals: MatrixLike,
    key: jax.Array,
    trials: int,
    *,
    goal: int = 0,
    resume: DistanceSearch | None = None,
    progress: bool = True,
    mesh: Mesh | None = None,
) -> DistanceSearch:
    """`distance_bound` for any number of trials, step by step. This is a host step.

    At an interrupt it warns, and returns what it has found so far.

    Args:
        h: as for `distance_bound`.
        logicals: the same.
        key: the same.
        trials: how many in all, with those of `resume`.
        goal: it stops after the first trial that finds this weight or less.
        resume: an earlier result for the same code and key, to go on from.
        progress: whether a long run shows a bar.
        mesh: its devices divide the trials among them.

    Returns:
        The same on any devices, and however often it was resumed.

    Raises:
        ValueError: as `distance_bound` does, or if the witness of `resume` is not of this code.
        TypeError: under `jit` or `vmap`.

    Examples:
        >>> hamming = [[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]]
        >>> first = distance_search(hamming, None, jax.random.key(0), 10)
        >>> more = distance_search(hamming, None, jax.random.key(0), 100, resume=first)
        >>> more.weight, more.trials
        (3, 100)
    """
    code, key = checked_code(h, logicals), owned(key)
    trials, n = static_int("trials", trials, 1, TRIALS_PER_KEY**2), len(code.h)
    goal, devices = min(static_int("goal", goal), n), 1 if mesh is None else device_count(mesh)
    if not all(map(is_concrete, jax.tree.leaves((code, key, jnp.zeros(()))))):
        raise TypeError("distance_search is a host step: inside jit and vmap, use distance_bound")
    best = DistanceSearch(n + 1, np.zeros(n, np.uint8), 0) if resume is None else _own(code, resume)
    device = default_device() if mesh is None else mesh.devices.flat[0]
    batch = min(batch_for(code, device.platform == "gpu"), 1 << trials.bit_length())
    step: Any = (
        functools.partial(_step, ALONE) if mesh is None else functools.partial(_shared_step, mesh)
    )

    def after(best: DistanceSearch, count: int) -> DistanceSearch:
        key_number, start = divmod(best.trials, TRIALS_PER_KEY)
        count = min(count, trials - best.trials, TRIALS_PER_KEY - start)
        arrays: Any = code, key, *map(np.int32, (key_number, start, count, goal))
        weight, trial = map(int, step(*arrays, batch=batch))
        done = best.trials + (trial - start + 1 if weight <= goal else count)
        if weight >= best.weight:
            return dataclasses.replace(best, trials=done)
        bound = found_by(code, key, np.int32(key_number), np.int32(trial))
        return DistanceSearch(int(bound.weight), np.array(bound.witness), done)

    count = batch * devices
    try:
        with bar("Searching", "trials", progress, initial=best.trials, total=trials) as shown:
            while best.trials < trials and best.weight > goal:
                began, before = time.perf_counter(), best.trials
                best = after(best, count)
                # The processes of a mesh must agree on their steps, and their clocks do not.
                if jax.process_count() == 1 and time.perf_counter() - began < STEP_SECONDS:
                    count *= 2
                shown.set_postfix(weight=best.weight, refresh=False)
                shown.update(best.trials - before)
    except KeyboardInterrupt:
        warnings.warn("the search was interrupted: go on with its result as resume=", stacklevel=2)
    return best


def _own(code: Code, resume: DistanceSearch) -> DistanceSearch:
    require_type("resume", resume, DistanceSearch, "pass an earlier result of distance_search")
    witness = np.array(resume.witness)
    is_valid = witness.shape == (len(code.h),) and not (witness @ code.h).any()
    if is_valid and witness.any() and code.logicals is not None:
        is_valid = bool((witness @ code.logicals).any())
    if not is_valid or resume.weight != (witness.sum() or len(witness) + 1):
        raise ValueError("resume comes from another code: its witness is none of this one")
    return dataclasses.replace(resume, witness=witness)


@jit("peers", "batch")
def _step(
    peers: Peers,
    code: Code,
    key: Array,
    key_number: Integer,
    start: Integer,
    count: Integer,
    goal: Integer,
    batch: int,
) -> Carry:
    """The least weight or the goal, and the first trial that has it."""
    share = (count + peers.count - 1) // peers.count
    span = tuple(start + jnp.minimum((peers.index + k) * share, count) for k in (0, 1))
    weight, trial = best_trial(code, jax.random.fold_in(key, key_number), span, goal, batch)
    least = peers.least(weight)
    return least, peers.least(jnp.where(weight == least, trial, TRIALS_PER_KEY))


_shared_step = on_mesh(None, None)(_step)
