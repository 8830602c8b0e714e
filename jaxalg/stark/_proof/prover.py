"""The prover: from an AIR and a trace to a proof."""

from collections.abc import Callable

import jax

from jaxalg._backend import eager, jit
from jaxalg.stark._air.check import checked_public, checked_trace
from jaxalg.stark._air.columns import extra_columns, own_columns
from jaxalg.stark._commit.pruning import PrunedOpening
from jaxalg.stark._field import FieldArray, base_columns, wrap_base
from jaxalg.stark._fri.prover import fetched, prove_layers
from jaxalg.stark._proof.claims import deep_layer, evaluated
from jaxalg.stark._proof.proof import Proof
from jaxalg.stark._proof.quotient import Constraints, constraints_of, cosets_for, quotient_parts
from jaxalg.stark._proof.shape import Shape
from jaxalg.stark._proof.statement import after_air, after_trace, draft_of, second_round, shape_of
from jaxalg.stark._proof.tables import coefficients_of, committed, extended, opened, stride_for
from jaxalg.stark._protocol.challenger import Challenger
from jaxalg.stark._protocol.protocol import AnyProtocol, scheme_of
from jaxalg.stark._protocol.scheme import Scheme
from jaxalg.stark._types import Air, FieldLike

# Outside jit, a lower table takes a program for each step, which other heights and AIRs may share.
# A GPU then waits some 40 ms for the host, longer than the proof of a million rows takes.
ONE_PROGRAM_ROWS = 2**16

SecondRound = Callable[[Challenger], tuple[Challenger, Constraints, FieldArray]]


def prove(air: Air, trace: FieldArray, public: FieldLike, protocol: AnyProtocol) -> Proof:
    """A proof that the prover knows a trace which meets an AIR. It does not hide the trace.

    The trace is not checked: one that breaks the AIR gives a proof that fails. See `check_trace`.

    Args:
        air: `f(row, next_row, public)`, which returns a list or a dict of constraints. Each is a
            polynomial in the rows that must be zero, on every row or as `first`, `last` or
            `transition` say, or else a `lookup`. Or it is a `TwoRounds`.
        trace: shape (columns, rows), with a power of two of rows. Its type gives the field.
        public: a row of values that the verifier knows too. Plain integers go from 0 to p - 1.
        protocol: a `Plonky3` or a `LambdaVM`.

    Returns:
        The same proof on every device.

    Raises:
        TypeError: if the AIR does what no polynomial can, such as divide by a column, or has a
            boolean for a rule.
        ValueError: if the rows or the field do not fit the protocol, a degree is over 65, the AIR
            divides by zero, or `Plonky3` is asked for a second round.

    Examples:
        >>> from jaxalg import stark
        >>> def doubling(row, next_row, public):
        ...     return [
        ...         stark.first(row[0] - 1),
        ...         stark.transition(next_row[0] - 2 * row[0]),
        ...         stark.last(row[0] - public[0]),
        ...     ]
        >>> proof = prove(doubling, stark.Goldilocks([[1, 2, 4, 8]]), [8], stark.Plonky3())
        >>> sizes = {"rows": 4, "columns": 1}
        >>> [stark.verify_proof(doubling, proof, [x], stark.Plonky3(), **sizes) for x in (8, 9)]
        [True, False]

    References:
        StarkWare, ethSTARK documentation, ePrint 2021/582.
    """
    scheme, (columns, rows) = scheme_of(protocol, trace), checked_trace(trace)
    public = checked_public(public, scheme.base)
    draft = draft_of(air, columns, public, scheme)
    shape = shape_of(air, draft, rows, columns, scheme)
    start = after_air(air, draft, shape, public, scheme)

    def with_extra_columns(challenger: Challenger) -> tuple[Challenger, Constraints, FieldArray]:
        challenger, circuit, challenges = second_round(air, draft, shape, public, challenger)
        extra = extra_columns(circuit, trace, own_columns(air, trace, public, challenges))
        return challenger, constraints_of(circuit, scheme), extra

    if shape.extra:
        return _in_steps(start, trace, public, with_extra_columns, shape, scheme)
    run = _in_steps if eager.is_small() and rows < ONE_PROGRAM_ROWS else _as_one_program
    return run(start, trace, public, constraints_of(draft, scheme), shape, scheme)


def _in_steps(
    start: Challenger,
    trace: FieldArray,
    public: FieldArray,
    constraints: Constraints | SecondRound,
    shape: Shape,
    scheme: Scheme,
) -> Proof:
    stride, leaves, base = stride_for(shape, scheme), shape.leaves(scheme), scheme.base
    polynomials, tables, caps = [], [], []

    def commit(coefficients: jax.Array) -> jax.Array:
        table, cap = committed(coefficients, leaves, scheme)
        polynomials.append(coefficients)
        tables.append(table)
        caps.append(cap)
        return cap

    cap = commit(coefficients_of(trace.to_jax(), stride, base))
    challenger = after_trace(start, cap, shape, public, scheme)
    if not isinstance(constraints, Constraints):
        challenger, constraints, extra = constraints(challenger)
        challenger = challenger.observe(commit(coefficients_of(base_columns(extra), stride, base)))

    challenger, alpha = challenger.draw()
    on_coset = [table.values for table in tables]
    if (cosets := cosets_for(shape.parts)) > scheme.blowup:
        on_coset = [extended(x, cosets, scheme) for x in polynomials]
    cap = commit(quotient_parts(constraints, on_coset, alpha, shape, stride, scheme))

    challenger, z = challenger.observe(cap).draw()
    points, values, of_columns = evaluated(polynomials, z, shape, scheme)
    polynomials.clear()  # for their memory
    challenger, gamma = challenger.observe(values).draw()
    first = deep_layer([x.values for x in tables], points, of_columns, gamma, shape, scheme)
    layers = scheme.layers(shape.rows * scheme.blowup)
    _, fri, queries, needed = prove_layers(first, layers, challenger, scheme)

    answers = fetched([opened(table, leaves, queries, needed, scheme) for table in tables])
    room = scheme.queries * scheme.depth(leaves)
    openings = (
        PrunedOpening(wrap_base(x, base), siblings[:room], count) for x, siblings, count in answers
    )
    return Proof(tuple(caps), values, tuple(openings), fri, scheme.protocol, shape)


_as_one_program = jit("shape")(_in_steps)
