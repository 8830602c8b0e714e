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


def clear_padding(words: jax.Array, count: int) -> jax.Array:
    """Zero the bits of the last word from `count` on."""
    if count % WORD == 0:
        return words
    is_last = jax.lax.broadcasted_iota(jnp.int32, words.shape, words.ndim - 1) == count // WORD
    return jnp.where(is_last, words & (1 << count % WORD) - 1, words)


def shift_up(words: jax.Array, places: int) -> jax.Array:
    """Move bit j to j + places, for places under 32."""
    before = jnp.roll(pad_to(words, words.shape[-1] + 1), 1, axis=-1)[..., :-1]
    return words << places | before >> WORD - places if places else words


def shift_down(words: jax.Array, places: int) -> jax.Array:
    """Move bit j to j - places, for places under 32."""
    after = pad_to(words[..., 1:], words.shape[-1])
    return words >> places | after << WORD - places if places else words
