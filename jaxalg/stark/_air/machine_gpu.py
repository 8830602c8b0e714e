"""A warp for each few points. All follow one program, so no warp diverges. Results are loose."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, loop, stride, when
from jaxalg._bits import ceil_div
from jaxalg._types import Carry, Integer, Tree
from jaxalg.stark._air.program import Program
from jaxalg.stark._air.rules import Rows
from jaxalg.stark._air.schedule import CONSTANTS, PAGE, PREVIOUS, Instruction
from jaxalg.stark._field import PrimeField
from jaxalg.stark._field.ring import Registers

SHARE = 4  # points of a lane, which share the decoding of each instruction
VECTOR = 16  # bytes that a lane moves at once
FIELDS = len(Instruction._fields)

Tables: TypeAlias = Sequence[Any]
Values = list[jax.Array]


class _Scratch(NamedTuple):
    registers: Ref
    page: Ref

    @staticmethod
    def shapes(threads: Threads, registers: int, base: PrimeField) -> "_Scratch":
        return _Scratch(
            jax.ShapeDtypeStruct((registers, SHARE * threads.lanes), base.dtype),
            jax.ShapeDtypeStruct((PAGE, FIELDS), jnp.int32),
        )


class _State(NamedTuple):
    results: Values  # of the last instruction
    place: jax.Array  # of the next
    page_start: jax.Array
    page_end: jax.Array
    piece_end: jax.Array  # of the next piece, which is read ahead


@dataclasses.dataclass
class _Machine:
    threads: Threads
    warp: Warp
    base: PrimeField
    scratch: _Scratch
    program: Program
    tables: Tables
    step: Integer
    points: int
    item: jax.Array

    def __post_init__(self) -> None:
        self.run = min(VECTOR // self.base.dtype.itemsize, SHARE)
        self.places = [
            (k * self.warp.lanes + self.warp.lane) * self.run for k in range(SHARE // self.run)
        ]
        self.own_points = [self._point(first + k) for first in self.places for k in range(self.run)]

    def _point(self, place: Integer) -> jax.Array:
        """That at a place in each register. Past the end, the points start again."""
        return (self.item * SHARE * self.warp.lanes + place) & (self.points - 1)

    def start(self) -> _State:
        zero = jnp.int32(0)
        return _State([self.base.constant(0)] * SHARE, zero, zero, zero, self.program.ends[0])

    def run_piece(self, k: jax.Array, state: _State) -> _State:
        def within_a_page(state: _State) -> _State:
            state = lax.cond(state.place == state.page_end, self._turn_page, lambda x: x, state)
            stop = jnp.minimum(end, state.page_end)
            first, last = state.place - state.page_start, stop - state.page_start
            results, _ = stride(first, last, 1, self._run, (state.results, self._fetch(first)))
            return state._replace(results=results, place=stop)

        end, state = state.piece_end, state._replace(piece_end=self.program.ends[k + 1])
        return lax.while_loop(lambda state: state.place < end, within_a_page, state)

    def _fetch(self, k: Integer) -> Instruction:
        return Instruction(*self.threads.load(self.scratch.page, (k, 0), FIELDS))

    def _turn_page(self, state: _State) -> _State:
        def await_copies() -> None:
            self.threads.await_copies()
            self.warp.sync()

        def copy_instruction(k: jax.Array, _: None) -> None:
            source = self.program.instructions, (state.place + k, 0)
            self.threads.copy_later(*source, self.scratch.page, (k, 0), FIELDS)

        self.warp.sync()
        self.warp.by_lanes(PAGE, copy_instruction, None)
        await_copies()
        _, loads, length, _ = self._fetch(0)
        loop(loads, lambda k, _: self._load(self._fetch(k + 1)), None)
        await_copies()
        start = state.place
        return state._replace(place=start + 1 + loads, page_start=start, page_end=start + length)

    def _load(self, now: Instruction) -> None:
        def column(table: Ref) -> None:
            spacing, ahead = self.tables[0].shape[1] // self.points, (now.left & 1) * self.step
            for k in range(SHARE):
                place = k * self.warp.lanes + self.warp.lane
                row = (self._point(place) * spacing + ahead) & (table.shape[1] - 1)
                target = self.scratch.registers, (now.destination, place)
                self.threads.copy_later(table, (now.left >> 1, row), *target)

        def constant() -> None:
            for k in range(SHARE):
                target = (
                    self.scratch.registers,
                    (now.destination, k * self.warp.lanes + self.warp.lane),
                )
                self.threads.copy_later(self.program.constants, (now.left >> 1,), *target)

        tables = {
            k: functools.partial(column, x) for k, x in enumerate(self.tables) if x is not None
        }
        _chosen(now.right, tables | {CONSTANTS: constant})

    def _run(self, k: jax.Array, state: Carry) -> Carry:
        def operand(register: jax.Array) -> Values:
            def read() -> Values:
                runs = (self.threads.load(registers, (register, x), self.run) for x in self.places)
                return [x for run in runs for x in run]

            return lax.cond(register == PREVIOUS, lambda: previous, read)

        def action(name: str) -> Callable[[], Values]:
            def formula(registers: Registers, x: Sequence[Any]) -> list[Any]:
                return list(map(getattr(registers, name), x[:SHARE], x[SHARE:]))

            return lambda: self.base.in_registers(self.threads, formula, operands)

        def keep() -> None:
            for j, place in enumerate(self.places):
                self.threads.store(
                    registers, (now.destination, place), results[j * self.run :][: self.run]
                )

        (previous, now), registers = state, self.scratch.registers
        operands, following = operand(now.left) + operand(now.right), self._fetch(k + 1)
        results = _chosen(now.action, dict(enumerate(map(action, ("add", "subtract", "multiply")))))
        when(now.destination >= 0, keep)
        return results, following


def _chosen(key: jax.Array, branches: dict[int, Callable[[], Any]]) -> Any:
    """`lax.switch`, as tests in turn."""
    (own, first), *rest = branches.items()
    return lax.cond(key == own, first, lambda: _chosen(key, dict(rest))) if rest else first()


def composition(
    threads: Threads,
    program: Program,
    weights: jax.Array,
    selectors: jax.Array,
    tables: Tables,
    step: jax.Array,
    registers: int,
    base: PrimeField,
) -> jax.Array:
    """See `machine.composition`."""
    points, planes = selectors.shape[1], weights.shape[1]

    def air_composition(item: jax.Array, warp: Warp, inputs: Tree, out: Ref, scratch: Tree) -> None:
        program, weights, selectors, tables, step = inputs
        machine = _Machine(threads, warp, base, scratch, program, tables, step[0], points, item)

        def add_piece(k: jax.Array, carry: Carry) -> Carry:
            factors, state = threads.load(weights, (k, 0), planes), machine.run_piece(k, carry[0])
            return state, [
                [
                    base.add_product(threads, *x, factor)
                    for x in zip(sums, state.results, strict=True)
                ]
                for sums, factor in zip(carry[1], factors, strict=True)
            ]

        def add_group(k: jax.Array, carry: Carry) -> Carry:
            def add_pieces(_: jax.Array, carry: Carry) -> Carry:
                start = carry[0], [[base.empty_sum()] * SHARE] * planes
                state, sums = stride(first, end, 1, add_piece, start)
                factors = [selectors[k, i] for i in machine.own_points]
                terms = (map(base.multiply, map(base.residue_of_sum, x), factors) for x in sums)
                return state, [list(map(base.add, *x)) for x in zip(carry[1], terms, strict=True)]

            first, end = program.groups[k], program.groups[k + 1]
            return stride(0, jnp.int32(first < end), 1, add_pieces, carry)

        zeros = [[base.constant(0)] * SHARE] * planes
        for plane, totals in enumerate(loop(len(Rows), add_group, (machine.start(), zeros))[1]):
            for i, x in zip(machine.own_points, totals, strict=True):
                out[plane, i] = x

    return threads.for_each_on_warp(
        ceil_div(points, SHARE * threads.lanes),
        air_composition,
        (program, weights, selectors, tables, step[None]),
        jax.ShapeDtypeStruct((planes, points), base.dtype),
        _Scratch.shapes(threads, registers, base),
    )


def values(
    threads: Threads,
    program: Program,
    tables: Tables,
    pieces: int,
    registers: int,
    base: PrimeField,
) -> jax.Array:
    """See `machine.values`."""
    rows = tables[0].shape[1]

    def air_values(item: jax.Array, warp: Warp, inputs: Tree, out: Ref, scratch: Tree) -> None:
        program, tables = inputs
        machine = _Machine(threads, warp, base, scratch, program, tables, 1, rows, item)

        def put_piece(k: jax.Array, state: _State) -> _State:
            state = machine.run_piece(k, state)
            for i, x in zip(machine.own_points, state.results, strict=True):
                out[k, i] = base.canonical(x)
            return state

        loop(pieces, put_piece, machine.start())

    return threads.for_each_on_warp(
        ceil_div(rows, SHARE * threads.lanes),
        air_values,
        (program, tables),
        jax.ShapeDtypeStruct((pieces, rows), base.dtype),
        _Scratch.shapes(threads, registers, base),
    )
