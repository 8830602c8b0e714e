"""The hashing of a table into a heap of digests, each of DIGEST lanes."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import loop
from jaxalg.stark._field.arithmetic import Planes
from jaxalg.stark._hash.permutation import CHUNK, DIGEST, LANES, RATE, padded, sponge, swap_bytes
from jaxalg.stark._poly.domain import reverse_index


class Layout(NamedTuple):
    """Where a table's leaves lie. Items number them in the order of memory."""

    leaves: int
    rows_per_leaf: int
    bit_reversed: bool
    big_endian: bool = True
    cap: int = 1

    def row(self, item: jax.Array, k: Any) -> jax.Array:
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

    def lane(self, element: jax.Array) -> jax.Array:
        return swap_bytes(element) if self.big_endian else element

    def whole(self) -> "Extent":
        return Extent(self.leaves, self.rows_per_leaf, 0, 0)


class Extent(NamedTuple):
    """A tree within the room of a layout. Its sizes may be traced, so that one program serves all.

    In natural order a smaller table has every so-many-th row, and the layout's rows to a leaf.
    """

    leaves: Any
    rows_per_leaf: Any
    first_row: Any
    first_node: Any

    def locate(self, layout: Layout, item: jax.Array) -> tuple[jax.Array, Callable[[Any], Any]]:
        """The node of an item, and its row k as a function of k."""
        first_leaf = self.first_node + self.leaves - 1
        if layout.bit_reversed:
            return first_leaf + item, lambda k: self.first_row + item * self.rows_per_leaf + k
        item *= lax.div(jnp.int32(layout.leaves), self.leaves)
        return first_leaf + layout.swap(item), functools.partial(layout.row, item)


def _digests(lanes: jax.Array, length: Any) -> jax.Array:
    """From the first `length` lanes of shape (most, m) to (m, DIGEST)."""
    (most, m), blocks = lanes.shape, length // RATE + 1
    lanes = jnp.pad(lanes, [(0, RATE - most % RATE), (0, 0)])
    lanes = padded(lanes, lax.broadcasted_iota(jnp.int32, lanes.shape, 0), length)
    return sponge(jnp.zeros((LANES, m), jnp.uint64), lanes.reshape(-1, RATE, m), blocks)[:DIGEST].T


def by_chunks(planes: Planes, extent: Extent, nodes: jax.Array | None, layout: Layout) -> jax.Array:
    """The nodes for columns of shape (width, rows), in a heap of their own or in a given one."""
    leaves, width = extent.leaves, len(planes) * len(planes[0])
    # Chunks of one size compile once.
    chunk = max(min(CHUNK, layout.leaves // 32), 1)
    steps = lax.iota(jnp.int32, chunk)

    def put(nodes: jax.Array, places: jax.Array, wanted: jax.Array, new: jax.Array) -> jax.Array:
        return nodes.at[jnp.where(wanted, places, len(nodes))].set(new, mode="drop")

    def hash_leaves(step: jax.Array, nodes: jax.Array) -> jax.Array:
        items = step * chunk + steps
        shape = layout.rows_per_leaf, chunk
        places, row = extent.locate(layout, jnp.broadcast_to(items, shape))
        rows = row(lax.broadcasted_iota(jnp.int32, shape, 0))
        values = jnp.stack([x[:, rows] for x in planes], axis=1).transpose(2, 0, 1, 3)
        digests = _digests(layout.lane(lax.collapse(values, 0, 3)), extent.rows_per_leaf * width)
        return put(nodes, places[0], items < leaves, digests)

    def hash_parents(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        """The last parents before `end`, as far as their children are known."""
        end, nodes = state
        first = jnp.maximum(end - chunk, end // 2)
        parents = first + steps
        children = [nodes[extent.first_node + 2 * parents + k] for k in (1, 2)]
        digests = _digests(jnp.concatenate(children, axis=1).T, 2 * DIGEST)
        return first, put(nodes, extent.first_node + parents, parents < end, digests)

    nodes = jnp.zeros((2 * layout.leaves - 1, DIGEST), jnp.uint64) if nodes is None else nodes
    nodes = loop((leaves + chunk - 1) // chunk, hash_leaves, nodes)
    return lax.while_loop(lambda state: state[0] > 0, hash_parents, (leaves - 1, nodes))[1]
