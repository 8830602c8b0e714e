"""The weighted sums of barycentric evaluation, reduced modulo p only once a thread."""

import itertools

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Threads, divide, loop
from jaxalg._bits import ceil_div
from jaxalg.stark._field import Planes, PrimeField

COLUMNS = 4  # that share each weight a thread loads
TERMS = 128  # that a thread sums
AHEAD = 4  # terms that it loads at once
LANES = 128  # neighbouring threads, which take neighbouring terms


def weighted_sums(threads: Threads, values: jax.Array, weights: Planes, base: PrimeField) -> Planes:
    """See `barycentric._sums_by_chunks`."""
    (columns, n, stride), points = values.shape, len(weights[0])
    lanes = min(LANES, n)
    terms = min(TERMS, n // lanes)
    width, ahead = max(min(COLUMNS, columns), 1), min(AHEAD, terms)
    groups, segments = ceil_div(columns, width), n // (lanes * terms)

    def barycentric_sums(item: jax.Array, values: Ref, *refs: Ref) -> None:
        *weights, out = refs
        # Blocks that need the same values or weights run together, and find them in L2.
        block, lane = divide(item, lanes)
        block, point = divide(block, points)
        segment, group = divide(block, groups)
        own = [jnp.minimum(group * width + k, columns - 1) for k in range(width)]

        def add_terms(step: jax.Array, sums: list[list[jax.Array]]) -> list[list[jax.Array]]:
            i, offsets = step * ahead * lanes + lane, range(0, ahead * lanes, lanes)
            strided = [k * stride for k in offsets]
            xs = [threads.gather(values, (column, segment, i * stride), strided) for column in own]
            ws = [threads.gather(w, (point, segment, i), offsets) for w in weights]
            for k in range(ahead):
                pairs = zip(sums, itertools.product(ws, xs), strict=True)
                sums = [base.add_product(threads, s, x[k], w[k]) for s, (w, x) in pairs]
            return sums

        zeros = [base.empty_sum()] * (len(weights) * width)
        for k, words in enumerate(loop(terms // ahead, add_terms, zeros)):
            plane, column = divmod(k, width)
            out[plane, group * width + column, point, segment * lanes + lane] = base.residue_of_sum(
                threads, words
            )

    inputs = [
        values.reshape(columns, segments, terms * lanes * stride),
        *(w.reshape(points, segments, terms * lanes) for w in weights),
    ]
    shape = jax.ShapeDtypeStruct(
        (len(weights), groups * width, points, segments * lanes), base.dtype
    )
    (partial,) = threads.for_each(
        segments * groups * points * lanes, barycentric_sums, inputs, [shape]
    )
    return tuple(base.total(partial)[:, :columns])
