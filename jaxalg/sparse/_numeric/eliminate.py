"""The multifrontal factorization A = L D L*, without pivoting.

The panels end up holding L under the diagonal, and D on it.
"""

from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, loop
from jaxalg.sparse._numeric.duals import Dual
from jaxalg.sparse._numeric.front import (
    Block,
    Front,
    Row,
    Step,
    Tile,
    shared_with_children,
    slabs,
    square,
)
from jaxalg.sparse._numeric.pairs import Numbers, real, zero
from jaxalg.sparse._numeric.sweep import sweep
from jaxalg.sparse._symbolic.schedule import Facts, Schedule


def eliminate(schedule: Schedule, storage: Numbers) -> Numbers:
    """Turn the panels of the matrix into those of the factor. Spent updates follow them."""
    steps = [
        Step(_assemble, shared_with_children),
        Step(lambda front, _, storage: front.factor_square(storage), square),
        Step(lambda front, rows, storage: front.factor_rows(rows.top, rows.bottom, storage), slabs),
        Step(_update, _within_reach),
    ]
    short_apart = not isinstance(storage, Dual)
    return sweep("eliminate", schedule, steps, [], storage, short_apart=short_apart)


def _assemble(front: Front, block: Block, storage: Ref) -> None:
    stale = block._replace(left=jnp.maximum(block.left, front.facts.fresh))  # an earlier update
    front.fill(stale, storage, zero(storage))
    front.with_children(block, storage, lambda own, childs: (own, storage[own] + storage[childs]))


def _within_reach(front: Facts) -> Block:
    return Block(front.border, front.end, front.border, front.reach)


def _update(front: Front, block: Block, storage: Ref) -> None:
    def update_tile(tile: Tile) -> None:
        def subtract_panel(_: jax.Array, state: Any) -> Any:
            def entry(row: Row, k: jax.Array) -> Any:
                return row.read(storage, link.column(k) + (link.end - front.end))

            def scaled(row: Row, k: jax.Array) -> Any:
                return entry(row, k).conj() * real(storage[link.column(k) + k])

            link = Front(front.warp, front.tables, state[0])
            totals = tile.less_products(state[1], link.first, link.border, entry, scaled)
            return link.previous().facts, totals

        _, totals = loop(
            front.facts.delayed + 1, subtract_panel, (front.facts, tile.start(storage))
        )
        tile.finish(storage, totals)

    front.parallel_tiles(block, update_tile)
