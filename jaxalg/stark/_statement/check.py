"""Which rule a trace breaks, or which message does not balance, and where."""

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxalg._backend import eager
from jaxalg._checks import is_concrete
from jaxalg.stark._air import machine
from jaxalg.stark._air.circuit import Circuit, Message, circuit_of, gates_in, random_challenges
from jaxalg.stark._air.lookups import check_buses
from jaxalg.stark._air.point import constraints_at
from jaxalg.stark._air.program import Placing, for_constraints, for_values
from jaxalg.stark._air.rules import own_columns, own_width
from jaxalg.stark._air.table import periodic_columns
from jaxalg.stark._field import Field
from jaxalg.stark._field.extension import RULES
from jaxalg.stark._field.scalar import Scalars, from_coordinates
from jaxalg.stark._field.symbols import COLUMNS, Op
from jaxalg.stark._statement.inputs import is_bare, with_traces
from jaxalg.stark._statement.setup import fixed_values
from jaxalg.stark._types import Air, FieldLike


class _Sent(NamedTuple):
    """A message in every row of its table. Coordinates lie along the last axis."""

    table: str
    rule: str
    message: Message
    values: np.ndarray  # [rows, length, coordinates]
    counts: np.ndarray  # [rows, coordinates]


def check_trace(air: Air, trace: Any, public: FieldLike) -> None:
    """Raise if a trace breaks its AIR, or a bus does not balance.

    This is a host step. It tests a combination of the constraints with fresh random weights.

    Args:
        air: as for `prove`. One that returns a dict gives its rules names.
        trace: as for `prove`.
        public: as for `prove`.

    Raises:
        ValueError: naming the table, its first row that breaks a rule, and the first that it
            breaks; or a message that does not balance, and where it is sent.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> def square(row, next_row, public):
        ...     return {"b is a squared": row[1] - row[0] ** 2}
        >>> check_trace(square, Goldilocks([[1, 2, 3, 4], [1, 4, 8, 16]]), [])
        Traceback (most recent call last):
        ValueError: constraint 'b is a squared' fails in row 2, where it is -1
    """
    stated, traces = with_traces(air, trace)
    base, rng = traces[0]._field.base, np.random.default_rng()
    publics, degree = stated.publics(public, base), max(k for own, k in RULES if own is base)
    if not all(map(is_concrete, jax.tree.leaves((traces, publics, stated.tables)))):
        raise TypeError("check_trace needs the values of its arguments: call it outside jit")
    field = Field(base, degree, RULES[base, degree])
    challenges = [random_challenges(x.air, field, rng) for x in stated.tables]
    circuits = list(map(circuit_of, stated.tables, publics, challenges))
    check_buses(list(zip(stated.names, (x.shape[1] for x in traces), circuits, strict=True)), base)

    buses = collections.defaultdict[str, list[_Sent]](list)
    for k, (name, table) in enumerate(zip(stated.names, stated.tables, strict=True)):
        columns = [
            traces[k].to_jax(),
            fixed_values(table) if table.fixed_columns else None,
            own_columns(table.air, traces[k], publics[k], challenges[k])
            if own_width(table.air)
            else None,
            periodic_columns(table, base) if table.periodic else None,
        ]
        fault = None
        for bus, sent in _messages(name, circuits[k], columns, field):
            if bus is None:
                fault = fault or _false_lookup(sent, field)
            else:
                buses[bus] += sent
                fault = fault or _heavy_count(sent[0], field)
        if fault := fault or _broken_constraint(circuits[k], columns, field, rng):
            raise ValueError(fault if is_bare(air) else f"in table {name}, {fault}")
    for bus, sent in buses.items():
        if fault := _imbalance(sent, field):
            raise ValueError(f"bus {bus!r} does not balance: {fault}")


def _broken_constraint(
    circuit: Circuit, columns: machine.Tables, field: Field, rng: np.random.Generator
) -> str | None:
    if not circuit.constraints:
        return None
    base, row = field.base, np.arange(rows := columns[0].shape[1])
    applies = np.array([row >= 0, row < rows - 1, row == 0, row == rows - 1])  # for each of Rows
    code = for_constraints(circuit, field)
    weights = tuple(rng.integers(0, base.p, (field.degree, len(code.results)), base.dtype))
    sums = machine.composition(
        code.program, weights, applies.astype(base.dtype), columns, 1, code.registers, base
    )
    if not (failing := np.flatnonzero(np.asarray(sums).any(axis=0))).size:
        return None
    first = int(failing[0])
    known = {
        op: Scalars(np.asarray(x[:, np.array([first, first + 1]) % x.shape[1]]).T[..., None], field)
        for op, x in zip(COLUMNS, columns, strict=True)
        if x is not None
    }
    if Op.EXTRA in known:
        known[Op.EXTRA] = from_coordinates(known[Op.EXTRA])
    values = zip(circuit.constraints, constraints_at(circuit, known, field), strict=True)
    rule, value = next((x, value) for x, value in values if applies[x.rows, first] and value != 0)
    return f"constraint {rule.name} fails in row {first}, where it is {value}"


