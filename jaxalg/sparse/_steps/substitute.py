"""Solving with a factor. On a GPU, each front has a vector over its slots, and hands a part on."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, choose, divide, jit, stride
from jaxalg.sparse._fronts.front import Front
from jaxalg.sparse._fronts.regions import Block, Step, slabs, square
from jaxalg.sparse._fronts.tasks import by_tasks
from jaxalg.sparse._maps.assembly import Layout
from jaxalg.sparse._scalars import Scalar
from jaxalg.sparse._scalars.arithmetic import select, zero
from jaxalg.sparse._steps.halves import Half
from jaxalg.sparse._steps.substitute_cpu import substitute_in_place
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.runs import scattered
from jaxalg.sparse._symbolic.schedule import SLAB, Schedule


@jit()
def substitute(
    analysis: Analysis, lower: Half | None, upper: Half | None, b: jax.Array
) -> jax.Array:
    """The solution of L D U* x = b, with L as the `lower` half and D U* as the `upper`.

    Both b and x are in the matrix's order.
    """
    if not b.size:
        return b

    def on_cpu(schedule: Schedule, *args: Any) -> jax.Array:
        return substitute_in_place(schedule.tables, *args)

    return choose(on_cpu, by_sweeps, analysis._schedule, analysis.layout, lower, upper, b)


def by_sweeps(
    threads: Threads, schedule: Schedule, layout: Layout, lower: Any, upper: Any, b: jax.Array
) -> jax.Array:
    slots, x = schedule.pivots, jnp.zeros_like(b, shape=len(schedule.tables.front))
    x = x.at[slots].set(b[layout.perm], unique_indices=True, indices_are_sorted=True)
    step = functools.partial(Step, reads_ahead=True)
    if lower is not None:
        steps = [step(_forward_square, square), step(_forward_slab, slabs)]
        (x,) = by_tasks(steps, False, "forward", threads, schedule, (lower,), (x,))
    if upper is not None:
        steps = [step(_backward_slab, slabs), step(_backward_square, square)]
        (x,) = by_tasks(steps, True, "backward", threads, schedule, (upper,), (x,))
    return scattered(x[slots], layout.perm)


def _with_children(front: Front, x: Ref, i: jax.Array) -> Callable[[], Scalar]:
    """Most slots have one source, which is looked up ahead."""

    def total() -> Scalar:
        first = select(start < stop, own + x[source], own)
        return stride(start + 1, stop, 1, lambda k, total: total + x[tables.sources[k]], first)

    tables = front.tables
    own, start, stop = x[i], tables.source_ptr[i], tables.source_ptr[i + 1]
    source = select(start < stop, tables.sources[start], i)
    return total


def _forward_square(front: Front, _: Block, half: Half, x: Ref) -> None:
    def entry(i: jax.Array, j: jax.Array) -> Scalar:
        return half.panels[front.column(j) + i]

    side = functools.partial(_with_children, front, x)
    front.substitute(x, side, entry, half.turns(front), upper=False)


def _forward_slab(front: Front, block: Block, half: Half, x: Ref) -> None:
    side = functools.partial(_with_children, front, x)
    front.multiply(block, x, side, lambda i, j: half.panels[front.column(j) + i], lambda j: j)


def _backward_slab(front: Front, block: Block, half: Half, x: Ref) -> None:
    """It leaves its terms of column j as far after slot j as it lies under the square.

    The first slab's thus join the right side, and the others' take slots that are free by now.
    """

    def side(place: jax.Array) -> Callable[[], Scalar]:
        j = place - shift
        own = select(shift == 0, x[place] / half.pivot(front.column(j) + j), zero(x))
        return lambda: own

    def entry(place: jax.Array, i: jax.Array) -> Scalar:
        return half.panels[front.column(place - shift) + i].conj()

    shift = block.top - front.border
    places = Block(front.first + shift, front.border + shift, block.top, block.bottom)
    front.multiply(places, x, side, entry, lambda i: front.tables.home[i])


def _backward_square(front: Front, _: Block, half: Half, x: Ref) -> None:
    def side(j: jax.Array) -> Callable[[], Scalar]:
        def total() -> Scalar:
            own = x[j]
            own -= front.less(zero(x), 1, count, lambda k: [x[j + SLAB * k]])
            return lax.cond(count > 0, lambda: own, lambda: own / pivot)

        pivot = half.pivot(front.column(j) + j)
        return total

    def entry(i: jax.Array, j: jax.Array) -> Scalar:
        return half.panels[front.column(i) + j].conj()

    count = divide(front.end - front.border + (SLAB - 1), SLAB)[0]
    front.substitute(x, side, entry, half.turns(front), upper=True)
