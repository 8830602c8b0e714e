"""Keccak-256, the sponge with the original padding, which differs from SHA-3's."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import Ref, Threads, jit
from jaxalg._bits import pad_to, swap_groups
from jaxalg._types import ArrayLike, Integer
from jaxalg.stark._field import PrimeField, as_bytes, from_words, to_words
from jaxalg.stark._field.goldilocks import GOLDILOCKS
from jaxalg.stark._hash import keccak_f, keccak_gpu
from jaxalg.stark._hash.keccak_f import CONSTANTS, DIGEST, LANES, RATE
from jaxalg.stark._hash.sponge import Hash, Words, digests_of

BLOCK = 8 * RATE  # bytes


def keccak256(messages: ArrayLike) -> jax.Array:
    """Keccak-256, with the original padding that Ethereum uses, and not that of SHA-3.

    Args:
        messages: uint8 of shape (..., length), or one `bytes`.

    Returns:
        The digests, as uint8 of shape (..., 32).

    Raises:
        TypeError: for text, or for a device array that is not uint8.
        ValueError: for an integer that is no byte.

    Examples:
        >>> keccak256(b"").tobytes().hex()[:16]
        'c5d2460186f7233c'

    References:
        G. Bertoni, J. Daemen, M. Peeters and G. Van Assche, The Keccak reference, version 3 (2011).
    """
    return _keccak256(as_bytes("messages", messages))


@dataclasses.dataclass(frozen=True)
class Keccak(Hash):
    """Keccak-256 of the bytes of elements, each first multiplied by a factor.

    Its transcript starts a new message with each digest. A big-endian one reverses that digest's
    bytes, and gives its words first to last. Either reads them as big-endian.
    """

    base: PrimeField = GOLDILOCKS
    big_endian: bool = True
    factor: int = 1

    is_algebraic = False

    @property
    def width(self) -> int:
        return 8 * LANES // self.base.dtype.itemsize

    @property
    def rate(self) -> int:
        return self.width // LANES * RATE

    @property
    def digest(self) -> int:
        return self.width // LANES * DIGEST

    @property
    def _top_bit(self) -> int:
        return 8 * self.base.dtype.itemsize - 1

    def constants(self) -> np.ndarray:
        return CONSTANTS.view(self.base.dtype)

    def permuted(self, states: jax.Array) -> jax.Array:
        if self.width == LANES:
            return keccak_f.permuted(states)
        return keccak_f.permuted(states.T.view(jnp.uint64).T).T.view(states.dtype).T

    def permute(self, threads: Threads, constants: Ref, state: Words) -> Words:
        return keccak_gpu.permute(threads, constants, state)

    def word(self, element: jax.Array) -> jax.Array:
        scaled = self.base.scale(element, self.factor)
        return swap_bytes(scaled) if self.big_endian else scaled

    def blocks(self, length: Integer) -> Integer:
        return length // self.rate + 1

    def absorbed(self, old: jax.Array, new: jax.Array, k: Integer, left: jax.Array) -> jax.Array:
        last_bit = ((k == self.rate - 1) & (left < self.rate)).astype(old.dtype) << self._top_bit
        return old ^ jnp.where(k < left, new, (k == left).astype(old.dtype)) ^ last_bit

    def after_pair(self) -> list[int]:
        gap = self.rate - 2 * self.digest - 2
        return [1, *[0] * gap, 1 << self._top_bit, *[0] * (self.width - self.rate)]

    def closed(self, word: jax.Array, k: Integer, end: jax.Array) -> jax.Array:
        return jnp.where(k < self.rate, self.absorbed(word, jnp.zeros_like(word), k, end), word)

    def reopened(self, state: Words) -> tuple[Words, int]:
        digest = state[: self.digest]
        digest = list(map(swap_bytes, digest[::-1])) if self.big_endian else digest
        return [*digest, *map(jnp.zeros_like, state[self.digest :])], self.digest

    def outputs(self, digest: Words) -> Words:
        return list(map(swap_bytes, digest[::-1] if self.big_endian else digest))


def swap_bytes(x: jax.Array) -> jax.Array:
    bits = 8 * x.dtype.itemsize
    for width in (8, 16)[: bits // 32]:
        x = swap_groups(x, width, bits)
    return (x << bits // 2) | (x >> bits // 2)


def to_lanes(x: jax.Array) -> jax.Array:
    return to_words(x, jnp.uint64)


def padding(length: jax.Array | int) -> jax.Array:
    """The bits to set in a last block that holds `length` bytes of the message."""
    places = jnp.arange(BLOCK, dtype=jnp.int32)
    first_bit, last_bit = ((places == at).astype(jnp.uint8) for at in (length, BLOCK - 1))
    return first_bit | (last_bit << 7)


class _KeccakOfPadded(Keccak):
    """For bytes. They bring their own padding, since it may start inside a word."""

    def blocks(self, length: Integer) -> Integer:
        return length // self.rate

    def absorbed(self, old: jax.Array, new: jax.Array, k: Integer, left: jax.Array) -> jax.Array:
        return old ^ new


@jit()
def _keccak256(messages: ArrayLike) -> jax.Array:
    *batch, length = messages.shape
    count, blocks = math.prod(batch), length // BLOCK + 1
    padded = pad_to(messages, blocks * BLOCK).reshape(count, blocks * BLOCK)
    padded |= jnp.pad(padding(length % BLOCK)[None], [(0, 0), ((blocks - 1) * BLOCK, 0)])
    digests = digests_of(_KeccakOfPadded(), to_lanes(padded).T, blocks * RATE)
    return from_words(digests).reshape(*batch, 8 * DIGEST)
