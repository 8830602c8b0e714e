"""Keccak-256, the sponge with the original padding, which differs from SHA-3's."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import choose, jit, on_own_shard
from jaxalg._bits import ceil_div, pad_to
from jaxalg.stark._field import as_bytes
from jaxalg.stark._hash import keccak_gpu
from jaxalg.stark._hash.permutation import CHUNK, DIGEST, LANES, RATE, sponge

BLOCK = 8 * RATE  # bytes


def keccak256(messages: Any) -> jax.Array:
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


def to_lanes(x: jax.Array) -> jax.Array:
    return lax.bitcast_convert_type(x.reshape(*x.shape[:-1], x.shape[-1] // 8, 8), jnp.uint64)


def from_lanes(x: jax.Array) -> jax.Array:
    return lax.collapse(lax.bitcast_convert_type(x, jnp.uint8), x.ndim - 1)


def padding(length: jax.Array | int) -> jax.Array:
    """The bits to set in a last block that holds `length` bytes of the message."""
    places = jnp.arange(BLOCK, dtype=jnp.int32)
    first_bit, last_bit = ((places == at).astype(jnp.uint8) for at in (length, BLOCK - 1))
    return first_bit | (last_bit << 7)


@jit()
def _keccak256(messages: Any) -> jax.Array:
    *batch, length = messages.shape
    count, blocks = math.prod(batch), length // BLOCK + 1
    padded = pad_to(messages, blocks * BLOCK).reshape(count, blocks, BLOCK)
    padded |= jnp.pad(padding(length % BLOCK)[None, None], [(0, 0), (blocks - 1, 0), (0, 0)])
    states = absorb(jnp.zeros((count, LANES), jnp.uint64), to_lanes(padded), jnp.int32(blocks))
    return from_lanes(states[:, :DIGEST]).reshape(*batch, 8 * DIGEST)


@jit()
def absorb(states: jax.Array, blocks: jax.Array, count: jax.Array) -> jax.Array:
    """States (m, LANES) after the first `count` of their blocks (m, ..., RATE)."""
    if not len(states):
        return states
    portable = functools.partial(on_own_shard, _absorb_by_chunks)
    return choose(portable, keccak_gpu.absorb, states, blocks, count)


def _absorb_by_chunks(states: jax.Array, blocks: jax.Array, count: jax.Array) -> jax.Array:
    chunks = ceil_div(len(states), CHUNK)
    size = ceil_div(len(states), chunks)

    def in_chunks(x: jax.Array) -> jax.Array:
        x = pad_to(jnp.moveaxis(x, 0, -1), chunks * size)
        return jnp.moveaxis(x.reshape(*x.shape[:-1], chunks, size), -2, 0)

    results = lax.map(lambda x: sponge(x[0], x[1], count).T, (in_chunks(states), in_chunks(blocks)))
    return results.reshape(-1, LANES)[: len(states)]
