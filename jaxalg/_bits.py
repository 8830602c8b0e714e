"""Bits packed along the last axis: bit j is bit j % 32 of uint32 word j // 32."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._types import Array

WORD = 32


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, b: int) -> int:
    return ceil_div(a, b) * b


def word_of(bit: Array) -> Array:
    """`bit // 32` as a shift, which needs no correction for negative numbers."""
    return bit >> 5


def place_of(bit: Array) -> Array:
    """`bit % 32` as a mask."""
    return bit & (WORD - 1)


def word_start(bit: Array) -> Array:
    """`bit // 32 * 32` as a mask: the first bit of the word that holds this one."""
    return bit & -WORD


def unit(bit: jax.Array) -> jax.Array:
    """The word that holds only this bit, at `place_of(bit)`."""
    return jnp.uint32(1) << place_of(bit).astype(jnp.uint32)


def bit_at(word: Array, place: Array) -> Array:
    """One bit of a word, as 0 or 1."""
    return (word >> place) & 1


def low_ones(count: int) -> int:
    """The mask of the lowest `count` bits."""
    return (1 << count) - 1


def pop_highest(word: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The place of a nonzero word's highest bit, and the word without it."""
    place = WORD - 1 - lax.clz(word)
    return place.astype(jnp.int32), word ^ (jnp.uint32(1) << place)


def lowest_bit(word: Array) -> Array:
    """The word with only its lowest one left. Negating flips all the bits above that one."""
    return word & -word


def clear_top(word: jax.Array, count: jax.Array) -> jax.Array:
    """Zero the highest `count` places of a word, by shifting them out and back."""
    return (word << count) >> count


def parity(word: jax.Array) -> jax.Array:
    """Whether a word has an odd number of ones, as 0 or 1, by folding it in halves."""
    for half in (16, 8, 4, 2, 1):
        word ^= word >> half
    return word & 1


def even_groups(width: int, bits: int = WORD) -> int:
    """The mask of every other group of `width` bits, from the lowest: 0x0F0F0F0F for 4."""
    return low_ones(bits) // (2**width + 1)


def swap_groups(word: Array, width: int, bits: int = WORD) -> Array:
    """Exchange neighbouring groups of `width` bits. Doing so for 1, 2, 4, ... mirrors a word."""
    mask = even_groups(width, bits)
    return ((word & mask) << width) | ((word >> width) & mask)


def pad_to(x: jax.Array, *shape: int) -> jax.Array:
    """Append zeros until the trailing axes have the given lengths."""
    full = x.shape[: x.ndim - len(shape)] + shape
    if full == x.shape:
        return x
    return jnp.pad(x, [(0, new - old) for new, old in zip(full, x.shape, strict=True)])


def pack_bits(digits: jax.Array, bits: int = 1) -> jax.Array:
    """Words that hold digits of so many bits each, lowest first."""
    *batch, count = digits.shape
    words = ceil_div(count, each := WORD // bits)
    grouped = pad_to(digits, words * each).reshape(*batch, words, each).astype(jnp.uint32)
    places = bits * lax.broadcasted_iota(jnp.uint32, grouped.shape, grouped.ndim - 1)
    return jnp.sum(grouped << places, axis=-1, dtype=jnp.uint32)


def pack_host_bits(bits: np.ndarray) -> np.ndarray:
    packed = np.zeros((*bits.shape[:-1], 4 * ceil_div(bits.shape[-1], WORD)), np.uint8)
    packed[..., : ceil_div(bits.shape[-1], 8)] = np.packbits(bits, axis=-1, bitorder="little")
    return packed.view("<u4")


def unpack_host_bits(words: Array, count: int) -> np.ndarray:
    octets = np.ascontiguousarray(words, "<u4").view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=count, bitorder="little")


def unpack_bits(words: jax.Array, count: int) -> jax.Array:
    """The first `count` bits, as uint8."""
    places = lax.broadcasted_iota(jnp.uint32, (*words.shape, WORD), words.ndim)
    bits = bit_at(words[..., None], places).astype(jnp.uint8)
    return bits.reshape(*words.shape[:-1], WORD * words.shape[-1])[..., :count]


def unpack_bytes(words: jax.Array) -> jax.Array:
    """The four bytes of each word, lowest first, as uint32."""
    shifts = 8 * lax.broadcasted_iota(jnp.uint32, (*words.shape, 4), words.ndim)
    return lax.collapse((words[..., None] >> shifts) & 255, words.ndim - 1)


def pack_bytes(octets: jax.Array) -> jax.Array:
    """The converse."""
    return pack_bits(octets, 8)


def clear_padding(words: jax.Array, count: int) -> jax.Array:
    """Zero the bits of the last word from `count` on."""
    if count % WORD == 0:
        return words
    is_last = lax.broadcasted_iota(jnp.int32, words.shape, words.ndim - 1) == count // WORD
    return jnp.where(is_last, words & low_ones(count % WORD), words)


def shift_up(words: jax.Array, places: int) -> jax.Array:
    """Move bit j to j + places, for places under 32."""
    before = jnp.roll(pad_to(words, words.shape[-1] + 1), 1, axis=-1)[..., :-1]
    return (words << places) | (before >> (WORD - places)) if places else words


def shift_down(words: jax.Array, places: jax.Array) -> jax.Array:
    """Move bit j to j - places, for places under 32. The last word only supplies bits."""
    spill = (words[..., 1:] << 1) << (WORD - 1 - places)  # in two steps: a shift stays under 32
    return (words[..., :-1] >> places) | spill


def unit_rows(columns: jax.Array, words: int) -> jax.Array:
    """Packed rows, of which row i has its one in `columns[i]`, or is zero where that is -1."""
    column, word = columns[:, None], jnp.arange(words, dtype=jnp.int32)[None]
    return jnp.where(word_of(column) == word, unit(column), 0)
