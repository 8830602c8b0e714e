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

from jaxalg._values import restore
from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._symbolic.runs import grouped, owners_of, places_in, pointers_of
from jaxalg.sparse._symbolic.supernodes import Supernodes
from jaxalg.sparse._symbolic.workspace import update_starts

SLAB = 32  # rows, for the lanes of a warp or a CPU's vector. So many spare entries follow arrays
GROUP = 8  # of links, whose panels all go into one pass over the columns after theirs


class Facts(NamedTuple):
    """Of a front. The first five are slots."""

    first: Any
    border: Any  # the first that is not a column of its own
    end: Any
    fresh: Any  # the first that is not a column of its chain
    reach: Any  # the first column whose update it leaves to the last link of its group
    delayed: Any  # how many links have left that to this one
    number: Any
    previous: Any  # the link before it, or else -1
    origin: Any  # that of its first column
    level: Any
    column: Any  # the number of its first, in the factor's order


class Tables(NamedTuple):
    """For each slot, unless said otherwise."""

    front: Any
    facts: Any  # a row of `Facts` for each front
    origin: Any  # the entry in row slot i and column slot j lies at origin[j] + i
    above: Any  # the parent's slot for the same row
    home: Any  # the slot at which the same row is eliminated
    source_ptr: Any
    sources: Any  # the children's slots, grouped by the slot above them

    def facts_of(self, front: Any) -> Facts:
        return Facts(*(self.facts[front, k] for k in range(len(Facts._fields))))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Schedule:
    tables: Tables
    pivots: Any  # the slots of the panels' columns
    level_ptr: Any
    storage: int = dataclasses.field(metadata={"static": True})  # for panels, and then updates

    def __setstate__(self, state: Any) -> None:
        restore(self, state if "level_ptr" in state else _without_lists(**state))


class Work:
    """A list of the items of one step, as only older pickles have them."""


def _without_lists(tables: Tables, fronts: Any, pivots: Any, storage: int, **_: Any) -> Any:
    """Such a schedule has no chains, and only three facts. It may have axes of a batch."""
    own, level_ptr = jax.device_get((tables, fronts.level_ptr))
    first, border, end = np.moveaxis(own.facts, -1, 0)
    origin, zeros = np.take_along_axis(own.origin, first, -1), np.zeros_like(first)
    level = np.reshape(owners_of(np.diff(level_ptr).ravel()), first.shape)
    column = np.cumsum(border - first, -1) - (border - first)
    number = zeros + np.arange(first.shape[-1])
    level %= max(level_ptr.shape[-1] - 1, 1)
    facts = Facts(first, border, end, border, end, zeros, number, zeros - 1, origin, level, column)
    tables = tables._replace(facts=jax.device_put(np.stack(facts, -1, dtype=np.int32)))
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
    facts = Facts(*np.array(_facts(supernodes), np.int32))
    slabs = supernodes.heights // SLAB + 2
    is_whole = (facts.previous < 0) | (facts.reach == facts.end)
    require_room(int(slabs @ np.where(is_whole, slabs, GROUP + 2)), "tasks")
    front = np.repeat(np.arange(len(facts.first), dtype=np.int32), supernodes.heights)
    pivots = np.repeat(facts.first, supernodes.widths) + places_in(supernodes.widths)
    pivots = pivots.astype(np.int32)
    origin = _origins(supernodes, facts, starts)
    sources, source_ptr = grouped(above, len(rows))
    # One more, which is never read: no loop can be traced over an empty array.
    sources = np.append(sources, np.int32(0))
    tables = Tables(front, np.stack(facts, 1), origin, above, pivots[rows], source_ptr, sources)
    return Schedule(tables, pivots, supernodes.level_ptr, storage)


def _facts(supernodes: Supernodes) -> Facts:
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
    return Facts(first, first + widths, end, *chain, origin, level, column)


def _origins(supernodes: Supernodes, facts: Facts, starts: np.ndarray) -> np.ndarray:
    _, widths, heights, _, _, links, chain_ptr = supernodes
    chain, lasts = np.empty(len(links), int), links[chain_ptr[1:] - 1]
    chain[links] = owners_of(np.diff(chain_ptr))
    # Where each column of a chain stops, which all its links share. The panels' columns come first.
    own, tall = widths[links], heights[links]
    stops = np.repeat((facts.origin + facts.end)[links], own) + places_in(own) * np.repeat(
        tall, own
    )
    # An update is packed: each column starts at its diagonal.
    sides = (heights - widths)[lasts]
    side, done = np.repeat(sides, sides), places_in(sides) + 1
    packed = np.repeat(starts, sides) + done * side - done * (done - 1) // 2
    stops = np.insert(packed, np.repeat(pointers_of(sides)[chain[links]], own), stops)
    chain_ends = np.cumsum(heights[links[chain_ptr[:-1]]])
    places = np.repeat(np.int32(chain_ends[chain] - facts.end), heights)
    places += np.arange(len(places), dtype=np.int32)
    return stops.astype(np.int32)[places] - np.repeat(facts.end, heights)
