"""Complex numbers for kernels, which know only real ones."""

import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref
from jaxalg.sparse._numeric.duals import Dual

Numbers = TypeVar("Numbers", jax.Array, Dual)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Pair:
    """The other side of a product may be real too, and that of a quotient must be."""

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


def zero(ref: Ref) -> Any:
    """As an entry of `ref`."""
    if isinstance(ref, Dual):
        return Dual(zero(ref.value), zero(ref.tangent))
    if isinstance(ref, Pairs):
        return Pair(zero(ref.ref), zero(ref.ref))
    return jnp.zeros((), ref.dtype)


def real(x: Any) -> Any:
    """The real part, as a factor for numbers like x."""
    if isinstance(x, Dual):
        return Dual(real(x.value), real(x.tangent))
    return x.real if isinstance(x, Pair) else x.real.astype(x.dtype)


def select(condition: jax.Array, x: Any, y: Any) -> Any:
    return jax.tree.map(lambda x, y: jnp.where(condition, x, y), x, y)


def product(factors: Sequence[Any]) -> Any:
    return functools.reduce(operator.mul, factors)


def reciprocal(x: Any) -> Any:
    """Of what `real` gave."""
    if isinstance(x, Dual):
        inverse = reciprocal(x.value)
        return Dual(inverse, -x.tangent * inverse * inverse)
    return 1 / x
