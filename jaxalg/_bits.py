"""Bits packed along the last axis: bit j is bit j % 32 of uint32 word j // 32."""

import jax
import jax.numpy as jnp
import numpy as np

WORD = 32


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, b: int) -> int:
    return ceil_div(a, b) * b


def pad_to(x: jax.Array, *shape: int) -> jax.Array:
    """Append zeros until the trailing axes have the given lengths."""
    full = x.shape[: x.ndim - len(shape)] + shape
    if full == x.shape:
        return x
    return jnp.pad(x, [(0, new - old) for new, old in zip(full, x.shape, strict=True)])


def pack_bits(bits: jax.Array) -> jax.Array:
    words = ceil_div(bits.shape[-1], WORD)
    grouped = pad_to(bits, words * WORD).reshape(*bits.shape[:-1], words, WORD).astype(jnp.uint32)
    places = jax.lax.broadcasted_iota(jnp.uint32, grouped.shape, grouped.ndim - 1)
    return jnp.sum(grouped << places, axis=-1, dtype=jnp.uint32)


def pack_host_bits(bits: np.ndarray) -> np.ndarray:
    packed = np.zeros((*bits.shape[:-1], 4 * ceil_div(bits.shape[-1], WORD)), np.uint8)
    packed[..., : ceil_div(bits.shape[-1], 8)] = np.packbits(bits, axis=-1, bitorder="little")
    return packed.view("<u4")


def unpack_bits(words: jax.Array, count: int) -> jax.Array:
    """The first `count` bits, as uint8."""
    places = jax.lax.broadcasted_iota(jnp.uint32, (*words.shape, WORD), words.ndim)
    bits = (words[..., None] >> places & 1).astype(jnp.uint8)
    return bits.reshape(*words.shape[:-1], WORD * words.shape[-1])[..., :count]
