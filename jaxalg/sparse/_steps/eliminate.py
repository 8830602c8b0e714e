"""The multifrontal factorization A = L D L*.

The panels end up holding L under the diagonal, and D on it.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, loop, when
from jaxalg._types import Carry
from jaxalg.sparse._fronts.front import Front, Row, Tile
from jaxalg.sparse._fronts.regions import Block, Step, shared_with_children, slabs, square
from jaxalg.sparse._fronts.rotations import (
    Rotations,
    each_rotation,
    factor_with_rotations,
    no_rotations,
    rotate_slabs,
    without_fillings,
)
from jaxalg.sparse._fronts.sweep import run_steps, sweep
from jaxalg.sparse._scalars import Scalar
from jaxalg.sparse._scalars.arithmetic import Numbers, real, zero
from jaxalg.sparse._steps.eliminate_cpu import factor_if_small
from jaxalg.sparse._symbolic.schedule import Extent, Schedule


def eliminate(schedule: Schedule, storage: Numbers, pivots: bool) -> tuple[Numbers, Carry]:
    """Turn the panels of the matrix into those of the factor. Spent updates follow them.

    If it `pivots`, its rotations come with them.
    """
    steps = [
        Step(_assemble, shared_with_children),
        Step(_factor_square, square),
        Step(_factor_slabs, slabs),
        Step(_update, _within_reach),
    ]
    state = storage, no_rotations(storage, len(schedule.pivots)) if pivots else None
    storage, rotations = sweep("eliminate", schedule, steps, (), state, by_size=_by_size)
    return storage, without_fillings(rotations) if pivots else None


def _by_size(
    steps: Sequence[Step], front: Front, storage: Ref, rotations: Rotations | None
) -> None:
    assembly, *others = steps
    run_steps([assembly], front, storage, rotations)
    is_done = factor_if_small(front, storage, may_pivot=rotations is not None)
    when(~is_done, lambda: run_steps(others, front, storage, rotations))


def _assemble(front: Front, block: Block, storage: Ref, _: object) -> None:
    stale = block._replace(left=jnp.maximum(block.left, front.extent.fresh))  # an earlier update
    front.fill(stale, storage, zero(storage))
    front.with_children(block, storage, lambda own, childs: (own, storage[own] + storage[childs]))


def _factor_square(front: Front, _: Block, storage: Ref, rotations: Rotations | None) -> None:
    if rotations is None:
        front.factor_square(storage, front.first, None)
    else:
        factor_with_rotations(front, storage, rotations)


def _factor_slabs(front: Front, block: Block, storage: Ref, rotations: Rotations | None) -> None:
    each_rotation(front, rotations, functools.partial(rotate_slabs, front, block, storage))
    front.factor_rows(block.top, block.bottom, storage)


def _within_reach(front: Extent) -> Block:
    return Block(front.border, front.end, front.border, front.reach)


def _update(front: Front, block: Block, storage: Ref, _: object) -> None:
    def update_tile(tile: Tile) -> None:
        def subtract_panel(_: jax.Array, state: Carry) -> Carry:
            def entry(row: Row, k: jax.Array) -> Scalar:
                return row.read(storage, link.column(k) + (link.end - front.end))

            def scaled(row: Row, k: jax.Array) -> Scalar:
                return entry(row, k).conj() * real(storage[link.column(k) + k])

            link = front.other(state[0])
            totals = tile.less_products(state[1], link.first, link.border, entry, scaled)
            return link.extent.previous, totals

        start = front.extent.number, tile.start(storage)
        tile.finish(storage, loop(front.extent.delayed + 1, subtract_panel, start)[1])

    front.parallel_tiles(block, update_tile)
