"""Ranks, as every space takes them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import Ref, divide, literal
from jaxalg._checks import integers, require_x64
from jaxalg._types import ArrayLike

MAX_SIZE = 2**64
MAX_LENGTH = 2**24  # of an item, and of the set that it is drawn from


def rank_dtype(size: int) -> Any:
    if size < 2**32:
        return jnp.uint32
    require_x64("a space of 2**32 items or more")
    return jnp.uint64


def no_rank(size: int) -> jax.Array:
    """The greatest number of the ranks' type, which is out of range unless the size is 2**64."""
    return ~jnp.zeros((), rank_dtype(size))


def integer_ranks(name: str, ranks: ArrayLike) -> jax.Array | np.ndarray:
    array = integers(name, ranks)
    if array.dtype == bool:
        raise TypeError(f"{name} must hold integers, not booleans")
    return array


def as_ranks(name: str, ranks: ArrayLike, size: int, past_the_end: bool = False) -> jax.Array:
    """Ranks of 32 or 64 bits, which kernels can take. Those on the host are checked."""
    array, dtype = integer_ranks(name, ranks), rank_dtype(size)
    if isinstance(array, jax.Array):
        return array.astype(jnp.int32) if array.dtype.itemsize < 4 else array
    past_the_end &= size < MAX_SIZE
    if past_the_end:
        array = np.array(np.minimum(array.astype(object), size, dtype=object))
    for extreme in (int(array.min()), int(array.max())) if array.size else ():
        if not 0 <= extreme < size + past_the_end:
            raise ValueError(f"{name} must be at least 0 and under the size, {size}, not {extreme}")
    return jnp.asarray(array.astype(dtype))


def is_rank(ranks: jax.Array, size: int) -> jax.Array:
    """0 <= ranks < size, on arrays or inside a kernel."""
    if size == 0:
        return ranks != ranks
    if size > jnp.iinfo(ranks.dtype).max:
        return ranks >= 0
    return (ranks >= 0) & (ranks <= literal(size - 1, ranks.dtype))


def advance(start: jax.Array, step: jax.Array | None, size: int) -> tuple[jax.Array, jax.Array]:
    """start + step and whether that is a rank, which it is not if the sum wraps. If not, zero."""
    valid, rank = is_rank(start, size), start.astype(rank_dtype(size))
    if step is not None:
        later = rank + step.astype(rank.dtype)
        valid, rank = valid & (later >= rank) & is_rank(later, size), later
    return jnp.where(valid, rank, 0), valid


def all_ranks(starts: jax.Array, run: int, size: int) -> tuple[jax.Array, jax.Array]:
    """`advance` for a run of ranks from each start, in one flat array."""
    steps = jnp.arange(run, dtype=jnp.uint32)[None] if run != 1 else None
    ranks, valid = advance(starts.reshape(-1, 1), steps, size)
    return ranks.ravel(), valid.ravel()


def one_rank(starts: Ref, i: jax.Array, run: int, size: int) -> tuple[jax.Array, jax.Array]:
    """Entry i of `all_ranks`, inside a kernel."""
    which, step = divide(i, run) if run > 1 else (i, None)
    return advance(starts[which], step, size)


def split_rank(rank: jax.Array, radix: int) -> tuple[jax.Array, jax.Array]:
    """`divmod` by any positive constant."""
    if radix > jnp.iinfo(rank.dtype).max:
        return jnp.zeros_like(rank), rank
    return divide(rank, literal(radix, rank.dtype))
