"""The selected inverse: the entries of Z = A^-1 where the factor has entries.

Takahashi's equations give them from the root down. For i >= j,

    Z[i, j] = S[i, j] - sum over k > j of Z[i, k] L[k, j],

where the seeds S are D^-1. All these k are rows of j's front. Each front hands its children their
parts of Z, in the places where their updates lay.

That is the factorization differentiated in reverse, so other seeds give other gradients.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref
from jaxalg.sparse._numeric.front import Front, Row, fold
from jaxalg.sparse._numeric.pairs import select
from jaxalg.sparse._numeric.sweep import Numbers, Steps, sweep
from jaxalg.sparse._symbolic.schedule import SLAB, TILE_WIDTH, Schedule


def invert(schedule: Schedule, panels: Numbers, seeds: Numbers) -> Numbers:
    """Like the seeds, Z has the layout of the panels."""
    steps: Steps = [
        (invert_tile, schedule.slab_tiles),
        (invert_slab, schedule.slabs),
        (invert_column, schedule.pivots),
        (invert_square, schedule.fronts),
        (hand_down_column, schedule.columns),
    ]
    return sweep(schedule, steps, [panels], seeds, from_root=True)


def invert_tile(front: Front, top: jax.Array, left: jax.Array, panels: Ref, z: Ref) -> None:
    """The terms of a slab that come from the update."""

    def invert_row(row: Row) -> None:
        def add(k: jax.Array, tile: Any) -> Any:
            x = row.each(lambda i: _entry(front, z, i, k))
            return row.add_products(tile, x, [panels[own + k] for own in origins])

        origins = [front.column(jnp.minimum(left + j, front.border - 1)) for j in range(TILE_WIDTH)]
        tile = fold(front.border, front.end, add, row.empty_tile(z))
        row.subtract_tile(z, front.tables.origin, left, front.border, tile)

    front.parallel_rows(top, jnp.minimum(top + SLAB, front.end), invert_row)


def invert_slab(front: Front, top: jax.Array, panels: Ref, z: Ref) -> None:
    def invert_row(row: Row) -> None:
        def finish_entry(j: jax.Array) -> None:
            def subtract(k: jax.Array, total: Any) -> Any:
                return total - row.read(z, front.column(k)) * panels[own + k]

            own = front.column(j)
            row.write(z, own, fold(j + 1, front.border, subtract, row.read(z, own)))

        front.backwards(finish_entry)

    front.parallel_rows(top, jnp.minimum(top + SLAB, front.end), invert_row)


def invert_column(front: Front, j: jax.Array, panels: Ref, z: Ref) -> None:
    """The terms of the top square that come from the slabs."""
    subtract = functools.partial(_subtract_terms, front, panels, z, j, front.border, front.end)
    front.parallel_for(j, front.border, subtract)


def invert_square(front: Front, _: jax.Array, panels: Ref, z: Ref) -> None:
    def finish_column(j: jax.Array) -> None:
        subtract = functools.partial(_subtract_terms, front, panels, z, j, j + 1, front.border)
        front.parallel_for(j + 1, front.border, subtract)
        front.parallel_for(j, j + 1, subtract)

    front.backwards(finish_column)


def hand_down_column(front: Front, j: jax.Array, _: Ref, z: Ref) -> None:
    def copy(place: Any, below: Any) -> None:
        z[below] = z[place]

    front.children_entries(j, copy)


def _entry(front: Front, z: Ref, i: jax.Array, k: jax.Array) -> Any:
    x = z[front.tables.origin[jnp.minimum(i, k)] + jnp.maximum(i, k)]
    return select(i < k, x.conj(), x)


def _subtract_terms(
    front: Front, panels: Ref, z: Ref, j: jax.Array, start: jax.Array, stop: jax.Array, i: jax.Array
) -> None:
    def subtract(k: jax.Array, total: Any) -> Any:
        return total - _entry(front, z, i, k) * panels[own + k]

    own = front.column(j)
    z[own + i] = fold(start, stop, subtract, z[own + i])
