"""Reading leaves and their paths out of a Merkle tree, whole or in blocks on a mesh."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Peers, jit, on_mesh
from jaxalg._types import Integer
from jaxalg.stark._commit.layout import TreeLayout
from jaxalg.stark._commit.pruning import PrunedOpening, needed_nodes
from jaxalg.stark._field import FieldArray, from_words
from jaxalg.stark._types import AnyFieldArray

Tables = FieldArray | Sequence[FieldArray]


class Opening(NamedTuple):
    """Leaves of a table, with what ties them to its root.

    Attributes:
        values: each leaf's rows, of shape (..., rows_per_leaf, width). For several tables, a tuple.
        path: the siblings from the leaf up to the cap, as uint8 of shape (..., depth, 32).

    Examples:
        >>> from jaxalg.stark import Goldilocks, commit
        >>> table = Goldilocks([[0, 1, 2, 3], [4, 5, 6, 7]])
        >>> values, path = commit(table).open(table, 1)
        >>> values.shape, path.shape
        ((2, 2), (1, 32))
    """

    values: AnyFieldArray
    path: jax.Array


def as_matrix(x: Any) -> AnyFieldArray:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _rows_in(height: int, leaves: jax.Array, layout: TreeLayout) -> jax.Array:
    """Those of a table that lie on the paths of some leaves."""
    own = layout.of_table(height)
    return own.rows_of(leaves // (layout.leaves // own.leaves))


@jit("layout")
def open_leaves(heap: jax.Array, columns: Tables, leaves: jax.Array, layout: TreeLayout) -> Opening:
    def values(x: jax.Array) -> jax.Array:
        return jnp.moveaxis(as_matrix(x)[:, _rows_in(x.shape[-1], leaves, layout)], 0, -1)

    return Opening(jax.tree.map(values, columns), _up_to_cap(_path(heap, leaves), layout))


@on_mesh((1, 0, None, None), None)
def open_by_blocks(
    peers: Peers,
    block: FieldArray,
    subtree: jax.Array,
    top: jax.Array,
    leaves: Integer,
    layout: TreeLayout,
) -> Opening:
    def taken(x: jax.Array) -> jax.Array:
        rows = _rows_in(peers.count * x.shape[1], leaves, layout)
        return jnp.moveaxis(peers.take(x, rows, 1), 0, -1)

    values = jax.tree.map(taken, block)
    holders, places = jnp.divmod(leaves, layout.leaves // peers.count)
    is_own = (holders == peers.index)[..., None, None]
    lower = peers.total(jnp.where(is_own, _path(subtree[0], places), 0))
    return Opening(values, _up_to_cap(jnp.concatenate([lower, _path(top, holders)], -2), layout))


def _up_to_cap(path: jax.Array, layout: TreeLayout) -> jax.Array:
    return from_words(path[..., : layout.depth, :])


@jit("layout")
def prune(opening: Opening, leaves: jax.Array, layout: TreeLayout) -> PrunedOpening:
    order, depth = jnp.argsort(leaves), opening.path.shape[1]
    needed, places = needed_nodes(layout.leaves + leaves[order], depth, layout.cap)
    paths = lax.collapse(opening.path[order].swapaxes(0, 1), 0, 2)
    siblings = jnp.where(needed[:, None] > 0, paths[places], 0)
    return PrunedOpening(opening.values, siblings, jnp.sum(needed > 0, dtype=jnp.int32))


def _path(heap: jax.Array, leaves: jax.Array) -> jax.Array:
    # Counted from one, the parent of node i is i >> 1, and its sibling is i ^ 1.
    first, depth = (len(heap) + 1) // 2, len(heap).bit_length() - 1
    heights = lax.broadcasted_iota(jnp.int32, (*leaves.shape, depth), leaves.ndim)
    ancestors = (first + leaves[..., None]) >> heights
    return heap[(ancestors ^ 1) - 1]
