"""The prover: from an AIR and a trace to a proof."""

from typing import Any

from jaxalg.stark._air.check import checked_public, checked_trace
from jaxalg.stark._air.columns import extra_columns, own_columns
from jaxalg.stark._commit.pruning import PrunedOpening
from jaxalg.stark._field import FieldArray, base_columns, wrap_base
from jaxalg.stark._fri.prover import fetched, prove_layers
from jaxalg.stark._proof.claims import deep_layer, evaluated
from jaxalg.stark._proof.proof import Proof
from jaxalg.stark._proof.quotient import cosets_for, quotient_parts
from jaxalg.stark._proof.statement import after_trace, draft_of, second_round, shape_of
from jaxalg.stark._proof.tables import coefficients_of, committed, extended, opened, spread_for
from jaxalg.stark._protocol.protocol import AnyProtocol, require_protocol


def prove(air: Any, trace: FieldArray, public: Any, protocol: AnyProtocol) -> Proof:
    """A proof that the prover knows a trace which meets an AIR. It does not hide the trace.

    The trace is not checked: one that breaks the AIR gives a proof that fails. See `check_trace`.

    Args:
        air: `f(row, next_row, public)`, which returns a list or a dict of constraints. Each is a
            polynomial in the rows that must be zero, on every row or as `first`, `last` or
            `transition` say, or else a `lookup`. Or it is a `TwoRounds`.
        trace: a `Goldilocks` of shape (columns, rows), with a power of two of rows.
        public: a row of values that the verifier knows too.
        protocol: a `Plonky3` or a `LambdaVM`.

    Returns:
        The same proof on every device.

    Raises:
        TypeError: if the AIR does what no polynomial can, such as divide by a column.
        ValueError: if the rows do not fit the protocol, a degree is over 65, or `Plonky3` is asked
            for a second round.

    Examples:
        >>> from jaxalg import stark
        >>> def doubling(row, next_row, public):
        ...     return [
        ...         stark.first(row[0] - 1),
        ...         stark.transition(next_row[0] - 2 * row[0]),
        ...         stark.last(row[0] - public[0]),
        ...     ]
        >>> proof = prove(doubling, stark.Goldilocks([[1, 2, 4, 8]]), [8], stark.Plonky3())
        >>> [stark.verify_proof(doubling, proof, [x], stark.Plonky3(), rows=4) for x in (8, 9)]
        [True, False]

    References:
        StarkWare, ethSTARK documentation, ePrint 2021/582.
    """
    require_protocol(protocol)
    (columns, rows), public = checked_trace(trace), checked_public(public)
    layers, circuit = (
        protocol._layers(rows * protocol.blowup),
        draft_of(air, columns, public, protocol),
    )
    shape = shape_of(air, circuit, rows, columns, protocol)
    spread, leaves = spread_for(shape, protocol), shape.leaves(protocol)
    polynomials, tables, caps = [], [], []

    def commit(coefficients: Any) -> Any:
        table, cap = committed(coefficients, leaves, protocol)
        for made, x in (polynomials, coefficients), (tables, table), (caps, cap):
            made.append(x)
        return cap

    challenger = after_trace(
        commit(coefficients_of(trace.to_jax(), spread)), shape, public, protocol
    )
    if shape.extra:
        challenger, circuit, challenges = second_round(air, circuit, shape, public, challenger)
        extra = extra_columns(circuit, trace, own_columns(air, trace, public, challenges))
        challenger = challenger.observe(commit(coefficients_of(base_columns(extra), spread)))

    challenger, alpha = challenger.draw()
    on_coset = [table.values for table in tables]
    if (cosets := cosets_for(shape.parts)) > protocol.blowup:
        on_coset = [extended(x, cosets, protocol) for x in polynomials]
    challenger = challenger.observe(
        commit(quotient_parts(circuit, on_coset, alpha, shape, spread, protocol))
    )

    challenger, z = challenger.draw()
    points, values, of_columns = evaluated(polynomials, z, shape, protocol)
    polynomials.clear()  # for their memory
    challenger, gamma = challenger.observe(values).draw()
    first = deep_layer(
        [table.values for table in tables], points, of_columns, gamma, shape, protocol
    )
    _, fri, queries, needed = prove_layers(first, layers, challenger, protocol)

    caps, values, answers = fetched(
        (caps, values, [opened(x, leaves, queries, needed, protocol) for x in tables])
    )
    room = protocol.queries * protocol._depth(leaves)
    openings = (
        PrunedOpening(wrap_base(x), siblings[:room], count) for x, siblings, count in answers
    )
    return Proof(tuple(caps), values, tuple(openings), fri, protocol, shape)
