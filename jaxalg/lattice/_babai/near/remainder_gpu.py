"""The vector, residual and norm for an integer basis, in one pass over memory."""

import operator

import jax
import jax.numpy as jnp

from jaxalg._backend import SIDE, Ref, Threads, Tile, Tiles, as_factors, loop
from jaxalg._bits import ceil_div
from jaxalg._types import Tree
from jaxalg.lattice._babai.near.nearest_plane_gpu import greatest, panels
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._exact import flushed

PANEL = 8  # tiles that are held in registers, and share each load of coefficients


def remainder(threads: Threads, p: PreparedBasis, targets: jax.Array, c: jax.Array) -> Tree:
    """See `remainder.remainder`."""
    (count, d), height = targets.shape, ceil_div(c.shape[1], SIDE)
    width, end = panels(d, PANEL)

    def babai_remainder(tiles: Tiles, basis: Ref, targets: Ref, c: Ref, *outputs: Ref) -> None:
        vector, residual, numbers = outputs

        def one_panel(step: jax.Array, state: list[jax.Array]) -> list[jax.Array]:
            def use(k: jax.Array, v: list[Tile]) -> list[Tile]:
                own = tiles.load(c, k)
                return [tiles.add_product(x, own, basis, (k, first + i)) for i, x in enumerate(v)]

            first, (squared_norm, *sizes) = end - width * (step + 1), state
            products = loop(height, use, [[jnp.float64(0)] * SIDE] * width)
            for i, v in reversed(list(enumerate(products))):
                target = tiles.load(targets, first + i)
                rest = [flushed(x) for x in map(operator.sub, target, v)]
                tiles.store(vector, first + i, [flushed(x) for x in v])
                tiles.store(residual, first + i, rest)
                target, rest = tiles.to_row(target), tiles.to_row(rest)
                squared_norm = sum((flushed(x * x) for x in reversed(rest)), squared_norm)
                sizes = list(map(greatest, sizes, (target, rest)))
            return [squared_norm, *sizes]

        for k, x in enumerate(loop(end // width, one_panel, [jnp.float64(0)] * 3)):
            numbers[k, tiles.row] = x

    inputs = [as_factors(p._basis[0], height, end), targets, c]
    outputs = [jax.ShapeDtypeStruct(x, jnp.float64) for x in ((count, d), (count, d), (3, count))]
    vector, residual, numbers = threads.for_each_in_tiles(count, babai_remainder, inputs, outputs)
    return vector, residual, *numbers
