"""Keccak-256, the sponge with the original padding, which differs from SHA-3's."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, choose, jit, loop, on_own_shard
from jaxalg._bits import pad_to
from jaxalg._checks import integers, require_x64
from jaxalg.stark._permutation import CONSTANTS, LANES, Lanes, permute, permute_in_thread

RATE, DIGEST = 17, 4  # lanes
BLOCK = 8 * RATE  # bytes
CHUNK = 2**12  # messages that portable code hashes side by side, so that they stay in cache


def keccak256(messages: Any) -> jax.Array:
    """Hash messages of shape (..., length), or one `bytes`, to uint8 digests of shape (..., 32).

    >>> bytes(keccak256(b"")).hex()[:16]
    'c5d2460186f7233c'
    """
    return _keccak256(as_bytes("messages", messages))


def as_bytes(name: str, x: Any) -> jax.Array | np.ndarray:
    """Bytes, or integers from 0 to 255 on the host, as uint8 with at least one axis."""
    require_x64("jaxalg.stark")
    if isinstance(x, str):
        raise TypeError(f"{name} must hold bytes, not text: encode it, or use bytes.fromhex")
    if isinstance(x, bytes | bytearray):
        return np.frombuffer(bytes(x), np.uint8)
    array = integers(name, x)
    if not array.ndim:
        raise ValueError(f"{name} needs an axis of bytes")
    if array.dtype == np.uint8:
        return array
    if isinstance(array, jax.Array):
        raise TypeError(f"{name} must hold uint8, not {array.dtype}")
    if ((array < 0) | (array > 255)).any():
        raise ValueError(f"{name} must hold bytes, from 0 to 255")
    return array.astype(np.uint8)


def to_lanes(x: jax.Array) -> jax.Array:
    return lax.bitcast_convert_type(x.reshape(*x.shape[:-1], x.shape[-1] // 8, 8), jnp.uint64)


def from_lanes(x: jax.Array) -> jax.Array:
    return lax.collapse(lax.bitcast_convert_type(x, jnp.uint8), x.ndim - 1)


def padding(length: jax.Array | int) -> jax.Array:
    """The bits to set in a last block that holds `length` bytes of the message."""
    places = jnp.arange(BLOCK, dtype=jnp.int32)
    return (places == length).astype(jnp.uint8) | (places == BLOCK - 1).astype(jnp.uint8) << 7


@jit()
def _keccak256(messages: Any) -> jax.Array:
    *batch, length = messages.shape
    count, blocks = math.prod(batch), length // BLOCK + 1
    padded = pad_to(messages, blocks * BLOCK).reshape(count, blocks, BLOCK)
    padded |= jnp.pad(padding(length % BLOCK)[None, None], [(0, 0), (blocks - 1, 0), (0, 0)])
    states = absorb(jnp.zeros((count, LANES), jnp.uint64), to_lanes(padded), jnp.int32(blocks))
    return from_lanes(states[:, :DIGEST]).reshape(*batch, 8 * DIGEST)


def sponge(
    mix: Callable[[Lanes], Lanes], state: Lanes, blocks: Any, block: Callable[[jax.Array], Lanes]
) -> Lanes:
    def step(k: jax.Array, state: Lanes) -> Lanes:
        return mix([a ^ b for a, b in zip(state, block(k), strict=False)] + state[RATE:])

    return loop(blocks, step, state)


@jit()
def absorb(states: jax.Array, blocks: jax.Array, count: jax.Array) -> jax.Array:
    """States (m, LANES) after the first `count` of their blocks (m, ..., RATE)."""
    if not len(states):
        return states
    return choose(
        functools.partial(on_own_shard, _absorb), _absorb_by_threads, states, blocks, count
    )


def _absorb(states: jax.Array, blocks: jax.Array, count: jax.Array) -> jax.Array:
    def one(message: tuple[jax.Array, jax.Array]) -> jax.Array:
        state, blocks = message
        return jnp.stack(sponge(permute, list(state), count, lambda k: list(blocks[k])))

    return lax.map(one, (states, blocks), batch_size=min(CHUNK, len(states)))


def _absorb_by_threads(
    threads: Threads, states: jax.Array, blocks: jax.Array, count: jax.Array
) -> jax.Array:
    def keccak_absorb(
        i: jax.Array, constants: Ref, states: Ref, blocks: Ref, count: Ref, out: Ref
    ) -> None:
        mix = functools.partial(permute_in_thread, threads, constants)
        state = threads.load(states, (i, 0), LANES)
        state = sponge(mix, state, count[0], lambda k: threads.load(blocks, (i, k, 0), RATE))
        threads.store(out, (i, 0), state)

    inputs = [jnp.asarray(CONSTANTS), states, blocks, count[None]]
    shape = jax.ShapeDtypeStruct(states.shape, jnp.uint64)
    return threads.for_each(len(states), keccak_absorb, inputs, [shape])[0]
