"""Babai's recurrence with a thread for each target, and a block of coordinates in its registers."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Threads, loop
from jaxalg._bits import pad_to, round_up
from jaxalg.lattice._exact import tidy
from jaxalg.lattice._step import Box, Planes, Tally, on_grid, rounded, tallied

Block = list[jax.Array]

BLOCK = 16
STEP = 4  # known coefficients that are loaded together, as one 32-byte sector


def eliminate(
    threads: Threads, minus_mu: Ref, row: jax.Array, start: jax.Array, c: jax.Array, z: Block
) -> Block:
    """Take c times a row from the coordinates that begin at `start`."""
    factors = threads.load(minus_mu, (row, start), round_up(len(z), 2)) if z else []
    return [threads.fma(c, m, x) for m, x in zip(factors, z, strict=False)]


def finish_block(
    threads: Threads, minus_mu: Ref, start: jax.Array, z: Block, boxes: Sequence[Box | None]
) -> Block:
    """Each coordinate of a block as it is when its turn comes to be rounded."""
    for j in reversed(range(len(z))):
        z = eliminate(threads, minus_mu, start + j, start, rounded(z[j], boxes[j]), z[:j]) + z[j:]
    return z


def nearest_plane(threads: Threads, planes: Planes, y: jax.Array, box: Box | None) -> Any:
    """See `_nearest_plane.nearest_plane`."""
    count, n = y.shape
    block = min(BLOCK, round_up(n, STEP))
    size = round_up(n, block)

    def babai(target: jax.Array, minus_mu: Ref, weights: Ref, grid: Ref, *refs: Ref) -> None:
        y, *bounds, coefficients, residual, tallies = refs

        def one_block(step: jax.Array, tally: Tally) -> Tally:
            start = size - block * (step + 1)

            def own(ref: Ref) -> Block:
                return threads.load(ref, (target if ref.shape[0] > 1 else 0, start), block)

            def use_known(turn: jax.Array, z: Block) -> Block:
                first = start + block + STEP * turn
                for k, c in enumerate(threads.load(coefficients, (target, first), STEP)):
                    z = eliminate(threads, minus_mu, first + k, start, c.astype(jnp.float64), z)
                return z

            unit = grid[0]
            boxes: Any = list(map(Box, *map(own, bounds))) if bounds else [None] * block
            z = loop(step * (block // STEP), use_known, [on_grid(x, unit) for x in own(y)])
            z = finish_block(threads, minus_mu, start, z, boxes)
            c = list(map(rounded, z, boxes))
            threads.store(coefficients, (target, start), [x.astype(jnp.int64) for x in c])
            threads.store(residual, (target, start), [tidy(x) for x in map(jnp.subtract, z, c)])
            terms = zip(z, threads.load(weights, (start,), block), boxes, strict=True)
            for term in reversed(list(terms)):
                tally = tallied(tally, *term)
            return tally

        for k, x in enumerate(loop(size // block, one_block, Tally(*[jnp.float64(0)] * 3))):
            tallies[k, target] = x

    inputs = [pad_to(-planes.mu, size, size), pad_to(planes.weights, size), planes.grid[None]]
    inputs += [pad_to(x, size) for x in (y, *(box or ()))]
    outputs = [jax.ShapeDtypeStruct((count, size), dtype) for dtype in (jnp.int64, jnp.float64)]
    outputs += [jax.ShapeDtypeStruct((3, count), jnp.float64)]
    coefficients, residual, tallies = threads.for_each(count, babai, inputs, outputs)
    return coefficients[:, :n], residual[:, :n], Tally(*tallies)
