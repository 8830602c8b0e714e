"""What trees and transcripts ask of a hash, and the digests of a batch.

A state is `width` words of a field's size. A batch of them has shape (width, messages).
"""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, choose, jit, loop, on_own_shard, vary_like
from jaxalg._bits import ceil_div, pad_to
from jaxalg._types import Integer
from jaxalg.stark._field import PrimeField

CHUNK = 2**11  # messages to hash side by side, so that they stay in cache

Words = list[jax.Array]


class Hash:
    """A permutation, and the rules by which a message enters its state."""

    base: PrimeField
    is_algebraic: ClassVar[bool]  # whether its words are elements, or any bits

    @property
    def width(self) -> int:
        raise NotImplementedError

    @property
    def rate(self) -> int:
        raise NotImplementedError

    @property
    def digest(self) -> int:
        """The first so many words of a state."""
        raise NotImplementedError

    @property
    def squeezed(self) -> int:
        """How many words a transcript gives for each permutation."""
        return self.digest

    @property
    def of_nodes(self) -> "Hash":
        """That which takes two digests to their parent."""
        return self

    @property
    def digest_bytes(self) -> int:
        return self.digest * self.base.dtype.itemsize

    def are_digests(self, words: Any) -> Any:
        """Along the last axis."""
        dtype = self.base.dtype
        largest = self.base.p - 1 if self.is_algebraic else np.iinfo(dtype).max
        return (words <= dtype.type(largest)).all(axis=-1)

    def constants(self) -> np.ndarray:
        raise NotImplementedError

    def permuted(self, states: jax.Array) -> jax.Array:
        """In portable code."""
        raise NotImplementedError

    def permute(self, threads: Threads, constants: Ref, state: Words) -> Words:
        """In a kernel."""
        raise NotImplementedError

    def word(self, element: jax.Array) -> jax.Array:
        return element

    def blocks(self, length: Integer) -> Integer:
        """How many permutations a message of so many words takes."""
        raise NotImplementedError

    def absorbed(self, old: jax.Array, new: jax.Array, k: Integer, left: jax.Array) -> jax.Array:
        """Word k of the rate after the next block, when the message has so many words left."""
        raise NotImplementedError

    def after_pair(self) -> list[int]:
        """The rest of a state that starts with two digests, whose permutation is their parent."""
        return []

    def closed(self, word: jax.Array, k: Integer, end: jax.Array) -> jax.Array:
        """Word k of a transcript's state, whose block ends after so many, for the permutation."""
        raise NotImplementedError

    def reopened(self, state: Words) -> tuple[Words, int]:
        """A transcript's state once it has words to give, and where it takes the next one in."""
        return state, 0

    def outputs(self, digest: Words) -> Words:
        """The words that it gives then, of which the last comes first."""
        return digest


def _by_chunks(f: Callable[..., jax.Array], batch: jax.Array, *shared: jax.Array) -> jax.Array:
    """`f(batch, *shared)`, for a chunk of the messages at a time."""
    count = batch.shape[1]
    chunks = ceil_div(count, CHUNK)
    size = ceil_div(count, chunks)
    padded = pad_to(batch, chunks * size).reshape(-1, chunks, size).swapaxes(0, 1)
    results = lax.map(lambda chunk: f(chunk, *shared), padded)
    return lax.collapse(results.swapaxes(0, 1), 1)[:, :count]


@jit("hash")
def permutations(hash: Hash, states: jax.Array) -> jax.Array:
    def by_threads(threads: Threads, states: jax.Array) -> jax.Array:
        def sponge_permutation(i: jax.Array, constants: Ref, states: Ref, out: Ref) -> None:
            state = [states[k, i] for k in range(hash.width)]
            for k, word in enumerate(hash.permute(threads, constants, state)):
                out[k, i] = word

        inputs = [jnp.asarray(hash.constants()), states]
        shape = jax.ShapeDtypeStruct(states.shape, states.dtype)
        return threads.for_each(count, sponge_permutation, inputs, [shape])[0]

    if not (count := states.shape[1]):
        return states
    portable = functools.partial(on_own_shard, functools.partial(_by_chunks, hash.permuted))
    return choose(portable, by_threads, states)


@jit("hash")
def digests_of(hash: Hash, words: jax.Array, length: Integer) -> jax.Array:
    """From the first `length` words of shape (most, messages), to (messages, digest)."""

    def by_threads(threads: Threads, words: jax.Array, length: jax.Array) -> jax.Array:
        def sponge_digest(i: jax.Array, constants: Ref, words: Ref, length: Ref, out: Ref) -> None:
            def word(k: jax.Array) -> jax.Array:
                return words[jnp.maximum(k, 0), i]

            threads.store(out, (i, 0), digest_in_thread(hash, threads, constants, word, length[0]))

        inputs = [jnp.asarray(hash.constants()), words, length[None]]
        return threads.for_each(len(shape), sponge_digest, inputs, [shape])[0]

    def by_chunks(words: jax.Array, length: jax.Array) -> jax.Array:
        return _by_chunks(functools.partial(digests_of_chunk, hash), words, length).T

    shape = jax.ShapeDtypeStruct((words.shape[1], hash.digest), words.dtype)
    if not words.size:
        empty = digests_of_chunk(hash, jnp.zeros((0, 1), words.dtype), 0).T
        return vary_like(jnp.broadcast_to(empty, shape.shape), words)
    return choose(functools.partial(on_own_shard, by_chunks), by_threads, words, jnp.int32(length))


def digests_of_chunk(hash: Hash, words: jax.Array, length: Integer) -> jax.Array:
    """The sponge in portable code. The digests have shape (digest, messages)."""
    (most, count), rate = words.shape, hash.rate
    room = max(hash.blocks(most), 1)
    blocks = pad_to(words, room * rate, count).reshape(room, rate, count)
    places = lax.broadcasted_iota(jnp.int32, (rate, count), 0)

    def absorb(k: jax.Array, states: jax.Array) -> jax.Array:
        outer = hash.absorbed(states[:rate], blocks[k], places, length - k * rate)
        return hash.permuted(jnp.concatenate([outer, states[rate:]]))

    empty = jnp.zeros((hash.width, count), words.dtype)
    return loop(hash.blocks(length), absorb, empty)[: hash.digest]


def digest_in_thread(
    hash: Hash,
    threads: Threads,
    constants: Ref,
    word: Callable[[jax.Array], jax.Array],
    length: jax.Array,
) -> Words:
    """The sponge in a kernel, for the message of `word(k)`. An empty one asks for word -1."""

    def absorb(block: jax.Array, state: Words) -> Words:
        first = block * hash.rate
        left = length - first
        words = (word(jnp.minimum(first + k, length - 1)) for k in range(hash.rate))
        outer = (hash.absorbed(state[k], x, k, left) for k, x in enumerate(words))
        return hash.permute(threads, constants, [*outer, *state[hash.rate :]])

    return loop(hash.blocks(length), absorb, [hash.base.constant(0)] * hash.width)[: hash.digest]


def parents_of(hash: Hash, left: jax.Array, right: jax.Array, permute: Any = None) -> jax.Array:
    """For digests along the last axis. A `permute` must be that of `hash.of_nodes`."""
    hash = hash.of_nodes
    permute = permute or functools.partial(permutations, hash)
    states = jnp.concatenate([left, right], axis=-1).reshape(-1, 2 * hash.digest).T
    if rest := hash.after_pair():
        column = np.array(rest, left.dtype)[:, None]
        states = jnp.concatenate([states, jnp.repeat(column, states.shape[1], axis=1)])
    return permute(states)[: hash.digest].T.reshape(left.shape)
