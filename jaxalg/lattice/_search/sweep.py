"""The host loop that searches a whole space."""

import warnings
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from jaxalg._checks import is_concrete, static_int
from jaxalg._progress import bar
from jaxalg._types import ArrayLike
from jaxalg.combinatorics import SparseVectors
from jaxalg.combinatorics._core import as_ranks
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._search.guesses import make_guesses
from jaxalg.lattice._search.search import MAX_CAPACITY, find_hits

GPU_BATCH, CPU_BATCH = 2**30, 2**22  # guesses, which take under a second or so
FIRST_CAPACITY = 1024


class Sweep(NamedTuple):
    """The result of `sweep`, on the host.

    Attributes:
        ranks: uint64, every hit from the start up to `next_rank`, ascending.
        squared_norms: float64, of their projected residuals.
        next_rank: the first rank that is not covered, to pass as `start` to go on.
        finished: whether that is the end of the range.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> space = SparseVectors(3, 2, [-1, 1])
        >>> part = sweep(prepare([[128]]), [273], [[20], [55], [3]], space, 1, max_hits=1)
        >>> part.ranks.tolist(), part.next_rank, part.finished
        ([6], 7, False)
    """

    ranks: np.ndarray
    squared_norms: np.ndarray
    next_rank: int
    finished: bool


def sweep(
    prepared: PreparedBasis,
    target: ArrayLike,
    columns: ArrayLike,
    space: SparseVectors,
    threshold: ArrayLike,
    *,
    last: int | None = None,
    start: int = 0,
    stop: int | None = None,
    max_hits: int = 100_000,
    progress: bool = True,
    mesh: Mesh | None = None,
) -> Sweep:
    """`search` over a range of any size, batch by batch. This is a host step.

    At an interrupt it warns, and returns what it has found so far.

    Args:
        prepared: as for `search`.
        target: as for `search`.
        columns: as for `search`.
        space: as for `search`.
        threshold: as for `search`.
        last: as for `search`.
        start: the first rank.
        stop: the rank to stop before. By default, the size of the space.
        max_hits: it ends early at so many hits, at most 2**20.
        progress: whether a long run shows a bar.
        mesh: its devices divide each batch of ranks among them.

    Returns:
        The hits, and the rank from which to go on.

    Raises:
        ValueError: as `search` does, or if an input is not finite or too large to be exact.
        TypeError: under `jit` or `vmap`.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> space = SparseVectors(3, 2, [-1, 1])
        >>> found = sweep(prepare([[128]]), [273], [[20], [55], [3]], space, threshold=1)
        >>> found.ranks.tolist(), found.squared_norms.tolist(), found.finished
        ([6], [0.0], True)
    """
    guesses = make_guesses(prepared, target, columns, space, threshold, last)
    stop = space.size if stop is None else min(static_int("stop", stop), space.size)
    start = min(static_int("start", start), stop)
    max_hits = static_int("max_hits", max_hits, 1, MAX_CAPACITY)
    if not is_concrete(guesses.ok):
        raise TypeError("sweep is a host step: inside jit and vmap, use search")
    if not guesses.ok:
        raise ValueError("an input is not finite, or target or columns are too large to be exact")
    on_gpu = any(device.platform == "gpu" for device in guesses.table.devices())
    batch, capacity = min(GPU_BATCH if on_gpu else CPU_BATCH, space.size), FIRST_CAPACITY

    # A batch's hits and its end are added in one step, so that an interrupt cannot part them.
    done, room = [(np.zeros(0, np.uint64), np.zeros(0), start)], max_hits
    try:
        with bar("Searching", "guesses", progress, initial=start, total=stop) as shown:
            while (first := done[-1][2]) < stop and room:
                length, rank = min(batch, stop - first), as_ranks("start", first, space.size)
                hits = jax.device_get(find_hits(guesses, rank, length, batch, capacity, mesh))
                taken = min(int(hits.count), room)
                if taken > capacity:
                    capacity = min(4 * taken, max_hits)
                    continue
                end = first + length if taken < room else int(hits.ranks[taken - 1]) + 1
                done.append((hits.ranks[:taken].copy(), hits.squared_norms[:taken].copy(), end))
                room -= taken
                shown.set_postfix(hits=max_hits - room, next_rank=str(end), refresh=False)
                shown.update(end - first)
    except KeyboardInterrupt:
        warnings.warn(f"the sweep was interrupted: go on with start={done[-1][2]}", stacklevel=2)
    ranks, norms, ends = zip(*done, strict=True)
    return Sweep(np.concatenate(ranks), np.concatenate(norms), ends[-1], ends[-1] == stop)
