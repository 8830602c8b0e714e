"""The Gram-Schmidt coordinates that given coefficients leave of a target's, by exact products."""

import jax
import jax.numpy as jnp

from jaxalg._backend import choose
from jaxalg._types import Tree
from jaxalg.lattice import _exact
from jaxalg.lattice._babai.near import measure_gpu
from jaxalg.lattice._babai.near.chunks import by_chunks
from jaxalg.lattice._babai.step import Box, deviation_of
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._exact import flushed, largest, power_above


def measure(
    p: PreparedBasis, y: jax.Array, scale: jax.Array, c: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The coordinates that c leaves of y, and the scale of their errors, given that of y's."""
    size = power_above(jnp.maximum(jnp.maximum(largest(y), largest(c)), 1))
    return _residual(_limbs(p), y, c), jnp.maximum(size * p._spreads[None], scale)


def measure_all(p: PreparedBasis, y: jax.Array, c: jax.Array, box: Box | None) -> Tree:
    """The same coordinates for many int64 rows, with their squared norms and deviations."""
    return choose(_portable, measure_gpu.measure, _limbs(p), p._planes().weights, y, c, box)


def _portable(
    mu: jax.Array, weights: jax.Array, y: jax.Array, c: jax.Array, box: Box | None
) -> Tree:
    def some_rows(y: jax.Array, c: jax.Array, box: Box | None) -> Tree:
        residual = _residual(mu, y, c := c.astype(jnp.float64))
        deviation = deviation_of(residual, c, box).max(axis=1)
        return residual, weighted_norm(weights, residual), deviation

    return by_chunks(some_rows, y, c, box)


def weighted_norm(weights: jax.Array, residual: jax.Array) -> jax.Array:
    return _exact.row_sums(residual * residual * weights[None])


def _limbs(p: PreparedBasis) -> jax.Array:
    bounds = power_above(jnp.maximum(largest(p._mu.T).T, 1))
    return jnp.stack(_exact.split(p._mu, bounds, _exact.limb_bits(len(p._mu)), _exact.LIMBS))


def _residual(mu: jax.Array, y: jax.Array, c: jax.Array) -> jax.Array:
    return flushed(y - c - _exact.matmul(c, mu))
