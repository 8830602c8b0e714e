"""Transforms of up to 64 values in a thread's registers, with few reductions modulo p.

Two has order 192, so these transforms multiply only by shifting. Sums grow freely in three signed
limbs. Words, of two limbs, stand for their residues and need not be canonical.
With t = 2**32, the rules are t**2 = t - 1 = EPSILON and t**3 = -1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax

from jaxalg._backend import Limbs, Number, Threads
from jaxalg.stark._field.arithmetic import EPSILON, P

LOG2 = {pow(2, exponent, P): exponent for exponent in range(192)}
ROOMY = 87  # bits from which six more levels of sums stay under BIAS
BIAS = 2**30 * P


class Wide(NamedTuple):
    """A signed number of three limbs, under 2**bits in magnitude."""

    limbs: Number
    bits: int


def widen(word: Number) -> Wide:
    return Wide([*word, 0], 64)


def _narrow(limbs: Limbs, x: Number) -> Number:
    """A word for three unsigned limbs."""
    *word, carry = limbs.add_product([x[0], x[1], 0], x[2], EPSILON)
    return limbs.add_product(word, carry, EPSILON)


def canonical(limbs: Limbs, word: Number) -> Number:
    too_large = limbs.add([*word, 0], [EPSILON, 0, 0])[2]
    return limbs.add_product(word, too_large, EPSILON)


def _fold(limbs: Limbs, x: Number, above: Number) -> Wide:
    """Three unsigned limbs plus t**3 times a number `above` them, which is under 2**63."""
    return Wide(limbs.subtract(limbs.add_product([x[0], x[1], 0], x[2], EPSILON), above), 66)


def _product(limbs: Limbs, a: Number, b: Number) -> Number:
    lowest, *rest = (limb for k in (0, 1) for limb in limbs.add_product([0, 0], a[k], b[k]))
    cross = limbs.add_product([*limbs.add_product([0, 0], a[0], b[1]), 0], a[1], b[0])
    return [lowest, *limbs.add(rest, cross)]


def times(limbs: Limbs, a: Number, b: Number) -> Wide:
    *low, top = _product(limbs, a, b)
    return _fold(limbs, low, [top, 0, 0])


def times_to_word(limbs: Limbs, a: Number, b: Number) -> Number:
    *low, top = _product(limbs, a, b)
    *word, borrow = limbs.subtract([low[0], low[1], 0], [top, 0, 0])
    return _narrow(limbs, [*limbs.subtract(word, [borrow, 0]), low[2]])


def product_of(threads: Threads, a: jax.Array, b: jax.Array) -> jax.Array:
    """A word for the product of two uint64, in fewer instructions than `arithmetic.multiply`."""
    return threads.arithmetic.in_limbs(lambda limbs, x: [times_to_word(limbs, *x)], [a, b])[0]


def shifted(limbs: Limbs, x: Wide, exponent: int) -> Wide:
    """x * 2**exponent, for exponents under 96."""
    places, bits = divmod(exponent, 32)
    if exponent == 0:
        return x
    if x.bits + exponent <= ROOMY:
        return Wide(limbs.shift_left(x.limbs, bits), x.bits + bits)
    sign = limbs.sign(x.limbs[2])
    y = limbs.shift_left([*x.limbs, sign], bits)
    if places == 2:
        low = [*limbs.add_product([0, 0], y[0], EPSILON), 0]
        return Wide(limbs.subtract(low, y[1:]), max(x.bits + bits - 32, 64) + 1)
    y = [*[0] * places, *y, sign, sign]
    return _fold(limbs, y[:3], y[3:6])


def transform(limbs: Limbs, xs: Sequence[Wide], omega: int) -> list[Number]:
    """The words of the sum over r of xs[r] * omega**(r q), for each q."""

    def butterflies(xs: Sequence[Wide], exponent: int) -> list[Wide]:
        if len(xs) == 1:
            return list(xs)
        even, odd = (butterflies(xs[parity::2], 2 * exponent) for parity in (0, 1))
        pairs = []
        for q, (a, b) in enumerate(zip(even, odd, strict=True)):
            negative, shift = divmod(q * exponent % 192, 96)
            b = shifted(limbs, b, shift)
            bits = max(a.bits, b.bits) + 1
            pair = [Wide(f(a.limbs, b.limbs), bits) for f in (limbs.add, limbs.subtract)]
            pairs.append(pair[::-1] if negative else pair)
        return [pair[half] for half in (0, 1) for pair in pairs]

    # The first value enters every sum unshifted, so a multiple of p there makes them all positive.
    first = limbs.add(xs[0].limbs, [(BIAS >> (32 * k)) & EPSILON for k in range(3)])
    sums = butterflies([xs[0]._replace(limbs=first), *xs[1:]], LOG2[omega])
    return [_narrow(limbs, x.limbs) for x in sums]
