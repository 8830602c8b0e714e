"""Babai's recurrence on Gram-Schmidt coordinates: the hot loop."""

import functools
import operator
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import choose, jit, loop
from jaxalg._bits import pad_to, round_up
from jaxalg._types import Array, Carry, Tree
from jaxalg.lattice._babai.near import nearest_plane_gpu
from jaxalg.lattice._babai.near.chunks import by_chunks, put, take
from jaxalg.lattice._babai.step import Box, Summary, drift, on_grid, rounded, summarized
from jaxalg.lattice._basis.planes import Planes
from jaxalg.lattice._exact import flushed, greater

BLOCK = 4  # coordinates that round in one fused loop
PANEL = 32  # the side of the matrix products
NO_GRID = 2.0**-400  # so fine that it changes nothing


class Pass(NamedTuple):
    """What the recurrence finds. It is exact where `summary.largest` is under the step."""

    coefficients: jax.Array  # int64[count, n]
    residual: Array  # [count, n], if it was asked for
    summary: Summary  # of [count] each


@jit("careful", "rest")
def nearest_plane(
    planes: Planes, y: jax.Array, box: Box | None = None, careful: bool = False, rest: bool = False
) -> Pass:
    """c[:, j] = round(y[:, j] - c @ mu[:, j]) from the last j down, with y and mu on the grid.

    Args:
        planes: has mu.
        y: the coordinates of the targets.
        box: has a row for each target, or one for all.
        careful: makes the deviation hold for mu as it is off the grid. To keep that low a kernel
            may then round differently, so only the rows that are sure are alike on all devices.
        rest: asks for the residual.
    """
    versions = _portable, nearest_plane_gpu.nearest_plane
    return Pass(*choose(*versions, planes, y, box, careful=careful, rest=rest))


def rough_pass(planes: Planes, y: jax.Array, box: Box | None) -> Pass:
    """The recurrence in plain floats. Any size of y will do, but devices round differently."""
    return nearest_plane(planes._replace(grid=jnp.float64(NO_GRID)), y, box)


def _portable(planes: Planes, y: jax.Array, box: Box | None, *, careful: bool, rest: bool) -> Tree:
    planes = planes._replace(mu=on_grid(planes.mu, planes.grid))
    z, summary = by_chunks(functools.partial(_by_panels, planes), y, box)
    if careful:
        summary = summary._replace(
            deviation=summary.deviation + drift(planes.grid, y.shape[1], summary.largest)
        )
    c = rounded(z, box)
    return c.astype(jnp.int64), flushed(z - c) if rest else None, summary


def _by_panels(planes: Planes, y: jax.Array, box: Box | None) -> tuple[jax.Array, Summary]:
    """Each coordinate as it is when its turn comes to be rounded. Targets are columns here."""
    n = y.shape[1]
    panel = min(PANEL, round_up(n, BLOCK))
    size = round_up(n, panel)
    mu, weights = pad_to(planes.mu, size, size).T, pad_to(planes.weights, size)
    y, box = jax.tree.map(lambda x: pad_to(x, size).T, (on_grid(y, planes.grid), box))

    def one_panel(step: jax.Array, state: Carry) -> Carry:
        c, z, summary = state
        first = size - panel * (step + 1)
        rows, own_weights, own_box = take((mu, weights, box), first, panel)

        def use_known(turn: jax.Array, own: jax.Array) -> jax.Array:
            known = first + panel * (turn + 1)
            return own - take(rows, known, panel, 1) @ take(c, known, panel)

        own = take(z, first, panel)
        summary = summary._replace(largest=functools.reduce(greater, jnp.abs(own), summary.largest))
        own = loop(step, use_known, own)
        *found, summary = _by_blocks(
            take(rows, first, panel, 1), own_weights, own, own_box, summary
        )
        return *put([c, z], first, found), summary

    start = jnp.zeros_like(y), y, Summary(*[jnp.zeros_like(y[0])] * 3)
    _, z, summary = loop(size // panel, one_panel, start)
    return z[:n].T, summary


def _by_blocks(
    mu: jax.Array, weights: jax.Array, z: jax.Array, box: Box | None, summary: Summary
) -> tuple[jax.Array, jax.Array, Summary]:
    """One matrix product brings a block up to date; then its coordinates round in turn."""

    def one_block(step: jax.Array, state: Carry) -> Carry:
        c, z, summary = state
        start = len(z) - BLOCK * (step + 1)
        rows, own_weights, own_box, own = take((mu, weights, box, z), start, BLOCK)
        corner, rest = take(rows, start, BLOCK, 1), list(own - rows @ c)
        boxes = [jax.tree.map(operator.itemgetter(j), own_box) for j in range(BLOCK)]
        for j in reversed(range(BLOCK)):
            rest[:j] = [
                x - corner[i, j] * rounded(rest[j], boxes[j]) for i, x in enumerate(rest[:j])
            ]
        own = lax.optimization_barrier(jnp.stack(rest))
        for j in reversed(range(BLOCK)):
            summary = summarized(
                summary, own[j], rounded(own[j], boxes[j]), own_weights[j], boxes[j]
            )
        return *put((c, z), start, (rounded(own, own_box), own)), summary

    return loop(len(z) // BLOCK, one_block, (jnp.zeros_like(z), z, summary))
