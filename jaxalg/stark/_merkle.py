"""Merkle commitments to tables, their openings, and verification."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import choose, jit, on_own_shard, vary_like
from jaxalg._checks import broadcast_batches, integers, require_type, require_x64, static_int
from jaxalg.stark import _tree, _tree_gpu
from jaxalg.stark._domain import length_of, power_of_two
from jaxalg.stark._field import FieldArray, planes_of, require_field
from jaxalg.stark._keccak import as_bytes, from_lanes, keccak256
from jaxalg.stark._tree import Layout

MOST_ROWS = 2**30  # nodes are numbered in int32


class Opening(NamedTuple):
    """Leaves of a table, with what ties them to its root.

    Attributes:
        values: each leaf's rows, of shape (..., rows_per_leaf, width).
        path: the siblings from the leaf upwards, as uint8 of shape (..., depth, 32).
    """

    values: Any
    path: jax.Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MerkleTree:
    """What `commit` gives. It holds the digests, and not the table."""

    _lanes: jax.Array
    _layout: Layout = dataclasses.field(metadata={"static": True})

    @property
    def root(self) -> jax.Array:
        """The commitment, as 32 uint8."""
        return from_lanes(self._lanes[..., 0, :])

    @property
    def nodes(self) -> jax.Array:
        """All 2 L - 1 digests as uint8, in a heap: the root first, and the L leaves last."""
        return from_lanes(self._lanes)

    def open(self, columns: FieldArray, leaves: Any) -> Opening:
        """Open leaves, given as integers of any shape, of the `columns` that were committed."""
        rows = self._layout.leaves * self._layout.rows_per_leaf
        if length_of("columns", columns) != rows:
            raise ValueError(f"this tree commits to {rows} rows, not to {columns.shape[-1]}")
        if self._lanes.ndim != 2:
            raise ValueError("this is a batch of trees: open them under vmap")
        return _open(self, columns, _leaf_numbers(leaves, self._layout))

    def __repr__(self) -> str:
        return f"MerkleTree({self._layout.leaves} leaves of {self._layout.rows_per_leaf} rows)"


def commit(
    columns: FieldArray, rows_per_leaf: int = 2, *, bit_reversed: bool = False
) -> MerkleTree:
    """The Keccak-256 Merkle tree of a table, whose leaves take its rows in bit-reversed order.

    Args:
        columns: shape (..., rows), with a power of two of rows. All other axes count as columns.
        rows_per_leaf: 1 or 2. Two rows of a leaf are the values at x and -x.
        bit_reversed: whether the rows are in that order already. The tree is the same.

    >>> from jaxalg.stark import Goldilocks
    >>> table = Goldilocks([[0, 1, 2, 3], [4, 5, 6, 7]])
    >>> tree = commit(table)
    >>> opening = tree.open(table, 1)
    >>> opening.values.to_numpy().tolist()
    [[1, 5], [3, 7]]
    >>> bool(verify(tree.root, 1, opening, rows=4))
    True
    """
    return _commit(columns, _layout(length_of("columns", columns), rows_per_leaf, bit_reversed))


def verify(root: Any, leaves: Any, opening: Opening, rows: int) -> jax.Array:
    """Whether each of the `leaves` holds the opened values, in a table of `rows` rows.

    `rows` must come from the verifier, since it fixes the length of a path: a leaf of 64 bytes
    hashes like a node. A leaf number that is out of range gives False.
    """
    require_type("opening", opening, Opening, "make one with tree.open or Opening(values, path)")
    require_field("opening.values", opening.values)
    root, path = as_bytes("root", root), as_bytes("opening.path", opening.path)
    if opening.values.ndim < 2:
        raise ValueError("opening.values must have shape (..., rows_per_leaf, width)")
    *batch, rows_per_leaf, _ = opening.values.shape
    depth = _layout(power_of_two("rows", rows), rows_per_leaf).leaves.bit_length() - 1
    if root.shape != (32,):
        raise ValueError(f"root must be 32 bytes, not of shape {root.shape}")
    if path.shape != (*batch, depth, 32):
        raise ValueError(
            f"for {rows} rows, opening.path must have shape {(*batch, depth, 32)}, not {path.shape}"
        )
    leaves = integers("leaves", leaves)
    leaves = np.array(np.clip(leaves, -1, rows), np.int64) if leaves.dtype == object else leaves
    if broadcast_batches(leaves=leaves.shape, opening=tuple(batch)) != tuple(batch):
        raise ValueError(f"leaves has shape {leaves.shape}, but {tuple(batch)} were opened")
    return _verify(root, leaves, opening.values, path)


def leaf_rows(leaves: Any, rows: int, rows_per_leaf: int = 2) -> jax.Array:
    """The rows that leaves hold, in natural order, along a new last axis.

    >>> leaf_rows([0, 1, 2, 3], rows=8).tolist()
    [[0, 4], [2, 6], [1, 5], [3, 7]]
    """
    require_x64("jaxalg.stark")
    layout = _layout(power_of_two("rows", rows), rows_per_leaf)
    return _rows(_leaf_numbers(leaves, layout), layout)


def _layout(rows: int, rows_per_leaf: int, bit_reversed: bool = False) -> Layout:
    rows_per_leaf = static_int("rows_per_leaf", rows_per_leaf, 1, 2)
    if rows < rows_per_leaf:
        raise ValueError(
            "a table of one row needs rows_per_leaf=1: padding would let tables collide"
        )
    if rows > MOST_ROWS:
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
    portable = functools.partial(on_own_shard, functools.partial(_tree.by_chunks, layout=layout))
    kernel = functools.partial(_tree_gpu.by_threads, layout=layout)
    return MerkleTree(
        choose(portable, kernel, planes) if columns.size else portable(planes), layout
    )


@jit("layout")
def _rows(leaves: jax.Array, layout: Layout) -> jax.Array:
    return jnp.stack([layout.row(layout.swap(leaves), k) for k in range(layout.rows_per_leaf)], -1)


@jit()
def _open(tree: MerkleTree, columns: FieldArray, leaves: jax.Array) -> Opening:
    layout, rows = tree._layout, _rows(leaves, tree._layout)
    values = jax.tree.map(lambda x: jnp.moveaxis(x[:, rows], 0, -1), _as_table(columns))
    # Counted from one, the parent of node i is i >> 1, and its sibling is i ^ 1.
    shape = (*leaves.shape, layout.leaves.bit_length() - 1)
    ancestors = layout.leaves + leaves[..., None] >> lax.broadcasted_iota(
        jnp.int32, shape, leaves.ndim
    )
    return Opening(values, from_lanes(tree._lanes[(ancestors ^ 1) - 1]))


@jit()
def _verify(root: Any, leaves: Any, values: FieldArray, path: Any) -> jax.Array:
    def climb(state: tuple[jax.Array, jax.Array], sibling: jax.Array) -> tuple[Any, None]:
        digest, place = state
        orders = (jnp.concatenate(pair, -1) for pair in ((sibling, digest), (digest, sibling)))
        return (keccak256(jnp.where(place[..., None] & 1 == 1, *orders)), place >> 1), None

    batch = path.shape[:-2]
    leaf = keccak256(lax.collapse(values.to_bytes(), len(batch)))
    start = vary_like(
        (leaf, jnp.broadcast_to(leaves.astype(jnp.int64), batch)), (leaf, leaves, path)
    )
    (digest, place), _ = lax.scan(climb, start, jnp.moveaxis(path, -2, 0))
    return (digest == jnp.broadcast_to(root, digest.shape)).all(axis=-1) & (place == 0)
