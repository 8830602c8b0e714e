"""The instructions of the machine, and their order and registers for some gates."""

import collections
import enum
from collections.abc import Sequence
from typing import NamedTuple

from jaxalg._types import Integer
from jaxalg.stark._air.circuit import in_order_of_use
from jaxalg.stark._field.symbols import COLUMNS, OPERANDS, Gate, Op

# Registers lie in a GPU's shared memory, so with more of them fewer warps run. Past this many, a
# piece computes again what an earlier one has, if that takes at most one of these counts of steps.
FEW_REGISTERS = 48
REPEATED_STEPS = 0, 4, 16, 64

SOURCE_BITS = 3


class Source(enum.IntEnum):
    """Where an operand lies. The tables of `COLUMNS` follow."""

    PREVIOUS = 0  # the result of the last instruction
    REGISTER = 1
    CONSTANT = 2


class Instruction(NamedTuple):
    """An operand is a place, above the `SOURCE_BITS` of its source.

    The place of a column is twice its number, and one more in the next row.
    """

    op: Integer
    left: Integer
    right: Integer
    destination: Integer  # a register to keep the result in, or -1


class Schedule(NamedTuple):
    instructions: list[Instruction]
    ends: list[int]  # of each piece
    integers: list[int]
    registers: int


Step = tuple[Op, int | Gate, int | Gate]  # each operand is an earlier step, or a gate with none


def scheduled(
    gates: Sequence[Gate],
    results: Sequence[int],
    zero: int,
    first_integer: int,
    first_columns: Sequence[int],
) -> Schedule:
    schedules = []
    for repeated in REPEATED_STEPS:
        steps, ends = _in_order(gates, results, zero, repeated)
        schedules.append(_with_registers(steps, ends, first_integer, first_columns))
        if schedules[-1].registers <= FEW_REGISTERS:
            break
    return min(schedules, key=lambda x: x.registers)


def _in_order(
    gates: Sequence[Gate], results: Sequence[int], zero: int, repeated: int
) -> tuple[list[Step], list[int]]:
    steps, ends, done = list[Step](), list[int](), set[int]()
    made: dict[int, int | Gate] = {}
    costs: dict[int, int] = {}
    for result in results:
        new = list(in_order_of_use(gates, [result], done))
        for k in new:
            op, a, b = made[k] = gates[k]
            costs[k] = min(1 + costs[a] + costs[b], repeated + 1) if op in OPERANDS else 0
            if op in OPERANDS:
                made[k] = len(steps)
                steps.append((op, made[a], made[b]))
        if made[result] != len(steps) - 1:
            steps.append((Op.ADD, made[result], gates[zero]))
        ends.append(len(steps))
        done.difference_update(k for k in new if costs[k] <= repeated)
    return steps, ends


def _with_registers(
    steps: Sequence[Step], ends: list[int], first_integer: int, first_columns: Sequence[int]
) -> Schedule:
    reads = collections.Counter(
        x for k, step in enumerate(steps) for x in step[1:] if isinstance(x, int) and x != k - 1
    )
    registers: dict[int, int] = {}
    integers = {0: 0}
    instructions, free, count = list[Instruction](), list[int](), 0

    def located(x: int | Gate) -> tuple[int, int]:
        if x == len(instructions) - 1:
            return Source.PREVIOUS, 0
        if isinstance(x, int):
            reads[x] -= 1
            free.extend([] if reads[x] else [registers[x]])
            return Source.REGISTER, registers[x]
        op, a, b = x
        if op in COLUMNS:
            table = COLUMNS.index(op)
            return len(Source) + table, 2 * (first_columns[table] + a) + b
        is_given = op == Op.GIVEN
        return Source.CONSTANT, a if is_given else first_integer + integers.setdefault(
            a, len(integers)
        )

    for k, (op, *operands) in enumerate(steps):
        left, right = (place << SOURCE_BITS | source for source, place in map(located, operands))
        if reads[k]:
            registers[k] = free.pop() if free else count
            count = max(count, registers[k] + 1)
        instructions.append(Instruction(op, left, right, registers.get(k, -1)))
    return Schedule(instructions, ends, list(integers), count)
