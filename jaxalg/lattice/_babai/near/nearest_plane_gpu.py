"""Babai's recurrence by tiles: tensor cores bring them up to date, and each thread rounds a row."""

import functools
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import SIDE, Ref, Threads, Tile, Tiles, as_factors, loop, stride
from jaxalg._bits import ceil_div, pad_to, round_up
from jaxalg._types import Carry, Tree
from jaxalg.lattice._babai.step import Box, Summary, drift, on_grid, rounded, summarized
from jaxalg.lattice._basis.planes import Planes
from jaxalg.lattice._exact import flushed, greater

Boxes = Sequence[Box | None]

PANEL = 4  # tiles that are held in registers, and share each load of known coefficients
MARGIN = 256  # in units of the grid, more than `is_sure` allows for ties


def panels(n: int, widest: int) -> tuple[int, int]:
    """How many tiles make up a panel, and all panels, with the least padding."""
    tiles = ceil_div(n, SIDE)
    width = ceil_div(tiles, ceil_div(tiles, widest))
    return width, round_up(tiles, width)


def greatest(start: jax.Array, values: Sequence[jax.Array]) -> jax.Array:
    return functools.reduce(greater, map(jnp.abs, values), start)


def round_in_turn(
    threads: Threads, minus_mu: Sequence[Ref], tile: jax.Array, z: Tile, boxes: Boxes
) -> tuple[Tile, Tile]:
    """A row's coordinates as they are when their turn comes, and the coefficients.

    `minus_mu` has the terms of that matrix, as factors.
    """
    c: Tile = []
    z = list(z)
    for j in reversed(range(SIDE)):
        for term in minus_mu if c else ():
            column = threads.load(term, (tile, tile, SIDE * j), SIDE)
            z[j] = threads.arithmetic.dot(c, column[:j:-1], z[j])
        c.append(rounded(z[j], boxes[j]))
    return z, c[::-1]


def summarize_row(summary: Summary, z: Tile, c: Tile, weights: Tile, boxes: Boxes) -> Summary:
    for term in reversed(list(zip(z, c, weights, boxes, strict=True))):
        summary = summarized(summary, *term)
    return summary


def nearest_plane(
    threads: Threads, planes: Planes, y: jax.Array, box: Box | None, *, careful: bool, rest: bool
) -> Tree:
    """See `nearest_plane.nearest_plane`."""
    count, n = y.shape
    width, end = panels(n, PANEL)

    def babai(tiles: Tiles, minus_mu: Ref, off_grid: Ref, weights: Ref, *refs: Ref) -> None:
        numbers, y, *bounds = refs[: 4 if box else 2]
        summaries, coefficients, *residual = refs[2 + len(bounds) :]
        grid, largest_step = threads.load(numbers, (0,), 2)

        def use_known(factors: Ref, first: jax.Array, z: list[Tile]) -> list[Tile]:
            def use(k: jax.Array, z: list[Tile]) -> list[Tile]:
                c = tiles.load(coefficients, k)
                return [tiles.add_product(x, c, factors, (k, first + i)) for i, x in enumerate(z)]

            return stride(first + len(z), end, 1, use, z)

        def decide(tile: jax.Array, z: Tile, before: Summary) -> tuple[Tile, Tile, Summary]:
            """The coordinates and coefficients of this thread's row."""
            sides = [tiles.to_row(tiles.load(ref, tile)) for ref in bounds]
            boxes = list(map(Box, *sides)) if sides else [None] * SIDE
            own_weights = threads.load(weights, (tile * SIDE,), SIDE)
            summary_of = functools.partial(summarize_row, before, weights=own_weights, boxes=boxes)
            row, c = round_in_turn(threads, [minus_mu], tile, tiles.to_row(z), boxes)
            summary = summary_of(row, c)
            if not careful:
                return row, c, summary

            def look_closer() -> tuple[Tile, Tile, Summary]:
                """Decide by all of mu. The coordinates that count are still those on the grid."""
                (missed,) = use_known(off_grid, tile, [[jnp.float64(0)] * SIDE])
                true = tiles.to_row(list(map(operator.add, z, missed)))
                true, c = round_in_turn(threads, [minus_mu, off_grid], tile, true, boxes)
                row = tiles.to_row(tiles.add_product(z, tiles.from_row(c), minus_mu, (tile, tile)))
                return row, c, summary_of(row, c)._replace(deviation=summary_of(true, c).deviation)

            deviation = summary.deviation + drift(
                grid, jnp.float64((end - tile) * SIDE), summary.largest
            )
            in_doubt = tiles.any(
                (deviation >= 0.5 - MARGIN * grid) & (summary.largest < largest_step)
            )
            return lax.cond(
                in_doubt, look_closer, lambda: (row, c, summary._replace(deviation=deviation))
            )

        def one_panel(step: jax.Array, summary: Summary) -> Summary:
            first = end - width * (step + 1)

            def last_tile(turn: jax.Array, state: Carry) -> Carry:
                """The others move up a place, so that the loop need not be unrolled."""
                (*others, z), before = state
                tile = first + width - 1 - turn
                row, c, summary = decide(tile, z, before._replace(deviation=jnp.float64(0)))
                for ref in residual:
                    left = [flushed(x) for x in map(operator.sub, row, c)]
                    tiles.store(ref, tile, tiles.from_row(left), once=True)
                c = tiles.from_row(c)
                tiles.store(coefficients, tile, c)
                others = [
                    tiles.add_product(x, c, minus_mu, (tile, jnp.maximum(tile + i, 0)))
                    for i, x in enumerate(others, 1 - width)
                ]
                return [c, *others], summary._replace(
                    deviation=greater(before.deviation, summary.deviation)
                )

            z = [tiles.load(y, first + i, once=True) for i in range(width)]
            z = [[on_grid(x, grid) for x in tile] for tile in z]
            sizes = tiles.to_row([greatest(jnp.abs(x), rest) for x, *rest in zip(*z, strict=True)])
            summary = summary._replace(largest=greatest(summary.largest, sizes))
            return loop(width, last_tile, (use_known(minus_mu, first, z), summary))[1]

        zero = jnp.float64(0)
        steps, size = jnp.int32(end // width), zero
        if careful:  # the first tile may show that all rows are too far for the grid
            glance = [on_grid(x, grid) for x in tiles.load(y, (n - 1) // SIDE)]
            size = greatest(zero, tiles.to_row(glance))
            steps = jnp.where(tiles.any(size < largest_step), steps, 0)
        for k, x in enumerate(loop(steps, one_panel, Summary(zero, zero, size))):
            summaries[k, tiles.row] = x

    mu = on_grid(planes.mu, planes.grid)
    inputs = [as_factors(x, end, end) for x in (-mu, mu - planes.mu if careful else -mu)]
    inputs += [pad_to(planes.weights, end * SIDE), jnp.stack([planes.grid, planes.largest_step])]
    outputs = [((3, count), jnp.float64), (y.shape, jnp.int64), *[(y.shape, jnp.float64)] * rest]
    summaries, c, *residual = threads.for_each_in_tiles(
        count, babai, [*inputs, y, *(box or ())], [jax.ShapeDtypeStruct(*x) for x in outputs]
    )
    return c, residual[0] if rest else None, Summary(*summaries)
