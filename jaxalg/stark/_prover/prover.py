"""`prove`: from tables and their traces to programs for the device, and from those to a proof."""

import functools
from collections.abc import Sequence
from typing import Any

import jax

from jaxalg._backend import eager, jit
from jaxalg._checks import is_concrete
from jaxalg.stark._air.program import Placing
from jaxalg.stark._air.rules import own_challenges, own_columns
from jaxalg.stark._air.table import periodic_columns
from jaxalg.stark._field import FieldArray
from jaxalg.stark._proof.commitments import capacity_for
from jaxalg.stark._proof.outline import Outline
from jaxalg.stark._proof.proof import Proof
from jaxalg.stark._protocol.protocol import AnyProtocol
from jaxalg.stark._protocol.shape import Round
from jaxalg.stark._prover.fractions import fractions_of
from jaxalg.stark._prover.quotient import constraints_of, cosets_for
from jaxalg.stark._prover.rounds import Code, OwnRound, Work, in_rounds
from jaxalg.stark._statement.check import check_trace
from jaxalg.stark._statement.inputs import with_traces
from jaxalg.stark._statement.setup import fixed_values
from jaxalg.stark._statement.statement import Statement, draft_of, statement_of
from jaxalg.stark._types import Air, FieldLike
from jaxalg.stark._verifier.identity import AtZ, identity_holds

# Outside jit, a lower table takes a program for each step, which other heights and AIRs may share.
# A GPU then waits some 40 ms for the host, longer than the proof of a million rows takes.
ONE_PROGRAM_ROWS = 2**16

_as_one_program = jit("capacity")(in_rounds)


def prove(
    air: Air, trace: Any, public: FieldLike, protocol: AnyProtocol, *, check: bool = True
) -> Proof:
    """A proof that the prover knows traces which meet some AIRs. It does not hide the traces.

    Args:
        air: `f(row, next_row, public)`, which returns a list or a dict of rules. Each is a
            polynomial in the rows that must be zero, on every row or as `first`, `last` or
            `transition` say, or else a `lookup`, a `send` or a `receive`. Or it is a `TwoRounds`,
            a `Table`, a list of tables, or their `setup`.
        trace: shape (columns, rows), with a power of two of rows. Its type gives the field. For a
            list of tables, a list of those.
        public: a row of values that the verifier knows too. Plain integers go from 0 to p - 1. For
            a list of tables, a list of those.
        protocol: a `Plonky3` or a `LambdaVM`.
        check: whether a false trace raises the error of `check_trace`. If not, and always under
            `jit` or `vmap`, it gives a proof that fails.

    Returns:
        The same proof on every device.

    Raises:
        TypeError: if an AIR does what no polynomial can, such as divide by a column, or has a
            boolean for a rule.
        ValueError: for a false trace; if the rows or the field do not fit the protocol, a degree is
            over 65 or an AIR divides by zero; or if the protocol has no place for these tables.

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
    stated, traces = with_traces(air, trace)
    scheme = stated.scheme(protocol, *traces)
    publics = stated.publics(public, scheme.base)
    circuits = [draft_of(*x, scheme) for x in zip(stated.tables, publics, strict=True)]
    statement = statement_of(stated, [x.shape[1] for x in traces], publics, circuits, scheme)
    outline, capacity = statement.outline, _capacity(statement.outline)
    is_ready = stated.setup is not None and stated.setup._capacity == capacity
    work = Work(
        statement.start(),
        [x.to_jax() for x in traces],
        {k: fixed_values(x) for k, x in enumerate(stated.tables) if x.fixed_columns},
        stated.setup._committed if stated.setup and is_ready else None,
        publics,
        _codes(statement, capacity),
    )
    if count := own_challenges(stated.tables[0].air):
        own = OwnRound(count, functools.partial(_own_round, statement, traces[0], capacity))
        proof, said = in_rounds(work, outline, capacity, own)
    elif eager.is_small() and outline.tallest() < ONE_PROGRAM_ROWS:
        proof, said = in_rounds(work, outline, capacity)
    else:
        proof, said = _as_one_program(work, outline, capacity)
    if check and is_concrete(said.values._planes[0]) and not _holds(statement, said):
        check_trace(air, trace, public)
        raise ValueError("the trace does not meet its AIR under the challenges of this proof")
    return proof


def _capacity(outline: Outline) -> int | None:
    widest = max(x.in_block + x.width for own in outline.spans.values() for x in own.values())
    cosets = max(outline.scheme.blowup, *(cosets_for(x.parts) for x in outline.tables))
    return capacity_for(outline.tallest(), widest, cosets)


def _codes(statement: Statement, capacity: int | None) -> Sequence[Code]:
    outline, scheme, codes = statement.outline, statement.outline.scheme, []
    for k, (table, argument) in enumerate(zip(statement.tables, statement.arguments, strict=True)):
        spans = (outline.spans.get(x, {}).get(k) for x in (Round.MAIN, Round.FIXED, Round.EXTRA))
        placing = Placing(argument.drawn, (*(x.in_block if x else 0 for x in spans), 0))
        fractions = fractions_of(argument, statement.multiples[k], placing, bool(capacity), scheme)
        periodic = periodic_columns(table, scheme.base) if table.periodic else None
        codes.append(Code(constraints_of(argument.circuit, placing, scheme), fractions, periodic))
    return codes


def _own_round(
    statement: Statement, trace: FieldArray, capacity: int | None, challenges: FieldArray
) -> tuple[Sequence[Code], jax.Array]:
    columns = own_columns(statement.tables[0].air, trace, statement.publics[0], challenges)
    return _codes(statement.with_challenges(challenges), capacity), columns


def _holds(statement: Statement, said: AtZ) -> bool:
    """One point tells, at a cost that does not grow with the rows."""
    if count := own_challenges(statement.tables[0].air):
        statement = statement.with_challenges(said.second_round[:count])
    return identity_holds(statement, jax.device_get(said))
