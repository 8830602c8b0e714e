"""An AIR as a circuit, found by calling it on stand-ins for two rows."""

import dataclasses
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxalg.stark._air.rules import Lookup, Rows, Rule, TwoRounds, own_challenges, own_width
from jaxalg.stark._field import Field, FieldArray, field_of, from_planes
from jaxalg.stark._field.power import refusing_zero_divisors
from jaxalg.stark._field.scalar import Scalar, horner, scalars
from jaxalg.stark._field.symbols import OPERANDS, Gate, Op, Tape, Term
from jaxalg.stark._types import Air

MAX_DEGREE = 65
ARITHMETIC = {Op.ADD: operator.add, Op.SUBTRACT: operator.sub, Op.MULTIPLY: operator.mul}


class Fractions(NamedTuple):
    """The gates of a lookup, whose column adds counts / table - when / values in each row.

    There, `values` and `table` are the tuples' fingerprints, and `entries` has the tuples.
    """

    name: str
    constraint: int
    counts: int
    when: int
    table: int
    values: int
    entries: tuple[tuple[int, ...], tuple[int, ...]]


@dataclasses.dataclass(frozen=True)
class Circuit:
    """Constraint k, `names[k]`, says that gate `outputs[k]` is zero on `rows[k]`."""

    gates: tuple[Gate, ...]
    outputs: tuple[int, ...]
    rows: tuple[Rows, ...]
    names: tuple[str, ...]
    degree: int  # with one more for the first or the last row
    lookups: tuple[Fractions, ...]
    given: tuple[FieldArray, ...]  # the first holds the two challenges of the lookups

    def with_lookup_challenges(self, challenges: FieldArray) -> "Circuit":
        return dataclasses.replace(self, given=(challenges, *self.given[1:]))

    def evaluate(self, wanted: Sequence[int], leaf: Callable[[Op, int, int], Any]) -> list[Any]:
        """Some gates, in any arithmetic. `leaf` gives the value of one that has no operands."""
        values: dict[int, Any] = {}
        for k in sorted(in_order_of_use(self.gates, wanted)):
            op, a, b = self.gates[k]
            values[k] = ARITHMETIC[op](values[a], values[b]) if op in ARITHMETIC else leaf(op, a, b)
        return [values[k] for k in wanted]

    def at_one_point(self, field: Field, main: Any, extra: Any = None) -> list[Scalar]:
        """The constraints on the host, from `scalars` of shape (columns, 2): now, and a row on."""
        given, zero = [scalars(x.ravel()) for x in self.given], Scalar([0], field)
        arrays = {Op.MAIN: main, Op.EXTRA: extra, Op.GIVEN: given}
        return self.evaluate(
            self.outputs, lambda op, a, b: zero + (a if op == Op.INTEGER else arrays[op][a][b])
        )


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
    """As `circuit_of` takes them."""
    shape = field.degree, own_challenges(air) + 2
    return from_planes(tuple(rng.integers(0, field.base.p, shape, field.base.dtype)), field)


def circuit_of(
    air: Air, columns: int, public: FieldArray, challenges: FieldArray, symbolic: bool = False
) -> Circuit:
    """`challenges` are the AIR's own, followed by two for its lookups.

    With `symbolic`, the AIR gets stand-ins for its own, so no constant can hide among their values.
    """
    tape = Tape(challenges._field.base)
    point, base = tape.entries(challenges[-2:])
    arguments = [tape.row(Op.MAIN, columns, 0), tape.row(Op.MAIN, columns, 1), public]
    if isinstance(air, TwoRounds):
        arguments += [tape.row(Op.EXTRA, air.width, rows_on) for rows_on in (0, 1)]
        arguments.append(tape.challenges(air.challenges) if symbolic else challenges[:-2])
    elif not callable(air):
        raise TypeError(f"air must be a function of (row, next_row, public), not {air!r}")
    with refusing_zero_divisors():
        rules = list(_named((air.constraints if own_width(air) else air)(*arguments), ""))
    constraints: list[tuple[str, Rows, Term]] = []
    lookups: list[Fractions] = []

    def add_lookup(name: str, rule: Lookup) -> None:
        """Its column is a running sum that goes round the table, so its terms add up to zero."""
        values, table, counts, when = (list(tape.entries(x).ravel()) for x in vars(rule).values())
        if not len(values) == len(table) > 0 or not len(counts) == len(when) == 1:
            raise ValueError(
                f"the lookup {name} has {len(values)} values and {len(table)} table entries, which "
                "must be as many, and needs one polynomial each for counts and when"
            )
        gates, used = list(tape.terms), [x.gate for x in (*values, *table, *counts, *when)]
        if own_width(air) and any(gates[k][0] == Op.EXTRA for k in in_order_of_use(gates, used)):
            raise ValueError(
                f"the lookup {name} uses an extra column, which a prover could fit to the lookup's "
                "challenges: it may use only the trace"
            )
        u, t = (point - horner(entries, base) for entries in (values, table))
        before, after = (tape.term(Op.EXTRA, own_width(air) + len(lookups), k, 1) for k in (0, 1))
        step = (after - before) * u * t - (counts[0] * u - when[0] * t)
        entries = tuple(x.gate for x in values), tuple(x.gate for x in table)
        fractions = counts[0].gate, when[0].gate, t.gate, u.gate
        lookups.append(Fractions(name, len(constraints), *fractions, entries))
        constraints.append((name, Rows.EVERY, step))

    for name, rule in rules:
        if isinstance(rule, Lookup):
            add_lookup(name, rule)
            continue
        rows, value = (rule.rows, rule.value) if isinstance(rule, Rule) else (Rows.EVERY, rule)
        if not isinstance(value, Term) and any(map(_is_boolean, jax.tree.leaves(value))):
            raise TypeError(
                f"the rule {name} is a boolean, and a rule is what must be zero: "
                "write a - b for a == b"
            )
        terms = [value] if isinstance(value, Term) else tape.entries(value).ravel()
        names = [f"{name}[{k}]" for k in range(len(terms))] if len(terms) > 1 else [name]
        constraints += [(own, rows, term) for own, term in zip(names, terms, strict=False)]
    field_of(*tape.given)  # refuses another extension than that of the challenges
    if not constraints:
        raise ValueError("the AIR has no constraints: it must return a list of them")
    all_names, kinds, polynomials = zip(*constraints, strict=True)
    degree = max(term.degree + (rows >= Rows.FIRST) for _, rows, term in constraints)
    if degree > MAX_DEGREE:
        raise ValueError(f"a constraint may have a degree of at most {MAX_DEGREE}, not {degree}")
    outputs = tuple(map(tape.gate_of, polynomials))
    return Circuit(
        tuple(tape.terms), outputs, kinds, all_names, degree, tuple(lookups), tuple(tape.given)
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
