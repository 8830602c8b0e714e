"""The selected inverse: the entries of Z = A^-1 where the factor has entries.

Takahashi's equations give them from the root down. For i >= j,

    Z[i, j] = S[i, j] - sum over k > j of Z[i, k] L[k, j],

where the seeds S are D^-1. All these k are rows of j's front. Each front hands its children their
parts of Z, in the places where their updates lay.

That is the factorization differentiated in reverse, so other seeds give other gradients.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, when
from jaxalg.sparse._fronts.front import Front, Row, Tile
from jaxalg.sparse._fronts.front_cpu import ShortFront
from jaxalg.sparse._fronts.regions import Block, Step, shared_with_children, slabs, square
from jaxalg.sparse._fronts.rotations import (
    Rotation,
    Rotations,
    each_rotation,
    rotate_slabs,
    rotate_square,
)
from jaxalg.sparse._fronts.sweep import run_steps, sweep
from jaxalg.sparse._scalars import Scalar
from jaxalg.sparse._scalars.arithmetic import Numbers, constant, real, select
from jaxalg.sparse._symbolic.schedule import Schedule


def invert(
    schedule: Schedule, panels: Numbers, rotations: Rotations | None, seeds: Numbers
) -> Numbers:
    """Like the seeds, Z has the layout of the panels."""
    steps = [
        Step(_invert_slabs, slabs),
        Step(_invert_square, square),
        *([] if rotations is None else [Step(_rotate_slabs_back, slabs)]),
        Step(_hand_down, shared_with_children),
    ]
    inputs = panels, rotations
    return sweep("invert", schedule, steps, inputs, (seeds,), from_root=True, by_size=_by_size)[0]


def _by_size(steps: Sequence[Step], front: Front, *refs: Ref) -> None:
    is_short = front.end - front.first <= ShortFront.TALLEST
    short = ShortFront(front.warp, front.tables, front.extent)
    when(is_short, lambda: run_steps(steps, short, *refs))
    when(~is_short, lambda: run_steps(steps, front, *refs))


def _invert_slabs(front: Front, block: Block, panels: Ref, _: object, z: Ref) -> None:
    def invert_row(row: Row) -> None:
        def finish_entry(j: jax.Array) -> None:
            def factors(k: jax.Array) -> Scalar:
                return row.read(z, front.column(k)), panels[own + k]

            own = front.column(j)
            row.write(z, own, front.less(row.read(z, own), j + 1, front.border, factors))

        front.backwards(finish_entry)

    front.parallel_tiles(block, functools.partial(_subtract_far_terms, front, panels, z))
    front.parallel_rows(block.top, block.bottom, invert_row)


def _invert_square(
    front: Front, block: Block, panels: Ref, rotations: Rotations | None, z: Ref
) -> None:
    def finish_column(j: jax.Array) -> None:
        def finished(i: jax.Array) -> Scalar:
            def factors(k: jax.Array) -> Scalar:
                return _entry(front, z, i, k), panels[own + k]

            return front.less(z[own + i], j + 1, front.border, factors)

        def finish_entry(i: jax.Array) -> None:
            z[own + i] = finished(i)

        def finish_diagonal(_: jax.Array) -> None:
            """If it differed from its conjugate by a rounding, that would grow with each column."""
            x = finished(j)
            z[own + j] = constant(x, 1) * real(x)

        own = front.column(j)
        front.parallel_for(j + 1, front.border, finish_entry)
        front.parallel_for(j, j + 1, finish_diagonal)

    front.parallel_tiles(block, functools.partial(_subtract_far_terms, front, panels, z))
    front.backwards(finish_column)
    _undo(front, rotations, functools.partial(rotate_square, front, z))


def _rotate_slabs_back(
    front: Front, block: Block, _: Ref, rotations: Rotations | None, z: Ref
) -> None:
    _undo(front, rotations, functools.partial(rotate_slabs, front, block, z))


def _undo(front: Front, rotations: Rotations | None, rotate: Callable[[Rotation], None]) -> None:
    each_rotation(front, rotations, lambda own: rotate(own.conj().transposed()), last_first=True)


def _subtract_far_terms(front: Front, panels: Ref, z: Ref, tile: Tile) -> None:
    """Those whose k is under the square."""

    def of_factor(j: jax.Array, k: jax.Array) -> Scalar:
        return panels[front.column(j) + k]

    operands = functools.partial(_entry, front, z), of_factor
    tile.finish(z, tile.less_gathered(tile.start(z), front.border, front.end, *operands))


def _hand_down(front: Front, block: Block, *refs: Any) -> None:
    z = refs[-1]
    front.with_children(block, z, lambda own, childs: (childs, z[own]))


def _entry(front: Front, z: Ref, i: jax.Array, k: jax.Array) -> Scalar:
    x = z[front.tables.origin[jnp.minimum(i, k)] + jnp.maximum(i, k)]
    return select(i < k, x.conj(), x)
