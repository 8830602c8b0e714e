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

WARPS_PER_CORE = 32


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
    def eliminate(i: jax.Array) -> None:
        def subtract(j: jax.Array, total: Any) -> Any:
            return total - panels[front.column(j) + i] * x[j]

        x[i] = front.fold(front.first, front.border, subtract, _with_children(front, x, i))

    front.parallel_for(block.top, block.bottom, eliminate)


def _backward_slab(front: Front, block: Block, panels: Ref, x: Ref) -> None:
    """It leaves its terms of column j as far after slot j as it lies under the square.

    The first slab's thus join the right side, and the others' take slots that are free by now.
    """

    def one_column(j: jax.Array) -> None:
        def subtract(i: jax.Array, total: Any) -> Any:
            return total - panels[own + i].conj() * x[front.tables.home[i]]

        own, place = front.column(j), j + (block.top - front.border)
        side = select(place == j, x[place] / real(panels[own + j]), zero(x))
        x[place] = front.fold(block.top, block.bottom, subtract, side)

    front.parallel_for(front.first, front.border, one_column)


def _backward_square(front: Front, _: Block, panels: Ref, x: Ref) -> None:
    def side(j: jax.Array) -> Any:
        count, _ = divide(front.end - front.border + (SLAB - 1), SLAB)
        own = select(count > 0, x[j], x[j] / real(panels[front.column(j) + j]))
        return front.fold(1, count, lambda k, total: total + x[j + SLAB * k], own)

    front.substitute(x, side, lambda i, j: panels[front.column(i) + j].conj(), upper=True)
