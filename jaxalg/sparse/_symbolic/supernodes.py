"""Columns merged into supernodes, and the rows of each, on the host."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from jaxalg.sparse._symbolic.runs import grouped, inverse_of, owners_of, places_in, pointers_of
from jaxalg.sparse._symbolic.tree import Forest

WIDEST = 32  # a wider run of columns becomes a chain of supernodes, which is blocked elimination
NARROW = 8  # pivots or pairs, up to which a short supernode costs less than the start of another
SHORT = 32
ZEROS = 0.25  # the fraction of its panel that any other may waste
MOST_ALIKE = 16  # children of a front that all have the same rows
ZEROS_PER_ROW = 16  # of an update, that a chain may waste to spare handing that update on


class Supernodes(NamedTuple):
    """Sorted by their depth in the tree, the deepest first. Those of one depth are a level.

    So each hands its update to the very next level. Each is a link of a chain, mostly the only one.
    The first link has all the chain's children, and each later one all the rows that are left.
    """

    order: np.ndarray  # the columns, supernode by supernode
    widths: np.ndarray
    heights: np.ndarray
    parent: np.ndarray
    level_ptr: np.ndarray
    links: np.ndarray  # the supernodes, chain by chain
    chain_ptr: np.ndarray


def amalgamate(parent: np.ndarray, counts: np.ndarray, is_paired: np.ndarray) -> Supernodes:
    """A column that `is_paired` shares a supernode with the next."""
    n = len(parent)
    top, widths, heights = _merged(parent, counts, is_paired)
    tops = np.flatnonzero(top == np.arange(n))
    chain_of = np.full(n + 1, len(tops))
    chain_of[tops] = np.arange(len(tops))
    chain_of[:n] = chain_of[top]
    by_chain, column_ptr = grouped(chain_of[:n], len(tops))
    step = WIDEST - is_paired.any()  # which leaves room to cut after a pair
    lengths, above = -(-(widths[tops] - (WIDEST - step)) // step), chain_of[parent[tops]]
    lengths = np.maximum(lengths, 1)
    alike = np.flatnonzero(counts[tops] > np.append(counts, [n])[parent[tops]])
    _adopt(above, alike, parent[tops[alike]])
    chain_ptr, chain, rank = pointers_of(lengths), owners_of(lengths), places_in(lengths)
    depths = Forest(above).path_sums(lengths)[chain] - rank
    order, level_ptr = grouped(depths.max(initial=0) - depths, depths.max(initial=0))
    links = np.append(inverse_of(order), [len(order)])
    parents = np.arange(1, len(order) + 1)
    parents[chain_ptr[1:] - 1] = chain_ptr[above]
    cuts = column_ptr[chain] + step * rank
    cuts += is_paired[by_chain[cuts - 1]]
    widths, heights = np.diff(cuts, append=n), heights[tops][chain] - (cuts - column_ptr[chain])
    columns = by_chain[grouped(np.repeat(links[:-1], widths), len(order))[0]]
    shapes = widths[order], heights[order], links[parents[order]]
    return Supernodes(columns, *shapes, level_ptr, links[:-1], chain_ptr)


def _adopt(above: np.ndarray, siblings: np.ndarray, parents: np.ndarray) -> None:
    """Siblings that have all the rows of one column form a heap, which adds up their updates.

    Or else the hub of a star would take in its spokes one after another.
    """
    order = np.argsort(parents, stable=True)
    siblings, starts = siblings[order], np.searchsorted(parents[order], parents[order])
    adopter = (np.arange(len(siblings)) - starts) // MOST_ALIKE - 1
    above[siblings[adopter >= 0]] = siblings[(starts + adopter)[adopter >= 0]]


def _merged(
    parent: np.ndarray, counts: np.ndarray, is_paired: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column that stands for each column's chain, and at those its width and height.

    A child joins its parent, or else a sibling that has all the parent's rows. So many columns
    that share a dense border need few updates.
    """
    n = len(parent)
    children = np.flatnonzero(parent < n)
    # Each parent asks its tallest child first, which brings the fewest zeros.
    children = children[np.lexsort((-counts[children] - n * is_paired[children], parent[children]))]
    top, widths, heights, entries = list(range(n)), [1] * n, counts.tolist(), counts.tolist()
    paired, narrow = is_paired.tolist(), NARROW * (2 if is_paired.any() else 1)

    def joins(child: int, host: int, may_chain: bool) -> bool:
        own = widths[child]
        width, height = widths[host] + own, heights[host] + own
        zeros = own * (height - heights[child])
        fits = width <= WIDEST or (may_chain and zeros <= ZEROS_PER_ROW * (heights[child] - own))
        is_cheap = (
            not zeros
            or (width <= narrow and height <= SHORT)
            or entries[host] + entries[child] >= (1 - ZEROS) * width * (height - (width - 1) / 2)
        )
        if pays := paired[child] or (fits and is_cheap):
            top[child], widths[host], heights[host] = host, width, height
            entries[host] += entries[child]
        return pays

    siblings: dict[int, int] = {}
    hosts = parent[children]
    # A chain waits for all its children at once, so it stops where two tall branches meet.
    tall_children = np.bincount(hosts[2 * counts[children] > counts[hosts]], minlength=n)
    edges = children, hosts, counts[children] > counts[hosts], tall_children[hosts] < 2
    for child, own, has_all_rows, may_chain in zip(*(x.tolist() for x in edges), strict=True):
        joined = joins(child, own, may_chain) or (
            own in siblings and joins(child, siblings[own], False)
        )
        if has_all_rows and not joined:
            siblings[own] = child
    tops = np.array(top, int)
    while (tops != (higher := tops[tops])).any():
        tops = higher
    return tops, np.array(widths, int), np.array(heights, int)


def supernode_rows(
    supernodes: Supernodes, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of all supernodes, given the skeleton's entries in the factor's order.

    With each comes its place among the parent's, or past the end if it is eliminated.
    """
    _, widths, heights, parent, level_ptr, links, chain_ptr = supernodes
    n, column_ptr, first_link = widths.sum(), pointers_of(widths), np.empty(len(widths), int)
    first_link[links] = np.repeat(links[chain_ptr[:-1]], np.diff(chain_ptr))
    owner = np.repeat(first_link, widths)[columns]
    order, entry_ptr = grouped(owner, len(widths))
    keys = (owner * n + rows)[order]
    row_ptr = pointers_of(heights)
    found, above = np.empty(row_ptr[-1], np.int32), np.full(row_ptr[-1], row_ptr[-1], np.int32)
    handed_on: Any = np.zeros(0, int)
    places = handed_on
    for first, last in itertools.pairwise(level_ptr):
        own = keys[entry_ptr[first] : entry_ptr[last]]
        both = np.sort(np.concatenate([own, handed_on]))
        level, start = both[np.append(True, both[1:] != both[:-1])], row_ptr[first]
        above[places] = start + np.searchsorted(level, handed_on)
        sizes, offsets = heights[first:last], np.arange(first, last) * n
        found[start : row_ptr[last]] = row = level - np.repeat(offsets, sizes)
        left = np.flatnonzero(row >= np.repeat(column_ptr[first + 1 : last + 1], sizes))
        handed_on = row[left] + np.repeat(
            parent[first:last] * np.int64(n), sizes - widths[first:last]
        )
        places = start + left
    return found, above
