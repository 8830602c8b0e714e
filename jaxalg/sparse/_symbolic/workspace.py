"""Where the updates lie, after the panels. Later ones take the places of those that are spent."""

import bisect

import numpy as np

from jaxalg.sparse._symbolic.runs import grouped, owners_of, pointers_of
from jaxalg.sparse._symbolic.supernodes import Supernodes


def update_starts(supernodes: Supernodes) -> tuple[np.ndarray, int]:
    """Where each chain's update starts, and the room that all need.

    It is in use from the level of the first link to that after the last. Updates with the same
    two levels share a block.
    """
    _, widths, heights, _, level_ptr, links, chain_ptr = supernodes
    firsts, lasts, levels = links[chain_ptr[:-1]], links[chain_ptr[1:] - 1], len(level_ptr)
    level, sides = owners_of(np.diff(level_ptr)), (heights - widths)[lasts]
    spans, block = np.unique(level[firsts] * levels + level[lasts] + 1, return_inverse=True)
    order, block_ptr = grouped(block, len(spans))
    ends = pointers_of((sides * (sides + 1) // 2)[order])
    places, room = _first_fit(np.diff(ends[block_ptr]), *np.divmod(spans, levels))
    starts = np.empty(len(order), int)
    starts[order] = ends[:-1] + np.repeat(places - ends[block_ptr[:-1]], np.diff(block_ptr))
    return starts, room


def _first_fit(sizes: np.ndarray, births: np.ndarray, deaths: np.ndarray) -> tuple[np.ndarray, int]:
    """Each block takes the first gap that is wide enough. Births ascend."""
    places: list[int] = []
    taken: list[tuple[int, int, int]] = []
    for size, birth, death in zip(sizes.tolist(), births.tolist(), deaths.tolist(), strict=True):
        taken, place = [block for block in taken if block[2] >= birth], 0
        for start, stop, _ in taken:
            if place + size <= start:
                break
            place = stop
        bisect.insort(taken, (place, place + size, death))
        places.append(place)
    return np.array(places, int), int((places + sizes).max(initial=0))
