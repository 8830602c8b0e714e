"""Proofs of work. A puzzle is a sponge, and the place in it that takes a witness."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit, loop, vary_like
from jaxalg._bits import low_ones, pad_to
from jaxalg.stark._field import from_words, to_words
from jaxalg.stark._hash.keccak import Keccak, keccak256, swap_bytes
from jaxalg.stark._hash.sponge import Hash, permutations

BATCH_BITS = 17  # of the witnesses that are tried at once
TAG = bytes.fromhex("0123456789abcded")  # lambda_vm's


def is_tagged(hash: Hash) -> bool:
    """lambda_vm grinds beside its transcript, and Plonky3 in it."""
    return isinstance(hash, Keccak) and hash.big_endian


@jit("hash", "bits")
def tagged(hash: Hash, words: jax.Array, bits: int) -> jax.Array:
    """lambda_vm's sponge holds the hash of a tag, the transcript's digest and the bits."""
    tag, count = np.frombuffer(TAG, np.uint8), np.array([bits], np.uint8)
    digest = keccak256(jnp.concatenate([tag, from_words(words[::-1]), count]))
    return pad_to(to_words(digest, words.dtype), hash.width)


@jit("hash", "bits")
def works(
    hash: Hash, sponge: jax.Array, place: jax.Array, witnesses: jax.Array, bits: int
) -> jax.Array:
    """Plonky3 asks that the next word end in zeros, and lambda_vm that the digest start so."""
    shape = hash.width, witnesses.size
    places, old = (
        lax.broadcasted_iota(jnp.int32, shape, 0),
        jnp.broadcast_to(sponge[:, None], shape),
    )
    mixed = hash.absorbed(old, hash.word(witnesses).reshape(1, -1), places, jnp.int32(hash.rate))

    def close(block: jax.Array, states: jax.Array) -> jax.Array:
        return permutations(hash, hash.closed(states, places, place + 1 - block * hash.rate))

    states = loop(hash.blocks(place + 1), close, jnp.where(places == place, mixed, old))
    if is_tagged(hash):
        zeros = swap_bytes(states[0]) >> (8 * states.dtype.itemsize - bits)
    else:
        zeros = hash.outputs(list(states[: hash.squeezed]))[-1] & low_ones(bits)
    return (zeros == 0).reshape(witnesses.shape)


@jit("hash", "bits")
def least_witness(hash: Hash, sponge: jax.Array, place: jax.Array, bits: int) -> jax.Array:
    batch = 2 ** min(bits, BATCH_BITS)

    def try_batch(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        witnesses = state[0] + lax.iota(sponge.dtype, batch)
        found = works(hash, sponge, place, witnesses, bits)
        return jnp.where(found, witnesses, state[0] + batch).min(), found.any()

    start = vary_like((hash.base.constant(0), jnp.bool_(False)), (sponge, place))
    return lax.while_loop(lambda state: ~state[1], try_batch, start)[0]
