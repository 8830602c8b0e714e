"""Merkle commitments to tables, and the tree that users hold."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh

from jaxalg._backend import Peers, jit, loop, on_mesh
from jaxalg._checks import integers, require_x64
from jaxalg._types import Integer
from jaxalg._values import Record, restore_wide
from jaxalg.stark._blocks import check_blocks
from jaxalg.stark._commit.layout import TreeLayout, checked_layout
from jaxalg.stark._commit.opening import Tables, as_matrix, open_by_blocks, open_leaves, prune
from jaxalg.stark._commit.tree import hash_leaves, hash_levels, with_lower_leaves
from jaxalg.stark._field import (
    Field,
    FieldArray,
    base_columns,
    base_of,
    from_words,
    is_big_endian,
    planes_of,
)
from jaxalg.stark._hash.keccak import Keccak
from jaxalg.stark._hash.poseidon2 import chosen_hash
from jaxalg.stark._hash.sponge import parents_of
from jaxalg.stark._poly.domain import length_of, power_of_two, reversed_order
from jaxalg.stark._types import AnyFieldArray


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
    _layout: TreeLayout = dataclasses.field(metadata={"static": True})
    # On a mesh each device holds one subtree, and `_lanes` ends with their roots.
    _subtrees: jax.Array | None = None
    _mesh: Mesh | None = dataclasses.field(default=None, metadata={"static": True})

    __setstate__ = restore_wide

    @property
    def root(self) -> jax.Array:
        """The commitment, as 32 uint8, or more for a `Poseidon2` that is wider than the default."""
        return from_words(self._lanes[..., 0, :])

    @property
    def cap(self) -> jax.Array:
        """The level that paths end under, as uint8 of shape (cap, 32)."""
        cap = self._layout.cap
        if 2 * cap - 1 > self._lanes.shape[-2]:
            return self.nodes[..., cap - 1 : 2 * cap - 1, :]
        return from_words(self._lanes[..., cap - 1 : 2 * cap - 1, :])

    @property
    def nodes(self) -> jax.Array:
        """All 2 L - 1 digests as uint8, in a heap: the root first, and the L leaves last."""
        return from_words(self._lanes if self._mesh is None else _one_heap(self))

    def open(self, columns: Tables, leaves: Integer, *, pruned: bool = False) -> Any:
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
            ValueError: if the table has another length or field, or a number on the host is out of
                range.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> table = Goldilocks([[0, 1, 2, 3], [4, 5, 6, 7]])
            >>> commit(table).open(table, 0).values.to_numpy().tolist()
            [[0, 4], [2, 6]]
        """
        rows = [self._layout.rows_per_leaf * x for x in (self._layout.leaves, *self._layout.lower)]
        if (heights := _heights(columns)) != rows:
            own, given = (" and ".join(map(str, x)) for x in (rows, heights))
            raise ValueError(f"this tree commits to {own} rows, not to {given}")
        base_of(Field(self._layout.hash.base), *as_tables(columns))
        if self._lanes.ndim != 2:
            raise ValueError("this is a batch of trees: open them under vmap")
        leaves, layout = _leaf_numbers(leaves, self._layout), self._layout
        if pruned and leaves.ndim != 1:
            raise ValueError(f"to be pruned, leaves must have one axis, not shape {leaves.shape}")
        columns = columns if isinstance(columns, FieldArray) else tuple(columns)
        if self._mesh is None:
            opening = open_leaves(self._lanes, columns, leaves, layout)
        else:
            _check_mesh(self._mesh, columns, layout)
            arrays = columns, self._subtrees, self._lanes, leaves
            opening = open_by_blocks(self._mesh, *arrays, layout=layout)
        return prune(opening, leaves, layout) if pruned else opening

    def __repr__(self) -> str:
        return f"MerkleTree({self._layout.leaves} leaves of {self._layout.rows_per_leaf} rows)"


