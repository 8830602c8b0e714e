"""The transcript of a protocol, as one thread that takes in lanes and gives out words.

When it needs words it ends its message. The digest starts the next one, and has four words to give,
unless a new lane comes first.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import SERIAL, Ref, Threads, choose, jit, literal
from jaxalg.stark._field.arithmetic import P
from jaxalg.stark._hash import keccak_gpu
from jaxalg.stark._hash.keccak_gpu import Lanes
from jaxalg.stark._hash.permutation import CONSTANTS, DIGEST, LANES, RATE, permuted, swap_bytes

STATE = LANES + 2  # the sponge, the place of the next lane in its block, and the unused words


class Request(NamedTuple):
    """To take in so many lanes, and then to give so many words. All three may be traced."""

    lanes: Any
    words: Any
    are_elements: Any  # whether words of p or more are skipped


class _Progress(NamedTuple):
    sponge: Lanes
    place: jax.Array
    unused: jax.Array
    read: jax.Array
    given: jax.Array


@jit("room", "reverses")
def exchange(
    state: jax.Array, message: jax.Array, request: Request, room: int, reverses: bool
) -> tuple[jax.Array, jax.Array]:
    """The next state, and an array of length `room` that starts with the words.

    With `reverses`, the bytes of each digest are reversed, and its words come first to last.
    Otherwise they come last to first. They are big-endian.
    """

    def on_one_thread(threads: Threads, *arrays: jax.Array) -> Any:
        return _run(threads, functools.partial(keccak_gpu.permute, threads), reverses, *arrays)

    def permute(_: Ref, lanes: Lanes) -> Lanes:
        return list(permuted(jnp.stack(lanes)[:, None])[:, 0])

    arrays = message, jnp.int32(request), state, jnp.zeros(room, jnp.uint64)
    return tuple(choose(functools.partial(_run, SERIAL, permute, reverses), on_one_thread, *arrays))


def _run(
    threads: Threads, permute: Callable[..., Lanes], reverses: bool, *arrays: jax.Array
) -> Any:
    def keccak_duplex(_: jax.Array, constants: Ref, message: Ref, sizes: Ref, *refs: Ref) -> None:
        (state, words), request = refs, Request(*(sizes[k] for k in range(3)))
        zero = jnp.uint64(0)

        def take_lanes(now: _Progress) -> _Progress:
            """As many as the block has room for. With none left, the padding ends the message."""
            count = jnp.minimum(request.lanes - now.read, RATE - now.place)
            ends = (count == 0).astype(jnp.uint64)
            sponge = list(now.sponge)
            for k in range(RATE):
                lane = message[jnp.clip(now.read + k - now.place, 0, message.shape[0] - 1)]
                is_new = (k >= now.place) & (k < now.place + count)
                sponge[k] ^= lax.select(is_new, lane, lax.select(now.place == k, ends, zero))
            sponge[RATE - 1] ^= ends << 63
            is_full = (count == 0) | (now.place + count == RATE)
            sponge = lax.cond(is_full, lambda: permute(constants, sponge), lambda: sponge)
            digest = list(map(swap_bytes, sponge[:DIGEST][::-1])) if reverses else sponge[:DIGEST]
            four, place = jnp.int32(DIGEST), lax.select(is_full, jnp.int32(0), now.place + count)
            afresh = now._replace(
                sponge=digest + [zero] * (LANES - DIGEST), place=four, unused=four
            )
            going_on = _Progress(sponge, place, jnp.int32(0), now.read + count, now.given)
            return jax.tree.map(functools.partial(lax.select, count == 0), afresh, going_on)

        def step(now: _Progress) -> _Progress:
            needs_lanes = (now.read < request.lanes) | (now.unused == 0)
            now = lax.cond(needs_lanes, take_lanes, lambda now: now, now)
            word = zero
            for unused, lane in enumerate(now.sponge[:DIGEST][:: -1 if reverses else 1], 1):
                word = lax.select(now.unused == unused, lane, word)
            words[jnp.minimum(now.given, words.shape[0] - 1)] = word = swap_bytes(word)
            counts = (now.unused > 0) & (
                (request.are_elements == 0) | (word < literal(P, jnp.uint64))
            )
            return now._replace(
                unused=jnp.maximum(now.unused - 1, 0), given=now.given + counts.astype(jnp.int32)
            )

        def unfinished(now: _Progress) -> jax.Array:
            return (now.read < request.lanes) | (now.given < request.words)

        *sponge, place, unused = (state[k] for k in range(STATE))
        start = _Progress(sponge, *map(jnp.int32, (place, unused, 0, 0)))
        end = lax.while_loop(unfinished, step, start)
        for k, x in enumerate([*end.sponge, end.place, end.unused]):
            state[k] = x.astype(jnp.uint64)

    return threads.for_each(1, keccak_duplex, [jnp.asarray(CONSTANTS), *arrays[:2]], arrays[2:])
