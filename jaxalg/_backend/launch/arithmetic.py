"""Scalar arithmetic for which a GPU has better instructions than JAX would choose."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxalg._backend.launch import limbs


class Arithmetic:
    """In plain JAX. A body finds the version for its device at `threads.arithmetic`."""

    def in_limbs(self, formula: limbs.Formula, words: Sequence[jax.Array]) -> list[jax.Array]:
        """`limbs.evaluate`, for words that are all uint32 or all uint64."""
        dtype, wide = words[0].dtype, [x.astype(jnp.uint64) for x in words]
        return [x.astype(dtype) for x in limbs.evaluate(formula, wide, dtype.itemsize // 4)]

    def dot(self, a: Sequence[jax.Array], b: Sequence[jax.Array], total: jax.Array) -> jax.Array:
        """Add float64 products to a total, in turn. Only some devices round the products."""
        return sum((x * y for x, y in zip(a, b, strict=True)), total)

    def product_error(self, a: jax.Array, b: jax.Array, rounded: jax.Array) -> jax.Array:
        """a * b - rounded, exactly, for the rounded product of two float64, by Dekker's method."""
        (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
        return a_high * b_high - rounded + a_high * b_low + a_low * b_high + a_low * b_low

    def sqrt(self, x: jax.Array) -> jax.Array:
        """Correctly rounded, and zero for a negative x."""
        return jnp.where(x > 0, jnp.sqrt(x), 0.0)  # or XLA would divide by it through `rsqrt`

    def log2(self, x: jax.Array) -> jax.Array:
        """A float32 estimate, which differs between devices."""
        return jnp.log2(x)

    def exp2(self, x: jax.Array) -> jax.Array:
        """A float32 estimate, which differs between devices."""
        return jnp.exp2(x)

    def pick_bytes(self, low: jax.Array, high: jax.Array, picks: jax.Array) -> jax.Array:
        """Four of the eight bytes of two int32. Nibble k of `picks`, from 0 to 7, names byte k."""

        def picked(k: int) -> jax.Array:
            pick = picks >> (4 * k)
            return ((jnp.where(pick & 4 == 0, low, high) >> (8 * (pick & 3))) & 255) << (8 * k)

        return picked(0) | picked(1) | picked(2) | picked(3)

    def subtract_byte(self, x: jax.Array, word: jax.Array, k: int) -> jax.Array:
        """An int32 less signed byte k of another."""
        return x - ((word << (24 - 8 * k)) >> 24)

    def dot_bytes(self, a: jax.Array, b: jax.Array, total: jax.Array) -> jax.Array:
        """Add the products of the bytes of two uint32 to a third."""
        return sum((((a >> k) & 255) * ((b >> k) & 255) for k in (0, 8, 16, 24)), total)

    def add_wide_product(
        self, total: Sequence[jax.Array], a: jax.Array, b: jax.Array
    ) -> list[jax.Array]:
        """total + a * b, where `total` is four uint64 words, in which no carry runs far.

        They weigh 1, 2**64, 2**32 and 2**96. So the last has the carries of the third in its low
        half, and those of the second in its high one.
        """
        low, high = wide_product(a, b)
        first = total[0] + low
        high += (first < low).astype(jnp.uint64)  # at most 2**64 - 2 before the carry
        second = total[1] + high
        return [first, second, total[2], total[3] + ((second < high).astype(jnp.uint64) << 32)]


def _halves(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Veltkamp's split into two floats of 26 bits. Its product is exact, so it may be fused."""
    spread = x * 2.0**27 + x
    high = spread - (spread - x)
    return high, x - high


def wide_product(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The low and high words of a product of uint64, by the schoolbook rule on their halves."""
    half = 2**32 - 1
    a0, a1, b0, b1 = a & half, a >> 32, b & half, b >> 32
    low = a0 * b0
    middle = a1 * b0 + (low >> 32)
    upper = a0 * b1 + (middle & half)
    return (upper << 32) | (low & half), a1 * b1 + (middle >> 32) + (upper >> 32)
