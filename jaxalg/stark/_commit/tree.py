"""The hashing of a table into a heap of digests."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import choose, divide, jit, loop, on_own_shard
from jaxalg._types import Integer
from jaxalg.stark._commit import tree_gpu
from jaxalg.stark._commit.layout import Extent, TreeLayout
from jaxalg.stark._field import Planes
from jaxalg.stark._hash.sponge import CHUNK, digests_of_chunk, parents_of


def hash_leaves(
    planes: Planes, layout: TreeLayout, extent: Extent, nodes: jax.Array | None = None
) -> jax.Array:
    """The leaves of columns of shape (width, rows), in a heap of their own or in a given one."""
    arrays = planes, jax.tree.map(jnp.int32, extent), nodes
    portable = functools.partial(on_own_shard, _leaves_by_chunks)
    if not planes[0].size:
        return portable(*arrays, layout=layout)
    return choose(portable, tree_gpu.leaves_by_threads, *arrays, layout=layout)


@jit("layout")
def hash_levels(nodes: jax.Array, layout: TreeLayout, extent: Extent) -> jax.Array:
    """The heap with all nodes above the leaves."""
    versions = functools.partial(on_own_shard, _levels_by_chunks), tree_gpu.levels_by_threads
    return choose(*versions, jax.tree.map(jnp.int32, extent), nodes, layout=layout)


def hash_tree(
    planes: Planes, layout: TreeLayout, extent: Extent, nodes: jax.Array | None = None
) -> jax.Array:
    return hash_levels(hash_leaves(planes, layout, extent, nodes), layout, extent)


def with_lower_leaves(
    nodes: jax.Array, lower: jax.Array, count: Integer, layout: TreeLayout
) -> jax.Array:
    """A tree in which each of a level's `count` nodes has joined a leaf of a lower heap.

    Those pairs are the leaves of a tree that is twice as large, which the layout has room for.
    """
    pairs = _paired(nodes, lower, layout.leaves)
    return _with_top(nodes, hash_levels(pairs, layout, Extent(2 * count, 1, 0, 0)), count)


@jit("room")
def _paired(nodes: jax.Array, lower: jax.Array, room: int) -> jax.Array:
    children = lax.iota(jnp.int32, 2 * room - 1)
    parents = jnp.maximum(children - 1, 0) >> 1
    return jnp.where((children & 1)[:, None] == 1, nodes[parents], lower[parents])


@jit()
def _with_top(nodes: jax.Array, top: jax.Array, count: Integer) -> jax.Array:
    is_new = lax.iota(jnp.int32, len(top))[:, None] < 2 * count - 1
    return nodes.at[: len(top)].set(jnp.where(is_new, top, nodes[: len(top)]))


def _chunk(layout: TreeLayout) -> jax.Array:
    """The places within a chunk. Chunks of one size compile once."""
    return lax.iota(jnp.int32, max(min(CHUNK, layout.leaves // 32), 1))


def _put(nodes: jax.Array, places: jax.Array, wanted: jax.Array, new: jax.Array) -> jax.Array:
    return nodes.at[jnp.where(wanted, places, len(nodes))].set(new, mode="drop")


def _leaves_by_chunks(
    planes: Planes, extent: Extent, nodes: jax.Array | None, layout: TreeLayout
) -> jax.Array:
    hash, steps, width = layout.hash, _chunk(layout), len(planes) * len(planes[0])

    def hash_some(step: jax.Array, nodes: jax.Array) -> jax.Array:
        items, shape = step * len(steps) + steps, (layout.rows_per_leaf, len(steps))
        places, row = extent.locate(layout, jnp.broadcast_to(items, shape))
        rows = row(lax.broadcasted_iota(jnp.int32, shape, 0))
        values = jnp.stack([x[:, rows] for x in planes], axis=1).transpose(2, 0, 1, 3)
        words, used = lax.collapse(values, 0, 3), width
        if extent.columns is not None:
            used = len(planes) * extent.columns
            k, place = divide(lax.iota(jnp.int32, len(words)), used)
            words = words[k * width + place] if layout.rows_per_leaf > 1 else words
        digests = digests_of_chunk(hash, hash.word(words), extent.rows_per_leaf * used).T
        return _put(nodes, places[0], items < extent.leaves, digests)

    nodes = jnp.zeros_like(layout.heap()) if nodes is None else nodes
    return loop((extent.leaves + len(steps) - 1) // len(steps), hash_some, nodes)


def _levels_by_chunks(extent: Extent, nodes: jax.Array, layout: TreeLayout) -> jax.Array:
    hash, steps = layout.hash.of_nodes, _chunk(layout)

    def hash_some(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        """The last parents before `end`, as far as their children are known."""
        end, nodes = state
        first = jnp.maximum(end - len(steps), end // 2)
        parents = first + steps
        left, right = (nodes[extent.first_node + 2 * parents + k] for k in (1, 2))
        digests = parents_of(hash, left, right, hash.permuted)
        return first, _put(nodes, extent.first_node + parents, parents < end, digests)

    return lax.while_loop(lambda state: state[0] > 0, hash_some, (extent.leaves - 1, nodes))[1]
