"""The verifier, on the host."""

import functools
import itertools
from typing import Any

import numpy as np

from jaxalg._checks import static_int
from jaxalg.stark._air.check import checked_public
from jaxalg.stark._air.circuit import Circuit
from jaxalg.stark._air.rules import MAX_COLUMNS
from jaxalg.stark._field.scalar import Scalar, horner, scalars
from jaxalg.stark._fri.verifier import holds, is_like, on_host, opens, point_at
from jaxalg.stark._poly.domain import omega_of, power_of_two
from jaxalg.stark._proof.proof import Proof, blank_proof
from jaxalg.stark._proof.quotient import exponents_of
from jaxalg.stark._proof.shape import Shape
from jaxalg.stark._proof.statement import after_air, after_trace, draft_of, second_round, shape_of
from jaxalg.stark._protocol.protocol import AnyProtocol, scheme_of
from jaxalg.stark._protocol.scheme import MAX_LENGTH, Scheme
from jaxalg.stark._types import Air, FieldLike


def verify_proof(
    air: Air,
    proof: Proof | bytes,
    public: FieldLike,
    protocol: AnyProtocol,
    *,
    columns: int,
    rows: int | range,
) -> bool:
    """Check a proof. This is a host step.

    Args:
        air: as for `prove`.
        proof: a `Proof`, or its bytes.
        public: the public values, whose field is that of the trace. For integers it is the
            protocol's.
        protocol: the verifier's own, which is never taken from the proof.
        columns: of the trace.
        rows: of the trace. For a claim that holds at any height, a `range` of those to accept.

    Returns:
        Whether the proof holds.

    Raises:
        TypeError: as `prove` does. So does whatever the AIR itself raises.
        ValueError: for bytes that are no proof in this protocol, for rows that no proof can have,
            or as `prove` does.

    Examples:
        >>> from jaxalg import stark
        >>> def bits(row, next_row, public):
        ...     return [row * row - row]
        >>> proof = stark.prove(bits, stark.Goldilocks([[0, 1, 1, 0]]), [], stark.Plonky3())
        >>> for rows in 4, 8, range(2**20):
        ...     print(verify_proof(bits, proof, [], stark.Plonky3(), columns=1, rows=rows))
        True
        False
        True
    """
    scheme, columns = scheme_of(protocol, public), static_int("columns", columns, 1, MAX_COLUMNS)
    public = on_host(checked_public(public, scheme.base))
    circuit = draft_of(air, columns, public, scheme)
    shapes = _shapes(air, circuit, rows, columns, scheme)
    proof = on_host(proof if isinstance(proof, Proof) else Proof.from_bytes(proof, scheme.protocol))
    if (shape := proof._shape) not in shapes or proof.protocol != scheme.protocol:
        return False
    if not is_like(proof, blank_proof(shape, scheme), scheme):
        return False

    start = after_air(air, circuit, shape, public, scheme)
    challenger = after_trace(start, proof.commitments[0], shape, public, scheme)
    if shape.extra:
        challenger, circuit, _ = second_round(air, circuit, shape, public, challenger)
        challenger = challenger.observe(proof.commitments[1])
    challenger, alpha = challenger.draw()
    challenger, z = challenger.observe(proof.commitments[-1]).draw()
    challenger, gamma = challenger.observe(proof.values).draw()
    if not _constraints_hold(circuit, proof, scalars(alpha), scalars(z)):
        return False
    first_layer = functools.partial(_deep_values, proof, scalars(z), scalars(gamma))
    return holds(
        proof.fri, challenger, scheme, scheme.layers(shape.rows * scheme.blowup), first_layer
    )


def _shapes(
    air: Air, draft: Circuit, rows: int | range, columns: int, scheme: Scheme
) -> list[Shape]:
    """Those that the verifier accepts."""
    if isinstance(rows, range):
        heights = [2**k for k in range(MAX_LENGTH.bit_length()) if 2**k in rows]
    else:
        heights = [power_of_two("rows", rows)]
    shapes, reason = [], ValueError(f"rows={rows} holds no power of two that a trace can have")
    for height in heights:
        try:
            shapes.append(shape_of(air, draft, height, columns, scheme))
        except ValueError as error:
            reason = error
    if not shapes:
        raise reason
    return shapes


def _by_claims(proof: Proof, values: np.ndarray) -> list[np.ndarray]:
    ends = itertools.accumulate(
        x.polynomials for x in proof._shape.claims(scheme_of(proof.protocol))
    )
    return np.split(values, list(ends)[:-1])


def _constraints_hold(circuit: Circuit, proof: Proof, alpha: Scalar, z: Scalar) -> bool:
    """Whether the claimed values give the claimed quotient."""
    scheme, rows = scheme_of(proof.protocol), proof.rows
    claims: list[Any] = _by_claims(proof, scalars(proof.values))
    *on_rows, parts = claims
    rounds = len(on_rows) // 2
    values = circuit.at_one_point(
        scheme.challenges, *(np.stack(on_rows[k::rounds], 1) for k in range(rounds))
    )
    everywhere, before_last = (
        (z**rows - 1).inverse(),
        z - pow(omega_of(rows, scheme.base), -1, scheme.base.p),
    )
    selectors = everywhere, before_last * everywhere, (z - 1).inverse(), before_last.inverse()
    terms = [
        selectors[circuit.rows[k]] * values[k] for k in np.argsort(exponents_of(circuit, scheme))
    ]
    if scheme.opens_coordinates:
        w = Scalar((0, 1), scheme.challenges)
        parts = [horner(coordinates, w) for coordinates in parts.reshape(-1, scheme.extension)]
    return horner(terms, alpha) == scheme.joined(parts, z, rows)


def _deep_values(proof: Proof, z: Scalar, gamma: Scalar, leaves: np.ndarray) -> Any:
    """The DEEP quotient in the rows of the queried leaves, or None if an opening fails."""
    scheme, shape, values = scheme_of(proof.protocol), proof._shape, scalars(proof.values)
    for cap, opening in zip(proof.commitments, proof.openings, strict=True):
        if not opens(
            cap, shape.leaves(scheme), leaves, np.asarray(opening.values), opening, scheme
        ):
            return None
    places = leaves[:, None] * scheme.rows_per_leaf + np.arange(scheme.rows_per_leaf)
    coset = shape.rows * scheme.blowup, scheme.offset, scheme.base
    x = np.frompyfunc(lambda place: point_at(place, *coset), 1, 1)(places)
    points = [z**e * omega_of(shape.rows, scheme.base) ** k for e, k in shape.points(scheme)]
    inverses = [np.frompyfunc(Scalar.inverse, 1, 1)(x - point) for point in points]
    powers = np.multiply.accumulate(np.array([gamma**0, *[gamma] * (len(values) - 1)], object))
    basis, total = (
        np.array([Scalar((0, 1), scheme.challenges) ** k for k in range(scheme.extension)]),
        0,
    )
    for claims, weights, claimed in zip(
        shape.claims(scheme), _by_claims(proof, powers), _by_claims(proof, values), strict=True
    ):
        # With the weights' coordinates as a matrix, the many products are those of integers.
        matrix = np.array(
            [x.coordinates for x in np.outer(weights, basis[: claims.group]).flat], object
        )
        combined = scalars(proof.openings[claims.table].values) @ matrix @ basis
        total += (combined - weights @ claimed) * inverses[claims.point]
    return total
