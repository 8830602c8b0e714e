"""A circuit as a program for a machine with one accumulator, over the base field.

A program is data, so nothing is compiled for a new AIR. It comes in pieces, one for each coordinate
of each constraint. A piece leaves that coordinate in the accumulator.
"""

import collections
import enum
import functools
import itertools
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager
from jaxalg._types import Array, Integer
from jaxalg.stark._air.circuit import ARITHMETIC, Circuit, in_order_of_use
from jaxalg.stark._air.rules import Rows
from jaxalg.stark._field import Field, Planes, planes_of
from jaxalg.stark._field.extension import minus, plus, schoolbook
from jaxalg.stark._field.ring import Ring
from jaxalg.stark._field.symbols import Gate, Op

LEAST_REGISTERS = 8


class Action(enum.IntEnum):
    """What an instruction does to the accumulator, with its operand."""

    MULTIPLY = 0
    LOAD = 1
    ADD = 2
    SUBTRACT = 3
    SUBTRACT_FROM = 4


class Source(enum.IntEnum):
    """Where that operand lies."""

    MAIN = 0
    REGISTER = 1
    CONSTANT = 2
    EXTRA = 3


class Instruction(NamedTuple):
    action: Integer
    source: Integer
    place: Integer  # for a column, twice its number, and one more in the next row
    destination: Integer  # a register to keep the result in, or -1


class Program(NamedTuple):
    instructions: Array  # int32[room, 4]
    ends: Array  # int32[room], of each piece among the instructions
    groups: Array  # int32[len(Rows) + 1]: where the pieces for each kind of rows start
    constants: Array  # words[room]


class Compiled(NamedTuple):
    program: Program  # with the integers alone for constants
    registers: int
    constraints: np.ndarray  # int32[room]: that of each piece
    coordinates: np.ndarray  # int32[room]: and which of its coordinates


def compiled(circuit: Circuit, field: Field) -> Compiled:
    given = [planes_of(x) for x in circuit.given]
    sizes = tuple((len(planes), planes[0].size) for planes in given)
    result = _compile(circuit.gates, circuit.outputs, circuit.rows, sizes, field)

    def joined(xp: ModuleType, *arrays: Any) -> Any:
        constants = xp.concatenate([x.ravel() for x in arrays if x.size])
        return xp.pad(constants, (0, eager.room_for(len(constants)) - len(constants)))

    constants = eager.computed(joined, *itertools.chain(*given), result.program.constants)
    return result._replace(program=result.program._replace(constants=jnp.asarray(constants)))


class _BaseCircuit(Ring):
    """Gates over the base field, in which a value has a gate for each coordinate."""

    def __init__(self, given: Sequence[tuple[int, int]], field: Field) -> None:
        self.numbers: dict[Gate, int] = {}
        self.given, self.p, self.field = given, field.base.p, field._replace(base=self)
        self.starts = [0, *itertools.accumulate(planes * size for planes, size in given)]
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
        if op in ARITHMETIC:
            f = {Op.ADD: plus, Op.SUBTRACT: minus, Op.MULTIPLY: schoolbook}[op]
            return f(values[a], values[b], self.field)
        if op == Op.GIVEN:
            planes, size = self.given[a]
            return tuple(self.gate(op, self.starts[a] + k * size + b) for k in range(planes))
        if op == Op.EXTRA:
            return tuple(
                self.gate(op, self.field.degree * a + k, b) for k in range(self.field.degree)
            )
        return (self.gate(op, a, b),)


@functools.lru_cache(maxsize=32)
def _compile(
    gates: Sequence[Gate],
    outputs: Sequence[int],
    rows: Sequence[Rows],
    given: Sequence[tuple[int, int]],
    field: Field,
) -> Compiled:
    base, values = _BaseCircuit(given, field), list[Planes]()
    for gate in gates:
        values.append(base.lowered(gate, values))
    pieces = sorted(
        (rows[k], k, coordinate, gate)
        for k, output in enumerate(outputs)
        for coordinate, gate in enumerate(values[output])
    )
    kinds, constraints, coordinates, results = zip(*pieces, strict=True)
    instructions, ends, integers, registers = _schedule(
        list(base.numbers), results, base.starts[-1]
    )

    def table(entries: Sequence[Any]) -> np.ndarray:
        array = np.array(entries, np.int32)
        spare = eager.room_for(len(array) + 1) - len(array)  # as the kernel reads ahead
        return np.concatenate([array, np.zeros_like(array, shape=(spare, *array.shape[1:]))])

    groups = np.searchsorted(kinds, range(len(Rows) + 1)).astype(np.int32)
    program = Program(
        table(instructions), table(ends), groups, np.array(integers, field.base.dtype)
    )
    return Compiled(
        program, eager.room_for(registers, LEAST_REGISTERS), table(constraints), table(coordinates)
    )


def _schedule(
    gates: Sequence[Gate], results: Sequence[int], first_integer: int
) -> tuple[list[Instruction], list[int], list[int], int]:
    """The instructions, the ends of the pieces, the integers, and the number of registers."""
    steps: list[tuple[Action, int]] = []  # each with the gate of its operand
    made_by: dict[int, int] = {}  # the step after which the accumulator holds a gate
    ends, done, held = [], set[int](), None
    for result in results:
        for k in in_order_of_use(gates, [result], done):
            op, a, b = gates[k]
            if op not in ARITHMETIC:
                continue
            if held not in (a, b):
                steps.append((Action.LOAD, held := a))
            is_reversed = op == Op.SUBTRACT and held != a
            steps.append(
                (Action.SUBTRACT_FROM if is_reversed else Action[op.name], b if held == a else a)
            )
            made_by[held := k] = len(steps) - 1
        if held != result:
            steps.append((Action.LOAD, held := result))
        ends.append(len(steps))

    reads = collections.Counter(k for _, k in steps)
    kept = {step: k for k, step in made_by.items() if reads[k]}
    registers: dict[int, int] = {}
    integers: dict[int, int] = {}
    instructions, free, count = [], list[int](), 0
    for step, (action, k) in enumerate(steps):
        op, a, b = gates[k]
        if op in ARITHMETIC:
            operand = Source.REGISTER, registers[k]
            reads[k] -= 1
            free += [] if reads[k] else [registers[k]]
        elif op in (Op.MAIN, Op.EXTRA):
            operand = Source[op.name], 2 * a + b
        else:
            place = a if op == Op.GIVEN else first_integer + integers.setdefault(a, len(integers))
            operand = Source.CONSTANT, place
        if step in kept:
            registers[kept[step]] = free.pop() if free else count
            count = max(count, registers[kept[step]] + 1)
        instructions.append(
            Instruction(action, *operand, registers[kept[step]] if step in kept else -1)
        )
    return instructions, ends, list(integers), count
