"""Merkle commitments to tables, their openings, and verification."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh

from jaxalg._backend import Peers, choose, jit, loop, on_mesh, on_own_shard
from jaxalg._checks import integers, require_x64
from jaxalg._values import Record, restore_wide
from jaxalg.stark._blocks import check_blocks
from jaxalg.stark._commit import tree_gpu
from jaxalg.stark._commit.pruning import PrunedOpening, needed_nodes
from jaxalg.stark._commit.tree import Extent, Layout, by_chunks
from jaxalg.stark._field import FieldArray, base_columns, is_big_endian, planes_of, wrap_base
from jaxalg.stark._field.arithmetic import Planes
from jaxalg.stark._hash.keccak import from_lanes, keccak256, to_lanes
from jaxalg.stark._hash.permutation import DIGEST
from jaxalg.stark._poly.domain import length_of, power_of_two, reversed_order

MAX_ROWS = 2**30  # nodes are numbered in int32

Tables = FieldArray | Sequence[FieldArray]


class Opening(NamedTuple):
    """Leaves of a table, with what ties them to its root.

    Attributes:
        values: each leaf's rows, of shape (..., rows_per_leaf, width). For several tables, a tuple.
        path: the siblings from the leaf up to the cap, as uint8 of shape (..., depth, 32).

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
    def cap(self) -> jax.Array:
        """The level that paths end under, as uint8 of shape (cap, 32)."""
        cap = self._layout.cap
        if 2 * cap - 1 > self._lanes.shape[-2]:
            return self.nodes[..., cap - 1 : 2 * cap - 1, :]
        return from_lanes(self._lanes[..., cap - 1 : 2 * cap - 1, :])

    @property
    def nodes(self) -> jax.Array:
        """All 2 L - 1 digests as uint8, in a heap: the root first, and the L leaves last."""
        return from_lanes(self._lanes if self._mesh is None else _one_heap(self))

    def open(self, columns: Tables, leaves: Any, *, pruned: bool = False) -> Any:
        """Reveal some leaves.

        Args:
            columns: what was committed.
            leaves: their numbers, as integers of any shape. On a device, one that is out of range
                stands for the nearest leaf.
            pruned: sends each digest once, and none that the verifier can compute. The leaves must
                then lie along one axis.

        Returns:
            An `Opening` or a `PrunedOpening`, for `verify`.

        Raises:
            ValueError: if the table has another length, or a number on the host is out of range.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> table = Goldilocks([[0, 1, 2, 3], [4, 5, 6, 7]])
            >>> commit(table).open(table, 0).values.to_numpy().tolist()
            [[0, 4], [2, 6]]
        """
        rows = self._layout.leaves * self._layout.rows_per_leaf
        if (height := _height(columns)) != rows:
            raise ValueError(f"this tree commits to {rows} rows, not to {height}")
        if self._lanes.ndim != 2:
            raise ValueError("this is a batch of trees: open them under vmap")
        leaves, layout = _leaf_numbers(leaves, self._layout), self._layout
        if pruned and leaves.ndim != 1:
            raise ValueError(f"to be pruned, leaves must have one axis, not shape {leaves.shape}")
        columns = columns if isinstance(columns, FieldArray) else tuple(columns)
        if self._mesh is None:
            opening = _open(self, columns, leaves)
        else:
            _check_mesh(self._mesh, columns, layout)
            arrays = columns, self._subtrees, self._lanes, leaves
            opening = _open_by_blocks(self._mesh, *arrays, layout=layout)
        return _pruned(opening, leaves, layout) if pruned else opening

    def __repr__(self) -> str:
        return f"MerkleTree({self._layout.leaves} leaves of {self._layout.rows_per_leaf} rows)"


