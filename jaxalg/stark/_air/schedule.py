"""The instructions of the machine, and their order and registers for some gates.

A GPU waits some hundreds of cycles for global memory. So instructions come in *pages*, which a warp
copies whole, and which start by loading all the columns and constants that they need.
"""

import collections
import enum
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxalg._bits import round_up
from jaxalg._types import Integer
from jaxalg.stark._air.circuit import in_order_of_use
from jaxalg.stark._field.symbols import COLUMNS, OPERANDS, Gate, Op

PAGE = 128  # instructions, of which the last is only read ahead
PREVIOUS = -1  # as an operand, the last result of arithmetic
CONSTANTS = len(COLUMNS)  # their number among the tables

# Registers lie in a GPU's shared memory, so with more of them fewer warps run. Past this many, a
# piece computes again what an earlier one has, if that takes at most one of these counts of steps.
FEW_REGISTERS, REPEATED_STEPS = 40, (0, 4, 16, 64)
LEAST_REGISTERS, LEAST_LOADED = 24, 8  # in all, and for what a page loads


class Action(enum.IntEnum):
    ADD = Op.ADD  # of two registers, as are the next two
    SUBTRACT = Op.SUBTRACT
    MULTIPLY = Op.MULTIPLY
    LOAD = 3  # from table `right`. `left` is twice the column, and one more in the next row
    TURN = 4  # to a page with `left` loads after this, and `right` instructions in all


class Instruction(NamedTuple):
    action: Integer
    left: Integer
    right: Integer
    destination: Integer = -1  # a register to keep the result in, or -1


class Schedule(NamedTuple):
    instructions: list[Instruction]
    ends: list[int]  # of each piece
    registers: int


Operand = int | Gate  # an earlier step, or a column or a constant
Step = tuple[Op, Operand, Operand]


def scheduled(gates: Sequence[Gate], results: Sequence[int], zero: int) -> Schedule:
    """Each gate with no operands is one of `COLUMNS`, or `GIVEN` for a constant at its place."""
    schedules = []
    for repeated in REPEATED_STEPS:
        schedules.append(_in_pages(*_in_order(gates, results, zero, repeated)))
        if schedules[-1].registers <= FEW_REGISTERS:
            break
    return min(schedules, key=lambda x: x.registers)


def _in_order(
    gates: Sequence[Gate], results: Sequence[int], zero: int, repeated: int
) -> tuple[list[Step], list[int]]:
    """The steps, and where each piece ends among them."""
    steps, ends, done = list[Step](), list[int](), set[int]()
    made: dict[int, Operand] = {}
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


def _registers_of(steps: Sequence[Step]) -> dict[int, int]:
    """For each step whose result is read after the next step."""
    earlier = [
        [x for x in step[1:] if isinstance(x, int) and x < k - 1] for k, step in enumerate(steps)
    ]
    reads, registers = collections.Counter(itertools.chain(*earlier)), dict[int, int]()
    free, unused = list[int](), itertools.count()
    for k, operands in enumerate(earlier):
        for x in operands:
            reads[x] -= 1
            free += [] if reads[x] else [registers[x]]
        if k in reads:
            registers[k] = free.pop() if free else next(unused)
    return registers


def _pages(steps: Sequence[Step], slots: int) -> Iterator[tuple[range, dict[Gate, None]]]:
    """The steps of each, and the columns and constants that they read."""
    first, read = 0, dict[Gate, None]()
    for k, step in enumerate(steps):
        own = dict.fromkeys(x for x in step[1:] if not isinstance(x, int))
        more = read | own if own else read
        if len(more) > slots or k - first + len(more) + 3 > PAGE:
            yield range(first, k), read
            first, more = k, own
        read = more
    yield range(first, len(steps)), read


def _in_pages(steps: Sequence[Step], ends: Sequence[int]) -> Schedule:
    kept = _registers_of(steps)
    used = max(kept.values(), default=-1) + 1
    registers = max(round_up(used + LEAST_LOADED, 8), LEAST_REGISTERS)
    slots, instructions, after = range(used, registers), list[Instruction](), [0]
    loaded: dict[Gate, int] = {}
    for own, read in _pages(steps, len(slots)):
        loaded = {x: register for x, register in loaded.items() if x in read}
        free = sorted(set(slots) - set(loaded.values()))
        new = dict(zip((x for x in read if x not in loaded), free, strict=False))
        instructions.append(Instruction(Action.TURN, len(new), 1 + len(new) + len(own)))
        for (op, a, b), register in new.items():
            table = COLUMNS.index(op) if op in COLUMNS else CONSTANTS
            instructions.append(Instruction(Action.LOAD, 2 * a + b, table, register))
        loaded |= new
        for k in own:
            op, *operands = steps[k]
            left, right = (
                PREVIOUS if x == k - 1 else kept[x] if isinstance(x, int) else loaded[x]
                for x in operands
            )
            instructions.append(Instruction(op, left, right, kept.get(k, -1)))
            after.append(len(instructions))
    return Schedule(instructions, [after[k] for k in ends], registers)
