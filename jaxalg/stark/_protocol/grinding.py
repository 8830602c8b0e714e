"""Proofs of work. A puzzle is a sponge, and the place in it that takes a witness."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, choose, jit, loop, vary_like, when
from jaxalg._bits import low_ones, pad_to
from jaxalg._types import Integer
from jaxalg.stark._field import from_words, to_words
from jaxalg.stark._hash.keccak import Keccak, keccak256, swap_bytes
from jaxalg.stark._hash.sponge import Hash, Words, permutations

BATCH_BITS = 17  # of the witnesses that portable code tries at once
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


def _ends_in_zeros(hash: Hash, state: Words, bits: int) -> jax.Array:
    """Plonky3 asks that the next word end in zeros, and lambda_vm that the digest start so."""
    if is_tagged(hash):
        return swap_bytes(state[0]) >> (8 * state[0].dtype.itemsize - bits) == 0
    return hash.outputs(state[: hash.squeezed])[-1] & low_ones(bits) == 0


def _with_witness(
    hash: Hash, old: jax.Array, k: Integer, place: jax.Array, witness: jax.Array
) -> jax.Array:
    """Word k of the sponge."""
    return jnp.where(
        k == place, hash.absorbed(old, hash.word(witness), k, jnp.int32(hash.rate)), old
    )


@jit("hash", "bits")
def works(
    hash: Hash, sponge: jax.Array, place: jax.Array, witnesses: jax.Array, bits: int
) -> jax.Array:
    shape = hash.width, witnesses.size
    places, old = (
        lax.broadcasted_iota(jnp.int32, shape, 0),
        jnp.broadcast_to(sponge[:, None], shape),
    )

    def close(block: jax.Array, states: jax.Array) -> jax.Array:
        return permutations(hash, hash.closed(states, places, place + 1 - block * hash.rate))

    states = _with_witness(hash, old, places, place, witnesses.reshape(1, -1))
    states = loop(hash.blocks(place + 1), close, states)
    return _ends_in_zeros(hash, list(states), bits).reshape(witnesses.shape)


@jit("hash", "bits")
def least_witness(hash: Hash, sponge: jax.Array, place: jax.Array, bits: int) -> jax.Array:
    return choose(_by_batches, _by_threads, sponge, place, hash=hash, bits=bits)


def _by_batches(sponge: jax.Array, place: jax.Array, hash: Hash, bits: int) -> jax.Array:
    batch = 2 ** min(bits, BATCH_BITS)

    def try_batch(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        witnesses = state[0] + lax.iota(sponge.dtype, batch)
        found = works(hash, sponge, place, witnesses, bits)
        return jnp.where(found, witnesses, state[0] + batch).min(), found.any()

    start = vary_like((hash.base.constant(0), jnp.bool_(False)), (sponge, place))
    return lax.while_loop(lambda state: ~state[1], try_batch, start)[0]


def _by_threads(
    threads: Threads, sponge: jax.Array, place: jax.Array, hash: Hash, bits: int
) -> jax.Array:
    """Each goes on until it has passed the least witness so far. So no host waits for a batch."""
    count = max(min(2**bits, threads.resident // 4), 1)

    def grind(i: jax.Array, constants: Ref, sponge: Ref, place: Ref, least: Ref) -> None:
        def close(block: jax.Array, state: Words) -> Words:
            end = place[0] + 1 - block * hash.rate
            closed = [hash.closed(x, k, end) for k, x in enumerate(state[: hash.rate + 1])]
            return hash.permute(threads, constants, closed + state[hash.rate + 1 :])

        def try_one(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            witness, state = carry[0], threads.load(sponge, (0,), hash.width)
            word = witness.astype(sponge.dtype)
            outer = [_with_witness(hash, state[k], k, place[0], word) for k in range(hash.rate)]
            state = loop(hash.blocks(place[0] + 1), close, outer + state[hash.rate :])
            when(_ends_in_zeros(hash, state, bits), lambda: threads.lower_to(least, 0, witness))
            return witness + count, threads.latest(least, 0)

        start = i.astype(jnp.uint64), threads.latest(least, 0)
        lax.while_loop(lambda carry: carry[0] < carry[1], try_one, start)

    inputs = [jnp.asarray(hash.constants()), sponge, place[None]]
    (least,) = threads.for_each(count, grind, inputs, [jnp.full(1, 2**62, jnp.uint64)])
    return least[0].astype(sponge.dtype)
