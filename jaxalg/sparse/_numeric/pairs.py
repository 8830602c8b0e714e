"""Complex numbers for kernels, which know only real ones."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Pair:
    """The other side of a product or a quotient may be real too."""

    real: Any
    imag: Any

    def __add__(self, other: "Pair") -> "Pair":
        return Pair(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Pair") -> "Pair":
        return Pair(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Any) -> "Pair":
        if not isinstance(other, Pair):
            return Pair(self.real * other, self.imag * other)
        (a, b), (c, d) = (self.real, self.imag), (other.real, other.imag)
        return Pair(a * c - b * d, a * d + b * c)

    def __truediv__(self, other: Any) -> "Pair":
        if isinstance(other, Pair):
            return self * other.conj() / (other.real * other.real + other.imag * other.imag)
        return Pair(self.real / other, self.imag / other)

    def conj(self) -> "Pair":
        return Pair(self.real, -self.imag)


class Pairs:
    """A ref of shape [n, 2], seen as n pairs."""

    def __init__(self, ref: Ref) -> None:
        self.ref = ref

    def __getitem__(self, k: jax.Array) -> Pair:
        return Pair(self.ref[k, 0], self.ref[k, 1])

    def __setitem__(self, k: jax.Array, x: Pair) -> None:
        self.ref[k, 0], self.ref[k, 1] = x.real, x.imag


def to_pairs(x: jax.Array) -> jax.Array:
    return jnp.stack([x.real, x.imag], 1) if jnp.iscomplexobj(x) else x


def from_pairs(x: jax.Array) -> jax.Array:
    return lax.complex(x[:, 0], x[:, 1]) if x.ndim == 2 else x
