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
from jaxalg._types import ArrayLike

T = TypeVar("T")

CHUNK = 2**30  # bytes for all its shots together
BYTES_OF_AN_ENTRY = 12  # of an array that has a row for each shot, with what is made from it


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
    """`f(shared, syndromes, *others)` for rows of uint8, where a shot takes `size` bytes.

    The others have the batch's axes too, or just one row for all shots. So it stays under `vmap`.
    """

    def rows_of(x: jax.Array) -> jax.Array:
        return jnp.broadcast_to(x, (*batch, x.shape[-1])).reshape(math.prod(batch), x.shape[-1])

    rows = [x.reshape(1, -1) if x.size == x.shape[-1] > 0 else rows_of(x) for x in others]

    @functools.partial(merge_batches, takes_one_row=True)
    def in_chunks(shared: Any, *arrays: jax.Array) -> T:
        def one_chunk(syndromes: jax.Array, *others: jax.Array) -> T:
            return f(shared, syndromes.astype(jnp.uint8) & 1, *others)

        own = size + BYTES_OF_AN_ENTRY * sum(x.shape[1] for x in arrays[1:] if len(x) > 1)
        if own * (count := len(arrays[0])) <= CHUNK:
            return one_chunk(*arrays)
        shapes = jax.eval_shape(one_chunk, *(x[:1] for x in arrays))
        empty = jax.tree.map(lambda x: jnp.zeros((count, *x.shape[1:]), x.dtype), shapes)
        return update_in_chunks(lambda _, *x: one_chunk(*x), own, vary_like(empty, arrays), *arrays)

    arrays = shared, rows_of(syndromes), *rows
    return with_batch(batch, in_chunks(*vary_like(arrays, arrays)))


def update_in_chunks(f: Callable[..., T], size: int, results: T, *arrays: jax.Array) -> T:
    """`f(results, *arrays)` in place, a chunk of rows at a time. It may meet a shot twice."""
    count = len(arrays[0])
    chunks = max(ceil_div(count, max(CHUNK // max(size, 1), 1)), 1)
    length = ceil_div(count, chunks)

    def update(k: jax.Array, results: T) -> T:
        start = jnp.minimum(k * length, count - length)

        def take(x: jax.Array) -> jax.Array:
            return lax.dynamic_slice_in_dim(x, start, length) if len(x) > length else x

        put = functools.partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        return jax.tree.map(put, results, f(*jax.tree.map(take, (results, *arrays))))

    return loop(chunks, update, results) if chunks > 1 else f(results, *arrays)
