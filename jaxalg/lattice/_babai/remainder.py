"""The lattice vector of given coefficients, and what it leaves of a target."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import choose
from jaxalg.lattice import _exact
from jaxalg.lattice._babai import remainder_gpu
from jaxalg.lattice._basis.prepare import PreparedBasis
from jaxalg.lattice._exact import flushed, largest

MOST_FUSED_ROWS = 256  # beyond them, XLA's product gains more than its extra passes lose


class Remainder(NamedTuple):
    vector: jax.Array
    residual: jax.Array
    squared_norm: jax.Array
    largest_target: jax.Array  # of the entries of each row
    largest_residual: jax.Array


def remainder(p: PreparedBasis, targets: jax.Array, c: jax.Array) -> Remainder:
    """For int64 coefficients. A row means nothing unless they are under `_largest_coefficient`."""
    if len(p._basis) > 1 or p._metric is not None or p.shape[0] > MOST_FUSED_ROWS:
        return Remainder(*_portable(p, targets, c))
    return Remainder(*choose(_portable, remainder_gpu.remainder, p, targets, c))


def _portable(p: PreparedBasis, targets: jax.Array, c: jax.Array) -> Any:
    vector = vector_of(p, c.astype(jnp.float64))
    residual = flushed(targets - vector)
    sizes = (largest(x)[:, 0] for x in (targets, residual))
    return vector, residual, squared_length(p, residual), *sizes


def vector_of(p: PreparedBasis, c: jax.Array) -> jax.Array:
    return flushed(_exact.add_in_order([c @ limb for limb in p._basis]))


def squared_length(p: PreparedBasis, x: jax.Array) -> jax.Array:
    x = x if p._metric is None else _exact.matmul(x, p._metric)
    return _exact.row_sums(x * x)
