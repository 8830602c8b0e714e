"""A warp for each few points. All follow one program, so no warp diverges. Results are loose."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, loop, stride
from jaxalg._bits import ceil_div
from jaxalg._types import Carry, Integer, Tree
from jaxalg.stark._air.program import Program
from jaxalg.stark._air.rules import Rows
from jaxalg.stark._air.schedule import ONE, PAGE, ZERO, Action, Instruction
from jaxalg.stark._field import PrimeField
from jaxalg.stark._field.ring import Registers

LANE_BYTES = 16  # of the points of a lane, which share the decoding of each instruction
FIELDS = len(Instruction._fields)

Tables: TypeAlias = Sequence[Any]
Values = list[jax.Array]


def _share(base: PrimeField) -> int:
    return LANE_BYTES // base.dtype.itemsize


class _Scratch(NamedTuple):
    registers: Ref
    page: Ref
    constants: Ref  # of each instruction of the page that has one

    @staticmethod
    def shapes(threads: Threads, registers: int, base: PrimeField) -> "_Scratch":
        return _Scratch(
            jax.ShapeDtypeStruct((registers, _share(base) * threads.lanes), base.dtype),
            jax.ShapeDtypeStruct((PAGE, FIELDS), jnp.int32),
            jax.ShapeDtypeStruct((PAGE,), base.dtype),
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
        self.share = _share(self.base)
        self.own_points = [self._point(self.warp.lane * self.share + k) for k in range(self.share)]

    def _point(self, place: Integer) -> jax.Array:
        """That at a place in each register. Past the end, the points start again."""
        return (self.item * self.share * self.warp.lanes + place) & (self.points - 1)

    def start(self) -> _State:
        for register in ZERO, ONE:
            self._write(register, [self.base.constant(register)] * self.share)
        zero = jnp.int32(0)
        return _State([self.base.constant(0)] * self.share, zero, zero, zero, self.program.ends[0])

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

    def _read(self, register: Integer) -> Values:
        place = register, self.warp.lane * self.share
        return self.threads.load(self.scratch.registers, place, self.share)

    def _write(self, register: Integer, values: Values) -> None:
        self.threads.store(self.scratch.registers, (register, self.warp.lane * self.share), values)

    def _turn_page(self, state: _State) -> _State:
        def await_copies() -> None:
            self.threads.await_copies()
            self.warp.sync()

        def copy_instruction(k: jax.Array, _: None) -> None:
            source = self.program.instructions, (state.place + k, 0)
            self.threads.copy_later(*source, self.scratch.page, (k, 0), FIELDS)

        def copy_constant(k: jax.Array, _: None) -> None:
            source = self.program.constants, (jnp.maximum(~self._fetch(k).b, 0),)
            self.threads.copy_later(*source, self.scratch.constants, (k,))

        self.warp.sync()
        self.warp.by_lanes(PAGE, copy_instruction, None)
        await_copies()
        _, loads, length, _ = self._fetch(0)
        stride(1, loads + 1, 1, self._load, self._fetch(1))
        self.warp.by_lanes(PAGE, copy_constant, None)
        await_copies()
        start = state.place
        return state._replace(place=start + 1 + loads, page_start=start, page_end=start + length)

    def _load(self, k: jax.Array, now: Instruction) -> Instruction:
        def column(table: Ref) -> None:
            spacing = self.tables[0].shape[1] // self.points
            for j in range(self.share):
                place = j * self.warp.lanes + self.warp.lane
                row = (self._point(place) * spacing + now.c * self.step) & (table.shape[1] - 1)
                target = self.scratch.registers, (now.destination, place)
                self.threads.copy_later(table, (now.a, row), *target)

        following, tables = self._fetch(k + 1), enumerate(self.tables)
        _chosen(now.b, {j: functools.partial(column, x) for j, x in tables if x is not None})
        return following

    def _run(self, k: jax.Array, state: Carry) -> Carry:
        def negated(registers: Registers, x: Sequence[Any]) -> list[Any]:
            return [registers.subtract(registers.constant(0), y) for y in x]

        def multiplied(registers: Registers, x: Sequence[Any]) -> list[Any]:
            return [registers.multiply_add(*x[j :: self.share]) for j in range(self.share)]

        now, compute = state[1], functools.partial(self.base.in_registers, self.threads)
        a, c, constant = self._read(now.a), self._read(now.c), self.scratch.constants[k]
        following = self._fetch(k + 1)
        b = lax.cond(now.b < 0, lambda: [constant] * self.share, lambda: self._read(now.b))
        a = lax.cond(now.action == Action.SUBTRACT.value, lambda: compute(negated, a), lambda: a)
        self._write(now.destination, results := compute(multiplied, a + b + c))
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
                start = carry[0], [[base.empty_sum()] * machine.share] * planes
                state, sums = stride(first, end, 1, add_piece, start)
                factors = [selectors[k, i] for i in machine.own_points]
                residues = ([base.residue_of_sum(threads, x) for x in plane] for plane in sums)
                terms = (map(base.multiply, x, factors) for x in residues)
                return state, [list(map(base.add, *x)) for x in zip(carry[1], terms, strict=True)]

            first, end = program.groups[k], program.groups[k + 1]
            return stride(0, jnp.int32(first < end), 1, add_pieces, carry)

        zeros = [[base.constant(0)] * machine.share] * planes
        for plane, totals in enumerate(loop(len(Rows), add_group, (machine.start(), zeros))[1]):
            for i, x in zip(machine.own_points, totals, strict=True):
                out[plane, i] = x

    return threads.for_each_on_warp(
        ceil_div(points, _share(base) * threads.lanes),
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
        ceil_div(rows, _share(base) * threads.lanes),
        air_values,
        (program, tables),
        jax.ShapeDtypeStruct((pieces, rows), base.dtype),
        _Scratch.shapes(threads, registers, base),
    )
