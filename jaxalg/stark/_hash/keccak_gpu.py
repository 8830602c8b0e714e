"""Keccak-f[1600] in a thread's registers, with one instruction for each half of a lane."""

import itertools
from collections.abc import Sequence

import jax

from jaxalg._backend import Limbs, Number, Ref, Threads, loop
from jaxalg.stark._hash.keccak_f import LANES, ROTATIONS, ROUNDS, SOURCES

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


def _regrouped(numbers: Sequence[Number], size: int) -> list[Number]:
    """The same limbs, `size` of them to a number."""
    limbs = list(itertools.chain(*numbers))
    return [limbs[start : start + size] for start in range(0, len(limbs), size)]


def permute(threads: Threads, constants: Ref, lanes: Lanes) -> Lanes:
    """`constants` holds CONSTANTS. Both it and the state may also come as halves of lanes."""
    halves = len(lanes) // LANES

    def rounds(limbs: Limbs, words: list[Number]) -> list[Number]:
        whole = _regrouped(words, 2)
        a: Sequence[Number] = whole[:LANES]
        for constant in whole[LANES:]:
            a = _round(limbs, a, constant)
        return _regrouped(a, 2 // halves)

    def step(i: jax.Array, a: Lanes) -> Lanes:
        own = threads.load(constants, (i * UNROLL * halves,), UNROLL * halves)
        return threads.arithmetic.in_limbs(rounds, [*a, *own])

    return loop(ROUNDS // UNROLL, step, lanes)
