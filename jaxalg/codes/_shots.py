"""Batches of shots, which go a chunk at a time so that their number adds no memory."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import loop, merge_batches, vary_like, with_batch
from jaxalg._bits import ceil_div
from jaxalg._checks import integers
from jaxalg._types import ArrayLike, Integer

T = TypeVar("T")

CHUNK = 2**28  # entries of all its shots together


def as_syndromes(syndromes: ArrayLike, checks: int) -> Any:
    array = integers("syndromes", syndromes)
    if array.shape[-1:] != (checks,):
        raise ValueError(
            f"syndromes must have shape (..., {checks}), with a bit for each check, "
            f"not {array.shape}"
        )
    return (
        (array % 2).astype(np.uint8)
        if isinstance(array, np.ndarray) and array.dtype != bool
        else array
    )


def over_shots(
    f: Callable[..., T],
    size: int,
    batch: tuple[int, ...],
    shared: Any,
    syndromes: ArrayLike,
    *others: Any,
) -> T:
    """`f(shared, syndromes, *others)` for rows of uint8, where a shot takes `size` entries.

    The others have the batch's axes too, or just one row for all shots. So it stays under `vmap`.
    """

    def rows_of(x: jax.Array) -> jax.Array:
        return jnp.broadcast_to(x, (*batch, x.shape[-1])).reshape(math.prod(batch), x.shape[-1])

    rows = [x.reshape(1, -1) if x.size == x.shape[-1] > 0 else rows_of(x) for x in others]
    arrays = shared, rows_of(syndromes), *rows
    in_chunks = merge_batches(functools.partial(_in_chunks, f, max(CHUNK // max(size, 1), 1)))
    return with_batch(batch, in_chunks(*vary_like(arrays, arrays)))


def _in_chunks(f: Callable[..., T], most: int, shared: Any, *arrays: jax.Array) -> T:
    count = len(arrays[0])
    chunks = max(ceil_div(count, most), 1)
    length = ceil_div(count, chunks)

    def one_chunk(start: Integer) -> T:
        syndromes, *others = (
            lax.dynamic_slice_in_dim(x, start, length) if len(x) > length else x for x in arrays
        )
        return f(shared, syndromes.astype(jnp.uint8) & 1, *others)

    def fill(k: jax.Array, results: T) -> T:
        start = jnp.minimum(k * length, count - length)
        put = functools.partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        return jax.tree.map(put, results, one_chunk(start))

    if chunks == 1:
        return one_chunk(0)
    shapes = jax.eval_shape(one_chunk, 0)
    empty = jax.tree.map(lambda x: jnp.zeros((count, *x.shape[1:]), x.dtype), shapes)
    return loop(chunks, fill, vary_like(empty, arrays))
