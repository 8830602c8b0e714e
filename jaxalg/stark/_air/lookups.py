"""Lookups and buses, as constraints on columns of fractions.

A message adds count / (a challenge - the fingerprint of its values) to a sum. All that was sent has
been received just if that sum is zero. A `Fraction` gathers some messages over one denominator.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

from jaxalg.stark._air.circuit import Circuit, Constraint, Message, Traffic, finished
from jaxalg.stark._air.rules import Rows
from jaxalg.stark._field import PrimeField
from jaxalg.stark._field.symbols import Op, Tape, Term


class Fraction(NamedTuple):
    bus: str | None
    numerator: int
    denominator: int


@dataclasses.dataclass(frozen=True)
class Argument:
    """A circuit with constraints in place of its traffic.

    Its `DRAWN` constants are gamma; the powers of beta under `longest`; an offset for the bus of
    each fraction; and the table's total. The prover knows the last only once it has the fractions.
    """

    circuit: Circuit
    fractions: tuple[Fraction, ...] = ()
    longest: int = 0  # message

    @property
    def drawn(self) -> int:
        return 2 + self.longest + len(self.fractions) if self.fractions else 0


class _Writer:
    """Goes on with the tape of a circuit."""

    def __init__(self, circuit: Circuit, base: PrimeField) -> None:
        self.tape, self.fractions = Tape(base), list[Fraction]()
        self.tape.given = list(circuit.given)
        pairs = zip(circuit.gates, circuit.degrees, strict=True)
        self.terms = [self.tape.term(*gate, degree) for gate, degree in pairs]
        self.longest = max(len(x.messages[0].values) for x in circuit.traffic)

    def drawn(self, k: int) -> Term:
        return self.tape.term(Op.DRAWN, k)

    def extra(self, column: int, rows_on: int = 0) -> Term:
        return self.tape.term(Op.EXTRA, column, rows_on, 1)

    def fraction(self, traffic: Traffic, highest_first: bool) -> tuple[Term, Term]:
        """The numerator and the denominator."""
        start = self.drawn(0) + self.drawn(1 + self.longest + len(self.fractions))

        def alone(message: Message) -> tuple[Term, Term]:
            first, *others = (self.terms[k] for k in message.values[:: -1 if highest_first else 1])
            denominator, count = start - first, self.terms[message.count]
            for k, value in enumerate(others, 1):
                denominator -= self.drawn(1 + k) * value
            return -count if message.is_received else count, denominator

        def plus(a: tuple[Term, Term], b: tuple[Term, Term]) -> tuple[Term, Term]:
            return a[0] * b[1] + b[0] * a[1], a[1] * b[1]

        top, bottom = functools.reduce(plus, map(alone, traffic.messages))
        self.fractions.append(Fraction(traffic.bus, top.gate, bottom.gate))
        return top, bottom

    def finished(self, constraints: Sequence[Constraint]) -> Argument:
        return Argument(finished(self.tape, constraints), tuple(self.fractions), self.longest)


def with_a_sum_for_each(circuit: Circuit, base: PrimeField, first_column: int) -> Argument:
    """lambda_vm's way. Each lookup's column goes round the table, less its fraction a step."""
    if not circuit.traffic:
        return Argument(circuit)
    writer = _Writer(circuit, base)

    def constraint(rule: Traffic) -> Constraint:
        column = first_column + len(writer.fractions)
        top, bottom = writer.fraction(rule, highest_first=False)
        step = writer.extra(column, 1) - writer.extra(column)
        return Constraint(rule.name, Rows.EVERY, (step * bottom + top).gate)

    return writer.finished([constraint(x) if isinstance(x, Traffic) else x for x in circuit.rules])


def with_one_sum(circuit: Circuit, base: PrimeField, most_degree: int = 0) -> Argument:
    """Plonky3's way. Each fraction has a column, after one that sums them over the earlier rows.

    Messages on one bus share a fraction as far as its constraint keeps to the degree.
    """
    if not circuit.traffic:
        return Argument(circuit)
    writer, rules, columns = _Writer(circuit, base), [*circuit.constraints], list[Term]()
    for traffic in _packed(circuit, most_degree):
        top, bottom = writer.fraction(traffic, highest_first=True)
        columns.append(writer.extra(1 + len(columns)))
        rules.append(Constraint(traffic.name, Rows.EVERY, (bottom * columns[-1] - top).gate))
    after, total = sum(columns, writer.extra(0)), writer.drawn(1 + writer.longest + len(columns))
    ends = [
        (Rows.FIRST, writer.extra(0)),
        (Rows.TRANSITION, writer.extra(0, 1) - after),
        (Rows.LAST, total - after),
    ]
    return writer.finished(rules + [Constraint("the sum", rows, x.gate) for rows, x in ends])


def _packed(circuit: Circuit, most_degree: int) -> list[Traffic]:
    """The lookups come first, and then each bus."""

    def degree(messages: Sequence[Message]) -> int:
        own = [max(circuit.degrees[k] for k in x.values) for x in messages]
        counts = (circuit.degrees[x.count] - e for x, e in zip(messages, own, strict=True))
        return sum(own) + max(1, *counts)

    packed: dict[str | None, list[Traffic]] = {None: []}
    for traffic in circuit.traffic:
        columns = packed.setdefault(traffic.bus, [])
        together = columns[-1].messages + traffic.messages if columns else ()
        if traffic.bus is not None and together and degree(together) <= most_degree:
            traffic = columns.pop()._replace(messages=together)
        columns.append(traffic)
    return [x for columns in packed.values() for x in columns]


def check_buses(tables: Sequence[tuple[str, int, Circuit]], base: PrimeField) -> None:
    """For the name, the rows and the circuit of each table."""
    lengths: dict[str, tuple[int, str]] = {}
    for name, _, circuit in tables:
        for rule in (x for x in circuit.traffic if x.bus is not None):
            own = len(rule.messages[0].values), name
            if (first := lengths.setdefault(str(rule.bus), own))[0] != own[0]:
                raise ValueError(
                    f"the messages on bus {rule.bus!r} must have one length, but table "
                    f"{first[1]} has {first[0]} values, and table {name} has {own[0]}"
                )
    weight = sum(
        rows * message.weight
        for _, rows, circuit in tables
        for rule in circuit.traffic
        for message in rule.messages
    )
    if weight >= base.p:
        raise ValueError(
            f"the weights of the messages in all rows add up to {weight}, so their counts could "
            f"wrap around p = {base.p}: use fewer rows or messages, or a larger field"
        )
