"""A lane for each point. All follow one program, so no warp diverges.

Products are loose words. A sum or a difference is right if its second term is
canonical.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, loop, stride, when
from jaxalg._bits import ceil_div
from jaxalg._types import Carry, Integer, Tree
from jaxalg.stark._air.program import Instruction, Program
from jaxalg.stark._air.rules import Rows
from jaxalg.stark._field import PrimeField
from jaxalg.stark._field.ring import Registers

LANE_BYTES = 16  # of the points of a lane, which share the decoding of each instruction

Values = list[jax.Array]


def by_warps(
    threads: Threads,
    program: Program,
    weights: jax.Array,
    selectors: jax.Array,
    tables: Any,
    step: jax.Array,
    registers: int,
    base: PrimeField,
) -> jax.Array:
    """See `machine.composition`."""
    points, height, planes = selectors.shape[1], tables[0].shape[1], weights.shape[1]
    lanes, add, subtract, canonical = threads.lanes, base.add, base.subtract, base.canonical
    share = LANE_BYTES // base.dtype.itemsize

    def products(registers: Registers, x: Sequence[Any]) -> list[Any]:
        return list(map(registers.multiply, x[:share], x[share:]))

    def air_composition(item: jax.Array, warp: Warp, inputs: Tree, out: Ref, kept: Ref) -> None:
        program, weights, selectors, (main, *extra), step = inputs
        # Past the end, lanes repeat the last point.
        own = [
            jnp.minimum((item * share + k) * lanes + warp.lane, points - 1) for k in range(share)
        ]
        rows, step = [i * (height // points) for i in own], step[0]

        def column(table: Ref, place: jax.Array) -> Values:
            ahead = (place & 1) * step
            return [table[place >> 1, (row + ahead) & (height - 1)] for row in rows]

        def fetch(k: Integer) -> Instruction:
            return Instruction(
                *threads.load(program.instructions, (k, 0), len(Instruction._fields))
            )

        def run_instruction(state: Carry) -> Carry:
            k, now, values = state
            sources = [  # in the order of Source
                lambda: column(main, now.place),
                lambda: [kept[now.place, j, warp.lane] for j in range(share)],
                lambda: [program.constants[now.place]] * share,
                *(functools.partial(column, table, now.place) for table in extra),
            ]
            following, xs = fetch(k + 1), _nth(now.source, sources)
            actions = [  # in the order of Action
                lambda: base.in_registers(threads, products, [*values, *xs]),
                lambda: xs,
                lambda: list(map(add, values, map(canonical, xs))),
                lambda: list(map(subtract, values, map(canonical, xs))),
                lambda: list(map(subtract, xs, map(canonical, values))),
            ]
            results = _nth(now.action, actions)

            def keep() -> None:
                for j, x in enumerate(results):
                    kept[now.destination, j, warp.lane] = x

            when(now.destination >= 0, keep)
            return k + 1, following, results

        def run_piece(k: jax.Array, state: Carry) -> Carry:
            (machine, sums), end = state, program.ends[k]
            machine = lax.while_loop(lambda machine: machine[0] < end, run_instruction, machine)
            factors = threads.gather(weights, (k, 0), range(planes))
            return machine, [
                [
                    base.add_product(threads, words, x, factor)
                    for words, factor in zip(point, factors, strict=True)
                ]
                for point, x in zip(sums, machine[2], strict=True)
            ]

        def run_group(k: jax.Array, machine: Any) -> Carry:
            start = machine, [[base.empty_sum()] * planes] * share
            machine, sums = stride(program.groups[k], program.groups[k + 1], 1, run_piece, start)
            for j, (i, point) in enumerate(zip(own, sums, strict=True)):
                for plane, words in enumerate(point):
                    place = registers + plane, j, warp.lane
                    before = lax.select(k == 0, zero, kept[place])
                    kept[place] = add(
                        before, base.multiply(base.residue_of_sum(words), selectors[k, i])
                    )
            return machine

        zero = base.constant(0)
        loop(len(Rows), run_group, (jnp.int32(0), fetch(0), [zero] * share))
        for j, i in enumerate(own):
            for plane in range(planes):
                out[plane, i] = kept[registers + plane, j, warp.lane]

    # The totals lie after the program's registers, to spare the lane's own.
    kept = jax.ShapeDtypeStruct((registers + planes, share, lanes), base.dtype)
    inputs = program, weights, selectors, tables, step[None]
    out = jax.ShapeDtypeStruct((planes, points), base.dtype)
    return threads.for_each_on_warp(
        ceil_div(points, share * lanes), air_composition, inputs, out, kept
    )


def _nth(n: jax.Array, branches: Any) -> Values:
    """`lax.switch`, as tests that start with the likeliest branch."""
    first, *rest = branches
    return lax.cond(n == 0, first, lambda: _nth(n - 1, rest)) if rest else first()
