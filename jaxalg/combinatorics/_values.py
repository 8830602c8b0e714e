"""The values that a space draws from, in one dtype that changes none of the integers."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._checks import as_array, integers, is_on_host, owned, require_x64
from jaxalg._types import ArrayLike, Tree
from jaxalg.combinatorics._ranks import MAX_LENGTH


def _host_values(values: ArrayLike) -> np.ndarray:
    host = owned(np.asarray(values))
    # NumPy makes floats of some lists of integers, such as [-1, 2**63 + 1].
    pairs = zip(host.tolist(), values, strict=True) if isinstance(values, list | tuple) else ()
    if host.dtype.kind not in "biufc" or any(x != y and y == y for x, y in pairs if host.ndim == 1):
        raise TypeError("values must be numbers that one dtype holds exactly: pass their indices")
    narrow = jax.dtypes.canonicalize_dtype(host.dtype)
    if host.dtype.kind in "iu" and not np.array_equal(host.astype(narrow), host):
        require_x64("a value of more than 32 bits")
    return host


def joined_values(value_lists: Sequence[ArrayLike]) -> tuple[jax.Array, tuple[int, ...]]:
    """The lists one after another, and their lengths."""
    if any(isinstance(x, range) and x[MAX_LENGTH:] for x in value_lists):  # before it is listed
        raise ValueError("values must be a flat list of at most 2**24 numbers, not a longer range")
    lists = [_host_values(x) if is_on_host(x) else jnp.asarray(x) for x in value_lists]
    for x in lists:
        if x.ndim != 1 or x.size > MAX_LENGTH:
            raise ValueError(
                f"values must be a flat list of at most 2**24 numbers, not of shape {x.shape}"
            )
    lengths, dtypes = tuple(map(len, lists)), {x.dtype.name for x in lists if x.size}
    if len(dtypes) > 1 and is_on_host(lists):
        return jnp.asarray(_host_values([v for x in lists for v in x.tolist()])), lengths
    if len(dtypes) > 1:
        raise TypeError(f"lists on a device must share one dtype, not {sorted(dtypes)}")
    return jnp.concatenate([jnp.asarray(x) for x in lists if x.size] or lists[:1]), lengths


def cast_items(items: Tree, dtype: np.dtype) -> tuple[Any, Any]:
    """Items in the values' dtype, and which entries it holds. Floats round, as the values did."""
    xp: Any = np if is_on_host(items) else jnp
    if jnp.issubdtype(dtype, jnp.inexact):
        array = as_array(items)
        if array.dtype.kind in "OSUmM" or array.dtype.kind == "c" != dtype.kind:
            raise TypeError(f"items must hold numbers like the values, {dtype}, not {array.dtype}")
        with np.errstate(over="ignore"):
            return array.astype(dtype), xp.ones(array.shape, bool)
    array = integers("items", items)
    array = array.astype(np.uint8) if array.dtype == bool else array
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if xp is jnp:
        own = np.iinfo(array.dtype)
        low, high = np.array([max(low, own.min), min(high, own.max)], array.dtype)
    fits = (array >= low) & (array <= high)
    return xp.where(fits, array, 0).astype(dtype), fits
