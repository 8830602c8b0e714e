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
from jaxalg.sparse._numeric.front import Front, LaneFront, VectorFront
from jaxalg.sparse._numeric.pairs import Pairs, from_pairs, to_pairs
from jaxalg.sparse._symbolic.schedule import Schedule, Tables, Work
from jaxalg.sparse._symbolic.supernodes import WIDEST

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


def _run(step: Step, front_at: Callable[..., Front], items: Ref, refs: Any, k: jax.Array) -> None:
    slots = [items[k, axis] for axis in range(items.shape[1])]
    step(front_at(slots[0]), *slots, *refs)


def _in_one_loop(
    steps: Sequence[Step],
    from_root: bool,
    tables: Tables,
    works: Sequence[Work],
    inputs: Sequence[jax.Array],
    state: jax.Array,
) -> jax.Array:
    """Each front goes through all the steps while it is in cache."""
    arrays, structure = jax.tree.flatten((tables, works, inputs))
    count = len(tables.bounds)

    def all_fronts(_: jax.Array, *refs: Ref) -> None:
        *held, state = map(Unsigned, refs)
        tables, works, inputs = jax.tree.unflatten(structure, held)

        def one_front(k: jax.Array, _: None) -> None:
            k = count - 1 - k if from_root else k
            front = VectorFront(Warp(), tables, tables.bounds[k, 0])
            for step, work in zip(steps, works, strict=True):
                run = functools.partial(_run, step, lambda _: front, work.items, (*inputs, state))
                front.warp.by_warps(work.front_ptr[k], work.front_ptr[k + 1], run)

        loop(count, one_front, None)

    return SERIAL.for_each(1, all_fronts, arrays, [state])[0]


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
            front_at = functools.partial(LaneFront if warp.lanes >= WIDEST else Front, warp, tables)
            run = functools.partial(_run, step, front_at, work.items, numbers)
            warp.by_warps(work.level_ptr[level[0]], work.level_ptr[level[0] + 1], run)

        warps = min(work.most, threads.resident_warps)
        return threads.on_warps(warps, named, arrays, [state])[0]

    def one_level(state: jax.Array, level: jax.Array) -> tuple[jax.Array, None]:
        for step, work in zip(steps, works, strict=True):
            state = launch(step, work, level, state)
        return state, None

    levels = jnp.arange(len(works[0].level_ptr) - 1, dtype=jnp.int32)[:, None]
    return from_pairs(lax.scan(one_level, to_pairs(state), levels, reverse=from_root)[0])