def _messages(
    table: str, circuit: Circuit, columns: machine.Tables, field: Field
) -> list[tuple[str | None, list[_Sent]]]:
    """For each rule that has any, with its bus."""
    if not (gates := list(dict.fromkeys(gates_in(circuit.traffic)))):
        return []
    planes = max((x._field.degree for x in circuit.given), default=1)
    room = eager.room_for(len(gates), 1)
    code = for_values(circuit, [*gates, *[None] * (room - len(gates))], planes, field, Placing())
    found = np.asarray(
        machine.values(code.program, columns, room * planes, code.registers, field.base)
    )
    values = dict(zip(gates, found.reshape(room, planes, -1).mT, strict=False))

    def sent(rule: str, x: Message) -> _Sent:
        return _Sent(
            table, rule, x, np.stack([values[k] for k in x.values], axis=1), values[x.count]
        )

    return [(x.bus, [sent(x.name, message) for message in x.messages]) for x in circuit.traffic]


class _Tally:
    """How often each distinct tuple of some messages is sent, and how often received."""

    def __init__(self, messages: Sequence[_Sent], field: Field) -> None:
        self.field, planes = field, max(x.counts.shape[1] for x in messages)

        def widened(x: np.ndarray) -> np.ndarray:
            return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, planes - x.shape[-1])])

        tuples = np.concatenate([widened(x.values).reshape(len(x.values), -1) for x in messages])
        order, numbers = np.lexsort(tuples.T), np.zeros(len(tuples), int)
        numbers[order[1:]] = np.diff(tuples[order], axis=0).any(axis=1).cumsum()
        self.numbers = np.split(
            numbers, np.cumsum([len(x.values) for x in messages[:-1]], dtype=int)
        )
        self.sums = np.zeros((2, numbers.max() + 1, planes), object)
        for x, own in zip(messages, self.numbers, strict=True):
            np.add.at(self.sums[int(x.message.is_received)], own, widened(x.counts).astype(object))
        self.is_off = ((self.sums[0] - self.sums[1]) % field.base.p != 0).any(axis=1)

    def counts(self, number: int) -> Scalars:
        return Scalars(self.sums[:, number], self.field)


def _entry(x: _Sent, row: int, field: Field) -> str:
    return f"({', '.join(map(str, Scalars(x.values[row], field)))})"


def _false_lookup(both: Sequence[_Sent], field: Field) -> str | None:
    (sent, offered), tally = both, _Tally(both, field)
    wanted, known = tally.numbers
    is_stray = tally.is_off[wanted] & sent.counts.any(axis=1) & ~np.isin(wanted, known)
    if is_stray.any():
        row = int(is_stray.argmax())
        return (
            f"lookup {sent.rule} fails in row {row}: {_entry(sent, row, field)} is not in the table"
        )
    if not tally.is_off.any():
        return None
    row = int(tally.is_off[known].argmax())
    times, counts = tally.counts(known[row])
    return (
        f"lookup {sent.rule} fails in row {row}: {_entry(offered, row, field)} is looked up "
        f"{times} times, but its counts add up to {counts}"
    )


def _heavy_count(x: _Sent, field: Field) -> str | None:
    sizes = np.minimum(x.counts, field.base.p - x.counts)[:, 0]
    if x.message.is_received or not (is_heavy := sizes > x.message.weight).any():
        return None
    row = int(is_heavy.argmax())
    count = Scalars(x.counts[row], field)
    return (
        f"rule {x.rule} has a count of {count} in row {row}, over its weight of {x.message.weight}"
    )


def _imbalance(messages: Sequence[_Sent], field: Field) -> str | None:
    """Of the first tuple that is sent too often or too seldom, or else only received."""
    messages = sorted(messages, key=lambda x: x.message.is_received)
    tally = _Tally(messages, field)
    for x, numbers in zip(messages, tally.numbers, strict=True):
        if (is_off := tally.is_off[numbers] & x.counts.any(axis=1)).any():
            row = int(is_off.argmax())
            sent, received = tally.counts(numbers[row])
            verb = "receives" if x.message.is_received else "sends"
            return (
                f"{_entry(x, row, field)} is sent {sent} times and received {received} times. "
                f"Table {x.table} {verb} it in row {row}, by rule {x.rule}"
            )
    return None
