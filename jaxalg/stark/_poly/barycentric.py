"""Evaluation of polynomials from their values on a coset."""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import choose, jit, loop
from jaxalg._checks import static_int
from jaxalg._values import Record
from jaxalg.stark._field import (
    FieldArray,
    Planes,
    PrimeField,
    as_field,
    base_named,
    field_of,
    from_planes,
    planes_of,
    require_field,
    wrap_base,
)
from jaxalg.stark._field.extension import combine_planes
from jaxalg.stark._poly import barycentric_gpu
from jaxalg.stark._poly.domain import Coset, coset, power_of_two, split_offset
from jaxalg.stark._types import AnyFieldArray, FieldLike, FieldName

CHUNK = 2**17  # values that the portable sums take at a time, so that they stay in cache


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class BarycentricWeights(Record):
    """What opens every table on one coset at some points z: f(z) = scale * sum of terms[i] f(x_i).

    Attributes:
        terms: x_i / (z - x_i), of shape (*points, n). For z = x_j they are 1 at j and 0 elsewhere.
        scale: (z**n - offset**n) / (n offset**n), of shape (*points). For z = x_j it is 1.

    Examples:
        >>> weights = barycentric_weights(2, 42)
        >>> weights.terms.shape, weights.scale.shape
        ((2,), ())
    """

    terms: AnyFieldArray
    scale: AnyFieldArray

    def evaluate(self, evals: FieldArray, stride: int = 1) -> Any:
        """f(z), as `barycentric` gives it.

        Args:
            evals: shape (*columns, n * stride).
            stride: reads a low-degree extension of that blowup in place.

        Returns:
            Shape (*columns, *points).

        Raises:
            ValueError: if the last axis has another length.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> barycentric_weights(2, 42).evaluate(Goldilocks([[3, -3], [7, 7]]))
            Goldilocks([42,  7])
        """
        return self.unscaled_sum(evals, stride) * self.scale

    def unscaled_sum(self, evals: FieldArray, stride: int = 1) -> Any:
        """`evaluate` without the factor `scale`, for a caller who applies that later.

        Args:
            evals: shape (*columns, n * stride).
            stride: reads a low-degree extension of that blowup in place.

        Returns:
            Shape (*columns, *points).

        Raises:
            ValueError: if the last axis has another length.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> weights = barycentric_weights(2, 42)
            >>> weights.unscaled_sum(Goldilocks([[3, -3], [7, 7]])) * weights.scale
            Goldilocks([42,  7])
        """
        n, stride = self.terms.shape[-1], static_int("stride", stride, 1)
        if _strided_length(evals, stride) != n:
            raise ValueError(
                f"these weights take {n} values, so at stride {stride} the last axis of evals must "
                f"have {n * stride}, not {evals.shape[-1]}"
            )
        return weighted_sums(evals, self.terms, stride)


def barycentric(
    evals: FieldArray,
    z: FieldLike,
    offset: FieldLike = 3,
    stride: int = 1,
    *,
    bit_reversed: bool = False,
    root: int | None = None,
) -> AnyFieldArray:
    """f(z), for each f of degree under n with f(offset * omega**i) = evals[..., i * stride].

    It is right for every z, also on the coset.

    Args:
        evals: shape (*columns, n * stride), where n is a power of two.
        z: points of any shape: a field array or integers.
        offset: the coset's nonzero offset.
        stride: reads a low-degree extension of that blowup in place.
        bit_reversed: whether `evals` are in that order. The n values are then their first n.
        root: in place of the field's own root of unity, of which omega is a power.

    Returns:
        Shape (*columns, *points), in the base field if `evals` and `z` both are.

    Raises:
        ValueError: if n is no power of two, the offset is zero, or `root` has another order.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> barycentric(Goldilocks([3, -3]), [42, 0])  # f(x) = x, on {3, -3}
        Goldilocks([42,  0])

    References:
        J.-P. Berrut and L. N. Trefethen, Barycentric Lagrange interpolation, SIAM Review 46 (2004).
    """
    n = _strided_length(evals, static_int("stride", stride, 1))
    weights = barycentric_weights(n, z, offset, bit_reversed=bit_reversed, root=root, field=evals)
    return weights.evaluate(evals[..., :n]) if bit_reversed else weights.evaluate(evals, stride)


