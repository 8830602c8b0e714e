"""The prover's rounds on the device. Each commits to some columns, and draws challenges."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._types import Array
from jaxalg.stark._field import FieldArray
from jaxalg.stark._fri.prover import prove_layers
from jaxalg.stark._proof.commitments import (
    Blocks,
    Committed,
    committed,
    extended,
    interpolated,
    opened,
    side_by_side,
)
from jaxalg.stark._proof.outline import Outline
from jaxalg.stark._proof.proof import Proof
from jaxalg.stark._protocol.challenger import Challenger
from jaxalg.stark._protocol.shape import Round
from jaxalg.stark._prover.claims import claimed_values, deep_layers, evaluated
from jaxalg.stark._prover.fractions import Fractions, second_round
from jaxalg.stark._prover.quotient import Constraints, cosets_for, quotient_parts
from jaxalg.stark._prover.weights import in_a_row
from jaxalg.stark._statement.statement import after_traces
from jaxalg.stark._verifier.identity import AtZ


class Code(NamedTuple):
    """A table's rules, as data."""

    constraints: Constraints
    fractions: Fractions | None
    periodic: Array | None  # one period of those columns


class Work(NamedTuple):
    start: Challenger
    traces: Sequence[jax.Array]
    fixed: Mapping[int, jax.Array]  # by the table's number
    committed_fixed: Committed | None  # from a setup
    publics: Sequence[FieldArray]
    codes: Sequence[Code]


class OwnRound(NamedTuple):
    """A `TwoRounds` gives new rules and its own columns for so many challenges."""

    challenges: int
    make: Callable[[FieldArray], tuple[Sequence[Code], jax.Array]]


def in_rounds(
    work: Work, outline: Outline, capacity: int | None, own_round: OwnRound | None = None
) -> tuple[Proof, AtZ]:
    scheme, prover = outline.scheme, _Prover(outline, capacity, list(work.codes))
    challenger = after_traces(work.start, prover.commit_traces(work), work.publics, outline)
    drawn = totals = None
    if Round.EXTRA in outline.spans:
        has_lookups = any(x.fractions for x in work.codes)
        challenger, drawn = challenger.draw(
            (own_round.challenges if own_round else 0) + 2 * has_lookups
        )
        cap, totals = prover.commit_second_round(drawn, own_round)
        challenger = challenger.observe(cap)
        challenger = challenger if totals is None else challenger.observe(totals)
    challenger, alpha = challenger.draw()
    challenger, z = challenger.observe(prover.commit_quotients(alpha)).draw()

    rounds = prover.rounds
    found = evaluated({k: x.coefficients for k, x in rounds.items()}, z, outline)
    rounds.update({k: x._replace(coefficients={}) for k, x in rounds.items()})  # for their memory
    values = claimed_values(found, outline)
    challenger, gamma = challenger.observe(values).draw()
    inputs = deep_layers({k: x.values for k, x in rounds.items()}, found, gamma, outline)
    _, fri, queries, needed = prove_layers(inputs, challenger, scheme)

    caps = tuple(rounds[k].cap for k in outline.sent)
    openings = tuple(opened(rounds[k], k, queries, needed, outline) for k in outline.spans)
    proof = Proof(caps, values, openings, fri, scheme.protocol, outline.shape, totals)
    return proof, AtZ(drawn, totals, alpha, z, values)