def commit(
    columns: Tables,
    rows_per_leaf: int = 2,
    *,
    byte_order: str = "big",
    cap: int = 1,
    bit_reversed: bool = False,
    mesh: Mesh | None = None,
) -> MerkleTree:
    """The Keccak-256 Merkle tree of a table, whose leaves take its rows in bit-reversed order.

    Args:
        columns: shape (..., rows), with a power of two of rows. All other axes count as columns.
            A list of such tables, all of one height, stands for them side by side.
        rows_per_leaf: a power of two. Two rows of a leaf are the values at x and -x.
        byte_order: in which elements are hashed, "big" or "little".
        cap: a power of two. Paths end under the level of so many nodes, or at the leaves if those
            are fewer.
        bit_reversed: whether the rows are in that order already. The tree is the same.
        mesh: its devices each hold a block of the rows, and of the tree. Rows in natural order
            must be exchanged first.

    Returns:
        The tree, whose `root` or `cap` is the commitment.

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
    layout = checked_layout(_height(columns), rows_per_leaf, bit_reversed, byte_order, cap)
    if mesh is None:
        return _commit(columns, layout)
    _check_mesh(mesh, columns, layout)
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


def checked_layout(
    rows: int, rows_per_leaf: int, bit_reversed: bool = False, byte_order: str = "big", cap: int = 1
) -> Layout:
    rows_per_leaf = power_of_two("rows_per_leaf", rows_per_leaf)
    if rows < rows_per_leaf:
        raise ValueError(
            f"this table needs rows_per_leaf={rows} or less: padding would let tables collide"
        )
    if rows > MAX_ROWS:
        raise ValueError(f"a tree takes at most 2**30 rows, not {rows}")
    leaves = rows // rows_per_leaf
    cap = min(power_of_two("cap", cap), leaves)
    return Layout(leaves, rows_per_leaf, bool(bit_reversed), is_big_endian(byte_order), cap)


def as_tables(columns: Any) -> Sequence[Any]:
    is_several = isinstance(columns, list | tuple) and len(columns) > 0
    return columns if is_several else [columns]


def _height(columns: Tables) -> int:
    height, *others = sorted({length_of("columns", x) for x in as_tables(columns)})
    if others:
        raise ValueError(f"the tables of a tree must have one height, not {height} and {others[0]}")
    return height


def _check_mesh(mesh: Mesh, columns: Tables, layout: Layout) -> None:
    for table in as_tables(columns):
        check_blocks(mesh, "columns", table, table.shape[-1])
    if layout.leaves < mesh.size:
        raise ValueError(f"{layout.leaves} leaves are too few for {mesh.size} devices")


def _leaf_numbers(leaves: Any, layout: Layout) -> jax.Array:
    """On the device, a number that is out of range stands for the nearest leaf."""
    leaves = integers("leaves", leaves)
    if isinstance(leaves, np.ndarray) and ((leaves < 0) | (leaves >= layout.leaves)).any():
        raise ValueError(f"leaves must be from 0 to {layout.leaves - 1}")
    return jnp.clip(jnp.asarray(leaves).astype(jnp.int64), 0, layout.leaves - 1).astype(jnp.int32)


def _as_table(x: Any) -> Any:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _side_by_side(columns: Tables) -> FieldArray:
    first, *others = tables = as_tables(columns)
    return (
        wrap_base(jnp.concatenate(list(map(base_columns, tables)))) if others else _as_table(first)
    )


def hash_tree(
    planes: Planes, layout: Layout, extent: Extent, nodes: jax.Array | None = None
) -> jax.Array:
    """See `tree.by_chunks`."""
    arrays = planes, Extent(*map(jnp.int32, extent)), nodes
    portable = functools.partial(on_own_shard, functools.partial(by_chunks, layout=layout))
    kernel = functools.partial(tree_gpu.by_threads, layout=layout)
    return choose(portable, kernel, *arrays) if planes[0].size else portable(*arrays)


@jit("layout")
def _commit(columns: Tables, layout: Layout) -> MerkleTree:
    planes = planes_of("columns", _side_by_side(columns))
    return MerkleTree(hash_tree(planes, layout, layout.whole()), layout)


@on_mesh((1,), (None, 0))
def _commit_by_blocks(peers: Peers, block: Tables, layout: Layout) -> tuple[jax.Array, ...]:
    count = peers.count

    def rows_of_own_leaves(x: jax.Array) -> jax.Array:
        """They are every count-th row, from the device's number with its bits reversed."""
        classes = reversed_order(x.reshape(len(x), x.shape[1] // count, count))
        return peers.exchanged(classes, split=2, join=1)[..., 0]

    def hash_parents(_: jax.Array, top: jax.Array) -> jax.Array:
        """Each turn makes one more level right."""
        children = from_lanes(top[1:].reshape(count - 1, 2 * DIGEST))
        return top.at[: count - 1].set(to_lanes(keccak256(children)))

    block = _side_by_side(block)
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
    return layout.rows_of(leaves)


@jit()
def _open(tree: MerkleTree, columns: Tables, leaves: jax.Array) -> Opening:
    rows = _rows(leaves, tree._layout)
    values = jax.tree.map(lambda x: jnp.moveaxis(_as_table(x)[:, rows], 0, -1), columns)
    return Opening(values, _up_to_cap(_path(tree._lanes, leaves), tree._layout))


@on_mesh((1, 0, None, None), None)
def _open_by_blocks(
    peers: Peers, block: FieldArray, subtree: jax.Array, top: jax.Array, leaves: Any, layout: Layout
) -> Opening:
    rows = _rows(leaves, layout)
    values = jax.tree.map(lambda x: jnp.moveaxis(peers.take(x, rows, 1), 0, -1), block)
    holders, places = jnp.divmod(leaves, layout.leaves // peers.count)
    is_own = (holders == peers.index)[..., None, None]
    lower = peers.total(jnp.where(is_own, _path(subtree[0], places), 0))
    return Opening(values, _up_to_cap(jnp.concatenate([lower, _path(top, holders)], -2), layout))


def _up_to_cap(path: jax.Array, layout: Layout) -> jax.Array:
    return from_lanes(path[..., : layout.depth, :])


@jit("layout")
def _pruned(opening: Opening, leaves: jax.Array, layout: Layout) -> PrunedOpening:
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
