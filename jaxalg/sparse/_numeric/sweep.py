"""A pass over the tree, level by level. Both devices run the same steps.

A step is `step(front, *slots, *refs)`, for one item of a `Work`. On a GPU each step of each level
is a launch, and a warp takes each item. No two items of a launch write to one place, so the order
of every sum is fixed.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap

from jaxalg._backend import SERIAL, Ref, Threads, Warp, choose, loop, when
from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._numeric.duals import Dual
from jaxalg.sparse._numeric.front import Front, LaneFront, ShortFront, VectorFront
from jaxalg.sparse._numeric.pairs import Pairs, from_pairs, to_pairs
from jaxalg.sparse._symbolic.schedule import Schedule, Tables, Work
from jaxalg.sparse._symbolic.supernodes import WIDEST

Step = Callable[..., None]
Steps = Sequence[tuple[Step, Work]]
T = TypeVar("T")
Numbers = TypeVar("Numbers", jax.Array, Dual)


class Unsigned:
    """A ref whose indices are plainly not negative, which spares a CPU tests at each access."""

    def __init__(self, ref: Ref) -> None:
        self.ref, self.shape, self.dtype = ref, ref.shape, ref.dtype

    def __getitem__(self, index: Any) -> jax.Array:
        return self.ref[jax.tree.map(lambda k: k & LARGEST_INDEX, index)]

    def __setitem__(self, index: Any, x: jax.Array) -> None:
        self.ref[jax.tree.map(lambda k: k & LARGEST_INDEX, index)] = x


def sweep(
    schedule: Schedule,
    steps: Steps,
    inputs: Sequence[Numbers],
    state: Numbers,
    from_root: bool = False,
    threads: Threads | None = None,
    short_apart: bool = False,
) -> Numbers:
    """The state after each level has been through the steps, on `threads` if they are chosen.

    With `short_apart`, a CPU compiles the steps a second time, for short fronts.
    """
    steps = [(step, work) for step, work in steps if work.most]
    if not steps:
        return state
    bodies, works = zip(*steps, strict=True)
    args = schedule.tables, works, inputs, state
    if threads is not None:
        return _by_launches(bodies, from_root, threads, *args)
    in_one_loop = sequential_vmap(functools.partial(_in_one_loop, bodies, from_root, short_apart))
    return choose(in_one_loop, functools.partial(_by_launches, bodies, from_root), *args)


def each_front(
    tables: Tables,
    body: Callable[..., None],
    inputs: Any,
    state: T,
    from_root: bool,
    facts: Sequence[jax.Array] = (),
) -> T:
    """Call `body(front, input refs, state refs, *its facts)` on each front in turn, on one core."""
    # All in one table: JAX 0.12 interprets a loop that has unrelated reads of large arrays.
    records = jnp.column_stack([tables.bounds, tables.origin[tables.bounds[:, 0]], *facts])
    count = (tables.bounds[:, 2] > 0).sum(keepdims=True, dtype=jnp.int32)  # less any padding
    arrays, structure = jax.tree.flatten((count, records, tables, inputs, state))

    def all_fronts(_: jax.Array, *refs: Ref) -> None:
        count, records, tables, inputs, state = jax.tree.unflatten(structure, map(Unsigned, refs))

        def one_front(k: jax.Array, _: None) -> None:
            record = lax.optimization_barrier(records[count[0] - 1 - k if from_root else k])
            first, border, end, origin, *facts = record
            body(VectorFront(Warp(), tables, (first, border, end), origin), inputs, state, *facts)

        loop(count[0], one_front, None)

    held = len(jax.tree.leaves(state))
    results = SERIAL.for_each(1, all_fronts, arrays[:-held], arrays[-held:])
    return jax.tree.unflatten(jax.tree.structure(state), results)


def _run(step: Step, front_at: Callable[..., Front], items: Ref, refs: Any, k: jax.Array) -> None:
    slots = [items[k, axis] for axis in range(items.shape[1])]
    step(front_at(slots[0]), *slots, *refs)


def _in_one_loop(
    steps: Sequence[Step],
    from_root: bool,
    short_apart: bool,
    tables: Tables,
    works: Sequence[Work],
    inputs: Sequence[Numbers],
    state: Numbers,
) -> Numbers:
    """Each front goes through all the steps while it is in cache."""

    def all_steps(front: Front, refs: Any, state: Ref, *spans: jax.Array) -> None:
        for step, own, start, stop in zip(
            steps, refs["items"], spans[::2], spans[1::2], strict=True
        ):
            run = functools.partial(_run, step, lambda _: front, own, (*refs["inputs"], state))
            front.warp.by_warps(start, stop, run)

    def by_height(front: Front, *args: Any) -> None:
        is_short = front.end - front.first <= ShortFront.TALLEST
        when(is_short, lambda: all_steps(ShortFront.like(front), *args))
        when(~is_short, lambda: all_steps(front, *args))

    spans = [ends for work in works for ends in (work.front_ptr[:-1], work.front_ptr[1:])]
    read = {"items": [work.items for work in works], "inputs": inputs}
    return each_front(
        tables, by_height if short_apart else all_steps, read, state, from_root, spans
    )


def _by_launches(
    steps: Sequence[Step],
    from_root: bool,
    threads: Threads,
    tables: Tables,
    works: Sequence[Work],
    inputs: Sequence[Numbers],
    state: Numbers,
) -> Numbers:
    inputs, state = jax.tree.map(to_pairs, (inputs, state))

    def launch(step: Step, work: Work, level: jax.Array, state: Numbers) -> Numbers:
        arrays, structure = jax.tree.flatten((level, tables, work, (*inputs, state)))

        @functools.wraps(step)
        def named(warp: Warp, *refs: Ref) -> None:
            level, tables, work, numbers = jax.tree.unflatten(structure, refs)
            numbers = jax.tree.map(lambda x: Pairs(x) if x.ndim == 2 else x, numbers)
            kind = LaneFront if warp.lanes >= WIDEST else Front
            front_at = functools.partial(kind.at, warp, tables)
            run = functools.partial(_run, step, front_at, work.items, numbers)
            warp.by_warps(work.level_ptr[level[0]], work.level_ptr[level[0] + 1], run)

        warps, held = min(work.most, threads.resident_warps), len(jax.tree.leaves(state))
        results = threads.on_warps(warps, named, arrays[:-held], arrays[-held:])
        return jax.tree.unflatten(jax.tree.structure(state), results)

    def one_level(state: Numbers, level: jax.Array) -> tuple[Numbers, None]:
        for step, work in zip(steps, works, strict=True):
            state = launch(step, work, level, state)
        return state, None

    levels = jnp.arange(len(works[0].level_ptr) - 1, dtype=jnp.int32)[:, None]
    return jax.tree.map(from_pairs, lax.scan(one_level, state, levels, reverse=from_root)[0])
