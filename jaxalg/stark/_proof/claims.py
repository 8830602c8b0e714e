"""The polynomials' values outside the domain, and the DEEP quotient that ties them to tables."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg.stark._field import FieldArray, concatenate, from_planes, stack, wrap_base
from jaxalg.stark._field.extension import combine_planes
from jaxalg.stark._poly.barycentric import weighted_sums
from jaxalg.stark._poly.deep import combination
from jaxalg.stark._poly.domain import Coset, coset, omega_of, reversed_order
from jaxalg.stark._proof.shape import Claims, Shape
from jaxalg.stark._proof.weights import basis, scaled_powers
from jaxalg.stark._protocol.scheme import Scheme


def evaluated(
    coefficients: Sequence[jax.Array], z: FieldArray, shape: Shape, scheme: Scheme
) -> tuple[FieldArray, FieldArray, FieldArray]:
    """The points, the claimed values, and those of the base columns that make them up."""
    capacity, base = coefficients[0].shape[1], scheme.base
    # The powers of a point are the outer product of two short tables, as for a coset.
    coarse, fine = Coset(capacity, 1, omega_of(shape.rows, base), base).factors()
    steps, omegas = np.r_[: capacity : len(fine), : len(fine)], np.r_[coarse, fine]
    exponents = np.concatenate([e * steps for e, _ in shape.points(scheme)])
    factors = np.concatenate([omegas**k for _, k in shape.points(scheme)])
    tables = scaled_powers(z, exponents, basis(0 * exponents, scheme) * factors)
    return _evaluated(list(coefficients), tables, len(coarse), shape.claims(scheme))


def _points_of(claims: Sequence[Claims], table: int) -> slice:
    own = [x.point for x in claims if x.table == table]
    return slice(own[0], own[-1] + 1)


@jit("coarse", "claims")
def _evaluated(
    coefficients: Sequence[jax.Array], tables: FieldArray, coarse: int, claims: tuple[Claims, ...]
) -> tuple[FieldArray, FieldArray, FieldArray]:
    tables = tables.reshape(max(x.point for x in claims) + 1, -1)
    powers = (tables[:, :coarse, None] * tables[:, None, coarse:]).reshape(len(tables), -1)
    sums = [
        weighted_sums(wrap_base(x, tables._field.base), powers[_points_of(claims, k)])
        for k, x in enumerate(coefficients)
    ]
    of_columns = [sums[x.table][:, x.point - _points_of(claims, x.table).start] for x in claims]

    def joined(values: Any, group: int) -> FieldArray:
        coordinates = [values[k::group]._planes for k in range(group)]
        return from_planes(combine_planes(coordinates, values._field), values._field)

    values = map(joined, of_columns, (x.group for x in claims))
    return tables[:, coarse + 1], concatenate(values), concatenate(of_columns)


def deep_layer(
    tables: Sequence[jax.Array],
    points: FieldArray,
    of_columns: FieldArray,
    gamma: FieldArray,
    shape: Shape,
    scheme: Scheme,
) -> jax.Array:
    """The coordinates of `deep_quotient`, in bit-reversed order. Claim k weighs gamma**k."""
    claims = shape.claims(scheme)
    groups = np.repeat([x.group for x in claims], [x.polynomials for x in claims])
    coordinates = np.concatenate([np.tile(np.arange(x.group), x.polynomials) for x in claims])
    weights = scaled_powers(
        gamma, np.repeat(np.arange(len(groups)), groups), basis(coordinates, scheme)
    )
    domain = coset(tables[0].shape[1], scheme.offset, scheme.base)
    return _deep_layer(list(tables), points, of_columns, weights, claims, domain)


@jit("claims", "domain")
def _deep_layer(
    tables: Sequence[jax.Array],
    points: FieldArray,
    values: FieldArray,
    weights: FieldArray,
    claims: tuple[Claims, ...],
    domain: Coset,
) -> jax.Array:
    ends = np.cumsum([x.polynomials * x.group for x in claims]).tolist()
    places = dict(zip(claims, map(slice, [0, *ends], ends), strict=False))
    claimed, numerators = weights * values, list[Any]([0] * len(points))
    for k, table in enumerate(tables):
        own = [x for x in claims if x.table == k]
        combined = combination(
            wrap_base(table, domain.base), stack([weights[places[x]] for x in own], axis=1)
        )
        for x, row in zip(own, combined, strict=True):
            numerators[x.point] += row - claimed[places[x]].sum()
    layer = (stack(numerators) / (wrap_base(domain.points(), domain.base) - points[:, None])).sum(
        axis=0
    )
    return reversed_order(jnp.stack(layer._planes))
