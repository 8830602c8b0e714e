"""The hashing of a table into a heap of digests, each of DIGEST lanes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import loop
from jaxalg._bits import swap_groups
from jaxalg.stark._field.arithmetic import Planes
from jaxalg.stark._hash.permutation import CHUNK, DIGEST, LANES, RATE, sponge
from jaxalg.stark._poly.domain import reverse_index


class Layout(NamedTuple):
    """Where a table's leaves lie. Items number them in the order of memory."""

    leaves: int
    rows_per_leaf: int
    bit_reversed: bool

    def row(self, item: jax.Array, k: Any) -> jax.Array:
        return item * self.rows_per_leaf + k if self.bit_reversed else item + k * self.leaves

    def swap(self, i: jax.Array) -> jax.Array:
        """The leaf of an item, or the item of a leaf."""
        return i if self.bit_reversed else reverse_index(i, self.leaves)


def big_endian(x: jax.Array) -> jax.Array:
    """A uint64 with its bytes reversed."""
    x = swap_groups(swap_groups(x, 8, bits=64), 16, bits=64)
    return (x << 32) | (x >> 32)


def _digests(messages: jax.Array) -> jax.Array:
    """From lanes of shape (length, m) to (m, DIGEST)."""
    length, m = messages.shape
    padding = np.zeros((RATE - length % RATE, 1), np.uint64)
    padding[0] = 1
    padding[-1] |= 2**63
    blocks = jnp.concatenate([messages, jnp.tile(padding, m)]).reshape(-1, RATE, m)
    return sponge(jnp.zeros((LANES, m), jnp.uint64), blocks, len(blocks))[:DIGEST].T


def by_chunks(planes: Planes, layout: Layout) -> jax.Array:
    """The nodes for columns of shape (width, rows)."""

    def hash_leaves(items: jax.Array) -> jax.Array:
        rows = (layout.row(items, k) for k in range(layout.rows_per_leaf))
        values = jnp.stack([jnp.stack([x[:, row] for x in planes], axis=1) for row in rows])
        return _digests(big_endian(lax.collapse(values, 0, 3)))

    leaves = layout.leaves
    items = jnp.arange(leaves, dtype=jnp.int32)
    digests = lax.map(hash_leaves, items.reshape(-1, min(CHUNK, leaves))).reshape(leaves, DIGEST)
    nodes = jnp.pad(digests[layout.swap(items)], [(leaves - 1, 0), (0, 0)])
    if leaves == 1:
        return nodes
    # Chunks of one size compile once. The first holds several levels, and is hashed once for each.
    chunk = max(min(CHUNK, leaves // 16), 1)

    def hash_nodes(step: jax.Array, nodes: jax.Array) -> jax.Array:
        first = jnp.maximum(leaves - 1 - (step + 1) * chunk, 0)
        children = lax.dynamic_slice_in_dim(nodes, 2 * first + 1, 2 * chunk).reshape(chunk, -1)
        return lax.dynamic_update_slice_in_dim(nodes, _digests(children.T), first, 0)

    return loop(leaves // chunk + chunk.bit_length() - 2, hash_nodes, nodes)
