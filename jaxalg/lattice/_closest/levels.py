"""Soft output: how near the lattice comes for each value of each coefficient."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg._types import Array, ArrayLike
from jaxalg._values import Record
from jaxalg.lattice._babai.targets import checked_bounds, checked_vectors
from jaxalg.lattice._basis.prepared import PreparedBasis, checked_last
from jaxalg.lattice._closest.closest import MAX_NODES, closest
from jaxalg.lattice._small.input import is_traced

MAX_LEVELS = 256


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class LevelNorms(Record):
    """The result of `level_norms`, for targets of shape (..., d).

    Attributes:
        squared_norm: float64[..., n, levels]. Entry [j, v] is the least squared distance to a
            vector whose coefficient j is its lower bound plus v. Past its upper bound it is inf.
        ok: bool[...], whether `closest` was `ok` for each of those.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> level_norms(prepare([[2]]), [0.5], (0, 1)).squared_norm.tolist()
        [[0.25, 2.25]]
    """

    squared_norm: jax.Array
    ok: jax.Array


def level_norms(
    prepared: PreparedBasis, targets: ArrayLike, bounds: Any, *, max_nodes: int = MAX_NODES
) -> LevelNorms:
    """The least squared distance in a box, for each value of each coefficient.

    A bit's exact max-log ratio is the least of these over the values in which it is 1, less that
    over those in which it is 0, divided by twice the noise's variance. Each takes one search.

    Args:
        prepared: from `prepare`, for a basis of shape (n, d).
        targets: integers or floats of shape (..., d).
        bounds: (low, high), each one number or n of them, known at trace time. A coefficient has at
            most 256 values.
        max_nodes: as for `closest`, in each search.

    Returns:
        For each target, a table of coefficients by values.

    Raises:
        ValueError: as `closest` does, or if the bounds hold too many values.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> level_norms(prepare([[4, 0], [2, 1]]), [2, 0.25], (0, 1)).squared_norm.tolist()
        [[0.5625, 4.0625], [4.0625, 0.5625]]
    """
    checked_last(prepared, None)
    n, targets = prepared.shape[0], checked_vectors("targets", targets, prepared.shape[1])
    if is_traced(bounds):
        raise TypeError("bounds must be known at trace time: close over them")
    box = checked_bounds((None, None) if bounds is None else jax.device_get(bounds), (n,))
    assert box
    low, high = np.broadcast_to(np.ceil(box.low), n), np.broadcast_to(np.floor(box.high), n)
    if not (high < low + MAX_LEVELS).all():
        raise ValueError(f"bounds must leave each coefficient at most {MAX_LEVELS} values")
    return _level_norms(prepared, targets, low, high, int((high - low).max()) + 1, max_nodes)


@jit("levels", "max_nodes")
def _level_norms(
    prepared: PreparedBasis, targets: Array, low: Array, high: Array, levels: int, max_nodes: int
) -> LevelNorms:
    (n, d), batch = prepared.shape, targets.shape[:-1]
    values = low[:, None] + jnp.arange(levels, dtype=float)[None]
    is_pinned = jnp.eye(n, dtype=bool)[:, None]
    # Past its upper bound, a value leaves an empty box, which `closest` does not search.
    sides = values, jnp.minimum(values, high[:, None])
    bounds = [
        jnp.where(is_pinned, x[..., None], y[None, None])
        for x, y in zip(sides, (low, high), strict=True)
    ]
    copies = jnp.broadcast_to(targets[..., None, None, :], (*batch, n, levels, d))
    found = closest(prepared, copies, bounds=bounds, max_nodes=max_nodes)
    is_past = jnp.broadcast_to(values > high[:, None], found.ok.shape)
    return LevelNorms(found.squared_norm[..., 0], (found.ok | is_past).all(axis=(-2, -1)))
