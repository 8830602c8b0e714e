"""Index arrays, checked on the host if they are there, and the entries that they stand for."""

from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._checks import integers
from jaxalg._types import Array, ArrayLike

View = Literal["lower", "upper", "full"]

LARGEST_INDEX = 2**31 - 1
MAX_ENTRIES = 2**30 - 1  # twice as many must have an index


def index_array(name: str, x: ArrayLike, bound: int = LARGEST_INDEX) -> Array:
    """One axis of int32 from zero to below the bound. On a device, others stay out of range."""
    array = integers(name, x)
    if array.ndim != 1 or array.dtype == bool:
        raise TypeError(f"{name} must be one axis of integers, not {array.dtype}{array.shape}")
    if len(array) > MAX_ENTRIES:
        raise ValueError(f"{name} must have under 2**30 entries, not {len(array)}")
    if isinstance(array, np.ndarray):
        if (bad := np.flatnonzero((array < 0) | (array >= bound))).size:
            place = f"{name}[{bad[0]}] is {array[bad[0]]}"
            raise ValueError(f"{name} must be at least 0 and under {bound}, but {place}")
    elif array.dtype.itemsize == 8:
        array = jnp.clip(array, -1 if array.dtype.kind == "i" else 0, LARGEST_INDEX)
    return array.astype(np.int32)


def pointer_array(name: str, x: ArrayLike, end: int = LARGEST_INDEX - 1) -> Array:
    """Where each run starts, and where the last one ends."""
    array = index_array(name, x, end + 1)
    if not len(array):
        raise ValueError(f"{name} needs one entry more than it has runs, so at least [0]")
    if isinstance(array, np.ndarray) and (array[0] or (np.diff(array) < 0).any()):
        raise ValueError(f"{name} must start at 0 and never fall")
    return array


def are_pointers(x: jax.Array, end: int = LARGEST_INDEX - 1) -> jax.Array:
    """The check of `pointer_array`, for the device."""
    return (x[0] == 0) & (x[1:] >= x[:-1]).all() & (x[-1] <= end)


def permutation(perm: ArrayLike, n: int) -> Array:
    perm = index_array("perm", perm, n)
    if len(perm) != n or (isinstance(perm, np.ndarray) and (np.bincount(perm) > 1).any()):
        raise ValueError(f"perm must hold each of the {n} columns once")
    return perm


def require_view(view: Any) -> None:
    if view not in get_args(View):
        raise ValueError(f"view must be 'lower', 'upper' or 'full', not {view!r}")


def checked_rows(indptr: ArrayLike, indices: ArrayLike) -> tuple[Array, Array]:
    indices = integers("indices", indices)
    indptr = pointer_array("indptr", indptr, indices.size)
    # What follows the last row is padding, which JAX's formats fill with n.
    columns = index_array("indices", indices, len(indptr))
    if isinstance(columns, np.ndarray) and isinstance(indptr, np.ndarray):
        index_array("indices", columns[: indptr[-1]], len(indptr) - 1)
    return indptr, columns


def owners(pointers: jax.Array, count: int) -> jax.Array:
    """The run that each of so many places lies in. Past the last, it is the number of runs."""
    starts = jnp.zeros_like(pointers, shape=count)
    return jnp.cumsum(starts.at[pointers[1:]].add(1, mode="drop"), dtype=jnp.int32)


class RowEntries(NamedTuple):
    rows: jax.Array
    columns: jax.Array
    read: jax.Array  # whether the view reads an entry
    ok: jax.Array  # if not, none is read


def entries(indptr: jax.Array, indices: jax.Array, view: View) -> RowEntries:
    n, rows = len(indptr) - 1, owners(indptr, len(indices))
    in_range = (rows == n) | ((indices >= 0) & (indices < n))
    ok = are_pointers(indptr, len(indices)) & in_range.all()
    in_view = indices >= rows if view == "upper" else indices <= rows
    return RowEntries(rows, indices, ok & (rows < n) & in_view, ok)