def commit(
    columns: Tables,
    rows_per_leaf: int = 2,
    *,
    hash: Any = "keccak",
    byte_order: str = "big",
    cap: int = 1,
    bit_reversed: bool = False,
    mesh: Mesh | None = None,
) -> MerkleTree:
    """The Merkle tree of a table, whose leaves take its rows in bit-reversed order.

    Args:
        columns: shape (..., rows), with a power of two of rows. All other axes count as columns.
            In a list of such tables, those of one height stand side by side. Lower ones join the
            tree at the level that has a node for each of their leaves.
        rows_per_leaf: a power of two. Two rows of a leaf are the values at x and -x.
        hash: "keccak", "poseidon2" for Plonky3's instance over the field, "poseidon2-wide" for
            that with leaves by a width of 24, or a `Poseidon2`.
        byte_order: in which Keccak takes elements, "big" or "little".
        cap: a power of two. Paths end under the level of so many nodes, or at the leaves if those
            are fewer.
        bit_reversed: whether the rows are in that order already. The tree is the same.
        mesh: its devices each hold a block of the rows, and of the tree. Rows in natural order
            must be exchanged first.

    Returns:
        The tree, whose `root` or `cap` is the commitment.

    Raises:
        ValueError: unless the rows are a power of two, from `rows_per_leaf` to 2**30; or if a lower
            table would join above the cap.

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
    heights, keccak = (
        _heights(columns),
        Keccak(base_of(*as_tables(columns)), is_big_endian(byte_order)),
    )
    layout = checked_layout(heights, rows_per_leaf, cap)
    layout = layout._replace(bit_reversed=bool(bit_reversed), hash=chosen_hash(hash, keccak))
    if mesh is None:
        return _commit(columns, layout)
    _check_mesh(mesh, columns, layout)
    top, subtrees = _commit_by_blocks(mesh, columns, layout=layout)
    return MerkleTree(top, layout, subtrees, mesh)


def leaf_rows(leaves: Integer, rows: int, rows_per_leaf: int = 2) -> jax.Array:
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
    layout = checked_layout([power_of_two("rows", rows)], rows_per_leaf)
    return _rows(_leaf_numbers(leaves, layout), layout)


def as_tables(columns: Any) -> Sequence[AnyFieldArray]:
    is_several = isinstance(columns, list | tuple) and len(columns) > 0
    return columns if is_several else [columns]


def _heights(columns: Tables) -> list[int]:
    return sorted({length_of("columns", x) for x in as_tables(columns)}, reverse=True)


def _check_mesh(mesh: Mesh, columns: Tables, layout: TreeLayout) -> None:
    for table in as_tables(columns):
        check_blocks(mesh, "columns", table, table.shape[-1])
    if (leaves := min((layout.leaves, *layout.lower))) < mesh.size:
        raise ValueError(f"{leaves} leaves are too few for {mesh.size} devices")


def _leaf_numbers(leaves: Integer, layout: TreeLayout) -> jax.Array:
    """On the device, a number that is out of range stands for the nearest leaf."""
    leaves = integers("leaves", leaves)
    if isinstance(leaves, np.ndarray) and ((leaves < 0) | (leaves >= layout.leaves)).any():
        raise ValueError(f"leaves must be from 0 to {layout.leaves - 1}")
    return jnp.clip(jnp.asarray(leaves).astype(jnp.int64), 0, layout.leaves - 1).astype(jnp.int32)


@jit("layout")
def _commit(columns: Tables, layout: TreeLayout) -> MerkleTree:
    nodes = None
    for height in _heights(columns):
        first, *others = tables = [x for x in as_tables(columns) if x.shape[-1] == height]
        side_by_side = (jnp.concatenate(list(map(base_columns, tables))),) if others else None
        own = layout.of_table(height)
        heap = hash_leaves(side_by_side or planes_of(as_matrix(first)), own, own.whole())
        if nodes is None:
            nodes = hash_levels(heap, own, own.whole())
        else:
            nodes = with_lower_leaves(nodes, heap, own.leaves, layout.of_table(2 * height))
    assert nodes is not None
    return MerkleTree(nodes, layout)


@on_mesh((1,), (None, 0))
def _commit_by_blocks(peers: Peers, block: Tables, layout: TreeLayout) -> tuple[jax.Array, ...]:
    count = peers.count

    def rows_of_own_leaves(x: jax.Array) -> jax.Array:
        """They are every count-th row, from the device's number with its bits reversed."""
        classes = reversed_order(x.reshape(len(x), x.shape[1] // count, count))
        return peers.exchanged(classes, split=2, join=1)[..., 0]

    def hash_parents(_: jax.Array, top: jax.Array) -> jax.Array:
        """Each turn makes one more level right."""
        return top.at[: count - 1].set(parents_of(layout.hash, top[1::2], top[2::2]))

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
def _rows(leaves: jax.Array, layout: TreeLayout) -> jax.Array:
    return layout.rows_of(leaves)
