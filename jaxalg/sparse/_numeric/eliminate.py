"""The multifrontal factorization A = L D L*, without pivoting.

The panels end up holding L under the diagonal, and D on it.
"""

from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref
from jaxalg.sparse._numeric.duals import Dual
from jaxalg.sparse._numeric.front import Front, Row, fold
from jaxalg.sparse._numeric.pairs import real, zero
from jaxalg.sparse._numeric.sweep import Numbers, Steps, sweep
from jaxalg.sparse._symbolic.schedule import SLAB, TILE_HEIGHT, Schedule


def eliminate(schedule: Schedule, storage: Numbers) -> Numbers:
    """Turn the panels of the matrix into those of the factor. Spent updates follow them."""
    steps: Steps = [
        (assemble_column, schedule.columns),
        (factor_square, schedule.fronts),
        (factor_slab, schedule.slabs),
        (update_tile, schedule.tiles),
    ]
    return sweep(schedule, steps, [], storage, short_apart=not isinstance(storage, Dual))


def assemble_column(front: Front, j: jax.Array, storage: Ref) -> None:
    def add(place: Any, source: Any) -> None:
        storage[place] += storage[source]

    origin = front.tables.origin[j]
    stale = jnp.where(j < front.border, front.end, j)  # an update lies where an earlier one did
    front.parallel_rows(stale, front.end, lambda row: row.write(storage, origin, zero(storage)))
    front.children_entries(j, add)


def factor_square(front: Front, _: jax.Array, storage: Ref) -> None:
    def factor_column(j: jax.Array) -> None:
        own = front.column(j)

        def reduce(row: Row) -> None:
            row.write(storage, own, _reduced(front, row, j, storage))

        def divide(row: Row) -> None:
            row.write(storage, own, row.read(storage, own) / pivot)

        front.parallel_rows(j, front.border, reduce)
        pivot = real(storage[own + j])
        front.parallel_rows(j + 1, front.border, divide)

    front.forwards(factor_column)


def factor_slab(front: Front, top: jax.Array, storage: Ref) -> None:
    def factor_row(row: Row) -> None:
        def divide(j: jax.Array) -> None:
            own = front.column(j)
            row.write(storage, own, _reduced(front, row, j, storage) / real(storage[own + j]))

        front.forwards(divide)

    front.parallel_rows(top, jnp.minimum(top + SLAB, front.end), factor_row)


def update_tile(front: Front, top: jax.Array, left: jax.Array, storage: Ref) -> None:
    def update_row(row: Row) -> None:
        def add_column(k: jax.Array, tile: Any) -> Any:
            own = front.column(k)
            scaled = row.read(storage, own) * real(storage[own + k])
            return row.add_outer(tile, scaled, storage, own + left)

        tile = fold(front.first, front.border, add_column, row.empty_tile(storage))
        row.subtract_tile(storage, front.tables.origin, left, front.end, tile)

    front.parallel_rows(top, jnp.minimum(top + TILE_HEIGHT, front.end), update_row)


def _reduced(front: Front, row: Row, j: jax.Array, storage: Ref) -> Any:
    """An entry of the panel, less what the earlier columns account for."""

    def subtract(k: jax.Array, x: Any) -> Any:
        own = front.column(k)
        return x - row.read(storage, own) * (storage[own + j].conj() * real(storage[own + k]))

    return fold(front.first, j, subtract, row.read(storage, front.column(j)))
