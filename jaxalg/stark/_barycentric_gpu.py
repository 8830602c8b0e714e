"""The weighted sums of barycentric evaluation, reduced modulo p only once a thread."""

import math

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Threads, divide, loop
from jaxalg._bits import ceil_div
from jaxalg.stark._arithmetic import Planes, fold, subtract, total

COLUMNS = 4  # that share each weight a thread loads
POINTS = 32  # that a thread sums
LANES = 128  # neighbouring threads, which take neighbouring points


def weighted_sums(threads: Threads, values: jax.Array, weights: Planes, *, stride: int) -> Planes:
    """See `_barycentric._weighted_sums`."""
    n, columns = weights[0].size, math.prod(values.shape[:-1])
    lanes = min(LANES, n)
    points = min(POINTS, n // lanes)
    width = max(min(COLUMNS, columns), 1)
    groups, segments = ceil_div(columns, width), n // (lanes * points)

    def barycentric_sums(item: jax.Array, values: Ref, *refs: Ref) -> None:
        *weights, out = refs
        # Blocks that need the same weights run together, and find them in L2.
        block, lane = divide(item, lanes)
        segment, group = divide(block, groups)
        own = [jnp.minimum(group * width + k, columns - 1) for k in range(width)]

        def add_point(step: jax.Array, sums: list[list[jax.Array]]) -> list[list[jax.Array]]:
            xs = [values[column, segment, step, lane, 0] for column in own]
            ws = [w[segment, step, lane] for w in weights]
            terms = [(x, w) for w in ws for x in xs]
            return [
                threads.add_wide_product(s, x, w) for s, (x, w) in zip(sums, terms, strict=True)
            ]

        zeros = [[jnp.uint64(0)] * 3] * (len(weights) * width)
        for k, (low, high, top) in enumerate(loop(points, add_point, zeros)):
            plane, column = divmod(k, width)
            # 2**128 is -2**32 modulo p.
            out[plane, group * width + column, segment * lanes + lane] = subtract(
                fold(low, high), top << 32
            )

    tiled = (segments, points, lanes)
    inputs = [values.reshape(columns, *tiled, stride), *(w.reshape(tiled) for w in weights)]
    shape = jax.ShapeDtypeStruct((len(weights), groups * width, segments * lanes), jnp.uint64)
    (partial,) = threads.for_each(segments * groups * lanes, barycentric_sums, inputs, [shape])
    return tuple(total(partial)[:, :columns].reshape(len(weights), *values.shape[:-1]))