def barycentric_weights(
    n: int,
    z: FieldLike,
    offset: FieldLike = 3,
    *,
    bit_reversed: bool = False,
    root: int | None = None,
    field: FieldName = None,
) -> BarycentricWeights:
    """The part of `barycentric` that all tables of n values on one coset share.

    Args:
        n: a power of two.
        z: points of any shape: a field array or integers.
        offset: the coset's nonzero offset.
        bit_reversed: for n values in that order, such as the first n of an extension.
        root: in place of the field's own root of unity, of which omega is a power.
        field: of the tables. By default it is that of z or the offset, or `Goldilocks`.

    Returns:
        The weights, whose `evaluate` opens a table.

    Raises:
        ValueError: as `barycentric` does.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> barycentric_weights(2, 42).evaluate(Goldilocks([[3, -3], [7, 7]]))
        Goldilocks([42,  7])
    """
    base = base_named(field, z, offset)
    z, (offset, factor) = as_field("z", z, base), split_offset(offset, base)
    points = coset(power_of_two("n", n), offset, base, root)
    return _weights(z if factor is None else z / factor, points, bool(bit_reversed))


def _strided_length(evals: FieldArray, stride: int) -> int:
    require_field("evals", evals)
    n, extra = divmod(evals.shape[-1], stride)
    if extra:
        raise ValueError(f"stride = {stride} must divide the last axis of evals, {evals.shape[-1]}")
    return power_of_two("the last axis of evals, over the stride,", n)


@jit("coset", "bit_reversed")
def _weights(z: FieldArray, coset: Coset, bit_reversed: bool) -> BarycentricWeights:
    n, p, field = coset.size, coset.base.p, field_of(z)
    shift = pow(coset.offset, n, p)
    scale = (z**n - shift) * pow(n * shift, -1, p)
    on_coset = scale == 0

    def portable(planes: Planes, on_coset: jax.Array) -> Planes:
        x = wrap_base(coset.points(bit_reversed), coset.base)
        gaps = from_planes(planes, field)[..., None] - x
        off_coset = functools.partial(jnp.where, on_coset[..., None], 0)
        return planes_of(jax.tree.map(off_coset, gaps.inverse() * x) + (gaps == 0))

    kernel = functools.partial(barycentric_gpu.terms, field=field, x=coset.factors(bit_reversed))
    terms = choose(portable, kernel, planes_of(z), on_coset)
    return BarycentricWeights(from_planes(terms, field), scale + on_coset)


@jit("stride")
def weighted_sums(evals: FieldArray, terms: FieldArray, stride: int = 1) -> FieldArray:
    """Of each column with each row of terms, in the shape (*columns, *points)."""
    field, (*columns, _), (*points, n) = field_of(evals, terms), evals.shape, terms.shape
    values = planes_of(evals.reshape(math.prod(columns), n, stride))
    weights = planes_of(terms.reshape(math.prod(points), n))
    versions = _sums_by_chunks, barycentric_gpu.weighted_sums
    sums = [choose(*versions, x, weights, base=field.base) for x in values]
    return from_planes(combine_planes(sums, field), field).reshape((*columns, *points))


def _sums_by_chunks(values: jax.Array, weights: Planes, base: PrimeField) -> Planes:
    """The sum over i of values[column, i, 0] * weights[point, i], for each column and point."""
    (columns, n, _), points = values.shape, len(weights[0])
    length = min(n, max(CHUNK >> (columns * points).bit_length(), 1))

    def add_chunk(chunk: jax.Array, sums: Planes) -> Planes:
        take = functools.partial(
            jax.lax.dynamic_slice_in_dim, start_index=chunk * length, slice_size=length, axis=1
        )
        xs = take(values)[:, None, :, 0]
        return tuple(
            base.add(s, base.multiply(xs, take(w)[None]))
            for s, w in zip(sums, weights, strict=True)
        )

    zeros = (jnp.zeros_like(values, shape=(columns, points, length)),) * len(weights)
    return tuple(map(base.total, loop(n // length, add_chunk, zeros)))
