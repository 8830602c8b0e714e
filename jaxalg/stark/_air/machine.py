"""The machine that runs a program on every row of some tables, in one pass.

There is a table, or None, for each of `COLUMNS`. A periodic one may be lower than the others.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import choose, jit, loop, on_own_shard
from jaxalg._types import Array, Carry, Integer
from jaxalg.stark._air import machine_gpu
from jaxalg.stark._air.machine_gpu import Tables
from jaxalg.stark._air.program import Program
from jaxalg.stark._air.rules import Rows
from jaxalg.stark._air.schedule import ONE, Instruction
from jaxalg.stark._field import PrimeField

CHUNK = 2**20  # operands that the portable version holds at a time

RunPiece = Callable[[jax.Array, Carry], Carry]  # on a state that starts with its last result


@jit("registers", "base")
def composition(
    program: Program,
    weights: Sequence[Array],
    selectors: Array,
    tables: Tables,
    step: Integer,
    registers: int,
    base: PrimeField,
) -> jax.Array:
    """The sum of each piece times its weight and the selector of its rows, as (planes, points).

    Args:
        program: see `for_constraints`.
        weights: the planes of an element for each piece.
        selectors: shape (len(Rows), points).
        tables: the points are every so-many-th of their rows.
        step: how many of their rows on the next row lies.
        registers: of the program.
        base: its field.
    """
    portable = functools.partial(on_own_shard, _composition_by_chunks)
    arrays = program, jnp.stack(weights, 1), selectors, tables, jnp.int32(step)
    return choose(portable, machine_gpu.composition, *arrays, registers=registers, base=base)


@jit("pieces", "registers", "base")
def values(
    program: Program, tables: Tables, pieces: int, registers: int, base: PrimeField
) -> jax.Array:
    """Each piece of a program `for_values`, on each row of the tables."""
    versions = functools.partial(on_own_shard, _values_by_chunks), machine_gpu.values
    return choose(*versions, program, tables, pieces=pieces, registers=registers, base=base)


def _composition_by_chunks(
    program: Program,
    weights: jax.Array,
    selectors: jax.Array,
    tables: Tables,
    step: Integer,
    registers: int,
    base: PrimeField,
) -> jax.Array:
    def some_points(i: jax.Array, run_piece: RunPiece, start: Carry) -> jax.Array:
        def add_piece(k: jax.Array, state: Carry) -> Carry:
            machine = run_piece(k, state[0])
            return machine, base.add(state[1], base.multiply(machine[0][None], weights[k, :, None]))

        def add_group(k: jax.Array, state: Carry) -> Carry:
            ends = program.groups[k], program.groups[k + 1]
            machine, sums = lax.fori_loop(*ends, add_piece, (state[0], zeros))
            return machine, base.add(state[1], base.multiply(sums, selectors[k, i][None]))

        zeros = jnp.zeros((weights.shape[1], len(i)), base.dtype)
        return loop(len(Rows), add_group, (start, zeros))[1]

    return _by_chunks(some_points, selectors.shape[1], program, tables, step, registers, base)


def _values_by_chunks(
    program: Program, tables: Tables, pieces: int, registers: int, base: PrimeField
) -> jax.Array:
    def some_points(_: jax.Array, run_piece: RunPiece, start: Carry) -> jax.Array:
        def one_piece(machine: Carry, k: jax.Array) -> tuple[Carry, jax.Array]:
            return (machine := run_piece(k, machine)), machine[0]

        return lax.scan(one_piece, start, lax.iota(jnp.int32, pieces))[1]

    return _by_chunks(some_points, tables[0].shape[1], program, tables, 1, registers, base)


def _by_chunks(
    some_points: Callable[[jax.Array, RunPiece, Carry], jax.Array],
    points: int,
    program: Program,
    tables: Tables,
    step: Integer,
    registers: int,
    base: PrimeField,
) -> jax.Array:
    sizes = [0 if x is None else 2 * len(x) for x in tables]
    first_places = jnp.int32(np.cumsum(sizes) - sizes)
    chunk = min(points, max(CHUNK >> (registers + sum(sizes)).bit_length(), 64))
    actions = [  # in the order of Action
        lambda a, b, c, f=f: f(c, base.multiply(a, b)) for f in (base.add, base.subtract)
    ]

    def one_chunk(i: jax.Array) -> jax.Array:
        own = i * (tables[0].shape[1] // points)
        rows = jnp.stack([own, own + step])
        columns = jnp.concatenate(
            [lax.collapse(x[:, rows & (x.shape[1] - 1)], 0, 2) for x in tables if x is not None]
        )

        def run_instruction(k: jax.Array, state: Carry) -> Carry:
            """Pages mean nothing here, so a turn is a load into a spare register."""

            def load(*_: jax.Array) -> jax.Array:
                return columns[first_places[now.b] + 2 * now.a + now.c]

            (_, kept), now = state, Instruction(*program.instructions[k])
            b = jnp.where(now.b < 0, program.constants[~now.b], kept[now.b])
            result = lax.switch(now.action, [*actions, load], kept[now.a], b, kept[now.c])
            return result, kept.at[now.destination].set(result)

        def run_piece(k: jax.Array, state: Carry) -> Carry:
            *machine, start = state
            machine = lax.fori_loop(start, program.ends[k], run_instruction, tuple(machine))
            return *machine, program.ends[k]

        kept = jnp.zeros((registers + 1, chunk), base.dtype).at[ONE].set(1)
        return some_points(i, run_piece, (kept[0], kept, jnp.int32(0)))

    results = lax.map(one_chunk, lax.iota(jnp.int32, points).reshape(-1, chunk))
    return results.swapaxes(0, 1).reshape(-1, points)
