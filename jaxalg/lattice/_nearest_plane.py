"""Babai's recurrence on Gram-Schmidt coordinates: the hot loop."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import choose, loop
from jaxalg._bits import ceil_div, pad_to, round_up
from jaxalg.lattice import _nearest_plane_gpu
from jaxalg.lattice._exact import tidy
from jaxalg.lattice._step import Box, Planes, Tally, on_grid, rounded, tallied

BLOCK = 16
CHUNK = 2**15  # coordinates that a CPU takes at a time, so that they stay in cache


class Pass(NamedTuple):
    """What the recurrence finds. It is exact where `tally.largest` is under the step."""

    coefficients: jax.Array  # int64[count, n]
    residual: jax.Array  # [count, n]
    tally: Tally  # of [count] each


def nearest_plane(planes: Planes, y: jax.Array, box: Box | None = None) -> Pass:
    """c[:, j] = round(y[:, j] - c @ mu[:, j]) from the last j down, with y rounded to the grid.

    The box has a row for each target, or one for all.
    """
    return Pass(*choose(_portable, _nearest_plane_gpu.nearest_plane, planes, y, box))


def _portable(*args: Any) -> Any:
    return lax.platform_dependent(*args, cpu=_by_chunks, default=_by_blocks)


def _by_chunks(planes: Planes, y: jax.Array, box: Box | None) -> Any:
    count, length = len(y), max(CHUNK >> (y.shape[1] - 1).bit_length(), 128)
    if count <= length:
        return _by_blocks(planes, y, box)

    def one_chunk(i: jax.Array, results: Any) -> Any:
        def own(x: jax.Array) -> jax.Array:  # the last chunk moves back to fit
            return x if len(x) == 1 else lax.dynamic_slice_in_dim(x, i * length, length)

        put = functools.partial(lax.dynamic_update_slice_in_dim, start_index=i * length, axis=0)
        return jax.tree.map(put, results, _by_blocks(planes, *jax.tree.map(own, (y, box))))

    zeros = jnp.zeros_like(y, jnp.int64), jnp.zeros_like(y), Tally(*[jnp.zeros_like(y[:, 0])] * 3)
    return loop(ceil_div(count, length), one_chunk, zeros)


def _by_blocks(planes: Planes, y: jax.Array, box: Box | None) -> Any:
    """One matrix product brings a block of coordinates up to date; then they round in turn."""
    n = y.shape[1]
    size = round_up(n, BLOCK)
    mu, weights = pad_to(planes.mu, size, size).T, pad_to(planes.weights, size)
    y, box = jax.tree.map(lambda x: pad_to(x, size).T, (on_grid(y, planes.grid), box))

    def one_block(step: jax.Array, state: Any) -> Any:
        c, final, tally = state
        start = size - BLOCK * (step + 1)
        take = functools.partial(lax.dynamic_slice_in_dim, start_index=start, slice_size=BLOCK)
        put = functools.partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        rows, own_weights, own_box = jax.tree.map(take, (mu, weights, box))
        corner = take(rows, axis=1)

        def box_of(j: Any) -> Box | None:
            return jax.tree.map(lambda x: x[j], own_box)

        def one_row(step: jax.Array, z: jax.Array) -> jax.Array:
            j = BLOCK - 1 - step
            return z - corner[:, j, None] * rounded(z[j], box_of(j))[None]

        z = loop(BLOCK - 1, one_row, take(y) - rows @ c)
        for j in reversed(range(BLOCK)):
            tally = tallied(tally, z[j], own_weights[j], box_of(j))
        return put(c, rounded(z, own_box)), put(final, z), tally

    start = jnp.zeros_like(y), jnp.zeros_like(y), Tally(*[jnp.zeros_like(y[0])] * 3)
    c, final, tally = loop(size // BLOCK, one_block, start)
    return c[:n].T.astype(jnp.int64), tidy(final - c)[:n].T, tally
