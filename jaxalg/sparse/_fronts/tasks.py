"""A sweep as one kernel, whose warps draw numbered tasks and wait for those that they depend on.

A task is one block of one step of a front, or else all of a short front. It waits for the front's
earlier steps, and the first step waits for the level before. Those all have lower numbers, so
running warps have drawn them, and nothing can deadlock even if the GPU is shared.

No two tasks that can run at once write to one place, so the order of every sum is fixed.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, divide, when
from jaxalg._types import Carry, Tree
from jaxalg.sparse._fronts.front import Front
from jaxalg.sparse._fronts.regions import Block, Step
from jaxalg.sparse._scalars.arithmetic import select
from jaxalg.sparse._scalars.complex import ComplexRef, from_pairs, to_pairs
from jaxalg.sparse._symbolic.schedule import SLAB, Extent, Schedule

WARPS_PER_CORE = 16
SPACING = 32  # between counters that many warps watch, so that each has a line of the cache
SLOTS_PER_COUNTER = 8


def by_tasks(
    steps: Sequence[Step],
    from_root: bool,
    name: str,
    threads: Threads,
    schedule: Schedule,
    inputs: Sequence[Tree],
    state: Carry,
) -> Carry:
    extent = Extent(*schedule.tables.extents.T)
    blocks = [_block_count(step.region(extent)) for step in steps]
    in_last_step = functools.reduce(lambda last, x: jnp.where(x > 0, x, last), blocks)
    counts = jnp.stack([sum(blocks), in_last_step])
    counts = jnp.where(_is_alone(extent)[None], jnp.minimum(counts, 1), counts)
    task_ptr, last_ptr = jnp.cumulative_sum(counts, axis=1, include_initial=True, dtype=jnp.int32)
    inputs, state = jax.tree.map(to_pairs, (inputs, state))
    outputs = _counters(schedule, last_ptr), state
    arrays, structure = jax.tree.flatten((schedule, task_ptr, inputs, outputs))

    def work(warp: Warp, *refs: Ref) -> None:
        own: Any = jax.tree.unflatten(structure, refs)
        schedule, task_ptr, read, (counters, written) = own
        numbers = jax.tree.map(lambda x: ComplexRef(x) if x.ndim == 2 else x, (*read, *written))
        run = functools.partial(_run_task, steps, from_root, warp, schedule, task_ptr, counters)
        tasks = task_ptr[task_ptr.shape[0] - 1]
        warp.draw_until(counters, tasks, functools.partial(run, numbers), jnp.int32(-1))

    work.__name__, held = name, len(jax.tree.leaves(outputs))
    # Each lane holds 32 numbers, so wider ones need the registers of twice as many threads.
    is_wide = sum(x.ndim for x in jax.tree.leaves(state[0])) > 1
    most, per_core = len(schedule.tables.front), WARPS_PER_CORE >> is_wide
    _, *results = threads.on_pool(most, per_core, work, arrays[:-held], arrays[-held:])
    return jax.tree.map(from_pairs, jax.tree.unflatten(jax.tree.structure(state), results))


def _counters(schedule: Schedule, last_ptr: jax.Array) -> jax.Array:
    """That of the tasks drawn, those of the levels, which rise to zero, and those of tall fronts.

    A level counts the last step of its fronts, and a front its earlier ones. An empty level stands
    at each end.
    """
    levels = jnp.pad(-jnp.diff(last_ptr[schedule.level_ptr])[:, None], ((2, 1), (0, SPACING - 1)))
    return jnp.pad(levels.ravel(), (0, len(schedule.tables.front) // SLOTS_PER_COUNTER + 1))


def _run_task(
    steps: Sequence[Step],
    from_root: bool,
    warp: Warp,
    schedule: Schedule,
    task_ptr: Ref,
    counters: Ref,
    numbers: Sequence[Any],
    task: jax.Array,
    last_reported: jax.Array,
) -> jax.Array:
    """It gives the counter that it reported to. A warp waits only once for the level before."""
    if from_root:
        task = task_ptr[task_ptr.shape[0] - 1] - 1 - task
    number = _owner(warp, task_ptr, task)
    extent = schedule.tables.extent_of(number)
    is_alone = _is_alone(extent)
    own = task_ptr[number + 1] - 1 - task if from_root else task - task_ptr[number]
    regions = [step.region(extent) for step in steps]
    starts = list(itertools.accumulate(map(_block_count, regions), initial=jnp.int32(0)))
    earlier = functools.reduce(jnp.maximum, (select(x <= own, x, 0 * x) for x in starts[:-1]))
    of_level = SPACING * (extent.level + 2)
    of_front = (
        SPACING * (schedule.level_ptr.shape[0] + 2) + divide(extent.first, SLOTS_PER_COUNTER)[0]
    )
    of_level_before = of_level + (SPACING if from_root else -SPACING)
    awaited = select(earlier > 0, of_front, of_level_before)
    must_wait = (earlier > 0) | (of_level != last_reported)
    step_end = functools.reduce(jnp.minimum, (select(x > own, x, starts[-1]) for x in starts[1:]))
    reported = select(is_alone | (step_end == starts[-1]), of_level, of_front)

    def wait(is_first: jax.Array | bool = True) -> None:
        when(must_wait & is_first, lambda: warp.wait_for(counters, awaited, earlier))

    def run(step: Step, region: Block, start: jax.Array, k: jax.Array) -> None:
        own_wait = functools.partial(wait, start == earlier)
        front = _kind_of_front(warp)(warp, schedule.tables, extent, own_wait)
        step.run(front, _block(region, k), *numbers)

    if not all(step.reads_ahead for step in steps):
        wait()
    for step, region, (start, stop) in zip(steps, regions, itertools.pairwise(starts), strict=True):
        k = jnp.maximum(own - start, 0)
        is_due = (is_alone | (start <= own)) & (k < stop - start)
        lax.cond(is_due, functools.partial(run, step, region, start, k), lambda: None)
    warp.report(counters, reported)
    return reported


def _kind_of_front(warp: Warp) -> type[Front]:
    if warp.lanes < SLAB:
        return Front
    from jaxalg.sparse._fronts.front_gpu import LaneFront

    return LaneFront


def _is_alone(front: Extent) -> jax.Array:
    return front.end - front.first <= SLAB


def _owner(warp: Warp, pointers: Ref, item: jax.Array) -> jax.Array:
    """The run that holds an item, by a search in which each lane tries one place."""

    def narrow(ends: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        low, high = ends
        step, _ = divide(high - low + warp.lanes, warp.lanes + 1)
        probe = jnp.minimum(low + (warp.lane + 1) * step, high)
        low = warp.reduce("max", select(pointers[probe] <= item, probe, low))
        return low, jnp.minimum(low + step, high)

    ends = jnp.int32(0), jnp.int32(pointers.shape[0] - 1)
    return lax.while_loop(lambda ends: ends[0] + 1 < ends[1], narrow, ends)[0]


def _in_blocks(region: Block) -> tuple[jax.Array, jax.Array]:
    """Its rows and columns. Where there are several columns, the first starts at the diagonal."""
    sizes = region.bottom - region.top, region.right - region.left
    rows, columns = (divide(size + (SLAB - 1), SLAB)[0] for size in sizes)
    return rows, columns


def _block_count(region: Block) -> jax.Array:
    rows, columns = _in_blocks(region)
    return columns * (2 * rows - columns + 1) >> 1


def _block(region: Block, k: jax.Array) -> Block:
    """Each column is followed by its match from the far end, so that all pairs have one length."""
    rows, columns = _in_blocks(region)
    pair, place = divide(k, 2 * rows - columns + 1)
    beyond = place - (rows - pair)
    column, place = select(beyond < 0, (pair, place), (columns - 1 - pair, beyond))
    top, left = region.top + SLAB * (column + place), region.left + SLAB * column
    bottom, right = jnp.minimum(top + SLAB, region.bottom), jnp.minimum(left + SLAB, region.right)
    return Block(top, bottom, left, right)
