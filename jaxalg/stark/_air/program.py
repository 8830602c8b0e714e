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
from jaxalg._bits import round_up
from jaxalg._types import Array
from jaxalg.stark._air.circuit import Circuit
from jaxalg.stark._air.rules import Rows
from jaxalg.stark._air.schedule import scheduled
from jaxalg.stark._field import Field, FieldArray, Planes, planes_of
from jaxalg.stark._field.extension import minus, plus, schoolbook
from jaxalg.stark._field.ring import Ring
from jaxalg.stark._field.symbols import COLUMNS, OPERANDS, Gate, Op

LEAST_REGISTERS = 8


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
    """Gates over the base field, in which a value has a gate for each coordinate."""

    def __init__(self, given: Sequence[tuple[int, int]], drawn: int, field: Field) -> None:
        self.numbers: dict[Gate, int] = {}
        self.given, self.p, self.field = given, field.base.p, field._replace(base=self)
        self.starts = [
            *itertools.accumulate(
                (planes * size for planes, size in given), initial=drawn * field.degree
            )
        ]
        self.zero, self.one = self.gate(Op.INTEGER, 0), self.gate(Op.INTEGER, 1)

    def gate(self, op: Op, a: int, b: int = 0) -> int:
        return self.numbers.setdefault((op, a, b), len(self.numbers))

    def add(self, a: int, b: int) -> int:
        return b if a == self.zero else a if b == self.zero else self.gate(Op.ADD, *sorted((a, b)))

    def subtract(self, a: int, b: int) -> int:
        return a if b == self.zero else self.gate(Op.SUBTRACT, a, b)

    def multiply(self, a: int, b: int) -> int:
        a, b = sorted((a, b))
        return a if a == self.zero else b if a == self.one else self.gate(Op.MULTIPLY, a, b)

    def negative(self, a: int) -> int:
        return self.subtract(self.zero, a)

    def times_constant(self, a: int, constant: int) -> int:
        return self.multiply(a, self.gate(Op.INTEGER, constant))

    def lowered(self, gate: Gate, values: Sequence[Planes]) -> Planes:
        op, a, b = gate
        if op in OPERANDS:
            f = {Op.ADD: plus, Op.SUBTRACT: minus, Op.MULTIPLY: schoolbook}[op]
            return f(values[a], values[b], self.field)
        if op == Op.GIVEN:
            planes, size = self.given[a]
            return tuple(self.gate(op, self.starts[a] + k * size + b) for k in range(planes))
        if op in (Op.EXTRA, Op.DRAWN):
            kind, degree = Op.GIVEN if op == Op.DRAWN else op, self.field.degree
            return tuple(self.gate(kind, degree * a + k, b) for k in range(degree))
        return (self.gate(op, a, b),)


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
    base, values = _BaseCircuit(given, placing.drawn, field), list[Planes]()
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
    kinds, numbers, coordinates, outputs = zip(*pieces, strict=True)
    code = scheduled(list(base.numbers), outputs, base.zero, base.starts[-1], placing.first_columns)

    def table(entries: Sequence[Any]) -> np.ndarray:
        array = np.array(entries, np.int32)
        spare = eager.room_for(len(array) + 1) - len(array)  # as the kernel reads ahead
        return np.concatenate([array, np.zeros_like(array, shape=(spare, *array.shape[1:]))])

    groups = np.searchsorted(kinds, range(len(Rows) + 1)).astype(np.int32)
    integers = np.array(code.integers, field.base.dtype)
    program = Program(table(code.instructions), table(code.ends), groups, integers)
    registers = round_up(max(code.registers, 1), LEAST_REGISTERS)
    return Compiled(program, registers, table(numbers), table(coordinates))
