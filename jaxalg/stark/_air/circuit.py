"""An AIR as a circuit, found by calling it on stand-ins for two rows."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxalg.stark._air.rules import Lookup, OnBus, Rows, Rule, TwoRounds, own_challenges, own_width
from jaxalg.stark._air.table import Table
from jaxalg.stark._field import Field, FieldArray, field_of, from_planes
from jaxalg.stark._field.power import refusing_zero_divisors
from jaxalg.stark._field.symbols import OPERANDS, Gate, Op, Row, Tape, Term
from jaxalg.stark._types import Air

MAX_DEGREE = 65


class Constraint(NamedTuple):
    """That a gate is zero on some rows."""

    name: str
    rows: Rows
    gate: int


class Message(NamedTuple):
    """Its values and its count are gates. One that is received has minus that count."""

    values: tuple[int, ...]
    count: int  # type: ignore[assignment]
    weight: int
    is_received: bool


class Traffic(NamedTuple):
    """A message on a bus, or the two of a lookup, which has no name for its own bus."""

    name: str
    bus: str | None
    messages: tuple[Message, ...]


@dataclasses.dataclass(frozen=True)
class Circuit:
    gates: tuple[Gate, ...]
    degrees: tuple[int, ...]  # of each gate, in the columns
    rules: tuple[Constraint | Traffic, ...]  # as they were written
    given: tuple[FieldArray, ...]

    @functools.cached_property
    def constraints(self) -> list[Constraint]:
        return [x for x in self.rules if isinstance(x, Constraint)]

    @property
    def traffic(self) -> list[Traffic]:
        return [x for x in self.rules if isinstance(x, Traffic)]


def gates_in(rules: Sequence[Constraint | Traffic]) -> Iterator[int]:
    for rule in rules:
        if isinstance(rule, Constraint):
            yield rule.gate
        else:
            yield from (k for x in rule.messages for k in (*x.values, x.count))


def in_order_of_use(
    gates: Sequence[Gate], wanted: Sequence[int], done: Any = None
) -> Iterator[int]:
    """The gates that some need and that are not `done`, each just after its operands."""
    done, stack = set() if done is None else done, list(reversed(wanted))
    while stack:  # and no recursion, as a long sum is a deep circuit
        op, *operands = gates[stack[-1]]
        if missing := [k for k in operands[: OPERANDS.get(op, 0)] if k not in done]:
            stack.append(missing[0])
        elif (k := stack.pop()) not in done:
            done.add(k)
            yield k


def random_challenges(air: Air, field: Field, rng: np.random.Generator) -> FieldArray:
    shape = field.degree, own_challenges(air)
    return from_planes(tuple(rng.integers(0, field.base.p, shape, field.base.dtype)), field)


def circuit_of(
    table: Table, public: FieldArray, challenges: FieldArray, symbolic: bool = False
) -> Circuit:
    """`challenges` are those of a `TwoRounds`. Even if there are none, they name the extension.

    With `symbolic`, the AIR gets stand-ins for them, so no constant can hide among their values.
    """
    air, tape = table.air, Tape(challenges._field.base)
    widths = {Op.MAIN: table.columns, Op.FIXED: table.fixed_columns}
    widths[Op.PERIODIC] = len(table.periodic)
    rows = [Row(*(tape.columns(*x, rows_on) for x in widths.items())) for rows_on in (0, 1)]
    arguments: list[Any] = [*rows, public]
    if isinstance(air, TwoRounds):
        arguments += [tape.columns(Op.EXTRA, air.width, rows_on) for rows_on in (0, 1)]
        arguments.append(tape.challenges(air.challenges) if symbolic else challenges)
    with refusing_zero_divisors():
        written = list(_named((air.constraints if own_width(air) else air)(*arguments), ""))
    rules = [x for name, rule in written for x in _recorded(tape, name, rule)]
    field_of(challenges, *tape.given)  # refuses another extension than that of the challenges
    if not rules:
        raise ValueError("the AIR has no constraints: it must return a list of them")
    circuit = finished(tape, rules)
    _check_columns(circuit, table)
    return circuit


def finished(tape: Tape, rules: Sequence[Constraint | Traffic]) -> Circuit:
    degrees = tuple(x.degree for x in tape.terms.values())
    return Circuit(tuple(tape.terms), degrees, tuple(rules), tuple(tape.given))


def degree_of(circuit: Circuit, table: Table, rows: int) -> int:
    """The highest of its constraints, with one more for the first or the last row."""
    constraints, degrees = circuit.constraints, circuit.degrees
    degree = max((degrees[x.gate] + (x.rows >= Rows.FIRST) for x in constraints), default=0)
    if degree > MAX_DEGREE:
        raise ValueError(f"a constraint may have a degree of at most {MAX_DEGREE}, not {degree}")
    if not table.periodic:
        return degree
    # A periodic column has a lower degree in x than others. Plonky3 then counts all those degrees.
    in_x, unit = list[int](), rows - 1
    for (op, a, b), own in zip(circuit.gates, degrees, strict=True):
        if op in OPERANDS:
            in_x.append(in_x[a] + in_x[b] if op == Op.MULTIPLY else max(in_x[a], in_x[b]))
        else:
            in_x.append(rows - rows // len(table.periodic[a]) if op == Op.PERIODIC else own * unit)
    selectors = 0, 1, unit, unit  # in the order of Rows
    return -((1 - max(in_x[x.gate] + selectors[x.rows] for x in constraints)) // unit)


def _recorded(tape: Tape, name: str, rule: Any) -> list[Any]:
    if isinstance(rule, Lookup):
        sent = _message(tape, name, rule.values, rule.when, None, is_received=False)
        offered = _message(tape, name, rule.table, rule.counts, 0, is_received=True)
        if len(sent.values) != len(offered.values):
            raise ValueError(
                f"the lookup {name} has {len(sent.values)} values and {len(offered.values)} table "
                "entries, which must be as many"
            )
        return [Traffic(name, None, (sent, offered))]
    if isinstance(rule, OnBus):
        message = _message(tape, name, rule.values, rule.count, rule.weight, rule.is_received)
        return [Traffic(name, rule.bus, (message,))]
    rows, value = (rule.rows, rule.value) if isinstance(rule, Rule) else (Rows.EVERY, rule)
    if not isinstance(value, Term) and any(map(_is_boolean, jax.tree.leaves(value))):
        raise TypeError(
            f"the rule {name} is a boolean, and a rule is what must be zero: write a - b for a == b"
        )
    terms = _flattened(tape, value)
    names = [f"{name}[{k}]" for k in range(len(terms))] if len(terms) > 1 else [name]
    return [Constraint(own, rows, tape.gate_of(x)) for own, x in zip(names, terms, strict=False)]


def _flattened(tape: Tape, value: Any) -> list[Term]:
    if isinstance(value, Term):
        return [value]
    if isinstance(value, list | tuple | Iterator):
        return [term for item in value for term in _flattened(tape, item)]
    return list(tape.entries(value).ravel())


def _message(
    tape: Tape, name: str, values: Any, count: Any, weight: int | None, is_received: bool
) -> Message:
    """With no weight, it is the least that a constant count allows."""
    values, counts = _flattened(tape, values), _flattened(tape, count)
    if not values or len(counts) != 1:
        raise ValueError(f"the rule {name} needs some values, and one polynomial for each count")
    size = abs(int(count)) if isinstance(count, int | np.integer) else 0
    if weight and size > weight:
        raise ValueError(f"the rule {name} has a count of {count}: give it weight={size} or more")
    weight = max(size, 1) if weight is None else weight
    return Message(tuple(map(tape.gate_of, values)), tape.gate_of(*counts), weight, is_received)


def _check_columns(circuit: Circuit, table: Table) -> None:
    def reads(rule: Constraint | Traffic, done: set[int]) -> set[tuple[Op, int]]:
        """The kinds of its gates that are not `done`, each with its second number."""
        used = in_order_of_use(circuit.gates, list(gates_in([rule])), done)
        return {circuit.gates[k][::2] for k in used}

    rule: Constraint | Traffic
    for rule in circuit.traffic if own_width(table.air) else ():
        if reads(rule, set()) & {(Op.EXTRA, 0), (Op.EXTRA, 1)}:
            raise ValueError(
                f"the lookup {rule.name} uses an extra column, which a prover could fit to the "
                "lookup's challenges: it may use only the trace"
            )
    for op, flag in (Op.MAIN, "opens_next"), (Op.FIXED, "opens_next_fixed"):
        done = set[int]()
        for rule in () if getattr(table, flag) else circuit.rules:
            if (op, 1) in reads(rule, done):
                raise ValueError(
                    f"the rule {rule.name} of {table.name!r} reads a next row that the proof does "
                    f"not open: leave out {flag}=False"
                )


def _is_boolean(x: Any) -> bool:
    if isinstance(x, np.ndarray) and x.dtype == object:
        return any(map(_is_boolean, x.flat))
    is_array = isinstance(x, jax.Array | np.ndarray | np.generic)
    return isinstance(x, bool) or (is_array and x.dtype == bool)


def _named(rules: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The rules in nested lists and dicts, each with its path."""
    if rules is None:
        raise TypeError("an AIR must return its constraints, and gave None for them or for one")
    if not isinstance(rules, Mapping | list | tuple | Iterator):
        yield name or "0", rules
        return
    for key, rule in rules.items() if isinstance(rules, Mapping) else enumerate(rules):
        yield from _named(rule, f"{name}[{key!r}]" if name else repr(key))
