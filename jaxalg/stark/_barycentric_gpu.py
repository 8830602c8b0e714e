"""The weighted sums of barycentric evaluation, reduced modulo p only once a thread."""

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Threads, divide, loop
from jaxalg._bits import ceil_div
from jaxalg.stark._arithmetic import Planes, fold_sum, total

COLUMNS = 4  # that share each weight a thread loads
TERMS = 32  # that a thread sums
LANES = 128  # neighbouring threads, which take neighbouring terms


def weighted_sums(threads: Threads, values: jax.Array, weights: Planes) -> Planes:
    """See `_barycentric._sums_by_chunks`."""
    (columns, n, stride), points = values.shape, len(weights[0])
    lanes = min(LANES, n)
    terms = min(TERMS, n // lanes)
    width = max(min(COLUMNS, columns), 1)
    groups, segments = ceil_div(columns, width), n // (lanes * terms)

    def barycentric_sums(item: jax.Array, values: Ref, *refs: Ref) -> None:
        *weights, out = refs
        # Blocks that need the same values or weights run together, and find them in L2.
        block, lane = divide(item, lanes)
        block, point = divide(block, points)
        segment, group = divide(block, groups)
        own = [jnp.minimum(group * width + k, columns - 1) for k in range(width)]

        def add_term(step: jax.Array, sums: list[list[jax.Array]]) -> list[list[jax.Array]]:
            xs = [values[column, segment, step, lane, 0] for column in own]
            ws = [w[point, segment, step, lane] for w in weights]
            pairs = [(x, w) for w in ws for x in xs]
            return [threads.add_wide_product(s, *pair) for s, pair in zip(sums, pairs, strict=True)]

        zeros = [[jnp.uint64(0)] * 3] * (len(weights) * width)
        for k, words in enumerate(loop(terms, add_term, zeros)):
            plane, column = divmod(k, width)
            out[plane, group * width + column, point, segment * lanes + lane] = fold_sum(words)

    tiled = (segments, terms, lanes)
    inputs = [
        values.reshape(columns, *tiled, stride),
        *(w.reshape(points, *tiled) for w in weights),
    ]
    shape = jax.ShapeDtypeStruct(
        (len(weights), groups * width, points, segments * lanes), jnp.uint64
    )
    (partial,) = threads.for_each(
        segments * groups * points * lanes, barycentric_sums, inputs, [shape]
    )
    return tuple(total(partial)[:, :columns])
