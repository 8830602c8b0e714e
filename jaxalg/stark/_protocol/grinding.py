"""Proofs of work. A puzzle is a sponge, and the place in it that takes a witness."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, choose, jit, loop, vary_like
from jaxalg._bits import low_ones, pad_to
from jaxalg._types import Integer
from jaxalg.stark._field import from_words, to_words
from jaxalg.stark._hash.keccak import Keccak, keccak256, swap_bytes
from jaxalg.stark._hash.sponge import Hash, Words, permutations

BATCH_BITS, GPU_BATCH_BITS = 17, 22  # of the witnesses that are tried at once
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
    def by_arrays(sponge: jax.Array, place: jax.Array) -> jax.Array:
        batch = 2 ** min(bits, BATCH_BITS)
        return _least(
            lambda witnesses: works(hash, sponge, place, witnesses, bits), batch, sponge, place
        )

    def by_threads(threads: Threads, sponge: jax.Array, place: jax.Array) -> jax.Array:
        def grind(
            i: jax.Array, constants: Ref, sponge: Ref, place: Ref, tried: Ref, out: Ref
        ) -> None:
            def close(block: jax.Array, state: Words) -> Words:
                end = place[0] + 1 - block * hash.rate
                closed = [hash.closed(x, k, end) for k, x in enumerate(state[: hash.rate + 1])]
                return hash.permute(threads, constants, closed + state[hash.rate + 1 :])

            state = threads.load(sponge, (0,), hash.width)
            state[: hash.rate] = (
                _with_witness(hash, state[k], k, place[0], tried[i]) for k in range(hash.rate)
            )
            state = loop(hash.blocks(place[0] + 1), close, state)
            out[i] = _ends_in_zeros(hash, state, bits).astype(jnp.int32)

        def try_all(witnesses: jax.Array) -> jax.Array:
            inputs = [jnp.asarray(hash.constants()), sponge, place[None], witnesses]
            return (
                threads.for_each(batch, grind, inputs, [jax.ShapeDtypeStruct((batch,), jnp.int32)])[
                    0
                ]
                != 0
            )

        batch = 2 ** min(bits + 2, GPU_BATCH_BITS)  # as the host waits for each
        return _least(try_all, batch, sponge, place)

    return choose(by_arrays, by_threads, sponge, place)


def _least(
    try_all: Callable[[jax.Array], jax.Array], batch: int, sponge: jax.Array, place: jax.Array
) -> jax.Array:
    def try_batch(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        witnesses = state[0] + lax.iota(sponge.dtype, batch)
        found = try_all(witnesses)
        return jnp.where(found, witnesses, state[0] + batch).min(), found.any()

    start = vary_like((jnp.zeros((), sponge.dtype), jnp.bool_(False)), (sponge, place))
    return lax.while_loop(lambda state: ~state[1], try_batch, start)[0]