@dataclasses.dataclass
class _Prover:
    outline: Outline
    capacity: int | None
    codes: list[Code]
    columns: dict[Round, Blocks] = dataclasses.field(default_factory=dict)  # on the rows
    rounds: dict[Round, Committed] = dataclasses.field(default_factory=dict)

    def commit_traces(self, work: Work) -> list[jax.Array]:
        """Gives their cap, and any of fixed columns."""
        self.columns[Round.MAIN] = self._blocks(Round.MAIN, dict(enumerate(work.traces)))
        self._commit(Round.MAIN, self.columns[Round.MAIN])
        if work.fixed:
            self.columns[Round.FIXED] = self._blocks(Round.FIXED, work.fixed)
            if work.committed_fixed is None:
                self._commit(Round.FIXED, self.columns[Round.FIXED])
            else:
                self.rounds[Round.FIXED] = work.committed_fixed
        return [x.cap for x in self.rounds.values()]

    def commit_second_round(
        self, challenges: FieldArray, own_round: OwnRound | None
    ) -> tuple[jax.Array, FieldArray | None]:
        """Gives its cap, and any totals that the proof has."""
        columns, totals = dict[int, jax.Array](), list[FieldArray]()
        if own_round:
            codes, columns[0] = own_round.make(challenges[: own_round.challenges])
            self.codes = list(codes)
        for k, (constraints, fractions, periodic) in enumerate(self.codes):
            if fractions is None:
                continue
            rows, (gamma, beta) = self.outline.tables[k].rows, challenges[-2:]
            main, fixed = (
                self.columns[x][rows].array if self.outline.has(x, k) else None
                for x in (Round.MAIN, Round.FIXED)
            )
            tables = [main, fixed, None, periodic]
            own, drawn = second_round(fractions, tables, gamma, beta, rows, self.outline.scheme)
            columns[k] = jnp.concatenate([columns[k], own[:, :rows]]) if own_round else own
            constraints = dataclasses.replace(
                constraints, program=constraints.program.with_drawn(drawn)
            )
            self.codes[k] = self.codes[k]._replace(constraints=constraints)
            totals.append(drawn[-1])
        cap = self._commit(Round.EXTRA, self._blocks(Round.EXTRA, columns))
        return cap, in_a_row(totals) if self.outline.totals else None

    def commit_quotients(self, alpha: FieldArray) -> jax.Array:
        scheme, parts = self.outline.scheme, {}
        self.columns.clear()  # for their memory

        @functools.cache
        def on_cosets(round: Round, rows: int, cosets: int) -> jax.Array:
            own = self.rounds[round]
            if cosets == scheme.blowup:
                return own.values[rows]
            return extended(own.coefficients[rows], cosets, scheme.offset, scheme.base)

        for k, (shape, code) in enumerate(zip(self.outline.tables, self.codes, strict=True)):
            rows, cosets = shape.rows, max(cosets_for(shape.parts), scheme.blowup)
            tables = [
                on_cosets(x, rows, cosets) if self.outline.has(x, k) else None
                for x in (Round.MAIN, Round.FIXED, Round.EXTRA)
            ]
            tables.append(
                None if code.periodic is None else self._periodic(code.periodic, rows, cosets)
            )
            stride = (self.capacity or rows) // rows
            parts[k] = quotient_parts(code.constraints, tables, alpha, shape, stride, scheme)
        self.rounds[Round.PARTS] = committed(
            self._blocks(Round.PARTS, parts), self.capacity, scheme
        )
        return self.rounds[Round.PARTS].cap

    def _periodic(self, columns: Array, rows: int, cosets: int) -> jax.Array:
        """One period of them on the cosets. To share programs, that is all the rows."""
        scheme, period = self.outline.scheme, rows if self.capacity else columns.shape[1]
        blocks = side_by_side([(period, columns, len(columns))], self.capacity)
        coefficients = interpolated(blocks, self.capacity, scheme.base)[period].array
        offset = pow(scheme.offset, rows // period, scheme.base.p)
        return extended(coefficients, cosets, offset, scheme.base)

    def _blocks(self, round: Round, columns: Mapping[int, jax.Array]) -> Blocks:
        spans = self.outline.spans[round].values()
        return side_by_side(((x.rows, columns[x.table], x.width) for x in spans), self.capacity)

    def _commit(self, round: Round, blocks: Blocks) -> jax.Array:
        polynomials = interpolated(blocks, self.capacity, self.outline.scheme.base)
        self.rounds[round] = committed(polynomials, self.capacity, self.outline.scheme)
        return self.rounds[round].cap
