"""Openings of several leaves that leave out each digest which the verifier can compute.

Nodes count from one here, so that the parent of node i is i >> 1 and its sibling is i ^ 1.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg._types import Array, Carry, Integer
from jaxalg._values import Record, restore_wide
from jaxalg.stark._hash.sponge import Hash, parents_of
from jaxalg.stark._types import AnyFieldArray

# The digests of lower tables, each after the step of a path at which they join.
Joins = list[tuple[Integer, jax.Array]]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class PrunedOpening(Record):
    """Leaves of a table, with the fewest digests that tie them to its commitment.

    Attributes:
        values: each leaf's rows, of shape (leaves, rows_per_leaf, width).
        siblings: the nodes that no leaf lies under, but whose siblings lie above one. They go level
            by level from the leaves, each from left to right. Zeros fill them up to uint8 of shape
            (leaves * depth, 32).
        count: how many of them there are.

    Examples:
        >>> from jaxalg.stark import Goldilocks, commit
        >>> table = Goldilocks([range(8)])
        >>> int(commit(table, 1).open(table, [0, 1, 3], pruned=True).count)
        2
    """

    values: AnyFieldArray
    siblings: Array
    count: Integer

    __setstate__ = restore_wide


def _lacks_sibling(nodes: jax.Array) -> jax.Array:
    """For sorted nodes of one level. Of equal ones, only that on the sibling's side counts."""
    parents, edge = nodes >> 1, jnp.full_like(nodes[..., :1], -1)
    left = jnp.concatenate([edge, parents[..., :-1]], axis=-1)
    right = jnp.concatenate([parents[..., 1:], edge], axis=-1)
    return jnp.where((nodes & 1) == 1, left, right) != parents


def needed_nodes(nodes: jax.Array, depth: int, cap: int) -> tuple[jax.Array, jax.Array]:
    """The siblings in a pruned opening of some sorted leaves, filled up with zeros.

    Each comes with its place among all paths, of shape (depth, leaves), flattened.
    """
    ancestors = nodes[None] >> lax.iota(jnp.int32, depth)[:, None]
    is_needed = (_lacks_sibling(ancestors) & (ancestors >= 2 * cap)).ravel()
    order = lax.iota(jnp.int32, ancestors.size)
    ranks = jnp.where(is_needed, jnp.cumsum(is_needed, dtype=jnp.int32) - 1, len(order))
    places, siblings = (
        jnp.zeros_like(ranks).at[ranks].set(x, mode="drop") for x in (order, ancestors.ravel() ^ 1)
    )
    return siblings, places


def siblings_in(
    heap: jax.Array, first_node: Integer, leaves: Integer, needed: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The needed nodes of a tree, and their count.

    A lower tree has the same ancestors for the same queries, so it needs the end of the same list.
    """
    skipped = jnp.sum(needed >= 2 * leaves, dtype=jnp.int32)
    own = lax.dynamic_slice_in_dim(jnp.pad(needed, (0, len(needed))), skipped, len(needed))
    digests = jnp.where(own[:, None] > 0, heap[first_node + own - 1], 0)
    return digests, jnp.sum(own > 0, dtype=jnp.int32)


def climbed(
    hash: Hash,
    digests: jax.Array,
    others: jax.Array,
    is_right: jax.Array,
    step: Integer,
    joins: Joins,
) -> jax.Array:
    """One step up a path, past a sibling and any lower tables that join there."""
    is_right = is_right[..., None]
    left, right = jnp.where(is_right, others, digests), jnp.where(is_right, digests, others)
    parents = parents_of(hash, left, right)
    if not joins:
        return parents
    is_here = [step == k for k, _ in joins]
    joined = parents_of(hash, parents, jnp.select(is_here, [x for _, x in joins], parents))
    return jnp.where(jnp.any(jnp.stack(is_here)), joined, parents)


@jit("hash")
def leads_to_cap(
    hash: Hash,
    digests: jax.Array,
    joins: Joins,
    leaves: Integer,
    depth: Integer,
    siblings: Array,
    count: Integer,
    cap: Array,
) -> jax.Array:
    """Whether these leaves lie `depth` levels under the cap, and no sibling is spare."""

    def climb(step: jax.Array, state: Carry) -> Carry:
        digests, nodes, used = state
        lacks, is_right = _lacks_sibling(nodes), (nodes & 1) == 1
        ranks = used + jnp.cumsum(lacks, dtype=jnp.int32) - jnp.int32(is_right | lacks)
        neighbours = jnp.searchsorted(nodes, nodes ^ 1)
        is_known = nodes[neighbours] == nodes ^ 1
        others = jnp.where(is_known[:, None], digests[neighbours], siblings[ranks])
        parents = climbed(hash, digests, others, is_right, step, joins)
        return parents, nodes >> 1, used + lacks.sum(dtype=jnp.int32)

    used, order = jnp.int32(0), jnp.argsort(leaves)
    digests, nodes, joins = digests[order], leaves[order], [(k, x[order]) for k, x in joins]
    if len(siblings):
        start = vary_like((digests, nodes, used), (digests, nodes, siblings, joins))
        digests, nodes, used = lax.fori_loop(0, depth, climb, start)
    is_stray = (lax.iota(jnp.int32, len(siblings)) >= used) & siblings.any(axis=1)
    is_stray |= ~hash.are_digests(siblings)
    return (digests == cap[nodes]).all() & (used == count) & ~is_stray.any()
