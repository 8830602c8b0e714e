"""The jitted steps of a resolution. Each takes a plan: a few addresses and counts."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import Body, Ref, Threads, Warp, loop
from jaxalg.ext._engine.apply_gpu import ext_apply, ext_apply_mod_4
from jaxalg.ext._engine.correct_gpu import ext_correct, ext_gather
from jaxalg.ext._engine.mod_4_gpu import binomial_tables
from jaxalg.ext._engine.odd_products_gpu import (
    ext_odd_apply,
    ext_odd_build,
    ext_odd_correct,
)
from jaxalg.ext._engine.odd_reduce_gpu import TEAM, ext_odd_reduce
from jaxalg.ext._engine.reader import OddReader, Reader
from jaxalg.ext._engine.records import CorrectPlan, Level, PanelRows, ReducePlan
from jaxalg.ext._engine.reduce_gpu import PANEL, ext_build, ext_panel, ext_update
from jaxalg.steenrod._core import OddTables

Fixed = tuple[jax.Array, Any, Any]  # the records, and the two `Lookups` that go with them


def _is_odd(fixed: Fixed) -> bool:
    return isinstance(fixed[1], OddTables)


def _launch(
    threads: Threads,
    body: Body,
    fixed: Fixed,
    scalars: Sequence[jax.Array],
    inputs: Sequence[jax.Array],
    outputs: Sequence[jax.Array],
    per_block: int = 1,
    draws: bool = False,
) -> Sequence[jax.Array]:
    """`body(warp, reader, *scalars, *input_refs, *output_refs)`.

    A body that multiplies `draws` its items, whose work differs widely.
    """
    leaves, structure = jax.tree.flatten(fixed)

    @functools.wraps(body)
    def kernel(warp: Warp, numbers: Ref, *refs: Ref) -> None:
        kind = OddReader if _is_odd(fixed) else Reader
        reader = kind(threads, *jax.tree.unflatten(structure, refs[: len(leaves)]))
        body(warp, reader, *(numbers[k] for k in range(len(scalars))), *refs[len(leaves) :])

    arrays = [jnp.stack(scalars), *leaves, *inputs]
    if draws:
        return threads.on_drawing_warps(kernel, arrays, outputs)
    # Blocks that work together get a multiprocessor each. Of lone warps there are many more.
    warps = threads.resident_warps // 2 if per_block > 1 else 16 * threads.resident_warps
    return threads.on_warps(warps, kernel, arrays, outputs, per_block)


@functools.partial(jax.jit, static_argnums=0, donate_argnames=("matrices", "pivots"))
def reduce(
    threads: Threads, fixed: Fixed, plan: jax.Array, matrices: jax.Array, pivots: jax.Array
) -> Sequence[jax.Array]:
    """Build some blocks and reduce them: at 2, a panel of rows at a time."""
    records, (columns, rows, panels, panel_rows) = fixed[0], ReducePlan(*plan)

    def one_panel(panel: jax.Array, state: Sequence[jax.Array]) -> Sequence[jax.Array]:
        matrices, pivots = _launch(threads, ext_panel, fixed, [rows, panel], [], state, PANEL)
        scalars = [rows, PanelRows(records[panel_rows + panel, 0]).rows, panel]
        return *_launch(threads, ext_update, fixed, scalars, [pivots], [matrices]), pivots

    build = ext_odd_build if _is_odd(fixed) else ext_build
    (matrices,) = _launch(threads, build, fixed, [columns], [], [matrices], draws=True)
    if _is_odd(fixed):
        return tuple(_launch(threads, ext_odd_reduce, fixed, [rows], [], [matrices, pivots], TEAM))
    return loop(panels, one_panel, (matrices, pivots))


@functools.partial(jax.jit, static_argnums=0, donate_argnames=("matrices", "vectors"))
def correct(
    threads: Threads,
    fixed: Fixed,
    plan: jax.Array,
    pivots: jax.Array,
    matrices: jax.Array,
    vectors: jax.Array,
) -> Sequence[jax.Array]:
    """Solve equations, a level at a time."""
    records, (tasks, level_count, levels) = fixed[0], CorrectPlan(*plan)
    join = ext_odd_correct if _is_odd(fixed) else ext_correct

    def one_level(level: jax.Array, state: Sequence[jax.Array]) -> Sequence[jax.Array]:
        matrices, vectors = state
        scalars = [tasks, *Level(*records[levels + level, :2])]
        (matrices,) = _launch(threads, ext_gather, fixed, scalars, [pivots, vectors], [matrices])
        (vectors,) = _launch(
            threads, join, fixed, scalars, [pivots, matrices], [vectors], draws=True
        )
        return matrices, vectors

    return loop(level_count, one_level, (matrices, vectors))


@functools.partial(jax.jit, static_argnums=0, donate_argnames="vectors")
def apply(threads: Threads, fixed: Fixed, plan: jax.Array, vectors: jax.Array) -> jax.Array:
    """Add to some dx the images that a list names."""
    body = ext_odd_apply if _is_odd(fixed) else ext_apply
    return _launch(threads, body, fixed, [*plan], [], [vectors], draws=True)[0]


@functools.partial(jax.jit, static_argnums=0, donate_argnames="vectors")
def apply_mod_4(threads: Threads, fixed: Fixed, plan: jax.Array, vectors: jax.Array) -> jax.Array:
    """`apply` mod 4, for systems whose two members are the ones and the twos."""
    tables = [jnp.asarray(x) for x in binomial_tables(len(fixed[1].adem))]
    return _launch(threads, ext_apply_mod_4, fixed, [*plan], tables, [vectors], draws=True)[0]
