"""What an algorithm may ask of the arithmetic modulo a prime."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import Limbs, Number, Threads, literal
from jaxalg.stark._types import Residue


class Ring:
    """Sums and products of some kind of values: arrays, registers, integers or gates."""

    p: int

    def add(self, a: Residue, b: Residue) -> Residue:
        raise NotImplementedError

    def subtract(self, a: Residue, b: Residue) -> Residue:
        raise NotImplementedError

    def negative(self, a: Residue) -> Residue:
        raise NotImplementedError

    def multiply(self, a: Residue, b: Residue) -> Residue:
        raise NotImplementedError

    def times_constant(self, a: Residue, constant: int) -> Residue:
        raise NotImplementedError

    def scale(self, a: Residue, constant: int) -> Residue:
        """`times_constant`, by sums where those are cheaper."""
        if constant == 1:
            return a
        if constant in (2, 4):
            half = self.scale(a, constant // 2)
            return self.add(half, half)
        return self.add(self.add(a, a), a) if constant == 3 else self.times_constant(a, constant)

    def signed(self, constant: int) -> tuple[bool, int]:
        """Whether the constant's negative is cheaper to scale by, and the cheaper of the two."""
        return (True, self.p - constant) if constant > self.p // 2 else (False, constant)

    def add_multiple(self, a: Residue, b: Residue, constant: int) -> Residue:
        if not constant:
            return a
        is_negative, factor = self.signed(constant)
        return (self.subtract if is_negative else self.add)(a, self.scale(b, factor))


@dataclasses.dataclass
class Registers(Ring):
    """A field's arithmetic within a formula on limbs. It reduces a value only when it must."""

    limbs: Limbs
    p: int

    def enter(self, word: Number) -> Residue:
        raise NotImplementedError

    def constant(self, value: int) -> Residue:
        return self.enter([(value >> k) % 2**32 for k in range(0, self.p.bit_length(), 32)])

    def negative(self, a: Residue) -> Residue:
        return self.subtract(self.constant(0), a)

    def leave(self, x: Residue) -> Number:
        """A canonical word."""
        raise NotImplementedError

    def loose(self, x: Residue) -> Number:
        """A loose word, which may take less work."""
        return self.leave(x)

    def term(self, a: Residue, b: Residue) -> Residue:
        """A product that will only be added and scaled."""
        return self.multiply(a, b)

    def multiply_add(self, a: Residue, b: Residue, c: Residue) -> Residue:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PrimeField(Ring):
    """A field's arithmetic on words, for whole arrays in XLA and for scalars in kernels alike.

    Words are canonical, below p, unless they are called loose. A field says which those may be.
    """

    name: str
    p: int
    generator: int
    root: int  # of order `largest_domain`

    @property
    def largest_domain(self) -> int:
        return (self.p - 1) & (1 - self.p)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint32 if self.p < 2**32 else np.uint64)

    def constant(self, value: int) -> jax.Array:
        return literal(value, self.dtype)

    def negative(self, a: jax.Array) -> jax.Array:
        return self.subtract(jnp.zeros_like(a), a)

    def times_constant(self, a: jax.Array, constant: int) -> jax.Array:
        return self.multiply(a, self.constant(constant))

    def residue(self, a: jax.Array) -> jax.Array:
        """Of any uint64."""
        raise NotImplementedError

    def linear(self, f: Callable[[jax.Array], jax.Array], a: jax.Array) -> jax.Array:
        """f(a), where each entry of f is a sum of up to 2**32 of a's, which it takes as uint64."""
        raise NotImplementedError

    def total(self, a: jax.Array, axis: int | tuple[int, ...] | None = -1) -> jax.Array:
        return self.linear(lambda x: jnp.sum(x, axis), a)

    def canonical(self, loose: jax.Array) -> jax.Array:
        return loose

    def registers(self, limbs: Limbs) -> Registers:
        raise NotImplementedError

    def in_registers(
        self, threads: Threads, formula: Callable[..., Sequence[Any]], words: Sequence[jax.Array]
    ) -> list[jax.Array]:
        """`formula(registers, values)` in a kernel, from and to loose words."""

        def on_limbs(limbs: Limbs, words: list[Number]) -> list[Number]:
            registers = self.registers(limbs)
            return list(map(registers.loose, formula(registers, list(map(registers.enter, words)))))

        return threads.arithmetic.in_limbs(on_limbs, words)

    def empty_sum(self) -> list[jax.Array]:
        """Words in which a kernel adds up under 2**31 products of loose words."""
        raise NotImplementedError

    def add_product(
        self, threads: Threads, total: Sequence[jax.Array], a: jax.Array, b: jax.Array
    ) -> list[jax.Array]:
        raise NotImplementedError

    def residue_of_sum(self, threads: Threads, total: Sequence[jax.Array]) -> jax.Array:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.name
