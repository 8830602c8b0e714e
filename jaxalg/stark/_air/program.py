"""A circuit as a program over the base field.

A program is data, so nothing is compiled for a new AIR. It comes in pieces, each of which ends with
one coordinate of one result.
"""

import functools
import itertools
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager
from jaxalg._types import Array
from jaxalg.stark._air.circuit import Circuit
from jaxalg.stark._air.rules import Rows
from jaxalg.stark._air.schedule import PAGE, scheduled
from jaxalg.stark._field import Field, FieldArray, Planes, planes_of
from jaxalg.stark._field.extension import minus, plus, schoolbook
from jaxalg.stark._field.ring import Ring
from jaxalg.stark._field.symbols import COLUMNS, OPERANDS, Gate, Op


class Program(NamedTuple):
    instructions: Array  # int32[room, 4]
    ends: Array  # int32[room], of each piece among the instructions
    groups: Array  # int32[len(Rows) + 1]: where the pieces for each kind of rows start
    constants: Array  # words[room]: those that are drawn, those that are given, and integers

    def with_drawn(self, drawn: FieldArray) -> "Program":
        def replaced(xp: ModuleType, constants: Any, *planes: Any) -> Any:
            words = xp.stack(planes, axis=1).ravel()
            return xp.concatenate([words, constants[len(words) :]])

        return self._replace(constants=eager.computed(replaced, self.constants, *planes_of(drawn)))


class Compiled(NamedTuple):
    program: Program
    registers: int
    results: np.ndarray  # int32[room]: that of each piece
    coordinates: np.ndarray  # int32[room]: and which of its coordinates


class Placing(NamedTuple):
    """Where a program finds its operands."""

    drawn: int = 0  # constants, for which it leaves room
    first_columns: tuple[int, ...] = (0,) * len(COLUMNS)  # in the table for each of `COLUMNS`


def for_constraints(circuit: Circuit, field: Field, placing: Placing = Placing()) -> Compiled:  # noqa: B008
    results = tuple((x.rows, x.gate) for x in circuit.constraints)
    return _with_constants(circuit, results, 0, field, placing)


def for_values(
    circuit: Circuit, gates: Sequence[int | None], planes: int, field: Field, placing: Placing
) -> Compiled:
    """With so many pieces for each gate, in their order. None stands for zero."""
    return _with_constants(circuit, tuple((Rows.EVERY, k) for k in gates), planes, field, placing)


def _with_constants(
    circuit: Circuit, results: Any, planes: int, field: Field, placing: Placing
) -> Compiled:
    given = [planes_of(x) for x in circuit.given]
    sizes = tuple((len(own), own[0].size) for own in given)
    code = _compile(circuit.gates, results, planes, sizes, field, placing)

    def joined(xp: ModuleType, *arrays: Any) -> Any:
        constants = xp.concatenate([x.ravel() for x in arrays if x.size])
        before = placing.drawn * field.degree
        used = before + len(constants)
        return xp.pad(constants, (before, eager.room_for(used) - used))

    constants = eager.computed(joined, *itertools.chain(*given), code.program.constants)
    return code._replace(program=code.program._replace(constants=jnp.asarray(constants)))


