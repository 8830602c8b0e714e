"""Babai's recurrence in floats that round in one fixed order, so that all devices agree.

Each coordinate loses c[i] * mu[i] for one i after another, from the last down.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, choose, loop, vary_like
from jaxalg._bits import ceil_div
from jaxalg._types import Tree
from jaxalg.lattice._babai.step import Box, rounded
from jaxalg.lattice._exact import flushed, times


def round_in_order(mu: jax.Array, y: jax.Array, box: Box | None) -> jax.Array:
    """The coefficients of each row of coordinates, as float64. `box` has a row for each."""
    return choose(_portable, _kernel, mu, y, box)


def _portable(mu: jax.Array, y: jax.Array, box: Box | None) -> jax.Array:
    def one_step(z: jax.Array, own: Any) -> tuple[jax.Array, None]:
        i, row, sides = own
        return z - times(row[:, None], rounded(z[i], sides)[None]), None

    steps = jnp.arange(len(mu)), mu, jax.tree.map(jnp.transpose, box)
    z, _ = lax.scan(one_step, vary_like(y.T, (mu, box)), steps, reverse=True)
    return flushed(rounded(z.T, box))


def _kernel(threads: Threads, mu: jax.Array, y: jax.Array, box: Box | None) -> jax.Array:
    def babai_in_order(row: jax.Array, warp: Warp, inputs: Tree, c: Ref, own: Ref) -> None:
        mu, y, box = inputs

        def sides(j: jax.Array) -> Box | None:
            return Box(box.low[row, j], box.high[row, j]) if box else None

        def put(j: jax.Array) -> None:
            c[row, j] = own[j]

        round_on_warp(warp, mu, lambda j: y[row, j], sides, own)
        warp.share(own.shape[0], put)

    c, own = (jax.ShapeDtypeStruct(x, jnp.float64) for x in (y.shape, y.shape[1:]))
    return threads.for_each_on_warp(len(y), babai_in_order, (mu, y, box), c, own)


def round_on_warp(
    warp: Warp,
    mu: Ref,
    coordinate: Callable[[jax.Array], jax.Array],
    sides: Callable[[jax.Array], Box | None],
    c: Ref,
) -> None:
    """The same for one target, into `c`. Each lane takes one of a block of coordinates."""
    n = c.shape[0]
    blocks = ceil_div(n, warp.lanes)

    def one_block(step: jax.Array, _: None) -> None:
        first = (blocks - 1 - step) * warp.lanes
        end, j = jnp.minimum(first + warp.lanes, n), jnp.minimum(first + warp.lane, n - 1)
        box = sides(j)

        def use_known(k: jax.Array, z: jax.Array) -> jax.Array:
            return z - times(c[n - 1 - k], mu[n - 1 - k, j])

        def use_lane(k: jax.Array, z: jax.Array) -> jax.Array:
            i = end - 1 - k
            return z - times(warp.from_lane(rounded(z, box), i - first), mu[i, j])

        z = loop(n - end, use_known, coordinate(j))
        c[j] = flushed(rounded(loop(end - first - 1, use_lane, z), box))
        warp.sync()

    loop(blocks, one_block, None)
