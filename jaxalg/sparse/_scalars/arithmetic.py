"""What steps need of their numbers, beyond operators."""

import functools
import operator
from collections.abc import Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref
from jaxalg.sparse._scalars import Scalar
from jaxalg.sparse._scalars.complex import Complex, ComplexRef
from jaxalg.sparse._scalars.dual import Dual
from jaxalg.sparse._scalars.mirrored import Mirrored

Numbers = TypeVar("Numbers")


def zero(ref: Ref) -> Scalar:
    """As an entry of `ref`."""

    def one_part(ref: Ref) -> Scalar:
        return (
            Complex(zero(ref.ref), zero(ref.ref))
            if isinstance(ref, ComplexRef)
            else jnp.zeros((), ref.dtype)
        )

    return jax.tree.map(one_part, ref)


def constant(like: Scalar, lower: Scalar, upper: Scalar = None) -> Scalar:
    """A real number, in the type of another. A mirrored one may have two."""
    if isinstance(like, Dual):
        return Dual(constant(like.value, lower, upper), constant(like.tangent, 0))
    if isinstance(like, Mirrored):
        return Mirrored(
            constant(like.lower, lower), constant(like.upper, lower if upper is None else upper)
        )
    if isinstance(like, Complex):
        return Complex(constant(like.real, lower), constant(like.imag, 0))
    return jnp.asarray(lower).astype(like.dtype)


def plain(x: Scalar) -> Scalar:
    """Without its tangent."""
    return x.value if isinstance(x, Dual) else x


def real(x: Scalar) -> Scalar:
    """The part that is its own conjugate, as a factor for numbers like x."""
    if isinstance(x, Dual):
        return Dual(real(x.value), real(x.tangent))
    if isinstance(x, Mirrored):
        return Mirrored(x.lower, x.lower.conj())
    return x.real if isinstance(x, Complex) else x.real.astype(x.dtype)


def magnitude(x: Scalar) -> jax.Array:
    """That of its largest real part."""
    parts = jax.tree.leaves(plain(x))
    parts = [
        y for part in parts for y in ((part.real, part.imag) if jnp.iscomplexobj(part) else [part])
    ]
    return functools.reduce(jnp.maximum, map(abs, parts))


def reciprocal(x: Scalar) -> Scalar:
    return constant(x, 1) / x


def select(condition: jax.Array, x: Scalar, y: Scalar) -> Scalar:
    return jax.tree.map(lambda x, y: jnp.where(condition, x, y), x, y)


def product(factors: Sequence[Scalar]) -> Scalar:
    return functools.reduce(operator.mul, factors)
