"""Bytes, and the words that they hold."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jaxalg._checks import integers, require_x64
from jaxalg._types import ArrayLike
from jaxalg.stark._field.extension import Field


def is_big_endian(byte_order: str) -> bool:
    if byte_order not in ("big", "little"):
        raise ValueError(f"byte_order must be 'big' or 'little', not {byte_order!r}")
    return byte_order == "big"


def as_bytes(name: str, x: Any) -> jax.Array | np.ndarray:
    """Bytes, or integers from 0 to 255 on the host, as uint8 with at least one axis."""
    require_x64("jaxalg.stark")
    if isinstance(x, str):
        raise TypeError(f"{name} must hold bytes, not text: encode it, or use bytes.fromhex")
    array = (
        np.frombuffer(bytes(x), np.uint8) if isinstance(x, bytes | bytearray) else integers(name, x)
    )
    if not array.size:  # XLA crashes on an empty constant that a `shard_map` closes over
        return jnp.zeros(array.shape, jnp.uint8)
    if not array.ndim:
        raise ValueError(f"{name} needs an axis of bytes")
    if array.dtype == np.uint8:
        return array
    if isinstance(array, jax.Array):
        raise TypeError(f"{name} must hold uint8, not {array.dtype}")
    if ((array < 0) | (array > 255)).any():
        raise ValueError(f"{name} must hold bytes, from 0 to 255")
    return array.astype(np.uint8)


def to_words(x: Any, dtype: DTypeLike) -> Any:
    """The little-endian words along the last axis. Bytes on the host stay there."""
    if isinstance(x, np.ndarray):
        return np.ascontiguousarray(x).view(dtype)
    size = np.dtype(dtype).itemsize
    return lax.bitcast_convert_type(x.reshape(*x.shape[:-1], x.shape[-1] // size, size), dtype)


def from_words(x: jax.Array) -> jax.Array:
    return lax.collapse(lax.bitcast_convert_type(x, jnp.uint8), x.ndim - 1)


def words_in(data: ArrayLike, field: Field, byte_order: str) -> jax.Array | np.ndarray:
    """The coordinates of each element, along a last axis. On a device they may be p or more."""
    array, dtype = as_bytes("data", data), field.base.dtype
    size = dtype.itemsize * field.degree
    if isinstance(data, bytes | bytearray) and len(data) % size == 0:
        array = array.reshape(-1, size)
    if array.shape[-1] != size:
        raise ValueError(f"an element has {size} bytes, which does not fit shape {array.shape}")
    array = array.reshape(*array.shape[:-1], field.degree, dtype.itemsize)
    words = to_words(array[..., :: -1 if is_big_endian(byte_order) else 1], dtype)[..., 0]
    if isinstance(words, np.ndarray) and (words >= field.base.p).any():
        raise ValueError("data holds a number of p or more, which no element has for its bytes")
    return words
