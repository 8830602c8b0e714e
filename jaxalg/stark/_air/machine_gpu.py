"""A lane for each few points. All follow one program, so no warp diverges. Results are loose."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, loop, stride, when
from jaxalg._bits import ceil_div
from jaxalg._types import Carry, Integer, Tree
from jaxalg.stark._air.program import Program
from jaxalg.stark._air.rules import Rows
from jaxalg.stark._air.schedule import SOURCE_BITS, Instruction, Source
from jaxalg.stark._field import PrimeField
from jaxalg.stark._field.ring import Registers

SHARE = 4  # points of a lane, which share the decoding of each instruction
VECTOR = 16  # bytes that a lane moves at once

Tables: TypeAlias = Sequence[Any]
Values = list[jax.Array]


@dataclasses.dataclass
class _Lane:
    """Its state is the last result, and the next instruction with its number."""

    threads: Threads
    base: PrimeField
    lane: Integer
    program: Program
    tables: Tables
    step: Integer
    kept: Ref
    points: Values  # its own
    spacing: int  # of the points among the rows

    @staticmethod
    def own_points(threads: Threads, item: jax.Array, warp: Warp, points: int) -> Values:
        """Past the end, lanes repeat the last one."""
        first = item * SHARE * threads.lanes + warp.lane
        return [jnp.minimum(first + k * threads.lanes, points - 1) for k in range(SHARE)]

    @staticmethod
    def scratch(threads: Threads, registers: int, base: PrimeField) -> jax.ShapeDtypeStruct:
        run = VECTOR // base.dtype.itemsize
        return jax.ShapeDtypeStruct((registers, SHARE // run, threads.lanes * run), base.dtype)

    def read(self, register: Integer) -> Values:
        run = SHARE // self.kept.shape[1]
        places = ((register, k, self.lane * run) for k in range(SHARE // run))
        return [x for place in places for x in self.threads.load(self.kept, place, run)]

    def write(self, register: Integer, values: Values) -> None:
        run = SHARE // self.kept.shape[1]
        for k in range(SHARE // run):
            self.threads.store(self.kept, (register, k, self.lane * run), values[k * run :][:run])

    def start(self) -> Carry:
        return [self.base.constant(0)] * SHARE, self._fetch(0), jnp.int32(0)

    def run_piece(self, k: jax.Array, state: Carry) -> Carry:
        end = self.program.ends[k]
        return lax.while_loop(lambda state: state[2] < end, self._run_instruction, state)

    def _fetch(self, k: Integer) -> Instruction:
        words = self.threads.load(self.program.instructions, (k, 0), len(Instruction._fields))
        return Instruction(*words)

    def _operand(self, code: jax.Array, previous: Values) -> Values:
        def column(table: Ref) -> Values:
            ahead, last = (place & 1) * self.step, table.shape[1] - 1
            return [table[place >> 1, (i * self.spacing + ahead) & last] for i in self.points]

        source, place = code & (2**SOURCE_BITS - 1), code >> SOURCE_BITS
        sources: dict[int, Callable[[], Values]] = {
            Source.PREVIOUS: lambda: previous,
            Source.REGISTER: lambda: self.read(place),
            Source.CONSTANT: lambda: [self.program.constants[place]] * SHARE,
        }
        for k, table in enumerate(self.tables, len(Source)):
            if table is not None:
                sources[k] = functools.partial(column, table)
        return _chosen(source, sources)

    def _run_instruction(self, state: Carry) -> Carry:
        def action(name: str) -> Callable[[], Values]:
            def formula(registers: Registers, x: Sequence[Any]) -> list[Any]:
                return list(map(getattr(registers, name), x[:SHARE], x[SHARE:]))

            return lambda: self.base.in_registers(self.threads, formula, operands)

        previous, now, k = state
        following = self._fetch(k + 1)
        operands = self._operand(now.left, previous) + self._operand(now.right, previous)
        results = _chosen(now.op, dict(enumerate(map(action, ("add", "subtract", "multiply")))))
        when(now.destination >= 0, lambda: self.write(now.destination, results))
        return results, following, k + 1


def _chosen(key: jax.Array, branches: dict[int, Callable[[], Values]]) -> Values:
    """`lax.switch`, as tests in turn."""
    (own, first), *rest = branches.items()
    return lax.cond(key == int(own), first, lambda: _chosen(key, dict(rest))) if rest else first()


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
    spacing = tables[0].shape[1] // points

    def air_composition(item: jax.Array, warp: Warp, inputs: Tree, out: Ref, kept: Ref) -> None:
        program, weights, selectors, tables, step = inputs
        own = _Lane.own_points(threads, item, warp, points)
        lane = _Lane(threads, base, warp.lane, program, tables, step[0], kept, own, spacing)

        def add_piece(k: jax.Array, state: Carry) -> Carry:
            machine, factors = lane.run_piece(k, state[0]), threads.load(weights, (k, 0), planes)
            return machine, [
                [base.add_product(threads, *x, factor) for x in zip(sums, machine[0], strict=True)]
                for sums, factor in zip(state[1], factors, strict=True)
            ]

        def add_group(k: jax.Array, machine: Carry) -> Carry:
            def add_pieces(_: jax.Array, machine: Carry) -> Carry:
                start = machine, [[base.empty_sum()] * SHARE] * planes
                machine, sums = stride(first, end, 1, add_piece, start)
                factors = [selectors[k, i] for i in own]
                for register, words in enumerate(sums, registers):
                    terms = map(base.multiply, map(base.residue_of_sum, words), factors)
                    lane.write(register, list(map(base.add, lane.read(register), terms)))
                return machine

            first, end = program.groups[k], program.groups[k + 1]
            return stride(0, jnp.int32(first < end), 1, add_pieces, machine)

        # The totals lie after the program's registers, to spare the lane's own.
        for plane in range(planes):
            lane.write(registers + plane, [base.constant(0)] * SHARE)
        loop(len(Rows), add_group, lane.start())
        for plane in range(planes):
            for i, x in zip(own, lane.read(registers + plane), strict=True):
                out[plane, i] = x

    return threads.for_each_on_warp(
        ceil_div(points, SHARE * threads.lanes),
        air_composition,
        (program, weights, selectors, tables, step[None]),
        jax.ShapeDtypeStruct((planes, points), base.dtype),
        _Lane.scratch(threads, registers + planes, base),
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

    def air_values(item: jax.Array, warp: Warp, inputs: Tree, out: Ref, kept: Ref) -> None:
        own = _Lane.own_points(threads, item, warp, rows)
        lane = _Lane(threads, base, warp.lane, *inputs, 1, kept, own, 1)

        def put_piece(k: jax.Array, machine: Carry) -> Carry:
            machine = lane.run_piece(k, machine)
            for i, x in zip(own, machine[0], strict=True):
                out[k, i] = base.canonical(x)
            return machine

        loop(pieces, put_piece, lane.start())

    return threads.for_each_on_warp(
        ceil_div(rows, SHARE * threads.lanes),
        air_values,
        (program, tables),
        jax.ShapeDtypeStruct((pieces, rows), base.dtype),
        _Lane.scratch(threads, registers, base),
    )
