"""The Keccak sponge in a thread's registers, with one instruction for each half of a lane."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from jaxalg._backend import Limbs, Number, Ref, Threads, loop
from jaxalg.stark._hash.permutation import CONSTANTS, LANES, RATE, ROTATIONS, ROUNDS, SOURCES

Lanes = list[jax.Array]

UNROLL = 8  # rounds


def _round(limbs: Limbs, a: Sequence[Number], constant: Number) -> list[Number]:
    def xor(*lanes: Number) -> Number:
        return limbs.bitwise(lambda x, y, z: x ^ y ^ z, *lanes)

    def rotate(lane: Number, bits: int) -> Number:
        low, high = lane if bits < 32 else lane[::-1]
        return limbs.shift_left([high, low, high], bits % 32)[1:] if bits else lane

    parities = [xor(xor(*a[x:15:5]), a[x + 15], a[x + 20]) for x in range(5)]
    rotated = [rotate(parity, 1) for parity in parities]
    b = [
        rotate(xor(a[i], parities[(i - 1) % 5], rotated[(i + 1) % 5]), bits)
        for i, bits in zip(SOURCES.tolist(), ROTATIONS.tolist(), strict=True)
    ]
    first, *rest = (
        limbs.bitwise(lambda x, y, z: x ^ (~y & z), *(b[row + (x + k) % 5] for k in range(3)))
        for row in range(0, LANES, 5)
        for x in range(5)
    )
    return [xor(first, constant, (0, 0)), *rest]


def permute(threads: Threads, constants: Ref, lanes: Lanes) -> Lanes:
    """`constants` holds CONSTANTS."""

    def rounds(limbs: Limbs, words: list[Number]) -> list[Number]:
        a = words[:LANES]
        for constant in words[LANES:]:
            a = _round(limbs, a, constant)
        return a

    def step(i: jax.Array, a: Lanes) -> Lanes:
        own = threads.load(constants, (i * UNROLL,), UNROLL)
        return threads.arithmetic.in_limbs(rounds, [*a, *own])

    return loop(ROUNDS // UNROLL, step, lanes)


def sponge(
    threads: Threads,
    constants: Ref,
    state: Lanes,
    blocks: jax.Array | int,
    block: Callable[[jax.Array], Lanes],
) -> Lanes:
    def step(k: jax.Array, state: Lanes) -> Lanes:
        mixed = [a ^ b for a, b in zip(state[:RATE], block(k), strict=True)]
        return permute(threads, constants, mixed + state[RATE:])

    return loop(blocks, step, state)


def absorb(threads: Threads, states: jax.Array, blocks: jax.Array, count: jax.Array) -> jax.Array:
    def keccak_absorb(
        i: jax.Array, constants: Ref, states: Ref, blocks: Ref, count: Ref, out: Ref
    ) -> None:
        def block(k: jax.Array) -> Lanes:
            return threads.load(blocks, (i, k, 0), RATE)

        state = threads.load(states, (i, 0), LANES)
        threads.store(out, (i, 0), sponge(threads, constants, state, count[0], block))

    inputs = [jnp.asarray(CONSTANTS), states, blocks, count[None]]
    shape = jax.ShapeDtypeStruct(states.shape, jnp.uint64)
    return threads.for_each(len(states), keccak_absorb, inputs, [shape])[0]
