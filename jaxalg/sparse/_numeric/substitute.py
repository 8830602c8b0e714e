"""Solving with a factor. Each front has a vector over its slots, and hands the lower part on."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref
from jaxalg.sparse._numeric.front import Front, Row, fold
from jaxalg.sparse._numeric.pairs import constant, real
from jaxalg.sparse._numeric.sweep import sweep
from jaxalg.sparse._symbolic.schedule import SLAB, Schedule


def substitute(schedule: Schedule, panels: jax.Array, b: jax.Array) -> jax.Array:
    """The solution of L D L* x = b, all in the factor's order."""
    slots = schedule.pivots.items[:, 0]
    x = jnp.zeros_like(b, shape=len(schedule.tables.front) + SLAB)
    x = x.at[slots].set(b, unique_indices=True, indices_are_sorted=True)
    forward = [(forward_square, schedule.fronts), (forward_slab, schedule.slabs)]
    backward = [(backward_column, schedule.pivots), (backward_square, schedule.fronts)]
    x = sweep(schedule, forward, [panels], x)
    return sweep(schedule, backward, [panels], x, from_root=True)[slots]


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
    known = front.sum(front.border, front.end, term, constant(x, 0))
    front.parallel_for(j, j + 1, finish)


def backward_square(front: Front, _: jax.Array, panels: Ref, x: Ref) -> None:
    front.substitute(x, lambda i, j: panels[front.column(i) + j].conj(), upper=True)
