"""Keccak-f[1600], on 25 lanes that are uint64 scalars.

Lane (x, y) is number x + 5 y, and holds eight bytes of the state, lowest first.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import Limbs, Number, Ref, Threads, loop

T = TypeVar("T")
Lanes = list[jax.Array]

LANES, ROUNDS = 25, 24
UNROLL = 4
# Rotations by these many bits, modulo 32, are products, as the multiplier would otherwise idle.
MULTIPLIED = (1,)


def _round_constants() -> Iterator[int]:
    """Bit 2**j - 1 of each comes from a shift register, as in FIPS 202."""
    register = 1
    for _ in range(ROUNDS):
        constant = 0
        for j in range(7):
            constant |= (register & 1) << 2**j - 1
            register = register << 1 ^ 0x171 * (register >> 7)
        yield constant


def _rotations() -> dict[tuple[int, int], int]:
    rotations, x, y = {(0, 0): 0}, 1, 0
    for bits in itertools.accumulate(range(1, LANES)):
        rotations[x, y] = bits % 64
        x, y = y, (2 * x + 3 * y) % 5
    return rotations


CONSTANTS, ROTATIONS = np.fromiter(_round_constants(), np.uint64), _rotations()


class _Words:
    """What a round does to lanes."""

    def xor(self, a: Any, b: Any, c: Any) -> Any:
        return a ^ b ^ c

    def chi(self, a: Any, b: Any, c: Any) -> Any:
        return a ^ ~b & c

    def rotate(self, a: Any, bits: int) -> Any:
        return a << bits | a >> 64 - bits if bits else a

    def keep(self, lanes: T) -> T:
        """Stop XLA from computing these again for each use."""
        return jax.lax.optimization_barrier(lanes)


class _Halves(_Words):
    """The same, with one instruction for each half of a lane."""

    def __init__(self, limbs: Limbs, factors: Sequence[Number]) -> None:
        self.limbs, self.factors = limbs, dict(zip(MULTIPLIED, factors, strict=True))

    def xor(self, a: Number, b: Number, c: Number) -> Number:
        return self.limbs.bitwise(super().xor, a, b, c)

    def chi(self, a: Number, b: Number, c: Number) -> Number:
        return self.limbs.bitwise(super().chi, a, b, c)

    def rotate(self, a: Number, bits: int) -> Number:
        low, high = a if bits < 32 else a[::-1]
        if bits % 32 in self.factors:
            factor = self.factors[bits % 32][0]
            return [self.limbs.funnel(low, high, factor), self.limbs.funnel(high, low, factor)]
        return self.limbs.shift_left([high, low, high], bits % 32)[1:] if bits % 32 else [low, high]

    def keep(self, lanes: T) -> T:
        return lanes


def _round(do: _Words, a: Sequence[Any], constant: Any, zero: Any) -> list[Any]:
    parities = do.keep([do.xor(do.xor(*a[x:15:5]), a[x + 15], a[x + 20]) for x in range(5)])
    rotated = [do.rotate(parity, 1) for parity in parities]
    b = {}
    for (x, y), bits in ROTATIONS.items():
        mixed = do.xor(a[x + 5 * y], parities[x - 1], rotated[(x + 1) % 5])
        b[y, (2 * x + 3 * y) % 5] = do.rotate(mixed, bits)
    b = do.keep(b)
    first, *rest = (
        do.chi(*(b[(x + k) % 5, y] for k in range(3))) for y in range(5) for x in range(5)
    )
    return [do.xor(first, constant, zero), *rest]


def permute(lanes: Lanes) -> Lanes:
    constants = jnp.asarray(CONSTANTS)
    return loop(ROUNDS, lambda i, a: _round(_Words(), a, constants[i], 0), lanes)


def permute_in_thread(threads: Threads, constants: Ref, lanes: Lanes) -> Lanes:
    """`constants` holds CONSTANTS."""

    factors = [constants[0] << bits for bits in MULTIPLIED]  # powers of two, unknown to ptxas

    def rounds(limbs: Limbs, words: list[Number]) -> list[Number]:
        a, do = words[:LANES], _Halves(limbs, words[LANES + UNROLL :])
        for constant in words[LANES : LANES + UNROLL]:
            a = _round(do, a, constant, (0, 0))
        return a

    def step(i: jax.Array, a: Lanes) -> Lanes:
        own = threads.load(constants, (i * UNROLL,), UNROLL)
        return threads.in_limbs(rounds, [*a, *own, *factors])

    return loop(ROUNDS // UNROLL, step, lanes)
