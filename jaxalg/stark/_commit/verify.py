"""The verifier's check of an opening."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg._checks import broadcast_batches, integers, require_type, static_int
from jaxalg.stark._commit.merkle import Opening, checked_layout
from jaxalg.stark._field import Ext3, FieldArray, Goldilocks, require_field
from jaxalg.stark._field.arithmetic import CUBIC
from jaxalg.stark._hash.keccak import as_bytes, keccak256
from jaxalg.stark._poly.domain import power_of_two


def verify(
    root: Any,
    leaves: Any,
    opening: Opening,
    rows: int,
    *,
    rows_per_leaf: int | None = None,
    columns: int | None = None,
    field: Any = None,
) -> jax.Array:
    """Check an opening against a commitment.

    The hashes do not record the table's shape, so the same bytes can be opened as other values. All
    four statements of the shape must come from the verifier, and never from a proof.

    Args:
        root: the commitment, as 32 bytes.
        leaves: the numbers of the leaves that were asked for.
        opening: what the prover answered.
        rows: of the table.
        rows_per_leaf: 1 or 2, as for `commit`.
        columns: how many the table has.
        field: theirs: `Goldilocks`, `Ext3`, or for another cubic any array over that field.

    Returns:
        For each leaf, whether it holds the opened values. One that is out of range gives False.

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
    require_type("opening", opening, Opening, "make one with tree.open or Opening(values, path)")
    require_field("opening.values", opening.values)
    root, path = as_bytes("root", root), as_bytes("opening.path", opening.path)
    if opening.values.ndim < 2:
        raise ValueError("opening.values must have shape (..., rows_per_leaf, width)")
    _check_leaf(opening.values, rows_per_leaf, columns, field)
    *batch, rows_per_leaf, _ = opening.values.shape
    depth = checked_layout(power_of_two("rows", rows), rows_per_leaf).leaves.bit_length() - 1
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


def _check_leaf(values: FieldArray, rows_per_leaf: Any, columns: Any, field: Any) -> None:
    stated = {
        "rows_per_leaf": None
        if rows_per_leaf is None
        else static_int("rows_per_leaf", rows_per_leaf, 1, 2),
        "columns": None if columns is None else static_int("columns", columns),
        "field": None if field is None else _name_of(field),
    }
    opened = *values.shape[-2:], _name_of(values)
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


@jit()
def _verify(root: Any, leaves: Any, values: FieldArray, path: Any) -> jax.Array:
    def climb(state: tuple[jax.Array, jax.Array], sibling: jax.Array) -> tuple[Any, None]:
        digest, place = state
        orders = (jnp.concatenate(pair, -1) for pair in ((sibling, digest), (digest, sibling)))
        is_right_child = (place[..., None] & 1) == 1
        return (keccak256(jnp.where(is_right_child, *orders)), place >> 1), None

    batch = path.shape[:-2]
    leaf = keccak256(lax.collapse(values.to_bytes(), len(batch)))
    start = vary_like(
        (leaf, jnp.broadcast_to(leaves.astype(jnp.int64), batch)), (leaf, leaves, path)
    )
    (digest, place), _ = lax.scan(climb, start, jnp.moveaxis(path, -2, 0))
    return (digest == jnp.broadcast_to(root, digest.shape)).all(axis=-1) & (place == 0)
