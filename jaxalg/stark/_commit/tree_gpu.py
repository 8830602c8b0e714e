"""A thread for each leaf, then a team for each subtree, and one more team for the top."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, divide, literal, loop, stride, when
from jaxalg.stark._commit.tree import Extent, Layout
from jaxalg.stark._field.arithmetic import Planes
from jaxalg.stark._hash.keccak_gpu import Lanes, permute, sponge
from jaxalg.stark._hash.permutation import CONSTANTS, DIGEST, LANES, RATE

TEAMS, MEMBERS = 512, 128  # nearly as many as an H100 runs at once


def _leaf(
    threads: Threads, constants: Ref, planes: Sequence[Ref], layout: Layout, rows: Any, row: Any
) -> Lanes:
    """The digest of so many rows, of which `row(k)` is number k."""
    width = len(planes) * planes[0].shape[0]
    length = jnp.int32(rows * width)
    full_blocks, _ = divide(length, RATE)

    def lane(i: jax.Array) -> jax.Array:
        k, place = divide(jnp.minimum(i, length - 1), width)
        column, plane = divide(place, len(planes))
        value, *others = (x[column, row(k)] for x in planes)
        for index, other in enumerate(others, 1):
            value = lax.select(plane == index, other, value)
        return lax.select(i < length, layout.lane(value), (i == length).astype(jnp.uint64))

    def block(k: jax.Array) -> Lanes:
        *lanes, last = (lane(k * RATE + i) for i in range(RATE))
        return [*lanes, last | ((k == full_blocks).astype(jnp.uint64) << 63)]

    return sponge(threads, constants, [jnp.uint64(0)] * LANES, full_blocks + 1, block)[:DIGEST]


def _parent(threads: Threads, constants: Ref, children: Lanes) -> Lanes:
    state = [*children, jnp.uint64(1), *[jnp.uint64(0)] * (LANES - 2 * DIGEST - 1)]
    state[RATE - 1] = literal(2**63, jnp.uint64)
    return permute(threads, constants, state)[:DIGEST]


def by_threads(
    threads: Threads, planes: Planes, extent: Extent, nodes: jax.Array | None, layout: Layout
) -> jax.Array:
    """See `tree.by_chunks`."""
    teams, constants = max(min(TEAMS, layout.leaves // (2 * MEMBERS)), 1), jnp.asarray(CONSTANTS)

    def merkle_leaves(item: jax.Array, constants: Ref, sizes: Ref, *refs: Ref) -> None:
        *planes, nodes = refs
        own = Extent(*threads.load(sizes, (0,), len(extent)))
        rows = own.rows_per_leaf if layout.bit_reversed else layout.rows_per_leaf

        def hash_leaf() -> None:
            node, row = own.locate(layout, item)
            threads.store(nodes, (node, 0), _leaf(threads, constants, planes, layout, rows, row))

        when(item < own.leaves, hash_leaf)

    def merkle_levels(team: jax.Array, parallel_for: Callable[..., None], *refs: Ref) -> None:
        """From the level of `widest` nodes up to that of `subtrees`. Nodes count from one here."""
        constants, plan, nodes, _ = refs
        widest, subtrees, before_first = threads.load(plan, (0,), 3)

        def hash_level(own: jax.Array) -> jax.Array:
            def hash_node(i: jax.Array, _: None) -> None:
                places = (before_first + 2 * i + k for k in (0, 1))
                children = [x for j in places for x in threads.load(nodes, (j, 0), DIGEST)]
                threads.store(nodes, (before_first + i, 0), _parent(threads, constants, children))

            first = (subtrees + team) * own
            parallel_for(
                MEMBERS, lambda j: stride(first + j, first + own, MEMBERS, hash_node, None)
            )
            return own >> 1

        share = lax.select(team < subtrees, lax.div(widest >> 1, subtrees), jnp.int32(0))
        lax.while_loop(lambda own: own > 0, hash_level, share)

    def hash_levels(stage: jax.Array, nodes: jax.Array) -> jax.Array:
        unused = jax.ShapeDtypeStruct((1,), jnp.uint64)
        inputs = [constants, plans[stage]]
        return threads.for_each_team(teams, merkle_levels, inputs, [nodes], MEMBERS, unused)[0]

    subtrees, before_first = (
        jnp.clip(extent.leaves // (2 * MEMBERS), 1, teams),
        extent.first_node - 1,
    )
    plans = jnp.int32([[extent.leaves, subtrees, before_first], [subtrees, 1, before_first]])
    fresh = jax.ShapeDtypeStruct((2 * layout.leaves - 1, DIGEST), jnp.uint64)
    inputs, heap = [constants, jnp.stack(extent), *planes], fresh if nodes is None else nodes
    (nodes,) = threads.for_each(layout.leaves, merkle_leaves, inputs, [heap])
    return loop(1 if teams == 1 else 2, hash_levels, nodes)
