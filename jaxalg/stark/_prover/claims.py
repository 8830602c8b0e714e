"""The polynomials' values outside the domain, and the DEEP quotients that tie them to tables."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager, jit
from jaxalg.stark._field import FieldArray, from_planes, wrap_base
from jaxalg.stark._field.extension import combine_planes
from jaxalg.stark._poly.barycentric import weighted_sums
from jaxalg.stark._poly.deep import combination
from jaxalg.stark._poly.domain import Coset, coset, omega_of, reversed_order
from jaxalg.stark._proof.outline import Claim, Outline
from jaxalg.stark._protocol.shape import Round
from jaxalg.stark._prover.weights import basis, in_a_row, scaled_powers

Arrays = Mapping[Round, Mapping[int, jax.Array]]  # of each block


class Evaluated(NamedTuple):
    """The blocks of one height, outside the domain."""

    points: FieldArray
    blocks: dict[Round, FieldArray]  # each at its own points, in the shape (columns, points)


def evaluated(coefficients: Arrays, z: FieldArray, outline: Outline) -> dict[int, Evaluated]:
    def at_height(rows: int, capacity: int) -> Evaluated:
        # The powers of a point are the outer product of two short tables, as for a coset.
        scheme, points = outline.scheme, outline.points(rows)
        coarse, fine = Coset(capacity, 1, omega_of(rows, scheme.base), scheme.base).factors()
        steps, omegas = np.r_[: capacity : len(fine), : len(fine)], np.r_[coarse, fine]
        exponents = np.concatenate([e * steps for e, _ in points])
        factors = np.concatenate([omegas**k for _, k in points])
        tables = scaled_powers(z, exponents, basis(0 * exponents, scheme) * factors)
        powers, elements = _powers(tables, len(points), len(coarse))
        blocks = {
            round: weighted_sums(
                wrap_base(own[rows], scheme.base), powers[_run(outline, round, rows)]
            )
            for round, own in coefficients.items()
            if rows in own
        }
        return Evaluated(elements, blocks)

    return {rows: at_height(rows, x.shape[1]) for rows, x in coefficients[Round.MAIN].items()}


def _run(outline: Outline, round: Round, rows: int) -> slice:
    """The points of a block, among those of its height."""
    own = outline.points(rows, round)
    return slice(first := outline.points(rows).index(own[0]), first + len(own))


@jit("points", "coarse")
def _powers(tables: FieldArray, points: int, coarse: int) -> tuple[FieldArray, FieldArray]:
    tables = tables.reshape(points, -1)
    powers = tables[:, :coarse, None] * tables[:, None, coarse:]
    return powers.reshape(points, -1), tables[:, coarse + 1]


def _place(claim: Claim, outline: Outline) -> tuple[slice, int]:
    """In an array with a row for each column of its block, and an entry for each of its points."""
    span = claim.span
    point = outline.points(span.rows, claim.round).index(claim.point)
    return slice(span.in_block, span.in_block + span.width), point


def claimed_values(found: Mapping[int, Evaluated], outline: Outline) -> FieldArray:
    def values_of(claim: Claim) -> FieldArray:
        values = found[claim.span.rows].blocks[claim.round][_place(claim, outline)]
        return values if claim.group == 1 else _from_coordinates(values)

    return in_a_row(list(map(values_of, outline.claims)))


@jit()
def _from_coordinates(values: FieldArray) -> FieldArray:
    field = values._field
    coordinates = [values[k :: field.degree]._planes for k in range(field.degree)]
    return from_planes(combine_planes(coordinates, field), field)


def deep_layers(
    values: Arrays, found: Mapping[int, Evaluated], gamma: FieldArray, outline: Outline
) -> dict[int, jax.Array]:
    """For each length, the coordinates of `deep_quotient`, in bit-reversed order."""
    scheme = outline.scheme

    def weights_of(rows: int) -> dict[Round, FieldArray]:
        """Each claimed value weighs a power of gamma, and what is not claimed weighs nothing."""
        blocks = found[rows].blocks
        ends = np.cumsum([x.size for x in blocks.values()]).tolist()
        places = {
            k: slice(end - x.size, end) for (k, x), end in zip(blocks.items(), ends, strict=True)
        }
        exponents, factors = np.zeros(ends[-1], int), 0 * basis(np.zeros(ends[-1], int), scheme)
        for claim in (x for x in outline.claims if x.span.rows == rows):
            numbers = np.arange(ends[-1])[places[claim.round]].reshape(blocks[claim.round].shape)
            own, (value, coordinate) = (
                numbers[_place(claim, outline)],
                divmod(np.arange(claim.span.width), claim.group),
            )
            exponents[own], factors[:, own] = claim.exponent + value, basis(coordinate, scheme)
        weights = scaled_powers(gamma, exponents, factors)
        return {round: weights[place] for round, place in places.items()}

    def layer(rows: int) -> jax.Array:
        (points, blocks), length = found[rows], values[Round.MAIN][rows].shape[1]
        zeros = eager.computed(lambda xp: xp.zeros((len(points), length), scheme.base.dtype))
        numerators = from_planes((zeros,) * scheme.extension, scheme.challenges)
        for round, weights in weights_of(rows).items():
            first = _run(outline, round, rows).start
            numerators = _with_block(numerators, values[round][rows], blocks[round], weights, first)
        return _divided(numerators, points, coset(length, scheme.offset, scheme.base))

    return {rows * scheme.blowup: layer(rows) for rows in found}


@jit("first")
def _with_block(
    numerators: FieldArray, block: jax.Array, claimed: FieldArray, weights: FieldArray, first: int
) -> FieldArray:
    weights = weights.reshape(claimed.shape)
    combined = combination(wrap_base(block, claimed._field.base), weights)
    own = combined - (weights * claimed).sum(axis=0)[:, None]
    widths = (first, len(numerators) - first - len(own)), (0, 0)
    return numerators + jax.tree.map(lambda x: jnp.pad(x, widths), own)


@jit("domain")
def _divided(numerators: FieldArray, points: FieldArray, domain: Coset) -> jax.Array:
    gaps = wrap_base(domain.points(), domain.base) - points[:, None]
    return reversed_order(jnp.stack((numerators / gaps).sum(axis=0)._planes))
