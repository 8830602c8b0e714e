"""The hashing of a table into a heap of digests, each of DIGEST lanes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import (
    Ref,
    Threads,
    choose,
    divide,
    literal,
    loop,
    on_own_shard,
    stride,
    target,
)
from jaxalg.stark._arithmetic import Planes
from jaxalg.stark._domain import reverse_index
from jaxalg.stark._keccak import CHUNK, DIGEST, RATE, sponge
from jaxalg.stark._permutation import CONSTANTS, LANES, Lanes, permute, permute_in_thread

Mix = Callable[[Lanes], Lanes]

THREADS_PER_SM = 2048  # that share a level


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


def build(planes: Planes, layout: Layout) -> jax.Array:
    """The nodes for columns of shape (width, rows)."""
    portable = functools.partial(on_own_shard, functools.partial(_by_chunks, layout=layout))
    if not planes[0].size:
        return portable(planes)
    return choose(portable, functools.partial(_by_threads, layout=layout), planes)


def _big_endian(x: jax.Array) -> jax.Array:
    for width, mask in (8, 0x00FF00FF00FF00FF), (16, 0x0000FFFF0000FFFF):
        x = (x & mask) << width | x >> width & mask
    return x << 32 | x >> 32


def _leaf(mix: Mix, planes: Sequence[Ref], layout: Layout, item: jax.Array) -> Lanes:
    width = len(planes) * planes[0].shape[0]
    length = layout.rows_per_leaf * width
    blocks = length // RATE + 1

    def lane(i: jax.Array) -> jax.Array:
        k, place = divide(jnp.minimum(i, length - 1), width)
        column, plane = divide(place, len(planes))
        value, *others = (x[column, layout.row(item, k)] for x in planes)
        for index, other in enumerate(others, 1):
            value = lax.select(plane == index, other, value)
        return _big_endian(value)

    def block(k: jax.Array) -> Lanes:
        lanes = [lane(k * RATE + i) if length else jnp.uint64(0) for i in range(RATE)]
        for i, padded in enumerate(_padded(lanes[: length % RATE])):
            lanes[i] = lax.select(k == blocks - 1, padded, lanes[i])
        return lanes

    return sponge(mix, [jnp.uint64(0)] * LANES, blocks, block)[:DIGEST]


def _padded(lanes: Lanes) -> Lanes:
    *rest, last = [*lanes, jnp.uint64(1), *[jnp.uint64(0)] * RATE][:RATE]
    return [*rest, last | literal(2**63, jnp.uint64)]


def _parent(mix: Mix, children: Lanes) -> Lanes:
    return mix(_padded(children) + [jnp.uint64(0)] * (LANES - RATE))[:DIGEST]


def _by_chunks(planes: Planes, layout: Layout) -> jax.Array:
    leaves = layout.leaves
    items = jnp.arange(leaves, dtype=jnp.int32)
    digests = lax.map(
        lambda i: jnp.stack(_leaf(permute, planes, layout, i)), items, batch_size=min(CHUNK, leaves)
    )
    nodes = jnp.pad(digests[layout.swap(items)], [(leaves - 1, 0), (0, 0)])
    if leaves == 1:
        return nodes
    # Chunks of one size compile once. The first holds several levels, and is hashed once for each.
    chunk = max(min(CHUNK, leaves // 16), 1)

    def hash_chunk(step: jax.Array, nodes: jax.Array) -> jax.Array:
        first = jnp.maximum(leaves - 1 - (step + 1) * chunk, 0)
        children = lax.dynamic_slice_in_dim(nodes, 2 * first + 1, 2 * chunk).reshape(chunk, -1)
        parents = jax.vmap(lambda pair: jnp.stack(_parent(permute, list(pair))))(children)
        return lax.dynamic_update_slice_in_dim(nodes, parents, first, 0)

    return loop(leaves // chunk + chunk.bit_length() - 2, hash_chunk, nodes)


def _by_threads(threads: Threads, planes: Planes, layout: Layout) -> jax.Array:
    leaves, constants = layout.leaves, jnp.asarray(CONSTANTS)
    workers = min(leaves // 2, THREADS_PER_SM * target().sm_count)

    def merkle_leaves(item: jax.Array, constants: Ref, *refs: Ref) -> None:
        *planes, nodes = refs
        digest = _leaf(
            functools.partial(permute_in_thread, threads, constants), planes, layout, item
        )
        threads.store(nodes, (leaves - 1 + layout.swap(item), 0), digest)

    def merkle_level(worker: jax.Array, constants: Ref, level: Ref, nodes: Ref) -> None:
        def hash_node(i: jax.Array, _: None) -> None:
            children = [x for k in (1, 2) for x in threads.load(nodes, (2 * i + k, 0), DIGEST)]
            mix = functools.partial(permute_in_thread, threads, constants)
            threads.store(nodes, (i, 0), _parent(mix, children))

        first = (leaves >> level[0] + 1) - 1
        stride(first + worker, 2 * first + 1, workers, hash_node, None)

    def hash_level(level: jax.Array, nodes: jax.Array) -> jax.Array:
        return threads.for_each(workers, merkle_level, [constants, level[None]], [nodes])[0]

    shape = jax.ShapeDtypeStruct((2 * leaves - 1, DIGEST), jnp.uint64)
    (nodes,) = threads.for_each(leaves, merkle_leaves, [constants, *planes], [shape])
    return loop(leaves.bit_length() - 1, hash_level, nodes)
