"""Where each stored entry goes in the panels of a supernodal factor."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import jit
from jaxalg._checks import require_type
from jaxalg._types import Array, ArrayLike
from jaxalg.sparse._maps.input import (
    View,
    are_pointers,
    checked_rows,
    entries,
    index_array,
    owners,
    permutation,
    pointer_array,
    require_view,
)
from jaxalg.sparse._maps.search import first_not_below
from jaxalg.sparse._maps.sort import sort_by


class Layout(NamedTuple):
    """The storage of a factor with s supernodes. Each is a dense panel, held column by column.

    Attributes:
        perm: [n]. Column k of the factor is column `perm[k]` of the matrix.
        column_ptr: [s + 1], the first column of each supernode, and then n.
        row_ptr: [s + 1], where the rows of each start in `rows`.
        rows: ascending for each supernode, and so with its own columns first.
        panel_ptr: [s + 1], where each panel starts, and then the size of them all.

    Examples:
        >>> dense = Layout([1, 0], column_ptr=[0, 2], row_ptr=[0, 2], rows=[0, 1], panel_ptr=[0, 4])
        >>> assembly_map([0, 1, 3], [0, 0, 1], dense, view="lower").offsets.tolist()
        [3, 1, 0]
    """

    perm: Array
    column_ptr: Array
    row_ptr: Array
    rows: Array
    panel_ptr: Array


class Assembly(NamedTuple):
    """The result of `assembly_map`, for each stored entry.

    Attributes:
        offsets: int32, its place in the panels. If it is ignored, that is their size.
        conjugated: whether it goes there conjugated.
        ok: False if the input was unsound, or the layout lacks an entry. All are ignored then.

    Examples:
        >>> diagonal = Layout([0, 1], [0, 1, 2], [0, 1, 2], [0, 1], [0, 1, 2])
        >>> bool(assembly_map([0, 1, 3], [0, 0, 1], diagonal, view="lower").ok)
        False
    """

    offsets: jax.Array
    conjugated: jax.Array
    ok: jax.Array


class Groups(NamedTuple):
    """The result of `group_assembly_map`.

    Attributes:
        order: int32, the stored positions, sorted by offset, conjugation and position.
        pointers: int32[s + 1], where each supernode's start in it. The ignored ones come last.

    Examples:
        >>> layout = Layout([1, 0], [0, 2], [0, 2], [0, 1], [0, 4])
        >>> assembly = assembly_map([0, 1, 3], [0, 0, 1], layout, view="lower")
        >>> order, pointers = group_assembly_map(assembly, layout.panel_ptr)
        >>> assembly.offsets[order].tolist()
        [0, 1, 3]
    """

    order: jax.Array
    pointers: jax.Array


def assembly_map(
    indptr: ArrayLike, indices: ArrayLike, layout: Layout, *, view: View, hermitian: bool = False
) -> Assembly:
    """The place of each stored entry in the lower triangle of the permuted matrix.

    Args:
        indptr: as for `symmetric_pattern`.
        indices: likewise.
        layout: of the factor.
        view: as for `symmetric_pattern`.
        hermitian: whether an entry that lands above the diagonal is conjugated as it is mirrored.

    Returns:
        An offset into the panels for each stored entry.

    Raises:
        ValueError: if indices, pointers or a permutation on the host are unsound. On a device
            they make `ok` false.

    Examples:
        >>> layout = Layout([1, 0], [0, 2], [0, 2], [0, 1], [0, 4])
        >>> assembly = assembly_map([0, 1, 3], [0, 0, 1], layout, view="lower", hermitian=True)
        >>> assembly.offsets.tolist(), assembly.conjugated.tolist()
        ([3, 1, 0], [False, True, False])
    """
    require_view(view)
    indptr, indices = checked_rows(indptr, indices)
    return _assembly(indptr, indices, _checked_layout(layout, len(indptr) - 1), view, hermitian)


def group_assembly_map(assembly: Assembly, panel_ptr: ArrayLike) -> Groups:
    """The entries of each supernode together, so that it can add them up in one fixed order.

    Args:
        assembly: from `assembly_map`.
        panel_ptr: that of its layout.

    Returns:
        The order of the entries, and where each supernode's begin.

    Raises:
        ValueError: if `panel_ptr` is on the host, and does not rise from 0.

    Examples:
        >>> layout = Layout([1, 0], [0, 2], [0, 2], [0, 1], [0, 4])
        >>> assembly = assembly_map([0, 1, 3], [0, 0, 1], layout, view="lower")
        >>> groups = group_assembly_map(assembly, layout.panel_ptr)
        >>> groups.order.tolist(), groups.pointers.tolist()
        ([2, 1, 0], [0, 3])
    """
    require_type("assembly", assembly, Assembly, "make one with sparse.assembly_map")
    offsets = index_array("assembly.offsets", assembly.offsets)
    return _groups(offsets, assembly.conjugated, pointer_array("panel_ptr", panel_ptr))


def _checked_layout(layout: Layout, n: int) -> Layout:
    require_type("layout", layout, Layout, "make one with sparse.Layout")
    perm, rows = permutation(layout.perm, n), index_array("rows", layout.rows, n)
    own = Layout(
        perm,
        pointer_array("column_ptr", layout.column_ptr, n),
        pointer_array("row_ptr", layout.row_ptr, len(rows)),
        rows,
        pointer_array("panel_ptr", layout.panel_ptr),
    )
    if not len(own.column_ptr) == len(own.row_ptr) == len(own.panel_ptr):
        raise ValueError("column_ptr, row_ptr and panel_ptr must have one length")
    if n and not (len(rows) and len(own.column_ptr) > 1):
        raise ValueError(f"layout has no supernodes or no rows, but the matrix has {n} columns")
    return own


def _is_sound(layout: Layout) -> jax.Array:
    """Whether pointers rise, rows ascend, and panels have room for them."""
    n, (_, column_ptr, row_ptr, rows, panel_ptr) = len(layout.perm), layout
    pointers = are_pointers(column_ptr) & are_pointers(row_ptr, len(rows)) & are_pointers(panel_ptr)
    has_room = jnp.diff(panel_ptr) // jnp.maximum(jnp.diff(column_ptr), 1) >= jnp.diff(row_ptr)
    supernodes = owners(row_ptr, len(rows))
    ascends = (jnp.diff(rows) > 0) | (jnp.diff(supernodes) > 0) | (supernodes[1:] == len(has_room))
    return pointers & (column_ptr[-1] == n) & has_room.all() & ascends.all()


@jit("view", "hermitian")
def _assembly(
    indptr: jax.Array, indices: jax.Array, layout: Layout, view: View, hermitian: bool
) -> Assembly:
    n, (r, c, read, ok) = len(layout.perm), entries(indptr, indices, view)
    size, ok = layout.panel_ptr[-1], ok & _is_sound(layout)
    if not n:
        return Assembly(jnp.full_like(indices, size), read, ok)
    inverse = (
        jnp.full_like(layout.perm, -1)
        .at[layout.perm]
        .set(jnp.arange(n, dtype=jnp.int32), mode="drop", wrap_negative_indices=False)
    )
    r, c = inverse[r], inverse[c]
    offsets, is_there = locate(layout, owners(layout.column_ptr, n), r, c)
    ok &= (inverse >= 0).all() & (is_there | ~read).all()
    return Assembly(jnp.where(read & ok, offsets, size), read & ok & (r < c) & hermitian, ok)


def locate(
    layout: Layout, supernodes: jax.Array, r: jax.Array, c: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The offsets of entries of the factor or of their mirror images, and whether they exist."""
    _, column_ptr, row_ptr, rows, panel_ptr = layout
    i, j = jnp.maximum(r, c), jnp.minimum(r, c)
    first, end = row_ptr[supernodes], row_ptr[supernodes + 1]
    origins = jnp.arange(len(supernodes), dtype=jnp.int32) - column_ptr[supernodes]
    origins = panel_ptr[supernodes] + origins * (end - first) - first
    slots = first_not_below(rows, i, first[j], end[j])
    return origins[j] + slots, (slots < end[j]) & (rows[slots] == i)


@jit()
def _groups(offsets: jax.Array, conjugated: jax.Array, panel_ptr: jax.Array) -> Groups:
    keys = 2 * offsets.astype(jnp.uint32) + conjugated.astype(jnp.uint32)
    keys, order = sort_by(keys, jnp.arange(len(keys), dtype=jnp.int32), 32)
    return Groups(order, first_not_below(keys, 2 * panel_ptr.astype(jnp.uint32), 0, len(keys)))
