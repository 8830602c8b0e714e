"""The verifier's check of an opening."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg._checks import broadcast_batches, integers, owned, require_type, static_int
from jaxalg._types import Array, Carry, Integer
from jaxalg.stark._commit.layout import checked_layout
from jaxalg.stark._commit.merkle import as_tables
from jaxalg.stark._commit.opening import Opening
from jaxalg.stark._commit.pruning import Joins, PrunedOpening, climbed, leads_to_cap
from jaxalg.stark._field import (
    FieldArray,
    as_bytes,
    base_of,
    is_big_endian,
    named_field,
    require_field,
    to_words,
)
from jaxalg.stark._hash.keccak import Keccak
from jaxalg.stark._hash.poseidon2 import chosen_hash
from jaxalg.stark._hash.sponge import Hash, digests_of
from jaxalg.stark._poly.domain import power_of_two
from jaxalg.stark._types import FieldName


def verify(
    root: Any,
    leaves: Integer,
    opening: Opening | PrunedOpening,
    rows: int | Sequence[int],
    *,
    rows_per_leaf: int,
    columns: int | Sequence[int],
    field: FieldName,
    hash: Any = "keccak",
    byte_order: str = "big",
) -> jax.Array:
    """Check an opening against a commitment.

    The hashes do not record the table's shape or its field, so the verifier states them.

    Args:
        root: the commitment, as 32 bytes, or a cap of shape (cap, 32).
        leaves: the numbers of the leaves that were asked for.
        opening: what the prover answered.
        rows: of the table. For tables of different heights, a number for each.
        rows_per_leaf: as for `commit`.
        columns: how many the table has. For several tables, a number for each.
        field: theirs, such as `Goldilocks` or `Ext3`. Any array over a field names it too, as it
            must for an `Ext4` or another cubic. For several tables, one for each.
        hash: as for `commit`.
        byte_order: as for `commit`.

    Returns:
        For each leaf, whether it holds the opened values. One that is out of range gives False.
        A pruned opening holds for all its leaves or for none.

    Raises:
        ValueError: if the shapes of the root, the values or the paths do not fit, or the values lie
            in another field.

    Examples:
        >>> from jaxalg.stark import Goldilocks, commit
        >>> table = Goldilocks([[0, 1, 2, 3], [4, 5, 6, 7]])
        >>> tree = commit(table)
        >>> shape = {"rows": 4, "rows_per_leaf": 2, "columns": 2, "field": Goldilocks}
        >>> [bool(verify(tree.root, leaf, tree.open(table, 1), **shape)) for leaf in (0, 1)]
        [False, True]
    """
    if not isinstance(opening, PrunedOpening):
        require_type(
            "opening", opening, Opening, "make one with tree.open or Opening(values, path)"
        )
    tables = as_tables(opening.values)
    for values in tables:
        require_field("opening.values", values)
        if values.ndim < 2 or values.shape[:-1] != tables[0].shape[:-1]:
            raise ValueError("opening.values must have shape (..., rows_per_leaf, width)")
    _check_leaf(tables, rows_per_leaf, columns, field)
    root, (*batch, rows_per_leaf, _) = as_bytes("root", root), tables[0].shape
    hash = chosen_hash(hash, Keccak(base_of(*tables), is_big_endian(byte_order)))
    if root.shape[-1] != (size := hash.digest_bytes) or root.ndim > 2:
        raise ValueError(
            f"root must be {size} bytes, or a cap of such rows, not of shape {root.shape}"
        )
    heights = [power_of_two("rows", x) for x in as_tables(rows)]
    heights = heights * len(tables) if len(heights) == 1 else heights
    if len(heights) != len(tables):
        raise ValueError(f"rows has {len(heights)} numbers, for {len(tables)} tables")
    cap, rows = to_words(root.reshape(-1, size), hash.base.dtype), max(heights)
    layout = checked_layout(sorted(set(heights), reverse=True), rows_per_leaf, len(cap))
    if len(cap) > layout.leaves:
        raise ValueError(f"a cap of {len(cap)} digests is too large for {layout.leaves} leaves")
    leaves = integers("leaves", leaves)
    leaves = np.array(np.clip(leaves, -1, rows), np.int64) if leaves.dtype == object else leaves
    if broadcast_batches(leaves=leaves.shape, opening=tuple(batch)) != tuple(batch):
        raise ValueError(f"leaves has shape {leaves.shape}, but {tuple(batch)} were opened")

    def checked(name: str, digests: Any, *shape: int) -> Any:
        if (digests := as_bytes(name, digests)).shape != shape:
            raise ValueError(
                f"for {rows} rows, {name} must have shape {shape}, not {digests.shape}"
            )
        return to_words(digests, hash.base.dtype)

    # The highest tables come before the first step of a path.
    depth, steps = layout.depth, [(rows // x).bit_length() - 2 for x in heights]
    groups = {k: [x for x, own in zip(tables, steps, strict=True) if own == k] for k in steps}
    (_, digests), *joins = ((k, _leaf_digests(hash, groups[k])) for k in sorted(groups))
    if isinstance(opening, Opening):
        path = checked("opening.path", opening.path, *batch, depth, size)
        return _verify(hash, cap, leaves, digests, joins, path)
    if len(batch) != 1:
        raise ValueError("a pruned opening has one axis of leaves: check a batch under vmap")
    siblings = checked("opening.siblings", opening.siblings, batch[0] * depth, size)
    leaves = jnp.broadcast_to(jnp.asarray(leaves).astype(jnp.int64), batch)
    in_range = ((leaves >= 0) & (leaves < layout.leaves)).all()
    holds = leads_to_cap(hash, digests, joins, leaves, depth, siblings, owned(opening.count), cap)
    return jnp.broadcast_to(holds & in_range, batch)


def _check_leaf(
    tables: Sequence[FieldArray], rows_per_leaf: Any, columns: Any, field: FieldName
) -> None:
    def for_each_table(describe: Any, stated: Any) -> Any:
        first, *others = map(describe, as_tables(stated))
        return (first, *others) if others else first

    width = functools.partial(static_int, "columns")
    stated = {
        "rows_per_leaf": static_int("rows_per_leaf", rows_per_leaf),
        "columns": for_each_table(width, columns),
        "field": for_each_table(_name_of, field),
    }
    opened = (
        tables[0].shape[-2],
        for_each_table(lambda x: x.shape[-1], tables),
        for_each_table(_name_of, tables),
    )
    for (name, expected), found in zip(stated.items(), opened, strict=True):
        if expected != found:
            raise ValueError(f"the verifier states {name}={expected}, but the opening has {found}")


def _name_of(field: FieldName) -> str:
    return str(named_field("field", field))


@jit("hash")
def _leaf_digests(hash: Hash, tables: Sequence[FieldArray]) -> jax.Array:
    """For values of shape (..., rows_per_leaf, width)."""
    rows = jnp.concatenate([lax.collapse(x.to_jax(), x.ndim - 1) for x in tables], axis=-1)
    *batch, count, width = rows.shape
    words = hash.word(rows).reshape(math.prod(batch), count * width).T
    return digests_of(hash, words, len(words)).reshape(*batch, hash.digest)


@jit("hash")
def _verify(
    hash: Hash, cap: Array, leaves: Integer, leaf: jax.Array, joins: Joins, path: Array
) -> jax.Array:
    def climb(state: tuple[jax.Array, jax.Array], level: Any) -> tuple[Carry, None]:
        (digest, place), (step, sibling) = state, level
        return (climbed(hash, digest, sibling, (place & 1) == 1, step, joins), place >> 1), None

    *batch, depth, _ = path.shape
    start = vary_like(
        (leaf, jnp.broadcast_to(leaves.astype(jnp.int64), batch)), (leaf, leaves, joins, path)
    )
    (digest, place), _ = lax.scan(climb, start, (jnp.arange(depth), jnp.moveaxis(path, -2, 0)))
    is_well_formed = (place >= 0) & (place < len(cap)) & hash.are_digests(path).all(axis=-1)
    return (digest == cap[place]).all(axis=-1) & is_well_formed
