"""What steps need of their numbers, beyond operators. Duals hold twins, and both hold pairs."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref
from jaxalg.sparse._numeric.duals import Dual
from jaxalg.sparse._numeric.pairs import Pair, Pairs
from jaxalg.sparse._numeric.twins import Twin

Numbers = TypeVar("Numbers")


def zero(ref: Ref) -> Any:
    """As an entry of `ref`."""

    def one_part(ref: Ref) -> Any:
        return (
            Pair(zero(ref.ref), zero(ref.ref))
            if isinstance(ref, Pairs)
            else jnp.zeros((), ref.dtype)
        )

    return jax.tree.map(one_part, ref)


def constant(like: Any, lower: Any, upper: Any = None) -> Any:
    """A real number, in the type of another. A twin may have two."""
    if isinstance(like, Dual):
        return Dual(constant(like.value, lower, upper), constant(like.tangent, 0))
    if isinstance(like, Twin):
        return Twin(
            constant(like.lower, lower), constant(like.upper, lower if upper is None else upper)
        )
    if isinstance(like, Pair):
        return Pair(constant(like.real, lower), constant(like.imag, 0))
    return jnp.asarray(lower).astype(like.dtype)


def plain(x: Any) -> Any:
    """Without its tangent."""
    return x.value if isinstance(x, Dual) else x


def real(x: Any) -> Any:
    """The part that is its own conjugate, as a factor for numbers like x."""
    if isinstance(x, Dual):
        return Dual(real(x.value), real(x.tangent))
    if isinstance(x, Twin):
        return Twin(x.lower, x.lower.conj())
    return x.real if isinstance(x, Pair) else x.real.astype(x.dtype)


def magnitude(x: Any) -> jax.Array:
    """That of its largest real part."""
    parts = jax.tree.leaves(plain(x))
    parts = [
        y for part in parts for y in ((part.real, part.imag) if jnp.iscomplexobj(part) else [part])
    ]
    return functools.reduce(jnp.maximum, map(abs, parts))


def reciprocal(x: Any) -> Any:
    return constant(x, 1) / x


def select(condition: jax.Array, x: Any, y: Any) -> Any:
    return jax.tree.map(lambda x, y: jnp.where(condition, x, y), x, y)


def product(factors: Sequence[Any]) -> Any:
    return functools.reduce(operator.mul, factors)
