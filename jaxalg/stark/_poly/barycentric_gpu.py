"""The two kernels of barycentric evaluation: its weights, and the sums that they weigh."""

import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import Ref, Threads, divide, loop
from jaxalg._bits import ceil_div
from jaxalg.stark._field import Field, Planes, PrimeField
from jaxalg.stark._field.extension import adjugate_and_norm
from jaxalg.stark._field.power import GROUP, reciprocal
from jaxalg.stark._field.ring import Registers
from jaxalg.stark._types import Residue

COLUMNS = 4  # that share each weight a thread loads
TERMS = 128  # that a thread sums
AHEAD = 4  # terms that it loads at once
LANES = 128  # neighbouring threads, which take neighbouring terms


def terms(
    threads: Threads, z: Planes, on_coset: jax.Array, field: Field, x: tuple[np.ndarray, np.ndarray]
) -> Planes:
    """`BarycentricWeights.terms`, for the points that `Coset.factors` lists.

    A thread inverts the norms of some z - x by Montgomery's trick. It finds each twice, which costs
    less than storing its adjugate.
    """
    base, n, points = field.base, len(x[0]) * len(x[1]), on_coset.size
    rows = min(GROUP, n)
    columns = n // rows

    def gap_of(
        registers: Registers, point: Residue, z: Sequence[Residue]
    ) -> tuple[Planes, Residue]:
        gap = registers.subtract(z[0], point), *z[1:]
        return adjugate_and_norm(gap, field._replace(base=registers)) if gap[1:] else ((), gap[0])

    def take_in(registers: Registers, words: Sequence[Residue]) -> list[Residue]:
        product, coarse, fine, *z = words
        point = registers.multiply(coarse, fine)
        _, norm = gap_of(registers, point, z)
        return [registers.multiply(product, norm), registers.multiply(product, point)]

    def peel_off(registers: Registers, words: Sequence[Residue]) -> list[Residue]:
        inverse, before, coarse, fine, *z = words
        point, ratio = registers.multiply(coarse, fine), registers.multiply(inverse, before)
        adjugate, norm = gap_of(registers, point, z)
        term = [registers.multiply(ratio, a) for a in adjugate] or [ratio]
        return [registers.multiply(inverse, norm), norm, *term]

    def barycentric_terms(item: jax.Array, coarse: Ref, fine: Ref, on: Ref, *refs: Ref) -> None:
        k, column = divide(item, columns)
        own, out = [ref[k] for ref in refs[: len(z)]], refs[len(z) :]

        def operands(i: jax.Array) -> list[jax.Array]:
            high, low = divide(i, len(x[1]))
            return [coarse[high], fine[low], *own]

        def forward(row: jax.Array, product: jax.Array) -> jax.Array:
            i = row * columns + column
            product, out[0][k, i] = base.in_registers(threads, take_in, [product, *operands(i)])
            return product

        def back(step: jax.Array, inverse: jax.Array) -> jax.Array:
            i = (rows - 1 - step) * columns + column
            words = [inverse, out[0][k, i], *operands(i)]
            inverse, *results = base.in_registers(threads, peel_off, words)
            norm, *term = map(base.canonical, results)
            for plane, (ref, value) in enumerate(zip(out, term, strict=True)):
                is_one = (norm == 0) & (plane == 0)
                ref[k, i] = jnp.where(on[k] == 0, value, is_one.astype(base.dtype))
            return inverse

        loop(rows, back, reciprocal(loop(rows, forward, base.constant(1)), base))

    inputs = [*map(jnp.asarray, x), on_coset.ravel().astype(jnp.int32), *(y.ravel() for y in z)]
    shapes = [jax.ShapeDtypeStruct((points, n), base.dtype)] * len(z)
    planes = threads.for_each(points * columns, barycentric_terms, inputs, shapes)
    return tuple(y.reshape(*on_coset.shape, n) for y in planes)


def weighted_sums(threads: Threads, values: jax.Array, weights: Planes, base: PrimeField) -> Planes:
    """See `barycentric._sums_by_chunks`. A thread reduces modulo p only once."""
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
