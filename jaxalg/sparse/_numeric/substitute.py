"""Solving with a factor. On a GPU, each front has a vector over its slots, and hands a part on."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Threads, choose
from jaxalg.sparse._maps.assembly import Layout
from jaxalg.sparse._numeric.front import Front, Row, fold
from jaxalg.sparse._numeric.pairs import real, zero
from jaxalg.sparse._numeric.substitute_cpu import substitute_in_place
from jaxalg.sparse._numeric.sweep import Steps, sweep
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.schedule import SLAB, Schedule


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

    kernels = functools.partial(by_levels, lower, upper)
    return choose(on_cpu, kernels, analysis._schedule, analysis.layout, panels, b)


def by_levels(
    lower: bool,
    upper: bool,
    threads: Threads,
    schedule: Schedule,
    layout: Layout,
    panels: jax.Array,
    b: jax.Array,
) -> jax.Array:
    slots = schedule.pivots.items[:, 0]
    x = jnp.zeros_like(b, shape=len(schedule.tables.front) + SLAB)
    x = x.at[slots].set(b[layout.perm], unique_indices=True, indices_are_sorted=True)
    if lower:
        steps: Steps = [(forward_square, schedule.fronts), (forward_slab, schedule.slabs)]
        x = sweep(schedule, steps, [panels], x, threads=threads)
    if upper:
        steps = [(backward_column, schedule.pivots), (backward_square, schedule.fronts)]
        x = sweep(schedule, steps, [panels], x, from_root=True, threads=threads)
    return jnp.zeros_like(b).at[layout.perm].set(x[slots], unique_indices=True)


def forward_square(front: Front, _: jax.Array, panels: Ref, x: Ref) -> None:
    front.parallel_for(front.first, front.border, functools.partial(_add_children, front, x))
    front.substitute(x, lambda i, j: panels[front.column(j) + i], upper=False)


def forward_slab(front: Front, top: jax.Array, panels: Ref, x: Ref) -> None:
    def eliminate(row: Row) -> None:
        def subtract(j: jax.Array, total: Any) -> Any:
            return total - row.read(panels, front.column(j)) * x[j]

        row.write(x, 0, fold(front.first, front.border, subtract, row.read(x, 0)))

    stop = jnp.minimum(top + SLAB, front.end)
    front.parallel_for(top, stop, functools.partial(_add_children, front, x))
    front.parallel_rows(top, stop, eliminate)


def _add_children(front: Front, x: Ref, i: jax.Array) -> None:
    x[i] = front.sources(i, lambda source, total: total + x[source], x[i])


def backward_column(front: Front, j: jax.Array, panels: Ref, x: Ref) -> None:
    def term(i: jax.Array) -> Any:
        return panels[own + i].conj() * x[front.tables.home[i]]

    def finish(j: jax.Array) -> None:
        x[j] = x[j] / real(panels[own + j]) - known

    own = front.column(j)
    known = front.sum(front.border, front.end, term, zero(x))
    front.parallel_for(j, j + 1, finish)


def backward_square(front: Front, _: jax.Array, panels: Ref, x: Ref) -> None:
    front.substitute(x, lambda i, j: panels[front.column(i) + j].conj(), upper=True)
