"""Complex numbers for kernels, which know only real ones."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref
from jaxalg.sparse._scalars import Scalar


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Complex:
    """The other side of a product or a quotient may be real too."""

    real: Scalar
    imag: Scalar

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Scalar) -> "Complex":
        if not isinstance(other, Complex):
            return Complex(self.real * other, self.imag * other)
        (a, b), (c, d) = (self.real, self.imag), (other.real, other.imag)
        return Complex(a * c - b * d, a * d + b * c)

    def __truediv__(self, other: Scalar) -> "Complex":
        if isinstance(other, Complex):
            return self * other.conj() / (other.real * other.real + other.imag * other.imag)
        return Complex(self.real / other, self.imag / other)

    def conj(self) -> "Complex":
        return Complex(self.real, -self.imag)


class ComplexRef:
    """A ref of shape [n, 2], seen as n pairs."""

    def __init__(self, ref: Ref) -> None:
        self.ref = ref

    def __getitem__(self, k: jax.Array) -> Complex:
        return Complex(self.ref[k, 0], self.ref[k, 1])

    def __setitem__(self, k: jax.Array, x: Complex) -> None:
        self.ref[k, 0], self.ref[k, 1] = x.real, x.imag


def to_pairs(x: jax.Array) -> jax.Array:
    return jnp.stack([x.real, x.imag], 1) if jnp.iscomplexobj(x) else x


def from_pairs(x: jax.Array) -> jax.Array:
    return lax.complex(x[:, 0], x[:, 1]) if x.ndim == 2 else x
