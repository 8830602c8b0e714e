"""Merkle commitments to tables, their openings, and verification."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh

from jaxalg._backend import Peers, choose, jit, loop, on_mesh, on_own_shard
from jaxalg._checks import integers, require_x64, static_int
from jaxalg._values import Record, restore_wide
from jaxalg.stark._blocks import check_blocks
from jaxalg.stark._commit import tree_gpu
from jaxalg.stark._commit.tree import Layout, by_chunks
from jaxalg.stark._field import FieldArray, planes_of
from jaxalg.stark._hash.keccak import from_lanes, keccak256, to_lanes
from jaxalg.stark._hash.permutation import DIGEST
from jaxalg.stark._poly.domain import length_of, power_of_two, reversed_order

MAX_ROWS = 2**30  # nodes are numbered in int32


class Opening(NamedTuple):
    """Leaves of a table, with what ties them to its root.

    Attributes:
        values: each leaf's rows, of shape (..., rows_per_leaf, width).
        path: the siblings from the leaf upwards, as uint8 of shape (..., depth, 32).

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> table = Goldilocks([[0, 1, 2, 3], [4, 5, 6, 7]])
        >>> values, path = commit(table).open(table, 1)
        >>> values.shape, path.shape
        ((2, 2), (1, 32))
    """

    values: Any
    path: jax.Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MerkleTree(Record):
    """What `commit` gives. It holds the digests, and not the table.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> tree = commit(Goldilocks([[0, 1, 2, 3], [4, 5, 6, 7]]))
        >>> tree, tree.root.shape, tree.nodes.shape
        (MerkleTree(2 leaves of 2 rows), (32,), (3, 32))
    """

    _lanes: jax.Array
    _layout: Layout = dataclasses.field(metadata={"static": True})
    # On a mesh each device holds one subtree, and `_lanes` ends with their roots.
    _subtrees: jax.Array | None = None
    _mesh: Mesh | None = dataclasses.field(default=None, metadata={"static": True})

    __setstate__ = restore_wide

    @property
    def root(self) -> jax.Array:
        """The commitment, as 32 uint8."""
        return from_lanes(self._lanes[..., 0, :])

    @property
    def nodes(self) -> jax.Array:
        """All 2 L - 1 digests as uint8, in a heap: the root first, and the L leaves last."""
        return from_lanes(self._lanes if self._mesh is None else _one_heap(self))

    def open(self, columns: FieldArray, leaves: Any) -> Opening:
        """Reveal some leaves.

        Args:
            columns: the table that was committed.
            leaves: their numbers, as integers of any shape. On a device, one that is out of range
                stands for the nearest leaf.

        Returns:
            Their rows and paths, for `verify`.

        Raises:
            ValueError: if the table has another length, or a number on the host is out of range.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> table = Goldilocks([[0, 1, 2, 3], [4, 5, 6, 7]])
            >>> commit(table).open(table, 0).values.to_numpy().tolist()
            [[0, 4], [2, 6]]
        """
        rows = self._layout.leaves * self._layout.rows_per_leaf
        if length_of("columns", columns) != rows:
            raise ValueError(f"this tree commits to {rows} rows, not to {columns.shape[-1]}")
        if self._lanes.ndim != 2:
            raise ValueError("this is a batch of trees: open them under vmap")
        leaves, layout = _leaf_numbers(leaves, self._layout), self._layout
        if self._mesh is None:
            return _open(self, columns, leaves)
        check_blocks(self._mesh, "columns", columns, rows)
        arrays = columns, self._subtrees, self._lanes, leaves
        return _open_by_blocks(self._mesh, *arrays, layout=layout)

    def __repr__(self) -> str:
        return f"MerkleTree({self._layout.leaves} leaves of {self._layout.rows_per_leaf} rows)"


def commit(
    columns: FieldArray,
    rows_per_leaf: int = 2,
    *,
    bit_reversed: bool = False,
    mesh: Mesh | None = None,
) -> MerkleTree:
    """The Keccak-256 Merkle tree of a table, whose leaves take its rows in bit-reversed order.

    Args:
        columns: shape (..., rows), with a power of two of rows. All other axes count as columns.
        rows_per_leaf: 1 or 2. Two rows of a leaf are the values at x and -x.
        bit_reversed: whether the rows are in that order already. The tree is the same.
        mesh: its devices each hold a block of the rows, and of the tree. Rows in natural order
            must be exchanged first.

    Returns:
        The tree, whose `root` is the commitment.

    Raises:
        ValueError: unless the rows are a power of two, from `rows_per_leaf` to 2**30.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> table = Goldilocks([[0, 1, 2, 3], [4, 5, 6, 7]])
        >>> tree = commit(table)
        >>> opening = tree.open(table, 1)
        >>> opening.values.to_numpy().tolist()
        [[1, 5], [3, 7]]
        >>> opening.path.shape
        (1, 32)

    References:
        R. C. Merkle, A digital signature based on a conventional encryption function, CRYPTO 1987.
    """
    layout = checked_layout(length_of("columns", columns), rows_per_leaf, bit_reversed)
    if mesh is None:
        return _commit(columns, layout)
    check_blocks(mesh, "columns", columns, columns.shape[-1])
    top, subtrees = _commit_by_blocks(mesh, columns, layout=layout)
    return MerkleTree(top, layout, subtrees, mesh)


def leaf_rows(leaves: Any, rows: int, rows_per_leaf: int = 2) -> jax.Array:
    """Which rows of a table some leaves hold.

    Args:
        leaves: their numbers, as integers of any shape.
        rows: of the table, a power of two.
        rows_per_leaf: as for `commit`.

    Returns:
        The rows' numbers in natural order, as int32 along a new last axis.

    Raises:
        ValueError: if `rows` is no power of two, or a number on the host is out of range.

    Examples:
        >>> leaf_rows([0, 1, 2, 3], rows=8).tolist()
        [[0, 4], [2, 6], [1, 5], [3, 7]]
    """
    require_x64("jaxalg.stark")
    layout = checked_layout(power_of_two("rows", rows), rows_per_leaf)
    return _rows(_leaf_numbers(leaves, layout), layout)


def checked_layout(rows: int, rows_per_leaf: int, bit_reversed: bool = False) -> Layout:
    rows_per_leaf = static_int("rows_per_leaf", rows_per_leaf, 1, 2)
    if rows < rows_per_leaf:
        raise ValueError(
            "a table of one row needs rows_per_leaf=1: padding would let tables collide"
        )
    if rows > MAX_ROWS:
        raise ValueError(f"a tree takes at most 2**30 rows, not {rows}")
    return Layout(rows // rows_per_leaf, rows_per_leaf, bool(bit_reversed))


def _leaf_numbers(leaves: Any, layout: Layout) -> jax.Array:
    """On the device, a number that is out of range stands for the nearest leaf."""
    leaves = integers("leaves", leaves)
    if isinstance(leaves, np.ndarray) and ((leaves < 0) | (leaves >= layout.leaves)).any():
        raise ValueError(f"leaves must be from 0 to {layout.leaves - 1}")
    return jnp.clip(jnp.asarray(leaves).astype(jnp.int64), 0, layout.leaves - 1).astype(jnp.int32)


def _as_table(columns: FieldArray) -> FieldArray:
    return columns.reshape(math.prod(columns.shape[:-1]), columns.shape[-1])


@jit("layout")
def _commit(columns: FieldArray, layout: Layout) -> MerkleTree:
    planes = planes_of("columns", _as_table(columns))
    portable = functools.partial(on_own_shard, functools.partial(by_chunks, layout=layout))
    kernel = functools.partial(tree_gpu.by_threads, layout=layout)
    lanes = choose(portable, kernel, planes) if columns.size else portable(planes)
    return MerkleTree(lanes, layout)


@on_mesh((1,), (None, 0))
def _commit_by_blocks(peers: Peers, block: FieldArray, layout: Layout) -> tuple[jax.Array, ...]:
    count = peers.count

    def rows_of_own_leaves(x: jax.Array) -> jax.Array:
        """They are every count-th row, from the device's number with its bits reversed."""
        classes = reversed_order(x.reshape(len(x), x.shape[1] // count, count))
        return peers.exchanged(classes, split=2, join=1)[..., 0]

    def hash_parents(_: jax.Array, top: jax.Array) -> jax.Array:
        """Each turn makes one more level right."""
        children = from_lanes(top[1:].reshape(count - 1, 2 * DIGEST))
        return top.at[: count - 1].set(to_lanes(keccak256(children)))

    block = block if layout.bit_reversed else jax.tree.map(rows_of_own_leaves, block)
    subtree = _commit(block, layout._replace(leaves=layout.leaves // count))._lanes
    top = jnp.pad(peers.joined(subtree[:1]), [(count - 1, 0), (0, 0)])
    return loop(count.bit_length() - 1, hash_parents, top), subtree[None]


@jit()
def _one_heap(tree: MerkleTree) -> jax.Array:
    assert tree._subtrees is not None
    depths = range(1, tree._subtrees.shape[-2].bit_length())
    levels = [tree._subtrees[..., 2**k - 1 : 2 ** (k + 1) - 1, :] for k in depths]
    return jnp.concatenate([tree._lanes, *(lax.collapse(x, -3, -1) for x in levels)], -2)


@jit("layout")
def _rows(leaves: jax.Array, layout: Layout) -> jax.Array:
    return jnp.stack([layout.row(layout.swap(leaves), k) for k in range(layout.rows_per_leaf)], -1)


@jit()
def _open(tree: MerkleTree, columns: FieldArray, leaves: jax.Array) -> Opening:
    rows = _rows(leaves, tree._layout)
    values = jax.tree.map(lambda x: jnp.moveaxis(x[:, rows], 0, -1), _as_table(columns))
    return Opening(values, from_lanes(_path(tree._lanes, leaves)))


@on_mesh((1, 0, None, None), None)
def _open_by_blocks(
    peers: Peers, block: FieldArray, subtree: jax.Array, top: jax.Array, leaves: Any, layout: Layout
) -> Opening:
    rows = _rows(leaves, layout)
    values = jax.tree.map(lambda x: jnp.moveaxis(peers.take(x, rows, 1), 0, -1), block)
    holders, places = jnp.divmod(leaves, layout.leaves // peers.count)
    is_own = (holders == peers.index)[..., None, None]
    lower = peers.total(jnp.where(is_own, _path(subtree[0], places), 0))
    return Opening(values, from_lanes(jnp.concatenate([lower, _path(top, holders)], -2)))


def _path(heap: jax.Array, leaves: jax.Array) -> jax.Array:
    # Counted from one, the parent of node i is i >> 1, and its sibling is i ^ 1.
    first, depth = (len(heap) + 1) // 2, len(heap).bit_length() - 1
    heights = lax.broadcasted_iota(jnp.int32, (*leaves.shape, depth), leaves.ndim)
    ancestors = (first + leaves[..., None]) >> heights
    return heap[(ancestors ^ 1) - 1]
