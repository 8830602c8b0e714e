"""The DEEP quotient, which is a polynomial just if the claimed openings are right."""

import math

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Threads, choose, divide, jit, loop
from jaxalg._bits import ceil_div, pad_to, round_up
from jaxalg._types import Carry
from jaxalg.stark._field import (
    FieldArray,
    PrimeField,
    as_field,
    field_of,
    from_planes,
    planes_of,
    wrap_base,
)
from jaxalg.stark._field.extension import combine_planes
from jaxalg.stark._poly.domain import Coset, coset_of
from jaxalg.stark._types import AnyFieldArray, FieldLike

SUMS = 8  # that share each value a thread loads
BYTES = 8  # of its neighbouring values in a row, which share each factor
AHEAD = 4  # rows that it loads at once


def deep_quotient(
    evals: FieldArray,
    z: FieldLike,
    values: FieldLike,
    coefficients: FieldLike,
    offset: FieldLike = 3,
    *,
    bit_reversed: bool = False,
    root: int | None = None,
) -> AnyFieldArray:
    """The sum of c (f(x) - v) / (x - z) over all columns f and points z, at each x of the coset.

    Add the results of tables that are opened at different points. Where x = z, that point's terms
    count as zero, so draw z outside the coset.

    Args:
        evals: shape (*columns, n), where n is a power of two.
        z: points of any shape.
        values: the claimed v = f(z), of shape (*columns, *points), as `barycentric` gives them.
        coefficients: the c, of the same shape.
        offset: the coset's nonzero offset.
        bit_reversed: whether `evals` and the result are in that order.
        root: in place of the field's own root of unity, of which omega is a power.

    Returns:
        Shape (n,). It has a low degree just if the claimed values are right.

    Raises:
        ValueError: if the shapes do not fit, or as `domain` does.

    Examples:
        >>> from jaxalg.stark import domain
        >>> deep_quotient(domain(2) * 7, z=5, values=35, coefficients=1)  # (7 x - 35) / (x - 5)
        Goldilocks([7, 7])

    References:
        E. Ben-Sasson, L. Goldberg, S. Kopparty and S. Saraf, DEEP-FRI: sampling outside the box
        improves soundness, ITCS 2020.
    """
    points, factor = coset_of("evals", evals, offset, root)
    z, values = as_field("z", z, points.base), as_field("values", values, points.base)
    coefficients = as_field("coefficients", coefficients, points.base)
    shape = evals.shape[:-1] + z.shape
    for name, x in ("values", values), ("coefficients", coefficients):
        if x.shape != shape:
            raise ValueError(f"{name} must have shape (*columns, *points) = {shape}, not {x.shape}")
    if factor is not None:  # c / (factor x - z) = (c / factor) / (x - z / factor)
        z, coefficients = z / factor, coefficients / factor
    return _deep_quotient(evals, z, values, coefficients, points, bool(bit_reversed))


@jit("coset", "bit_reversed")
def _deep_quotient(
    evals: FieldArray,
    z: FieldArray,
    values: FieldArray,
    coefficients: FieldArray,
    coset: Coset,
    bit_reversed: bool,
) -> FieldArray:
    shape = math.prod(evals.shape[:-1]), z.size
    combined = combination(evals.reshape(shape[0], coset.size), coefficients.reshape(shape))
    claimed = (coefficients * values).reshape(shape).sum(axis=0)
    gaps = wrap_base(coset.points(bit_reversed), coset.base) - z.reshape(z.size, 1)
    return ((combined - claimed[:, None]) / gaps).sum(axis=0)


def combination(table: FieldArray, coefficients: FieldArray) -> FieldArray:
    """`coefficients.T @ table`, for a wide table."""
    field, factors = field_of(table, coefficients), planes_of(coefficients)
    products = [
        tuple(
            jnp.split(_matmul(jnp.concatenate(factors, axis=1).T, plane, field.base), len(factors))
        )
        for plane in planes_of(table)
    ]
    return from_planes(combine_planes(products, field), field)


def _matmul(a: jax.Array, b: jax.Array, base: PrimeField) -> jax.Array:
    """The product of a small matrix and a wide one."""
    if not a.size:
        return jnp.zeros_like(b, shape=(len(a), b.shape[1]))
    return choose(_matmul_by_rows, _matmul_by_threads, a, b, base=base)


def _matmul_by_rows(a: jax.Array, b: jax.Array, base: PrimeField) -> jax.Array:
    zeros = jnp.zeros_like(b, shape=(len(a), b.shape[1]))
    return loop(
        len(b), lambda k, sums: base.add(sums, base.multiply(a[:, k, None], b[k][None])), zeros
    )


def _matmul_by_threads(threads: Threads, a: jax.Array, b: jax.Array, base: PrimeField) -> jax.Array:
    (rows, depth), n = a.shape, b.shape[1]
    groups, run = ceil_div(rows, SUMS), min(BYTES // base.dtype.itemsize, n)
    count = ceil_div(rows, groups)

    def deep_combination(item: jax.Array, a: Ref, b: Ref, out: Ref) -> None:
        group, i = divide(item, n // run)
        i *= run

        def add_terms(step: jax.Array, sums: Carry) -> Carry:
            terms = [step * AHEAD + k for k in range(AHEAD)]
            values = [threads.load(b, (jnp.minimum(k, depth - 1), i), run) for k in terms]
            for k, xs in zip(terms, values, strict=True):
                factors = threads.load(a, (k, group * count), count)
                sums = [
                    [base.add_product(threads, s, factor, x) for s, x in zip(row, xs, strict=True)]
                    for row, factor in zip(sums, factors, strict=True)
                ]
            return sums

        sums = loop(ceil_div(depth, AHEAD), add_terms, [[base.empty_sum()] * run] * count)
        for k, row in enumerate(sums):
            threads.store(
                out, (group * count + k, i), [base.residue_of_sum(threads, x) for x in row]
            )

    factors = pad_to(a.T, round_up(depth, AHEAD), groups * count)
    shape = jax.ShapeDtypeStruct((groups * count, n), base.dtype)
    return threads.for_each(groups * n // run, deep_combination, [factors, b], [shape])[0][:rows]
