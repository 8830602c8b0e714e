"""Work on many rows, which a CPU takes so few at a time that they stay in its cache."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import loop
from jaxalg._bits import ceil_div

T = TypeVar("T")

CHUNK = 2**16  # entries


def take(tree: T, start: jax.Array, length: int, axis: int = 0) -> T:
    return jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, start, length, axis), tree)


def put(tree: T, start: jax.Array, new: T) -> T:
    return jax.tree.map(lambda x, y: lax.dynamic_update_slice_in_dim(x, y, start, 0), tree, new)


def by_chunks(f: Callable[..., T], rows: jax.Array, *others: Any) -> T:
    """`f(rows, *others)`, for an f that treats each row alone. An array of one row serves all."""
    # Rows whose length is a power of two would compete for a few lines of the cache.
    count, length = len(rows), max(CHUNK >> (rows.shape[1] - 1).bit_length(), 128) + 8
    if count <= length:
        return f(rows, *others)
    f = jax.jit(f, inline=True)  # so that it is traced once for the shapes and for a GPU

    def on_cpu(*arrays: Any) -> T:
        def one_chunk(i: jax.Array, results: T) -> T:
            def own(x: jax.Array) -> jax.Array:  # the last chunk moves back to fit
                return x if len(x) == 1 else take(x, i * length, length)

            return put(results, i * length, f(*jax.tree.map(own, arrays)))

        shapes = jax.eval_shape(f, *arrays)
        zeros = jax.tree.map(lambda x: jnp.zeros_like(arrays[0], x.dtype, x.shape), shapes)
        return loop(ceil_div(count, length), one_chunk, zeros)

    return lax.platform_dependent(rows, *others, cpu=on_cpu, default=f)
