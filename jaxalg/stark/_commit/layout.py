"""Where the leaves of a tree lie in its tables, and its nodes in a heap."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._types import Integer
from jaxalg.stark._hash.keccak import Keccak
from jaxalg.stark._hash.sponge import Hash
from jaxalg.stark._poly.domain import power_of_two, reverse_index

MAX_ROWS = 2**30  # nodes are numbered in int32


class TreeLayout(NamedTuple):
    """Where a table's leaves lie. Items number them in the order of memory."""

    leaves: int
    rows_per_leaf: int
    bit_reversed: bool
    hash: Hash = Keccak()
    cap: int = 1
    lower: tuple[int, ...] = ()  # the leaves of each lower height of tables, which joins that level

    def row(self, item: jax.Array, k: Integer) -> jax.Array:
        if self.bit_reversed:
            return item * self.rows_per_leaf + k
        k = reverse_index(jnp.int32(k), self.rows_per_leaf) if self.rows_per_leaf > 2 else k
        return item + k * self.leaves

    def swap(self, i: jax.Array) -> jax.Array:
        """The leaf of an item, or the item of a leaf."""
        return i if self.bit_reversed else reverse_index(i, self.leaves)

    def rows_of(self, leaves: jax.Array) -> jax.Array:
        """Along a new last axis."""
        shape = *leaves.shape, self.rows_per_leaf
        items = jnp.broadcast_to(self.swap(leaves)[..., None], shape)
        return self.row(items, lax.broadcasted_iota(jnp.int32, shape, leaves.ndim))

    @property
    def depth(self) -> int:
        """The levels under the cap."""
        return (self.leaves // self.cap).bit_length() - 1

    def of_table(self, rows: int) -> "TreeLayout":
        """For the tables of one height."""
        return self._replace(leaves=rows // self.rows_per_leaf, lower=())

    def heap(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((2 * self.leaves - 1, self.hash.digest), self.hash.base.dtype)

    def whole(self) -> "Extent":
        return Extent(self.leaves, self.rows_per_leaf, 0, 0)


class Extent(NamedTuple):
    """A tree within the room of a layout. Its sizes may be traced, so that one program serves all.

    In natural order a smaller table has every so-many-th row, and the layout's rows to a leaf.
    """

    leaves: Integer
    rows_per_leaf: Integer
    first_row: Integer
    first_node: Integer
    columns: Integer = None  # by default all

    def locate(self, layout: TreeLayout, item: jax.Array) -> tuple[jax.Array, Callable[[Any], Any]]:
        """The node of an item, and its row k as a function of k."""
        first_leaf = self.first_node + self.leaves - 1
        if layout.bit_reversed:
            return first_leaf + item, lambda k: self.first_row + item * self.rows_per_leaf + k
        item *= lax.div(jnp.int32(layout.leaves), self.leaves)
        return first_leaf + layout.swap(item), functools.partial(layout.row, item)


def checked_layout(heights: Sequence[int], rows_per_leaf: int, cap: int = 1) -> TreeLayout:
    """For distinct heights, from the highest."""
    rows_per_leaf = power_of_two("rows_per_leaf", rows_per_leaf)
    if heights[-1] < rows_per_leaf:
        raise ValueError(
            f"this table needs rows_per_leaf={heights[-1]} or less: "
            "padding would let tables collide"
        )
    if heights[0] > MAX_ROWS:
        raise ValueError(f"a tree takes at most 2**30 rows, not {heights[0]}")
    leaves, *lower = (rows // rows_per_leaf for rows in heights)
    cap = min(power_of_two("cap", cap), leaves)
    if lower and lower[-1] < cap:
        raise ValueError(f"a cap of {cap} would leave out the table of {heights[-1]} rows")
    return TreeLayout(leaves, rows_per_leaf, False, cap=cap, lower=tuple(lower))
