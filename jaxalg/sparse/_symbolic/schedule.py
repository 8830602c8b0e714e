"""The tables that tell each step of a sweep over the tree what to do.

A supernode's front is the dense lower triangle over its rows. A slot is a place in the layout's
`rows`, and so names one row, or one column, of one front. The front's own columns are its panel,
and the rest is the update that its parent takes in.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._symbolic.runs import grouped, owners_of, places_in, pointers_of
from jaxalg.sparse._symbolic.supernodes import Supernodes

SLAB = 32  # rows, for the lanes of a warp or a CPU's vector. So many spare entries follow arrays
TILE_WIDTH, TILE_HEIGHT = 8, 64


class Tables(NamedTuple):
    """For each slot, unless said otherwise."""

    front: Any
    bounds: Any  # [fronts, 3]: the first slot, the first that is not a column of its own, the end
    origin: Any  # the entry in row slot i and column slot j lies at origin[j] + i
    above: Any  # the parent's slot for the same row
    home: Any  # the slot at which the same row is eliminated
    source_ptr: Any
    sources: Any  # the children's slots, grouped by the slot above them


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Work:
    """Items that do not depend on others of their level. Each is one slot or two."""

    items: Any
    front_ptr: Any
    level_ptr: Any
    most: int = dataclasses.field(metadata={"static": True})  # in one level


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Schedule:
    tables: Tables
    fronts: Work
    columns: Work  # of the fronts
    pivots: Work  # the columns of the panels
    slabs: Work  # the first rows of the slabs of the panels, under their top squares
    slab_tiles: Work  # the first rows and columns of the tiles of the slabs
    tiles: Work  # the same for the updates
    storage: int = dataclasses.field(metadata={"static": True})  # for panels, and then updates


def require_room(entries: int) -> None:
    if entries > LARGEST_INDEX - TILE_HEIGHT:
        raise ValueError(
            f"the factor needs {entries:,} entries, and under 2**31 can be indexed: "
            "if you gave perm, leave it out, or find one with less fill"
        )


def update_starts(supernodes: Supernodes) -> tuple[np.ndarray, int]:
    """Where each update starts, and the size of all storage. Levels take two buffers in turn."""
    _, widths, heights, _, level_ptr = supernodes
    sides, panels = heights - widths, int(widths @ heights) + SLAB
    ends = pointers_of(sides * (sides + 1) // 2)
    level, needs = owners_of(np.diff(level_ptr)), np.diff(ends[level_ptr])
    even, odd = (int(needs[k::2].max(initial=0)) for k in (0, 1))
    starts = panels + level % 2 * even + ends[:-1] - ends[level_ptr[level]]
    return starts, panels + even + odd + SLAB


def make_schedule(supernodes: Supernodes, rows: np.ndarray, above: np.ndarray) -> Schedule:
    _, widths, heights, _, level_ptr = supernodes
    row_ptr, panel_ptr = pointers_of(heights), pointers_of(widths * heights)
    first, border, end = row_ptr[:-1], row_ptr[:-1] + widths, row_ptr[1:]
    front, slots = owners_of(heights), np.arange(len(rows))
    pivots = np.flatnonzero(slots < border[front])
    starts, storage = update_starts(supernodes)
    # Updates are packed: each column starts at its diagonal.
    packed = pointers_of(end[front] - slots)
    origin = (starts - packed[border])[front] + packed[:-1] - slots
    within_panel = places_in(widths) * np.repeat(heights, widths)
    origin[pivots] = (panel_ptr[:-1] - first)[front[pivots]] + within_panel
    sources, source_ptr = grouped(above, len(rows))
    sources = np.append(sources, [0])  # never read, but no loop can be traced over an empty array
    bounds = np.stack([first, border, end], 1)
    tables = Tables(front, bounds, origin, above, pivots[rows], source_ptr, sources)

    def work(*slots: np.ndarray) -> Work:
        by_front = pointers_of(np.bincount(front[slots[0]], minlength=len(widths)))
        most = np.diff(by_level := by_front[level_ptr]).max(initial=0)
        return Work(np.stack(slots, 1), by_front, by_level, int(most))

    strips, _ = _every(TILE_WIDTH, border, end)
    tile_rows, strip = _every(TILE_HEIGHT, strips, end[front[strips]])
    tops, owner = _every(SLAB, border, end)
    lefts, slab = _every(TILE_WIDTH, first[owner], border[owner])
    blocks = work(tops), work(tops[slab], lefts), work(tile_rows, strips[strip])
    return Schedule(tables, work(first), work(slots), work(pivots), *blocks, storage)


def _every(step: int, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All `range(start, stop, step)`, and the range that each number is from."""
    sizes = -((starts - stops) // step)
    owner = owners_of(sizes)
    return starts[owner] + step * places_in(sizes), owner
