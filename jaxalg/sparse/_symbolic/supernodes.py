"""Columns merged into supernodes, and the rows of each, on the host."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from jaxalg.sparse._symbolic.runs import grouped, owners_of, pointers_of
from jaxalg.sparse._symbolic.tree import Forest

WIDEST = 32  # a wider separator becomes a chain of supernodes, which is blocked elimination
NARROW = 8  # up to this width, a short supernode costs less than the start of another
SHORT = 32
ZEROS = 0.25  # the fraction of its panel that any other may waste


class Supernodes(NamedTuple):
    """Sorted by their depth in the tree, the deepest first. Those of one depth are a level.

    So each hands its update to the very next level, and two buffers hold all updates.
    """

    order: np.ndarray  # the columns, supernode by supernode
    widths: np.ndarray
    heights: np.ndarray
    parent: np.ndarray
    level_ptr: np.ndarray


def amalgamate(parent: np.ndarray, counts: np.ndarray) -> Supernodes:
    n = len(parent)
    top, widths, heights = _merged(parent, counts)
    tops = np.flatnonzero(top == np.arange(n))
    depths = Forest(np.append(top, [n])[parent]).path_sums(np.ones(n, int))[tops]
    order, level_ptr = grouped(depths.max(initial=0) - depths, depths.max(initial=0))
    tops, number = tops[order], np.full(n + 1, len(tops))
    number[tops] = np.arange(len(tops))
    number[:n] = number[top]
    columns, _ = grouped(number[:n], len(tops))
    return Supernodes(columns, widths[tops], heights[tops], number[parent[tops]], level_ptr)


def _merged(parent: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column that stands for each column's supernode, and at those its width and height.

    A child joins its parent, or else a sibling that has all the parent's rows. So many columns
    that share a dense border need few updates.
    """
    n = len(parent)
    children = np.flatnonzero(parent < n)
    # Each parent asks its tallest child first, which brings the fewest zeros.
    children = children[np.lexsort((-counts[children], parent[children]))]
    top, widths, heights, entries = list(range(n)), [1] * n, counts.tolist(), counts.tolist()

    def joins(child: int, host: int) -> bool:
        width, height = widths[host] + widths[child], heights[host] + widths[child]
        if pays := width <= WIDEST and (
            height == heights[child]
            or (width <= NARROW and height <= SHORT)
            or entries[host] + entries[child] >= (1 - ZEROS) * width * (height - (width - 1) / 2)
        ):
            top[child], widths[host], heights[host] = host, width, height
            entries[host] += entries[child]
        return pays

    siblings: dict[int, int] = {}
    facts = children, parent[children], counts[children] > counts[parent[children]]
    for child, own, has_all_rows in zip(*(x.tolist() for x in facts), strict=True):
        joined = joins(child, own) or (own in siblings and joins(child, siblings[own]))
        if has_all_rows and not joined:
            siblings[own] = child
    tops = np.array(top, int)
    while (tops != (higher := tops[tops])).any():
        tops = higher
    return tops, np.array(widths, int), np.array(heights, int)


def supernode_rows(
    supernodes: Supernodes, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of all supernodes, given the lower triangle's entries in the factor's order.

    With each comes its place among the parent's, or past the end if it is eliminated.
    """
    _, widths, heights, parent, level_ptr = supernodes
    n, owner, column_ptr = widths.sum(), owners_of(widths), pointers_of(widths)
    order, entry_ptr = grouped(columns, n)
    keys = (owner[columns] * n + rows)[order]
    row_ptr = pointers_of(heights)
    found, above = np.empty(row_ptr[-1], np.int32), np.full(row_ptr[-1], row_ptr[-1], np.int32)
    handed_on: Any = np.zeros(0, int)
    places = handed_on
    for first, last in itertools.pairwise(level_ptr):
        own = keys[entry_ptr[column_ptr[first]] : entry_ptr[column_ptr[last]]]
        both = np.sort(np.concatenate([own, handed_on]))
        level, start = both[np.diff(both, prepend=-1) > 0], row_ptr[first]
        above[places] = start + np.searchsorted(level, handed_on)
        supernode, row = np.divmod(level, n)
        found[start : row_ptr[last]] = row
        left = np.flatnonzero(row >= column_ptr[supernode + 1])
        handed_on, places = parent[supernode[left]] * n + row[left], start + left
    return found, above
