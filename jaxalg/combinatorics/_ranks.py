"""Ranks, as every space takes them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit, literal
from jaxalg._checks import integers, require_x64

MAX_SIZE = 2**64
MAX_LENGTH = 2**24  # of an item, and of the set that it is drawn from


def rank_dtype(size: int) -> Any:
    if size < 2**32:
        return jnp.uint32
    require_x64("a space of 2**32 items or more")
    return jnp.uint64


def _integer_ranks(ranks: Any) -> jax.Array | np.ndarray:
    array = integers("ranks", ranks)
    if array.dtype == bool:
        raise TypeError("ranks must hold integers, not booleans")
    return array


def as_ranks(ranks: Any, size: int) -> jax.Array:
    """Ranks of 32 or 64 bits, which kernels can take. Those on the host must be in range."""
    array, dtype = _integer_ranks(ranks), rank_dtype(size)
    if isinstance(array, jax.Array):
        return array.astype(jnp.int32) if array.dtype.itemsize < 4 else array
    for extreme in (int(array.min()), int(array.max())) if array.size else ():
        if not 0 <= extreme < size:
            raise ValueError(f"ranks must be at least 0 and under the size, {size}, not {extreme}")
    return jnp.asarray(array.astype(dtype))


def is_rank(ranks: jax.Array, size: int) -> jax.Array:
    """0 <= ranks < size, on arrays or inside a kernel."""
    if size == 0:
        return ranks != ranks
    if size > jnp.iinfo(ranks.dtype).max:
        return ranks >= 0
    return (ranks >= 0) & (ranks <= literal(size - 1, ranks.dtype))


def in_range(ranks: Any, size: int) -> jax.Array:
    array = _integer_ranks(ranks)
    if isinstance(array, jax.Array):
        return _in_range(array, size)
    return jnp.asarray((array >= 0) & (array < size), bool)


_in_range = jit("size")(is_rank)
