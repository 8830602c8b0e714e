"""What a check hears from its columns, and answers. Signs add up in the top bit of an XOR."""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Heard(NamedTuple):
    """From the columns so far, each of which leaves out what this check last told it."""

    parity: jax.Array  # negative if their beliefs break the check
    sign: jax.Array
    least: jax.Array
    second: jax.Array

    @classmethod
    def nothing(cls, bit: jax.Array, largest: jax.Array) -> "Heard":
        sign = -bit.astype(jnp.int32)
        return cls(sign, sign, *[jnp.zeros_like(sign) + largest] * 2)

    def also(self, belief: jax.Array, message: jax.Array) -> "Heard":
        second = jnp.minimum(self.second, jnp.maximum(self.least, abs(message)))
        least = jnp.minimum(self.least, abs(message))
        return Heard(self.parity ^ belief, self.sign ^ message, least, second)

    def answer(self, message: jax.Array) -> jax.Array:
        """To the column that sent this: 5/8 of the least among the others."""
        size = jnp.where(abs(message) == self.least, (5 * self.second) >> 3, (5 * self.least) >> 3)
        return jnp.where(self.sign ^ message < 0, -size, size)
