"""The arithmetic of Goldilocks, on uint64. Any of them is a loose word.

With t = 2**32, the rules are t**2 = t - 1 = EPSILON and t**3 = -1.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Limbs, Number, Threads, wide_product
from jaxalg.stark._field.ring import PrimeField, Registers

P = 2**64 - 2**32 + 1
EPSILON = 2**32 - 1

LOG2 = {pow(2, exponent, P): exponent for exponent in range(192)}
ROOMY = 87  # bits from which six more levels of sums stay under BIAS
BIAS = 2**30 * P


def _wrap(overflowed: jax.Array) -> jax.Array:
    return lax.select(overflowed, *(lax.full_like(overflowed, v, jnp.uint64) for v in (EPSILON, 0)))


class GoldilocksField(PrimeField):
    def residue(self, a: jax.Array) -> jax.Array:
        """Adding EPSILON subtracts P, and overflows just if a >= P."""
        return lax.min(a, a + EPSILON)

    def canonical(self, loose: jax.Array) -> jax.Array:
        return self.residue(loose)

    def add(self, a: jax.Array, b: jax.Array) -> jax.Array:
        total = a + b
        return self.residue(total + _wrap(total < a))

    def subtract(self, a: jax.Array, b: jax.Array) -> jax.Array:
        return a - b - _wrap(a < b)

    def _fold(self, low: jax.Array, high: jax.Array) -> jax.Array:
        """The residue of low + t**2 high, for any two uint64."""
        return self.add(self.subtract(low, high >> 32), (high & EPSILON) * EPSILON)

    def multiply(self, a: jax.Array, b: jax.Array) -> jax.Array:
        return self._fold(*wide_product(a, b))

    def linear(self, f: Callable[[jax.Array], jax.Array], a: jax.Array) -> jax.Array:
        low, high = f(a & EPSILON), f(a >> 32)
        return self.add(self.residue(low), self._fold(high << 32, high >> 32))

    def registers(self, limbs: Limbs) -> Registers:
        return _Registers(limbs, P)

    def empty_sum(self) -> list[jax.Array]:
        return [jnp.uint64(0)] * 4

    def add_product(
        self, threads: Threads, total: Sequence[jax.Array], a: jax.Array, b: jax.Array
    ) -> list[jax.Array]:
        return threads.arithmetic.add_wide_product(total, a, b)

    def residue_of_sum(self, threads: Threads, total: Sequence[jax.Array]) -> jax.Array:
        def weighted(registers: Registers, words: Sequence[_Wide]) -> list[_Wide]:
            low, high, middle, carries = words
            rest = registers.add(registers.scale(high, EPSILON), registers.scale(middle, 2**32))
            return [registers.add(registers.subtract(low, carries), rest)]

        return self.canonical(*self.in_registers(threads, weighted, total))


GOLDILOCKS = GoldilocksField("Goldilocks", P, generator=7, root=1753635133440165772)


class _Wide(NamedTuple):
    """A signed number of three limbs, and the bounds that it lies within."""

    limbs: Number
    low: int
    high: int

    @property
    def bits(self) -> int:
        return max(-self.low, self.high).bit_length()


class _Registers(Registers):
    """Sums grow freely. Two has order 192, so a transform of up to 64 values scales by shifting."""

    def enter(self, word: Number) -> _Wide:
        return _Wide([*word, 0], 0, 2**64 - 1)

    def leave(self, x: _Wide, canonical: bool = False) -> Number:
        x = self.lifted(x) if x.low < 0 else x
        assert 0 <= x.low <= x.high < 2**96
        word = x.limbs[:2] if x.bits <= 64 else self._narrow(x.limbs)
        if not canonical:
            return word
        too_large = self.limbs.add([*word, 0], [EPSILON, 0, 0])[2]
        return self.limbs.add_product(word, too_large, EPSILON)

    def lifted(self, x: _Wide) -> _Wide:
        return self.add(x, _Wide([(BIAS >> (32 * k)) & EPSILON for k in range(3)], BIAS, BIAS))

    def add(self, a: _Wide, b: _Wide) -> _Wide:
        return _Wide(self.limbs.add(a.limbs, b.limbs), a.low + b.low, a.high + b.high)

    def subtract(self, a: _Wide, b: _Wide) -> _Wide:
        return _Wide(self.limbs.subtract(a.limbs, b.limbs), a.low - b.high, a.high - b.low)

    def multiply(self, a: _Wide, b: _Wide) -> _Wide:
        return self._reduced(self._product(a, b))

    def multiply_add(self, a: _Wide, b: _Wide, c: _Wide) -> _Wide:
        """Four limbs still hold it, as c is at most a word."""
        return self._reduced(self.limbs.add(self._product(a, b), [*self.leave(c), 0, 0]))

    def _reduced(self, x: Number) -> _Wide:
        *low, top = x
        *word, borrow = self.limbs.subtract([low[0], low[1], 0], [top, 0, 0])
        return self.enter(self._narrow([*self.limbs.subtract(word, [borrow, 0]), low[2]]))

    def term(self, a: _Wide, b: _Wide) -> _Wide:
        *low, top = self._product(a, b)
        return self._fold(low, [top, 0, 0])

    def times_constant(self, a: _Wide, constant: int) -> _Wide:
        return self.term(a, self.constant(constant))

    def signed(self, constant: int) -> tuple[bool, int]:
        if constant not in LOG2:
            return super().signed(constant)
        return LOG2[constant] >= 96, pow(2, LOG2[constant] % 96, P)

    def scale(self, a: _Wide, constant: int) -> _Wide:
        if not 0 < (exponent := LOG2.get(constant, 0)) < 96:
            return super().scale(a, constant)
        limbs, (places, bits) = self.limbs, divmod(exponent, 32)
        if a.bits + exponent <= ROOMY:
            return _Wide(limbs.shift_left(a.limbs, bits), a.low << bits, a.high << bits)
        sign = limbs.sign(a.limbs[2])
        y = limbs.shift_left([*a.limbs, sign], bits)
        if places == 2:
            low = [*limbs.add_product([0, 0], y[0], EPSILON), 0]
            bound = 2 ** (max(a.bits + bits - 32, 64) + 1) - 1
            return _Wide(limbs.subtract(low, y[1:]), -bound, bound)
        y = [*[0] * places, *y, sign, sign]
        return self._fold(y[:3], y[3:6])

    def _product(self, x: _Wide, y: _Wide) -> Number:
        limbs, a, b = self.limbs, self.leave(x), self.leave(y)
        lowest, *rest = (limb for k in (0, 1) for limb in limbs.add_product([0, 0], a[k], b[k]))
        cross = limbs.add_product([*limbs.add_product([0, 0], a[0], b[1]), 0], a[1], b[0])
        return [lowest, *limbs.add(rest, cross)]

    def _narrow(self, x: Number) -> Number:
        """A word for three unsigned limbs."""
        *word, carry = self.limbs.add_product([x[0], x[1], 0], x[2], EPSILON)
        return self.limbs.add_product(word, carry, EPSILON)

    def _fold(self, x: Number, above: Number) -> _Wide:
        """Three unsigned limbs plus t**3 times a number `above` them, which is under 2**63."""
        low = self.limbs.add_product([x[0], x[1], 0], x[2], EPSILON)
        return _Wide(self.limbs.subtract(low, above), -(2**63), 2**66 - 1)
