"""Babai's recurrence on Gram-Schmidt coordinates: the hot loop."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import choose, loop
from jaxalg._bits import pad_to, round_up
from jaxalg.lattice import _nearest_plane_gpu

BLOCK = 16


def nearest_plane(mu: jax.Array, y: jax.Array) -> jax.Array:
    """c[:, j] = round(y[:, j] - c @ mu[:, j]) from the last j down.

    The caller keeps mu strictly lower triangular, and mu and y on a grid on which sums are exact.
    """
    return choose(_by_blocks, _nearest_plane_gpu.nearest_plane, mu, y)


def _by_blocks(mu: jax.Array, y: jax.Array) -> jax.Array:
    """One matrix product brings a block of coordinates up to date; then they round in turn."""
    n = y.shape[1]
    size = round_up(n, BLOCK)
    mu, y = pad_to(mu, size, size).T, pad_to(y, size).T

    def one_block(step: jax.Array, c: jax.Array) -> jax.Array:
        start = size - BLOCK * (step + 1)
        rows = lax.dynamic_slice_in_dim(mu, start, BLOCK)
        rest = lax.dynamic_slice_in_dim(y, start, BLOCK) - rows @ c
        corner = lax.dynamic_slice_in_dim(rows, start, BLOCK, axis=1)

        def one_row(step: jax.Array, found: jax.Array) -> jax.Array:
            j = BLOCK - 1 - step
            return found.at[j].set(jnp.round(rest[j] - corner[j] @ found))

        return lax.dynamic_update_slice_in_dim(
            c, loop(BLOCK, one_row, jnp.zeros_like(rest)), start, axis=0
        )

    return loop(size // BLOCK, one_block, jnp.zeros_like(y))[:n].T
