"""NumPy's indexing, for bit matrices."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import as_whole, eager, jit
from jaxalg._bits import WORD, ceil_div, clear_padding, pad_to, place_of, shift_down, word_of
from jaxalg._checks import integers, is_concrete, require_in_range
from jaxalg._types import Integer
from jaxalg.gf2._entries import unpack
from jaxalg.gf2._packed import Matrix, check_matrix, like
from jaxalg.gf2._select import as_int32, take_columns, take_rows


def select(a: Matrix, index: Any) -> Matrix | jax.Array:
    """`a[index]`, with a slice or an integer for each axis, or for one of them a list or a mask."""
    check_matrix("the matrix", a)
    keys = [
        _as_key(key, size)
        for key, size in zip(_one_per_axis(index, len(a.shape)), a.shape, strict=True)
    ]
    if sum(not isinstance(key, slice) and key.ndim for key in keys) > 1:
        raise TypeError("only one axis may have a list or a mask: write a[rows][:, columns]")
    *batch, rows, columns = keys
    words = a.words
    for axis, key in reversed(list(enumerate(batch))):
        words = _along(words, axis, key)
    if isinstance(rows, slice):
        a = like(a, eager.indexed(words, np.s_[..., rows, :]), a.columns)
    else:
        a = take_rows(like(a, words, a.columns), rows.ravel())
    if isinstance(columns, slice):
        a = slice_columns(a, columns)
    else:
        a = take_columns(a, columns.ravel())
    dropped = [axis for axis in (-2, -1) if getattr(keys[axis], "ndim", 1) == 0]
    return unpack(a).squeeze(dropped) if dropped else a


def _along(words: jax.Array, axis: int, key: Any) -> jax.Array:
    picked = jnp.asarray(words).at[(*[slice(None)] * axis, key)]
    return picked.get(mode="fill", fill_value=0, wrap_negative_indices=False, **as_whole(words))


def _one_per_axis(index: Any, axes: int) -> tuple[Any, ...]:
    keys = index if isinstance(index, tuple) else (index,)
    dots = next((i for i, key in enumerate(keys) if key is ...), len(keys))
    before, after = keys[:dots], keys[dots + 1 :]
    if len(before + after) > axes:
        raise IndexError(f"{len(before + after)} indices are too many for {axes} axes")
    return (*before, *[slice(None)] * (axes - len(before + after)), *after)


def _as_key(key: Any, size: int) -> Any:
    """A slice, or int32 indices with no more than one axis, counted from the start."""
    if isinstance(key, slice):
        return key
    array = integers("an index that is no slice", key)
    if array.ndim > 1:
        raise TypeError(f"an index must be flat, not of shape {array.shape}: see gf2.take_rows")
    if array.dtype == bool:
        if not is_concrete(array):
            raise TypeError("a traced mask leaves the shape unknown: clear entries with & instead")
        if array.shape != (size,):
            raise IndexError(f"a mask for this axis needs shape ({size},), not {array.shape}")
        return np.flatnonzero(array)
    if isinstance(array, jax.Array):
        return _from_start(array, size)
    require_in_range(array, size)
    return np.asarray(array.astype(np.int32) % max(size, 1))


@jit("size")
def _from_start(indices: jax.Array, size: int) -> jax.Array:
    narrow = as_int32(indices, size)
    return jnp.where(narrow < 0, narrow + size, narrow)


def slice_columns(a: Matrix, key: slice) -> Matrix:
    columns = range(a.columns)[key]
    if columns == range(a.columns):
        return a
    if columns.step != 1:
        return take_columns(a, np.arange(columns.start, columns.stop, columns.step))
    return like(a, _run_of_columns(a.words, np.int32(columns.start), len(columns)), len(columns))


@jit("count")
def _run_of_columns(words: jax.Array, start: Integer, count: int) -> jax.Array:
    spare = pad_to(words, words.shape[-1] + 1)
    run = lax.dynamic_slice_in_dim(spare, word_of(start), ceil_div(count, WORD) + 1, axis=-1)
    return clear_padding(shift_down(run, place_of(start).astype(jnp.uint32)), count)
