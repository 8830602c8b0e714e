"""The transcript of a protocol, as one thread that takes in words and gives out others.

When it needs words it closes its block. The digest has some to give, unless a new word comes first.
Its state is the sponge, the place of the next word in its block, and how many are still to give.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import SERIAL, Ref, Threads, choose, jit
from jaxalg._bits import low_ones
from jaxalg._types import Integer
from jaxalg.stark._hash.sponge import Hash, Words

Sponge: TypeAlias = Any  # a list of words, or a vector


class Request(NamedTuple):
    """To take in so many words, and then to give so many. All of it may be traced."""

    taken: Integer = 0
    takes_elements: Integer = 0  # or else the words of digests
    given: Integer = 0
    gives_elements: Integer = 0  # for which words of p or more are skipped


class _Exchange(NamedTuple):
    sponge: Sponge
    place: jax.Array
    unused: jax.Array
    taken: jax.Array
    given: jax.Array


class _InRegisters:
    """A sponge as a list of scalars."""

    def __init__(self, threads: Threads, hash: Hash) -> None:
        self.threads, self.hash = threads, hash

    def of(self, words: Words) -> Sponge:
        return words

    def changed(self, sponge: Sponge, count: int, f: Callable[..., jax.Array]) -> Sponge:
        """With `f(word, k)` for each of the first so many words."""
        return [f(word, k) if k < count else word for k, word in enumerate(sponge)]

    def permuted(self, constants: Ref, sponge: Sponge) -> Sponge:
        return self.hash.permute(self.threads, constants, sponge)

    def store(self, state: Ref, words: Words) -> None:
        for k, word in enumerate(words):
            state[k] = word


class _AsVector(_InRegisters):
    """For portable code, in which XLA would compile a function for each scalar."""

    def of(self, words: Words) -> Sponge:
        return jnp.stack(words)

    def changed(self, sponge: Sponge, count: int, f: Callable[..., jax.Array]) -> Sponge:
        k = lax.iota(jnp.int32, len(sponge))
        return jnp.where(k < count, f(sponge, k), sponge)

    def permuted(self, constants: Ref, sponge: Sponge) -> Sponge:
        return self.hash.permuted(sponge[:, None])[:, 0]

    def store(self, state: Ref, words: Words) -> None:
        state[...] = jnp.stack(words)


@jit("hash", "room")
def exchange(
    hash: Hash, state: jax.Array, message: jax.Array, request: Request, room: int
) -> tuple[jax.Array, jax.Array]:
    """The next state, and an array of length `room` that starts with the given words."""

    def on_one_thread(threads: Threads, *arrays: jax.Array) -> Any:
        return _run(_InRegisters(threads, hash), *arrays)

    if hash.is_algebraic:
        message = hash.base.residue(message.astype(jnp.uint64))
    message = jnp.where(request.takes_elements, hash.word(message), message)
    arrays = message, jnp.int32(request), state, jnp.zeros(room, state.dtype)
    return tuple(choose(functools.partial(_run, _AsVector(SERIAL, hash)), on_one_thread, *arrays))


def _run(form: _InRegisters, *arrays: jax.Array) -> Any:
    threads, hash = form.threads, form.hash
    rate, base = hash.rate, hash.base

    def duplex(_: jax.Array, constants: Ref, message: Ref, sizes: Ref, *refs: Ref) -> None:
        (state, words), request = refs, Request(*(sizes[k] for k in range(4)))

        def take_words(now: _Exchange) -> _Exchange:
            """As many as the block has room for. With none left, it closes the block."""

            def mixed(old: jax.Array, k: Integer) -> jax.Array:
                word = message[jnp.clip(now.taken + k - now.place, 0, message.shape[0] - 1)]
                is_next = (k >= now.place) & (k < end)
                return lax.select(is_next, hash.absorbed(old, word, k, jnp.int32(rate)), old)

            count = jnp.minimum(request.taken - now.taken, rate - now.place)
            end = now.place + count
            sponge, is_full = form.changed(now.sponge, rate, mixed), (count == 0) | (end == rate)
            closed = form.changed(sponge, rate + 1, lambda word, k: hash.closed(word, k, end))
            sponge = lax.cond(is_full, lambda: form.permuted(constants, closed), lambda: sponge)
            reopened, place = hash.reopened(list(sponge))
            reopened, taken, zero = form.of(reopened), now.taken + count, jnp.int32(0)
            giving = _Exchange(
                reopened, jnp.int32(place), jnp.int32(hash.squeezed), taken, now.given
            )
            going_on = _Exchange(sponge, lax.select(is_full, zero, end), zero, taken, now.given)
            # Only a hash that pads needs a block more to end a message.
            has_words = (count == 0) if hash.blocks(rate) > 1 else is_full
            return jax.tree.map(functools.partial(lax.select, has_words), giving, going_on)

        def step(now: _Exchange) -> _Exchange:
            needs_words = (now.taken < request.taken) | (now.unused == 0)
            now = lax.cond(needs_words, take_words, lambda now: now, now)
            word, *others = hash.outputs(list(now.sponge[: hash.squeezed]))
            for unused, other in enumerate(others, 2):
                word = lax.select(now.unused == unused, other, word)
            is_element = request.gives_elements != 0
            word = lax.select(is_element, word & base.constant(low_ones(base.p.bit_length())), word)
            uses = (now.unused > 0) & (now.taken == request.taken) & (now.given < request.given)
            words[jnp.minimum(now.given, words.shape[0] - 1)] = word
            counts = uses & (~is_element | (word < base.constant(base.p)))
            unused, given = (
                now.unused - uses.astype(jnp.int32),
                now.given + counts.astype(jnp.int32),
            )
            return now._replace(unused=unused, given=given)

        def unfinished(now: _Exchange) -> jax.Array:
            return (now.taken < request.taken) | (now.given < request.given)

        *sponge, place, unused = (state[k] for k in range(state.shape[0]))
        start = _Exchange(form.of(sponge), *map(jnp.int32, (place, unused, 0, 0)))
        end = lax.while_loop(unfinished, step, start)
        form.store(state, [x.astype(base.dtype) for x in (*end.sponge, end.place, end.unused)])

    return threads.for_each(1, duplex, [jnp.asarray(hash.constants()), *arrays[:2]], arrays[2:])
