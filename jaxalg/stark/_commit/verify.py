"""The verifier's check of an opening."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg._checks import broadcast_batches, integers, owned, require_type, static_int
from jaxalg.stark._commit.merkle import Opening, as_tables, checked_layout
from jaxalg.stark._commit.pruning import PrunedOpening, leads_to_cap
from jaxalg.stark._field import Ext3, FieldArray, Goldilocks, as_bytes, require_field
from jaxalg.stark._field.arithmetic import CUBIC
from jaxalg.stark._hash.keccak import keccak256
from jaxalg.stark._poly.domain import power_of_two


def verify(
    root: Any,
    leaves: Any,
    opening: Opening | PrunedOpening,
    rows: int,
    *,
    rows_per_leaf: int | None = None,
    columns: int | Sequence[int] | None = None,
    field: Any = None,
    byte_order: str = "big",
) -> jax.Array:
    """Check an opening against a commitment.

    The hashes do not record the table's shape, so the same bytes can be opened as other values. All
    four statements of the shape must come from the verifier, and never from a proof.

    Args:
        root: the commitment, as 32 bytes, or a cap of shape (cap, 32).
        leaves: the numbers of the leaves that were asked for.
        opening: what the prover answered.
        rows: of the table.
        rows_per_leaf: as for `commit`.
        columns: how many the table has. For several tables, a number for each.
        field: theirs: `Goldilocks`, `Ext3`, or for another cubic any array over that field.
            For several tables, one for each.
        byte_order: as for `commit`.

    Returns:
        For each leaf, whether it holds the opened values. One that is out of range gives False.
        A pruned opening holds for all its leaves or for none.

    Raises:
        ValueError: if the shapes of the root, the values or the paths do not fit, or the values lie
            in another field.

    Warns:
        UserWarning: if one of the last three is left out, and so is taken from the opening.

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
    if root.shape[-1] != 32 or root.ndim > 2:
        raise ValueError(f"root must be 32 bytes, or a cap of such rows, not of shape {root.shape}")
    cap, rows = root.reshape(-1, 32), power_of_two("rows", rows)
    layout = checked_layout(rows, rows_per_leaf, byte_order=byte_order, cap=len(cap))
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
        return digests

    depth, digests = layout.depth, leaf_digests(tables, byte_order)
    if isinstance(opening, Opening):
        return _verify(
            cap, leaves, digests, checked("opening.path", opening.path, *batch, depth, 32)
        )
    if len(batch) != 1:
        raise ValueError("a pruned opening has one axis of leaves: check a batch under vmap")
    siblings = checked("opening.siblings", opening.siblings, batch[0] * depth, 32)
    leaves = jnp.broadcast_to(jnp.asarray(leaves).astype(jnp.int64), batch)
    in_range = ((leaves >= 0) & (leaves < layout.leaves)).all()
    holds = leads_to_cap(digests, leaves, depth, siblings, owned(opening.count), cap)
    return jnp.broadcast_to(holds & in_range, batch)


def _check_leaf(tables: Sequence[FieldArray], rows_per_leaf: Any, columns: Any, field: Any) -> None:
    def for_each_table(describe: Any, stated: Any) -> Any:
        first, *others = map(describe, as_tables(stated))
        return (first, *others) if others else first

    width = functools.partial(static_int, "columns")
    stated = {
        "rows_per_leaf": None
        if rows_per_leaf is None
        else static_int("rows_per_leaf", rows_per_leaf),
        "columns": None if columns is None else for_each_table(width, columns),
        "field": None if field is None else for_each_table(_name_of, field),
    }
    opened = (
        tables[0].shape[-2],
        for_each_table(lambda x: x.shape[-1], tables),
        for_each_table(_name_of, tables),
    )
    for (name, expected), found in zip(stated.items(), opened, strict=True):
        if expected not in (None, found):
            raise ValueError(f"the verifier states {name}={expected}, but the opening has {found}")
    if trusted := [name for name, expected in stated.items() if expected is None]:
        warnings.warn(
            f"verify trusts the opening for {' and '.join(trusted)}, so a prover can pass off "
            "values that are not in the table: state each as an argument",
            stacklevel=3,
        )


def _name_of(field: Any) -> str:
    if field is Goldilocks or isinstance(field, Goldilocks):
        return "Goldilocks"
    if field is Ext3 or isinstance(field, Ext3):
        return f"Ext3 with the cubic {CUBIC if field is Ext3 else field.cubic}"
    raise TypeError(f"field must be Goldilocks, Ext3, or an array over one, not {field!r}")


@jit("byte_order")
def leaf_digests(tables: Sequence[FieldArray], byte_order: str) -> jax.Array:
    """For values of shape (..., rows_per_leaf, width)."""
    rows = [lax.collapse(x.to_bytes(byte_order), x.ndim - 1) for x in tables]
    return keccak256(lax.collapse(jnp.concatenate(rows, axis=-1), tables[0].ndim - 2))


@jit()
def _verify(cap: Any, leaves: Any, leaf: jax.Array, path: Any) -> jax.Array:
    def climb(state: tuple[jax.Array, jax.Array], sibling: jax.Array) -> tuple[Any, None]:
        digest, place = state
        orders = (jnp.concatenate(pair, -1) for pair in ((sibling, digest), (digest, sibling)))
        is_right_child = (place[..., None] & 1) == 1
        return (keccak256(jnp.where(is_right_child, *orders)), place >> 1), None

    batch = path.shape[:-2]
    start = vary_like(
        (leaf, jnp.broadcast_to(leaves.astype(jnp.int64), batch)), (leaf, leaves, path)
    )
    (digest, place), _ = lax.scan(climb, start, jnp.moveaxis(path, -2, 0))
    return (digest == cap[place]).all(axis=-1) & (place >= 0) & (place < len(cap))
