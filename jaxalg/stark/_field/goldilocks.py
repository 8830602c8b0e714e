"""The arithmetic of Goldilocks, on uint64. Any of them is a loose word.

With t = 2**32, the rules are t**2 = t - 1 = EPSILON and t**3 = -1.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Limb, Limbs, Number, Threads, wide_product
from jaxalg._bits import ceil_div
from jaxalg.stark._field.ring import PrimeField, Registers

P = 2**64 - 2**32 + 1
EPSILON = 2**32 - 1

LOG2 = {pow(2, exponent, P): exponent for exponent in range(192)}
WEIGHTS = (1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1)  # t**k, in terms of 1 and t
ROOMY = 87  # bits from which six more levels of sums stay within three limbs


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
    """A signed number of three limbs, and the bounds that it lies within.

    It stands for itself plus an `offset`, a constant that costs nothing until the number leaves.
    """

    limbs: Number
    low: int
    high: int
    offset: int = 0

    @property
    def bits(self) -> int:
        return max(-self.low, self.high).bit_length()


class _Registers(Registers):
    """Sums grow freely. Two has order 192, so a transform of up to 64 values scales by shifting."""

    def enter(self, word: Number) -> _Wide:
        return _Wide([*word, 0], 0, 2**64 - 1)

    def leave(self, x: _Wide) -> Number:
        """Its two low limbs, less a word that stands for the negative of the rest.

        That word is from EPSILON to P. So the difference is under P, and a borrow needs one P.
        """
        limbs, x = self.limbs, self._unsigned(x)
        if P - x.offset - (x.high >> 64) * EPSILON < EPSILON:
            x = self._raised(x, 2**31, place=1)
        *low, top = x.limbs
        assert P - x.offset - (x.high >> 64) * EPSILON >= EPSILON
        first, second = self.constant(P - x.offset).limbs[:2]
        rest = limbs.add([first, *limbs.subtract([second], [top])], [top, 0])
        *word, borrow = limbs.subtract([*low, 0], [*rest, 0])
        return limbs.subtract(word, [borrow, 0])

    def add(self, a: _Wide, b: _Wide) -> _Wide:
        total = self.limbs.add(a.limbs, b.limbs)
        return _Wide(total, a.low + b.low, a.high + b.high, (a.offset + b.offset) % P)

    def subtract(self, a: _Wide, b: _Wide) -> _Wide:
        difference = self.limbs.subtract(a.limbs, b.limbs)
        return _Wide(difference, a.low - b.high, a.high - b.low, (a.offset - b.offset) % P)

    def multiply(self, a: _Wide, b: _Wide) -> _Wide:
        return self._reduced(self._product(a, b))

    def multiply_add(self, a: _Wide, b: _Wide, c: _Wide) -> _Wide:
        """Four limbs still hold it, as c is at most a word."""
        return self._reduced(self.limbs.add(self._product(a, b), [*self.loose(c), 0, 0]))

    def term(self, a: _Wide, b: _Wide) -> _Wide:
        return self._folded(self._product(a, b))

    def times_constant(self, a: _Wide, constant: int) -> _Wide:
        return self.term(a, self.constant(constant))

    def signed(self, constant: int) -> tuple[bool, int]:
        """Of a power of two and its negative, the one whose fold starts with a positive limb."""
        if constant not in LOG2:
            return super().signed(constant)
        return (True, P - constant) if 32 <= LOG2[constant] < 128 else (False, constant)

    def scale(self, a: _Wide, constant: int) -> _Wide:
        if not (exponent := LOG2.get(constant)):
            return super().scale(a, constant)
        places, bits = divmod(exponent, 32)
        if a.bits + exponent <= ROOMY:
            x = _Wide(self.limbs.shift_left(a.limbs, bits), a.low << bits, a.high << bits)
        else:
            a = self._unsigned(a)
            spread = [*a.limbs, 0][: ceil_div(a.bits + bits, 32)]
            x = self._folded(self.limbs.shift_left(spread, bits), places)
        return x._replace(offset=(x.offset + a.offset * constant) % P)

    def loose(self, x: _Wide) -> Number:
        is_word = x.low >= 0 and x.bits <= 64 and not x.offset
        return x.limbs[:2] if is_word else self.leave(x)

    def _product(self, x: _Wide, y: _Wide) -> Number:
        limbs, a, b = self.limbs, self.loose(x), self.loose(y)
        lowest, second = limbs.add_product([0, 0], a[0], b[0])
        middle = limbs.add_product([second, 0], a[0], b[1])
        second, *upper = limbs.add_product([*middle, 0], a[1], b[0])
        return [lowest, second, *limbs.add_product(upper, a[1], b[1])]

    def _reduced(self, x: Number) -> _Wide:
        """A word for four unsigned limbs."""
        limbs = self.limbs
        *word, borrow = limbs.subtract([x[0], x[1], 0], [x[3], 0, 0])
        *word, carry = limbs.add_product([*limbs.subtract(word, [borrow, 0]), 0], x[2], EPSILON)
        return self.enter(limbs.subtract([word[0], *limbs.add([word[1]], [carry])], [carry, 0]))

    def _folded(self, x: Number, places: int = 0) -> _Wide:
        """Unsigned limbs times t**places, as a sum of words that each pair two of those limbs.

        Where their signs differ one limb y is inverted, since -y is (EPSILON - y) - EPSILON.
        """
        weighted = list(zip((2 * WEIGHTS)[places:], x, strict=False))
        columns = ([(weight[k], y) for weight, y in weighted if weight[k]] for k in (0, 1))
        first, *others = itertools.zip_longest(*columns, fillvalue=(0, 0))
        total = self._paired(first, 1)
        for pair in others:
            sign = pair[0][0] or pair[1][0]
            total = (self.add if sign > 0 else self.subtract)(total, self._paired(pair, sign))
        return total

    def _paired(self, pair: Sequence[tuple[int, Limb]], sign: int) -> _Wide:
        word = [self.limbs.subtract([EPSILON], [y])[0] if own == -sign else y for own, y in pair]
        offset = -sum(EPSILON << (32 * k) for k in (0, 1) if pair[k][0] == -sign)
        return self.enter(word)._replace(offset=offset % P)

    def _unsigned(self, x: _Wide) -> _Wide:
        return x if x.low >= 0 else self._raised(x, -(x.low >> 64), place=2)

    def _raised(self, x: _Wide, count: int, place: int) -> _Wide:
        """The same residue, in limbs that are higher by count * t**place."""
        upper = self.limbs.add(x.limbs[place:], [count, 0][: 3 - place])
        by = count << (32 * place)
        return _Wide([*x.limbs[:place], *upper], x.low + by, x.high + by, (x.offset - by) % P)
