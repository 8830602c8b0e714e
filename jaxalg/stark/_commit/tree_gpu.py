"""A thread for each leaf, then a team for each subtree, and one more team for the top."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Team, Threads, divide, loop, when
from jaxalg._types import Integer
from jaxalg.stark._commit.layout import Extent, TreeLayout
from jaxalg.stark._field import Planes
from jaxalg.stark._hash.sponge import Words, digest_in_thread

TEAMS, MEMBERS = 512, 128  # nearly as many as an H100 runs at once


def _leaf(
    threads: Threads,
    constants: Ref,
    planes: Sequence[Ref],
    layout: TreeLayout,
    rows: Integer,
    columns: Integer,
    row: Callable[[Integer], jax.Array],
) -> Words:
    """The digest of the first columns of so many rows, of which `row(k)` is number k."""
    width = len(planes) * columns
    hash, length = layout.hash, jnp.int32(rows * width)

    def word(i: jax.Array) -> jax.Array:
        k, place = (0, i) if layout.rows_per_leaf == 1 else divide(i, width)
        column, plane = divide(place, len(planes))
        value, *others = (x[column, row(k)] for x in planes)
        for index, other in enumerate(others, 1):
            value = lax.select(plane == index, other, value)
        return hash.word(value)

    return digest_in_thread(hash, threads, constants, word, length)


def leaves_by_threads(
    threads: Threads, planes: Planes, extent: Extent, nodes: jax.Array | None, layout: TreeLayout
) -> jax.Array:
    """See `tree.hash_leaves`."""
    sizes = jax.tree.leaves(extent)

    def merkle_leaves(item: jax.Array, constants: Ref, stored: Ref, *refs: Ref) -> None:
        *planes, nodes = refs
        own = Extent(*threads.load(stored, (0,), len(sizes)))
        rows = own.rows_per_leaf if layout.bit_reversed else layout.rows_per_leaf
        columns = planes[0].shape[0] if own.columns is None else own.columns

        def hash_leaf() -> None:
            node, row = own.locate(layout, item)
            digest = _leaf(threads, constants, planes, layout, rows, columns, row)
            threads.store(nodes, (node, 0), digest)

        when(item < own.leaves, hash_leaf)

    inputs = [jnp.asarray(layout.hash.constants()), jnp.stack(sizes), *planes]
    heap = layout.heap() if nodes is None else nodes
    return threads.for_each(layout.leaves, merkle_leaves, inputs, [heap])[0]


def levels_by_threads(
    threads: Threads, extent: Extent, nodes: jax.Array, layout: TreeLayout
) -> jax.Array:
    """See `tree.hash_levels`."""
    hash, teams = layout.hash.of_nodes, max(min(TEAMS, layout.leaves // (2 * MEMBERS)), 1)

    def merkle_levels(subtree: jax.Array, team: Team, *refs: Ref) -> None:
        """From the level of `widest` nodes up to that of `subtrees`. Nodes count from one here."""
        constants, plan, nodes = refs
        widest, subtrees, before_first = threads.load(plan, (0,), 3)

        def hash_level(own: jax.Array) -> jax.Array:
            def hash_node(i: jax.Array) -> None:
                places = (before_first + 2 * i + k for k in (0, 1))
                children = [x for j in places for x in threads.load(nodes, (j, 0), hash.digest)]
                state = [*children, *map(hash.base.constant, hash.after_pair())]
                parent = hash.permute(threads, constants, state)[: hash.digest]
                threads.store(nodes, (before_first + i, 0), parent)

            first = (subtrees + subtree) * own
            team.share(own, lambda j: hash_node(first + j))
            return own >> 1

        share = lax.select(subtree < subtrees, lax.div(widest >> 1, subtrees), jnp.int32(0))
        lax.while_loop(lambda own: own > 0, hash_level, share)

    def hash_levels(stage: jax.Array, nodes: jax.Array) -> jax.Array:
        inputs = [jnp.asarray(hash.constants()), plans[stage]]
        return threads.for_each_team(teams, merkle_levels, inputs, [nodes], MEMBERS)[0]

    subtrees, before_first = (
        jnp.clip(extent.leaves // (2 * MEMBERS), 1, teams),
        extent.first_node - 1,
    )
    plans = jnp.int32([[extent.leaves, subtrees, before_first], [subtrees, 1, before_first]])
    return loop(1 if teams == 1 else 2, hash_levels, nodes)