class _BaseCircuit(Ring):
    """Gates over the base field, in which a value has a gate for each coordinate.

    Every constant is `GIVEN`, by its place among those of the program.
    """

    def __init__(self, given: Sequence[tuple[int, int]], placing: Placing, field: Field) -> None:
        self.numbers: dict[Gate, int] = {}
        self.integers: dict[int, int] = {}
        self.given, self.p, self.field = given, field.base.p, field._replace(base=self)
        sizes = (planes * size for planes, size in given)
        self.starts = [*itertools.accumulate(sizes, initial=placing.drawn * field.degree)]
        self.first_columns = dict(zip(COLUMNS, placing.first_columns, strict=True))
        self.zero, self.one = self.integer(0), self.integer(1)

    def integer(self, value: int) -> int:
        place = self.integers.setdefault(value, self.starts[-1] + len(self.integers))
        return self.gate(Op.GIVEN, place)

    def gate(self, op: Op, a: int, b: int = 0) -> int:
        return self.numbers.setdefault((op, a, b), len(self.numbers))

    def add(self, a: int, b: int) -> int:
        """The later gate comes first. It is the deeper as a rule, and so the other waits less."""
        a, b = sorted((a, b))
        return b if a == self.zero else self.gate(Op.ADD, b, a)

    def subtract(self, a: int, b: int) -> int:
        return a if b == self.zero else self.gate(Op.SUBTRACT, a, b)

    def multiply(self, a: int, b: int) -> int:
        a, b = sorted((a, b))
        return a if a == self.zero else b if a == self.one else self.gate(Op.MULTIPLY, b, a)

    def negative(self, a: int) -> int:
        return self.subtract(self.zero, a)

    def times_constant(self, a: int, constant: int) -> int:
        return self.multiply(a, self.integer(constant))

    def lowered(self, gate: Gate, values: Sequence[Planes]) -> Planes:
        op, a, b = gate
        if op in OPERANDS:
            f = {Op.ADD: plus, Op.SUBTRACT: minus, Op.MULTIPLY: schoolbook}[op]
            return f(values[a], values[b], self.field)
        if op == Op.GIVEN:
            planes, size = self.given[a]
            return tuple(self.gate(op, self.starts[a] + k * size + b) for k in range(planes))
        if op == Op.INTEGER:
            return (self.integer(a),)
        planes = self.field.degree if op in (Op.EXTRA, Op.DRAWN) else 1
        kind, first = (Op.GIVEN, 0) if op == Op.DRAWN else (op, self.first_columns[op])
        return tuple(self.gate(kind, first + planes * a + k, b) for k in range(planes))

    def lowest_columns(self) -> list[tuple[int, ...]]:
        """For each gate, the first that it reads, where those of the next row come last."""
        lowest = list[tuple[int, ...]]()
        for op, a, b in self.numbers:
            own = (b, op, a) if op in COLUMNS else (2,)
            lowest.append(min(lowest[a], lowest[b]) if op in OPERANDS else own)
        return lowest


@functools.lru_cache(maxsize=64)
def _compile(
    gates: Sequence[Gate],
    results: Sequence[tuple[Rows, int | None]],
    least_planes: int,
    given: Sequence[tuple[int, int]],
    field: Field,
    placing: Placing,
) -> Compiled:
    """With the integers alone for constants."""
    base, values = _BaseCircuit(given, placing, field), list[Planes]()
    for gate in gates:
        values.append(base.lowered(gate, values))

    def planes(gate: int | None) -> list[int]:
        own = () if gate is None else values[gate]
        return [*own, *[base.zero] * (least_planes - len(own))]

    pieces = sorted(
        (rows, k, coordinate, own)
        for k, (rows, gate) in enumerate(results)
        for coordinate, own in enumerate(planes(gate))
    )
    orders = [pieces]
    if not least_planes:  # constraints may take any order, and neighbours then share their loads
        lowest = base.lowest_columns()
        orders.append(sorted(pieces, key=lambda x: (x[0], lowest[x[3]])))
    choices = [(scheduled(list(base.numbers), [x[3] for x in own]), own) for own in orders]
    code, pieces = min(choices, key=lambda x: len(x[0].instructions) * x[0].registers)
    kinds, numbers, coordinates, _ = zip(*pieces, strict=True)

    def table(entries: Sequence[Any], read_ahead: int = 1) -> np.ndarray:
        array = np.array(entries, np.int32)
        spare = eager.room_for(len(array) + read_ahead) - len(array)
        return np.concatenate([array, np.zeros_like(array, shape=(spare, *array.shape[1:]))])

    groups = np.searchsorted(kinds, range(len(Rows) + 1)).astype(np.int32)
    integers = np.array(list(base.integers), field.base.dtype)
    program = Program(table(code.instructions, PAGE), table(code.ends), groups, integers)
    return Compiled(program, code.registers, table(numbers), table(coordinates))
