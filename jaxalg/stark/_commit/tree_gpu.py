"""A thread for each leaf, and then a launch for each level."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, divide, literal, loop, stride, target
from jaxalg.stark._commit.tree import Layout, big_endian
from jaxalg.stark._field.arithmetic import Planes
from jaxalg.stark._hash.keccak_gpu import Lanes, permute, sponge
from jaxalg.stark._hash.permutation import CONSTANTS, DIGEST, LANES, RATE

THREADS_PER_SM = 2048  # that share a level


def _padded(lanes: Lanes) -> Lanes:
    *rest, last = [*lanes, jnp.uint64(1), *[jnp.uint64(0)] * RATE][:RATE]
    return [*rest, last | literal(2**63, jnp.uint64)]


def _leaf(
    threads: Threads, constants: Ref, planes: Sequence[Ref], layout: Layout, item: jax.Array
) -> Lanes:
    width = len(planes) * planes[0].shape[0]
    length = layout.rows_per_leaf * width
    blocks = length // RATE + 1

    def lane(i: jax.Array) -> jax.Array:
        k, place = divide(jnp.minimum(i, length - 1), width)
        column, plane = divide(place, len(planes))
        value, *others = (x[column, layout.row(item, k)] for x in planes)
        for index, other in enumerate(others, 1):
            value = lax.select(plane == index, other, value)
        return big_endian(value)

    def block(k: jax.Array) -> Lanes:
        lanes = [lane(k * RATE + i) for i in range(RATE)]
        for i, padded in enumerate(_padded(lanes[: length % RATE])):
            lanes[i] = lax.select(k == blocks - 1, padded, lanes[i])
        return lanes

    return sponge(threads, constants, [jnp.uint64(0)] * LANES, blocks, block)[:DIGEST]


def by_threads(threads: Threads, planes: Planes, layout: Layout) -> jax.Array:
    """See `tree.by_chunks`."""
    leaves, constants = layout.leaves, jnp.asarray(CONSTANTS)
    workers = min(leaves // 2, THREADS_PER_SM * target().sm_count)

    def merkle_leaves(item: jax.Array, constants: Ref, *refs: Ref) -> None:
        *planes, nodes = refs
        digest = _leaf(threads, constants, planes, layout, item)
        threads.store(nodes, (leaves - 1 + layout.swap(item), 0), digest)

    def merkle_level(worker: jax.Array, constants: Ref, level: Ref, nodes: Ref) -> None:
        def hash_node(i: jax.Array, _: None) -> None:
            children = [x for k in (1, 2) for x in threads.load(nodes, (2 * i + k, 0), DIGEST)]
            state = _padded(children) + [jnp.uint64(0)] * (LANES - RATE)
            threads.store(nodes, (i, 0), permute(threads, constants, state)[:DIGEST])

        first = (leaves >> (level[0] + 1)) - 1
        stride(first + worker, 2 * first + 1, workers, hash_node, None)

    def hash_level(level: jax.Array, nodes: jax.Array) -> jax.Array:
        return threads.for_each(workers, merkle_level, [constants, level[None]], [nodes])[0]

    shape = jax.ShapeDtypeStruct((2 * leaves - 1, DIGEST), jnp.uint64)
    (nodes,) = threads.for_each(leaves, merkle_leaves, [constants, *planes], [shape])
    return loop(leaves.bit_length() - 1, hash_level, nodes)
