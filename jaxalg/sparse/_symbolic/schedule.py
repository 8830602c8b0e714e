"""The tables that tell each step of a sweep over the tree what to do.

A supernode's front is the dense lower triangle over its rows. A slot is a place in the layout's
`rows`, and so names one row, or one column, of one front. The front's own columns are its panel,
and the rest is the update that its parent takes in.

Within a chain nothing is handed on: the update of a link lies where the next link's front does.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxalg._types import Array, Integer
from jaxalg._values import restore
from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._symbolic.runs import grouped, owners_of, places_in, pointers_of
from jaxalg.sparse._symbolic.supernodes import Supernodes
from jaxalg.sparse._symbolic.workspace import update_starts

SLAB = 32  # rows, for the lanes of a warp or a CPU's vector. So many spare entries follow arrays
GROUP = 8  # of links, whose panels all go into one pass over the columns after theirs


class Extent(NamedTuple):
    """Where a front lies in the storage, its chain and the tree. The first five are slots."""

    first: Integer
    border: Integer  # the first that is not a column of its own
    end: Integer
    fresh: Integer  # the first that is not a column of its chain
    reach: Integer  # the first column whose update it leaves to the last link of its group
    delayed: Integer  # how many links have left that to this one
    number: Integer
    previous: Integer  # the link before it, or else -1
    origin: Integer  # that of its first column
    level: Integer
    column: Integer  # the number of its first, in the factor's order


class Tables(NamedTuple):
    """For each slot, unless said otherwise."""

    front: Array
    extents: Array  # a row of `Extent` for each front
    origin: Array  # the entry in row slot i and column slot j lies at origin[j] + i
    above: Array  # the parent's slot for the same row
    home: Array  # the slot at which the same row is eliminated
    source_ptr: Array
    sources: Array  # the children's slots, grouped by the slot above them

    def extent_of(self, front: Any) -> Extent:
        return Extent(*(self.extents[front, k] for k in range(len(Extent._fields))))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Schedule:
    tables: Tables
    pivots: Array  # the slots of the panels' columns
    level_ptr: Array
    storage: int = dataclasses.field(metadata={"static": True})  # for panels, and then updates

    def __setstate__(self, state: Any) -> None:
        restore(self, state if "level_ptr" in state else _without_lists(**state))


def _without_lists(tables: Tables, fronts: Any, pivots: Any, storage: int, **_: Any) -> Any:
    """Such a schedule has no chains, and only three numbers to an extent. It may be a batch."""
    own, level_ptr = jax.device_get((tables, fronts.level_ptr))
    first, border, end = np.moveaxis(own.extents, -1, 0)
    origin, zeros = np.take_along_axis(own.origin, first, -1), np.zeros_like(first)
    level = np.reshape(owners_of(np.diff(level_ptr).ravel()), first.shape)
    column = np.cumsum(border - first, -1) - (border - first)
    number = zeros + np.arange(first.shape[-1])
    level %= max(level_ptr.shape[-1] - 1, 1)
    extents = Extent(
        first, border, end, border, end, zeros, number, zeros - 1, origin, level, column
    )
    tables = tables._replace(extents=jax.device_put(np.stack(extents, -1, dtype=np.int32)))
    parts = {"tables": tables, "pivots": pivots.items[..., 0], "level_ptr": fronts.level_ptr}
    return parts | {"storage": storage}


def require_room(count: int, what: str = "entries") -> None:
    if count > LARGEST_INDEX - 2 * SLAB:
        raise ValueError(
            f"the factor needs {count:,} {what}, and under 2**31 can be indexed: "
            "if you gave perm, leave it out, or find one with less fill"
        )


def place_updates(supernodes: Supernodes) -> tuple[np.ndarray, int]:
    """Where each chain's update starts, and the size of all storage."""
    panels = int(supernodes.widths @ supernodes.heights) + SLAB
    starts, room = update_starts(supernodes)
    require_room(storage := panels + room + SLAB)
    return panels + starts, storage


def make_schedule(
    supernodes: Supernodes, rows: np.ndarray, above: np.ndarray, starts: np.ndarray, storage: int
) -> Schedule:
    extents = Extent(*np.array(_extents(supernodes), np.int32))
    slabs = supernodes.heights // SLAB + 2
    is_whole = (extents.previous < 0) | (extents.reach == extents.end)
    require_room(int(slabs @ np.where(is_whole, slabs, GROUP + 2)), "tasks")
    front = np.repeat(np.arange(len(extents.first), dtype=np.int32), supernodes.heights)
    pivots = np.repeat(extents.first, supernodes.widths) + places_in(supernodes.widths)
    pivots = pivots.astype(np.int32)
    origin = _origins(supernodes, extents, starts)
    sources, source_ptr = grouped(above, len(rows))
    # One more, which is never read: no loop can be traced over an empty array.
    sources = np.append(sources, np.int32(0))
    tables = Tables(front, np.stack(extents, 1), origin, above, pivots[rows], source_ptr, sources)
    return Schedule(tables, pivots, supernodes.level_ptr, storage)


def _extents(supernodes: Supernodes) -> Extent:
    _, widths, heights, _, level_ptr, links, chain_ptr = supernodes
    row_ptr, lengths = pointers_of(heights), np.diff(chain_ptr)
    first, end = row_ptr[:-1], row_ptr[1:]
    rank, last, previous = np.empty((3, len(links)), int)
    rank[links], last[links] = places_in(lengths), np.repeat(links[chain_ptr[1:] - 1], lengths)
    previous[links] = np.roll(links, 1)
    sides = heights - widths
    fresh, in_group = end - sides[last], rank % GROUP
    ends_group = (in_group == GROUP - 1) | (first + widths == fresh)
    number, groups_last = np.arange(len(links)), np.empty_like(last)
    ahead = number + (GROUP - 1 - in_group[links])
    groups_last[links] = links[np.minimum(ahead, np.repeat(chain_ptr[1:] - 1, lengths))]
    reach = np.where(ends_group, end, end - sides[groups_last])
    chain = fresh, reach, np.where(ends_group, in_group, 0), number, np.where(rank, previous, -1)
    origin = pointers_of(widths * heights)[:-1] - first
    level, column = owners_of(np.diff(level_ptr)), pointers_of(widths)[:-1]
    return Extent(first, first + widths, end, *chain, origin, level, column)


def _origins(supernodes: Supernodes, extents: Extent, starts: np.ndarray) -> np.ndarray:
    _, widths, heights, _, _, links, chain_ptr = supernodes
    chain, lasts = np.empty(len(links), int), links[chain_ptr[1:] - 1]
    chain[links] = owners_of(np.diff(chain_ptr))
    # Where each column of a chain stops, which all its links share. The panels' columns come first.
    own, tall = widths[links], heights[links]
    stops = np.repeat((extents.origin + extents.end)[links], own) + places_in(own) * np.repeat(
        tall, own
    )
    # An update is packed: each column starts at its diagonal.
    sides = (heights - widths)[lasts]
    side, done = np.repeat(sides, sides), places_in(sides) + 1
    packed = np.repeat(starts, sides) + done * side - done * (done - 1) // 2
    stops = np.insert(packed, np.repeat(pointers_of(sides)[chain[links]], own), stops)
    chain_ends = np.cumsum(heights[links[chain_ptr[:-1]]])
    places = np.repeat(np.int32(chain_ends[chain] - extents.end), heights)
    places += np.arange(len(places), dtype=np.int32)
    return stops.astype(np.int32)[places] - np.repeat(extents.end, heights)
