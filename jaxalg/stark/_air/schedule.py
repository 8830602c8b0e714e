"""The instructions of the machine, and their order and registers for some gates.

All arithmetic is c + a b or c - a b, so that a GPU need not branch on it. It would wait some
hundreds of cycles for global memory. So instructions come in *pages*, which a warp copies whole,
and which start by loading all the columns that they need.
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

PAGE = 64  # instructions, of which the last is only read ahead
ACTION_BITS = 2
ZERO, ONE = range(2)  # the registers that hold those

# Registers lie in a GPU's shared memory, so with more of them fewer warps run. Past this many, a
# piece computes again what an earlier one has, if that takes at most one of these counts of gates.
FEW_REGISTERS, REPEATED_GATES = 40, (0, 4, 16, 64)
LEAST_REGISTERS, LEAST_LOADED = 24, 6  # in all, and for the columns of a page


class Action(enum.IntEnum):
    ADD = 0  # the product of registers a and b to register c. A negative b is constant ~b
    SUBTRACT = 1
    LOAD = 2  # column a of table b, c rows on
    TURN = 3  # to a page with a loads after this, and b instructions in all


class Instruction(NamedTuple):
    code: Integer  # the register for the result, above the bits of the action
    a: Integer
    b: Integer
    c: Integer

    @property
    def action(self) -> Integer:
        return self.code & (2**ACTION_BITS - 1)

    @property
    def destination(self) -> Integer:
        return self.code >> ACTION_BITS


class Schedule(NamedTuple):
    instructions: list[Instruction]
    ends: list[int]  # of each piece
    registers: int


Operand = int | Gate  # an earlier step, or a column or a constant
Step = tuple[Action, Operand, Operand, Operand]


def scheduled(gates: Sequence[Gate], results: Sequence[int]) -> Schedule:
    """A gate with no operands is one of `COLUMNS`, or `GIVEN` for the constant at its place.

    The first two gates are 0 and 1.
    """
    choices = []
    for repeated in REPEATED_GATES:
        steps = _Steps(gates, results, repeated)
        choices.append((steps, _registers_of(steps.steps)))
        if max(choices[-1][1]) + LEAST_LOADED < FEW_REGISTERS:
            break
    steps, kept = min(choices, key=lambda x: max(x[1]))
    return _in_pages(steps.steps, steps.ends, kept, {gates[ZERO]: ZERO, gates[ONE]: ONE})


def _is_constant(x: Operand) -> bool:
    return not isinstance(x, int) and x[0] == Op.GIVEN


class _Steps:
    """Those for some results, and where each result's piece ends among them."""

    def __init__(self, gates: Sequence[Gate], results: Sequence[int], repeated: int) -> None:
        self.zero, self.one = gates[ZERO], gates[ONE]
        self.steps, self.ends = list[Step](), list[int]()
        self.values: dict[int, Operand] = {}
        self.products: dict[int, tuple[Operand, Operand]] = {}  # that wait for the sum they enter
        needed = (gates[k] for k in in_order_of_use(gates, results))
        uses = collections.Counter(k for op, *both in needed if op in OPERANDS for k in both)
        uses.update(results)
        done, costs = set[int](), dict[int, int]()
        for result in results:
            new = list(in_order_of_use(gates, [result], done))
            for k in new:
                op, a, b = gates[k]
                costs[k] = min(1 + costs[a] + costs[b], repeated + 1) if op in OPERANDS else 0
                self._compute(k, gates[k], uses[k] == 1)
            if self._value(result) != len(self.steps) - 1:
                self._step(Action.ADD, *self._factors(result), self.zero)
            self.ends.append(len(self.steps))
            done.difference_update(k for k in new if costs[k] <= repeated)

    def _compute(self, k: int, gate: Gate, is_used_once: bool) -> None:
        op, a, b = gate
        if op not in OPERANDS:
            self.values[k] = gate
        elif op == Op.MULTIPLY:
            self.products[k] = self._value(a), self._value(b)
            if not is_used_once:
                self._value(k)
        else:
            if op == Op.ADD and (a in self.products or _is_constant(self.values[a])):
                a, b = b, a
            action = Action.ADD if op == Op.ADD else Action.SUBTRACT
            self.values[k] = self._step(action, *self._factors(b), self._value(a))

    def _value(self, k: int) -> Operand:
        if k in self.products:
            self.values[k] = self._step(Action.ADD, *self._factors(k), self.zero)
        return self.values[k]

    def _factors(self, k: int) -> tuple[Operand, Operand]:
        """Only the second may be any constant."""
        a, b = self.products.pop(k) if k in self.products else (self.values[k], self.one)
        return (b, a) if _is_constant(a) else (a, b)

    def _step(self, action: Action, a: Operand, b: Operand, c: Operand) -> int:
        def in_a_register(x: Operand) -> Operand:
            is_elsewhere = _is_constant(x) and x not in (self.zero, self.one)
            return self._step(Action.ADD, self.one, x, self.zero) if is_elsewhere else x

        self.steps.append((action, in_a_register(a), b, in_a_register(c)))
        return len(self.steps) - 1


def _registers_of(steps: Sequence[Step]) -> list[int]:
    earlier = [[x for x in step[1:] if isinstance(x, int)] for step in steps]
    reads, registers = collections.Counter(itertools.chain(*earlier)), list[int]()
    free, unused = list[int](), itertools.count(ONE + 1)
    for k, operands in enumerate(earlier):
        for x in operands:
            reads[x] -= 1
            free += [] if reads[x] else [registers[x]]
        registers.append(free.pop() if free else next(unused))
        free += [] if reads[k] else [registers[k]]
    return registers


def _pages(steps: Sequence[Step], slots: int) -> Iterator[tuple[range, dict[Gate, None]]]:
    """The steps of each, and the columns that they read."""
    first, read = 0, dict[Gate, None]()
    for k, step in enumerate(steps):
        own = dict.fromkeys(x for x in step[1:] if not isinstance(x, int) and x[0] in COLUMNS)
        more = read | own if own else read
        if len(more) > slots or k - first + len(more) + 3 > PAGE:
            yield range(first, k), read
            first, more = k, own
        read = more
    yield range(first, len(steps)), read


def _in_pages(
    steps: Sequence[Step], ends: Sequence[int], kept: Sequence[int], always: dict[Gate, int]
) -> Schedule:
    registers = max(round_up(max(kept) + 1 + LEAST_LOADED, 8), LEAST_REGISTERS)
    slots, instructions, after = range(max(kept) + 1, registers), list[Instruction](), [0]
    loaded: dict[Gate, int] = {}

    def append(action: Action, destination: int, *operands: int) -> None:
        instructions.append(Instruction(destination << ACTION_BITS | action, *operands))

    def register_of(x: Operand) -> int:
        return kept[x] if isinstance(x, int) else always[x] if x in always else loaded[x]

    for own, read in _pages(steps, len(slots)):
        loaded = {x: register for x, register in loaded.items() if x in read}
        free = sorted(set(slots) - set(loaded.values()))
        new = dict(zip((x for x in read if x not in loaded), free, strict=False))
        append(Action.TURN, registers, len(new), 1 + len(new) + len(own), 0)
        for (op, column, rows_on), register in new.items():
            append(Action.LOAD, register, column, COLUMNS.index(op), rows_on)
        loaded |= new
        for k in own:
            action, a, b, c = steps[k]
            factor = ~b[1] if isinstance(b, tuple) and _is_constant(b) else register_of(b)
            append(action, kept[k], register_of(a), factor, register_of(c))
            after.append(len(instructions))
    return Schedule(instructions, [after[k] for k in ends], registers)
