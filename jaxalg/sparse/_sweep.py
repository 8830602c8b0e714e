"""A pass over the tree, level by level. Both devices run the same steps.

A step is `step(front, *slots, *refs)`, for one item of a `Work`. On a GPU each step of each level
is a launch, and a warp takes each item. No two items of a launch write to one place, so the order
of every sum is fixed.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap

from jaxalg._backend import SERIAL, Ref, Threads, Warp, choose, loop
from jaxalg.sparse._front import Front, VectorFront
from jaxalg.sparse._pairs import Pairs, from_pairs, to_pairs
from jaxalg.sparse._schedule import Schedule, Tables, Work

Step = Callable[..., None]
Steps = Sequence[tuple[Step, Work]]


class Unsigned:
    """A ref whose indices are never negative, which spares a CPU a test at each access."""

    def __init__(self, ref: Ref) -> None:
        self.ref, self.shape, self.dtype = ref, ref.shape, ref.dtype

    def __getitem__(self, index: Any) -> jax.Array:
        return self.ref[jax.tree.map(jnp.uint32, index)]

    def __setitem__(self, index: Any, x: jax.Array) -> None:
        self.ref[jax.tree.map(jnp.uint32, index)] = x


def sweep(
    schedule: Schedule,
    steps: Steps,
    inputs: Sequence[jax.Array],
    state: jax.Array,
    from_root: bool = False,
) -> jax.Array:
    """The state after each level has been through the steps."""
    steps = [(step, work) for step, work in steps if work.most]
    if not steps:
        return state
    bodies, works = zip(*steps, strict=True)
    return choose(
        sequential_vmap(functools.partial(_in_one_loop, bodies, from_root)),
        functools.partial(_by_launches, bodies, from_root),
        schedule.tables,
        works,
        inputs,
        state,
    )


def _run_level(
    step: Step,
    kind: type[Front],
    warp: Warp,
    level: jax.Array,
    tables: Tables,
    work: Work,
    *refs: Ref,
) -> None:
    def run(item: jax.Array) -> None:
        slots = [work.items[item, k] for k in range(work.items.shape[1])]
        step(kind(warp, tables, slots[0]), *slots, *refs)

    warp.by_warps(work.level_ptr[level], work.level_ptr[level + 1], run)


def _in_one_loop(
    steps: Sequence[Step],
    from_root: bool,
    tables: Tables,
    works: Sequence[Work],
    inputs: Sequence[jax.Array],
    state: jax.Array,
) -> jax.Array:
    levels = len(works[0].level_ptr) - 1
    arrays, structure = jax.tree.flatten((tables, works, inputs))

    def all_levels(_: jax.Array, *refs: Ref) -> None:
        *held, state = map(Unsigned, refs)
        tables, works, inputs = jax.tree.unflatten(structure, held)

        def one_level(k: jax.Array, _: None) -> None:
            level = levels - 1 - k if from_root else k
            for step, work in zip(steps, works, strict=True):
                _run_level(step, VectorFront, Warp(), level, tables, work, *inputs, state)

        loop(levels, one_level, None)

    return SERIAL.for_each(1, all_levels, arrays, [state])[0]


def _by_launches(
    steps: Sequence[Step],
    from_root: bool,
    threads: Threads,
    tables: Tables,
    works: Sequence[Work],
    inputs: Sequence[jax.Array],
    state: jax.Array,
) -> jax.Array:
    inputs = [to_pairs(x) for x in inputs]

    def launch(step: Step, work: Work, level: jax.Array, state: jax.Array) -> jax.Array:
        arrays, structure = jax.tree.flatten((level, tables, work, inputs))

        @functools.wraps(step)
        def named(warp: Warp, *refs: Ref) -> None:
            level, tables, work, inputs = jax.tree.unflatten(structure, refs[:-1])
            numbers = [Pairs(x) if x.ndim == 2 else x for x in (*inputs, refs[-1])]
            _run_level(step, Front, warp, level[0], tables, work, *numbers)

        return threads.on_warps(work.most, named, arrays, [state])[0]

    def one_level(state: jax.Array, level: jax.Array) -> tuple[jax.Array, None]:
        for step, work in zip(steps, works, strict=True):
            state = launch(step, work, level, state)
        return state, None

    levels = jnp.arange(len(works[0].level_ptr) - 1, dtype=jnp.int32)[:, None]
    return from_pairs(lax.scan(one_level, to_pairs(state), levels, reverse=from_root)[0])
