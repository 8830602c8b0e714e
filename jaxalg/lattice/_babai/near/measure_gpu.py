"""`_exact.matmul` by mu, with the residual and its norm, in one pass over memory."""

import itertools

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import SIDE, Ref, Threads, Tile, Tiles, as_factors, loop, stride
from jaxalg._bits import pad_to
from jaxalg._types import Carry, Tree
from jaxalg.lattice._babai.near.nearest_plane_gpu import greatest, panels
from jaxalg.lattice._babai.step import Box, deviation_of
from jaxalg.lattice._exact import (
    EXPONENT_BITS,
    LEAST,
    LIMBS,
    flushed,
    greater,
    limb_bits,
    nearest_integer,
    times,
)

PANEL = 2  # tiles whose sums are held in registers, and share each split of coefficients


def measure(
    threads: Threads, mu: jax.Array, weights: jax.Array, y: jax.Array, c: jax.Array, box: Box | None
) -> Tree:
    """See `measure.measure_all`. Coefficients count in units of their first limb."""
    count, n = y.shape
    (width, end), ratio = panels(n, PANEL), 2.0 ** limb_bits(n)

    def babai_measure(tiles: Tiles, mu: Ref, weights: Ref, *refs: Ref) -> None:
        y, c, *bounds, residual, numbers = refs
        zeros = [jnp.float64(0)] * SIDE

        def widen(tile: jax.Array, sizes: Tile) -> Tile:
            return list(map(greater, sizes, map(jnp.abs, tiles.load(c, tile))))

        size = greatest(jnp.float64(LEAST), tiles.to_row(loop(end, widen, zeros)))
        bits = lax.bitcast_convert_type(size, jnp.int64) & EXPONENT_BITS
        own_unit = lax.bitcast_convert_type(bits, jnp.float64) * (2 / ratio)
        unit, per_unit = (tiles.from_row([x] * SIDE) for x in (own_unit, 1 / own_unit))

        def limbs_of(tile: Tile) -> list[Tile]:
            rest, limbs = [x * factor for x, factor in zip(tile, per_unit, strict=True)], []
            for k in range(LIMBS):
                limbs.append([nearest_integer(x * ratio**k) * ratio**-k for x in rest])
                rest = [x - limb for x, limb in zip(rest, limbs[-1], strict=True)]
            return limbs

        def finish_tile(tile: jax.Array, sums: list[Tile], state: Carry) -> Carry:
            (squared_norm, deviation), own = state, tiles.load(c, tile)
            entries = zip(tiles.load(y, tile, once=True), own, unit, *sums, strict=True)
            rest = [flushed(x - z - times(s + (t + u), size)) for x, z, size, s, t, u in entries]
            tiles.store(residual, tile, rest, once=True)
            sides = [tiles.load(ref, tile) for ref in bounds]
            boxes = map(Box, *sides) if sides else [None] * SIDE
            deviation = greatest(deviation, tiles.to_row(list(map(deviation_of, rest, own, boxes))))
            squares = [x * x for x in tiles.to_row(rest)]
            terms = list(map(times, squares, threads.load(weights, (tile * SIDE,), SIDE)))
            return sum(reversed(terms), squared_norm), deviation

        def one_panel(step: jax.Array, state: Carry) -> Carry:
            def use(k: jax.Array, sums: list[list[Tile]]) -> list[list[Tile]]:
                for a, limb in enumerate(limbs_of(tiles.load(c, k))):
                    for (i, own), b in itertools.product(enumerate(sums), range(LIMBS - a)):
                        own[a + b] = tiles.add_product(own[a + b], limb, mu, (b, k, first + i))
                return sums

            first = end - width * (step + 1)
            sums = stride(first, end, 1, use, [[zeros] * LIMBS] * width)
            for i in reversed(range(width)):
                state = finish_tile(first + i, sums[i], state)
            return state

        for k, x in enumerate(loop(end // width, one_panel, tuple(zeros[:2]))):
            numbers[k, tiles.row] = x

    inputs = [jnp.stack([as_factors(x, end, end) for x in mu]), pad_to(weights, end * SIDE)]
    inputs += [y, c, *(box or ())]
    outputs = [jax.ShapeDtypeStruct(x, jnp.float64) for x in ((count, n), (2, count))]
    residual, numbers = threads.for_each_in_tiles(count, babai_measure, inputs, outputs)
    return residual, *numbers
