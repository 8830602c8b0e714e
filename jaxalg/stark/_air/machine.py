"""The machine that runs a program on every row of a table, in one pass."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import choose, jit, loop, on_own_shard
from jaxalg._types import Carry, Integer
from jaxalg.stark._air import machine_gpu
from jaxalg.stark._air.program import Instruction, Program, Source
from jaxalg.stark._air.rules import Rows
from jaxalg.stark._field import PrimeField

CHUNK = 2**20  # operands that the portable version holds at a time


@jit("registers", "base")
def composition(
    program: Program,
    weights: Any,
    selectors: Any,
    tables: Any,
    step: Integer,
    registers: int,
    base: PrimeField,
) -> jax.Array:
    """The sum of each piece times its weight and the selector of its rows, as (planes, points).

    Args:
        program: see `compiled`.
        weights: an element for each piece.
        selectors: shape (len(Rows), points).
        tables: the trace, and the base columns of the second round if it has any. The points are
            every so-many-th of their rows.
        step: how many of their rows on the next row lies.
        registers: of the program.
        base: its field.
    """
    portable = functools.partial(
        on_own_shard, functools.partial(_by_chunks, registers=registers, base=base)
    )
    kernel = functools.partial(machine_gpu.by_warps, registers=registers, base=base)
    return choose(
        portable, kernel, program, jnp.stack(weights, 1), selectors, tables, jnp.int32(step)
    )


def _by_chunks(
    program: Program,
    weights: jax.Array,
    selectors: jax.Array,
    tables: Any,
    step: Integer,
    registers: int,
    base: PrimeField,
) -> jax.Array:
    points, height = selectors.shape[1], tables[0].shape[1]
    operands = registers + 2 * sum(map(len, tables))
    chunk = min(points, max(CHUNK >> operands.bit_length(), 64))
    add, subtract, multiply = base.add, base.subtract, base.multiply
    actions = [multiply, lambda _, x: x, add, subtract, lambda a, b: subtract(b, a)]

    def some_points(i: jax.Array) -> jax.Array:
        own = i * (height // points)
        rows = jnp.stack([own, (own + step) % height])
        main, *extra = (lax.collapse(x[:, rows], 0, 2) for x in tables)
        sources = {Source.MAIN: main, Source.EXTRA: extra[0] if extra else main}

        def run_instruction(k: jax.Array, state: Carry) -> Carry:
            (value, kept), now = state, Instruction(*program.instructions[k])
            choices = {
                **{source: x[now.place] for source, x in sources.items()},
                Source.REGISTER: kept[now.place],
                Source.CONSTANT: jnp.broadcast_to(program.constants[now.place], value.shape),
            }
            operand = lax.select_n(now.source, *(choices[source] for source in Source))
            value = lax.switch(now.action, actions, value, operand)
            return value, kept.at[now.destination].set(value)

        def run_piece(k: jax.Array, state: Carry) -> Carry:
            machine, start, sums = state
            machine = lax.fori_loop(start, program.ends[k], run_instruction, machine)
            return (
                machine,
                program.ends[k],
                add(sums, multiply(machine[0][None], weights[k, :, None])),
            )

        def run_group(k: jax.Array, state: Carry) -> Carry:
            *rest, total = state
            *rest, sums = lax.fori_loop(
                program.groups[k], program.groups[k + 1], run_piece, (*rest, zeros)
            )
            return *rest, add(total, multiply(sums, selectors[k, i][None]))

        zeros = jnp.zeros((weights.shape[1], chunk), base.dtype)
        machine = zeros[0], jnp.zeros((registers + 1, chunk), base.dtype)  # the last is for -1
        return loop(len(Rows), run_group, (machine, jnp.int32(0), zeros))[-1]

    results = lax.map(some_points, lax.iota(jnp.int32, points).reshape(-1, chunk))
    return results.swapaxes(0, 1).reshape(-1, points)
