"""The arithmetic of KoalaBear and BabyBear, on uint32. A loose word is a canonical one.

Both primes are just under 2**31, so a word holds twice a residue. A product x is reduced by
Barrett's estimate of x / p, from x // 2**30 and 2**62 // p. For x < p**2 it falls short by under
1.56 in KoalaBear and 1.89 in BabyBear, which leaves one p to subtract. That costs what Montgomery's
reduction does, and needs no second form of the values.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Limbs, Number, Threads
from jaxalg.stark._field.ring import PrimeField, Registers


class BearField(PrimeField):
    def _lowered(self, a: jax.Array) -> jax.Array:
        """The residue of a word under 2 p. Subtracting p wraps around just if a < p."""
        return lax.min(a, a - self.p)

    def add(self, a: jax.Array, b: jax.Array) -> jax.Array:
        return self._lowered(a + b)

    def subtract(self, a: jax.Array, b: jax.Array) -> jax.Array:
        difference = a - b
        return lax.min(difference, difference + self.p)

    def _barrett(self, x: jax.Array) -> jax.Array:
        # With one more bit of x than the kernels' registers take. A shift by 32 would give ptxas a
        # product's high half to multiply, which in a loop it mistakes for the low half.
        quotient = (((x >> 29) * (2**62 // self.p)) >> 33).astype(jnp.uint32)
        return self._lowered(x.astype(jnp.uint32) - quotient * self.p)

    def multiply(self, a: jax.Array, b: jax.Array) -> jax.Array:
        return self._barrett(a.astype(jnp.uint64) * b.astype(jnp.uint64))

    def residue(self, a: jax.Array) -> jax.Array:
        return self._barrett((a >> 32) * (2**32 % self.p) + (a & (2**32 - 1)))

    def linear(self, f: Callable[[jax.Array], jax.Array], a: jax.Array) -> jax.Array:
        return self.residue(f(a.astype(jnp.uint64)))

    def registers(self, limbs: Limbs) -> Registers:
        return _BearRegisters(limbs, self.p)

    def empty_sum(self) -> list[jax.Array]:
        return [jnp.uint32(0)] * 2

    def add_product(
        self, threads: Threads, total: Sequence[jax.Array], a: jax.Array, b: jax.Array
    ) -> list[jax.Array]:
        def formula(limbs: Limbs, words: list[Number]) -> list[Number]:
            """The high word stays under p."""
            low, high, x, y = (limb for (limb,) in words)
            low, high = limbs.add_product([low, high], x, y)
            return [[low], _BearRegisters(limbs, self.p).leave(_Sum(high, is_reduced=False))]

        return threads.arithmetic.in_limbs(formula, [*total, a, b])

    def residue_of_sum(self, threads: Threads, total: Sequence[jax.Array]) -> jax.Array:
        low, high = (x.astype(jnp.uint64) for x in total)
        return self.residue(low | (high << 32))


KOALABEAR = BearField("KoalaBear", 2**31 - 2**24 + 1, generator=3, root=1791270792)
BABYBEAR = BearField("BabyBear", 2**31 - 2**27 + 1, generator=31, root=440564289)


class _Sum(NamedTuple):
    """A limb under 2 p."""

    limb: Any
    is_reduced: bool


class _BearRegisters(Registers):
    def enter(self, word: Number) -> _Sum:
        return _Sum(word[0], True)

    def leave(self, x: _Sum) -> Number:
        if x.is_reduced:
            return [x.limb]
        return [self.limbs.minimum(x.limb, *self.limbs.add([x.limb], [2**32 - self.p]))]

    def add(self, a: _Sum, b: _Sum) -> _Sum:
        return _Sum(self.limbs.add(self.leave(a), self.leave(b))[0], False)

    def subtract(self, a: _Sum, b: _Sum) -> _Sum:
        difference = self.limbs.subtract(self.leave(a), self.leave(b))
        return _Sum(self.limbs.add(difference, [self.p])[0], False)

    def multiply(self, a: _Sum, b: _Sum) -> _Sum:
        return self.multiply_add(a, b, self.constant(0))

    def multiply_add(self, a: _Sum, b: _Sum, c: _Sum) -> _Sum:
        product = self.limbs.add_product([*self.leave(c), 0], *self.leave(a), *self.leave(b))
        return self._remainder(product[0], self.limbs.shift_left(product, 2)[1], 2**62 // self.p)

    def times_constant(self, a: _Sum, constant: int) -> _Sum:
        """By Shoup's estimate of the quotient, which is short by under 2 for any limb."""
        (low,) = self.limbs.add_product([0], a.limb, constant)
        return self._remainder(low, a.limb, 2**32 * constant // self.p)

    def _remainder(self, low: Any, x: Any, ratio: int) -> _Sum:
        """Of a product with this lowest limb, whose quotient by p is about x * ratio / 2**32."""
        quotient = self.limbs.high_product(x, ratio)
        return _Sum(self.limbs.add_product([low], quotient, 2**32 - self.p)[0], False)
