"""Solving with a factor. On a GPU, each front has a vector over its slots, and hands a part on."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Threads, choose, divide
from jaxalg.sparse._maps.assembly import Layout
from jaxalg.sparse._numeric.front import Block, Front, Step, slabs, square
from jaxalg.sparse._numeric.pairs import real, select, zero
from jaxalg.sparse._numeric.substitute_cpu import substitute_in_place
from jaxalg.sparse._numeric.tasks import by_tasks
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.schedule import SLAB, Schedule

WARPS_PER_CORE = 16


def substitute(
    analysis: Analysis, panels: jax.Array, b: jax.Array, lower: bool = True, upper: bool = True
) -> jax.Array:
    """The solution of L D L* x = b, with L as the `lower` half and D L* as the `upper`.

    Both b and x are in the matrix's order.
    """
    if not b.size:
        return b

    def on_cpu(schedule: Schedule, *args: Any) -> jax.Array:
        return substitute_in_place(lower, upper, schedule.tables, *args)

    kernels = functools.partial(by_sweeps, lower, upper)
    return choose(on_cpu, kernels, analysis._schedule, analysis.layout, panels, b)


def by_sweeps(
    lower: bool,
    upper: bool,
    threads: Threads,
    schedule: Schedule,
    layout: Layout,
    panels: jax.Array,
    b: jax.Array,
) -> jax.Array:
    def sweep(name: str, steps: list[Step], from_root: bool, x: jax.Array) -> jax.Array:
        return by_tasks(steps, from_root, name, WARPS_PER_CORE, threads, schedule, [panels], x)

    slots, x = schedule.pivots, jnp.zeros_like(b, shape=len(schedule.tables.front))
    x = x.at[slots].set(b[layout.perm], unique_indices=True, indices_are_sorted=True)
    if lower:
        x = sweep("forward", [Step(_forward_square, square), Step(_forward_slab, slabs)], False, x)
    if upper:
        steps = [Step(_backward_slab, slabs), Step(_backward_square, square)]
        x = sweep("backward", steps, True, x)
    return jnp.zeros_like(b).at[layout.perm].set(x[slots], unique_indices=True)


def _with_children(front: Front, x: Ref, i: jax.Array) -> Any:
    return front.sources(i, lambda source, total: total + x[source], x[i])


def _forward_square(front: Front, _: Block, panels: Ref, x: Ref) -> None:
    side = functools.partial(_with_children, front, x)
    front.substitute(x, side, lambda i, j: panels[front.column(j) + i], upper=False)


def _forward_slab(front: Front, block: Block, panels: Ref, x: Ref) -> None:
    side = functools.partial(_with_children, front, x)
    front.multiply(block, x, side, lambda i, j: panels[front.column(j) + i], lambda j: x[j])


def _backward_slab(front: Front, block: Block, panels: Ref, x: Ref) -> None:
    """It leaves its terms of column j as far after slot j as it lies under the square.

    The first slab's thus join the right side, and the others' take slots that are free by now.
    """

    def side(place: jax.Array) -> Any:
        j = place - shift
        return select(shift == 0, x[place] / real(panels[front.column(j) + j]), zero(x))

    def entry(place: jax.Array, i: jax.Array) -> Any:
        return panels[front.column(place - shift) + i].conj()

    shift = block.top - front.border
    places = Block(front.first + shift, front.border + shift, block.top, block.bottom)
    front.multiply(places, x, side, entry, lambda i: x[front.tables.home[i]])


def _backward_square(front: Front, _: Block, panels: Ref, x: Ref) -> None:
    def add_slabs(j: jax.Array) -> None:
        x[j] = x[j] - front.less(zero(x), 1, count, lambda k: [x[j + SLAB * k]])

    def side(j: jax.Array) -> Any:
        return select(count > 0, x[j], x[j] / real(panels[front.column(j) + j]))

    count = divide(front.end - front.border + (SLAB - 1), SLAB)[0]
    front.parallel_for(front.first, jnp.where(count > 1, front.border, front.first), add_slabs)
    front.substitute(x, side, lambda i, j: panels[front.column(i) + j].conj(), upper=True)
