"""Field arithmetic on uint64, for whole arrays in XLA and for scalars in kernels alike.

Arguments and results are canonical, below P, unless a function says otherwise. An element is a
tuple of planes: one for the base field, or (a0, a1, a2) for a0 + a1 w + a2 w**2 with w**3 = 2.
"""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import wide_product

P = 2**64 - 2**32 + 1
EPSILON = 2**32 - 1  # 2**64 modulo P

Planes = tuple[jax.Array, ...]


def _wrap(overflowed: jax.Array) -> jax.Array:
    return lax.select(overflowed, *(lax.full_like(overflowed, v, jnp.uint64) for v in (EPSILON, 0)))


def canonical(a: jax.Array) -> jax.Array:
    """The residue of any uint64. Adding EPSILON subtracts P, and overflows just if a >= P."""
    return lax.min(a, a + EPSILON)


def add(a: jax.Array, b: jax.Array) -> jax.Array:
    total = a + b
    return canonical(total + _wrap(total < a))


def subtract(a: jax.Array, b: jax.Array) -> jax.Array:
    return a - b - _wrap(a < b)


def fold(low: jax.Array, high: jax.Array) -> jax.Array:
    """The residue of low + 2**64 high for any two uint64, by 2**64 = EPSILON and 2**96 = -1."""
    return add(subtract(low, high >> 32), (high & EPSILON) * EPSILON)


def multiply(a: jax.Array, b: jax.Array) -> jax.Array:
    return fold(*wide_product(a, b))


def total(a: jax.Array) -> jax.Array:
    """The sum over the last axis, of at most 2**32 terms, so that their halves cannot overflow."""
    low, high = jnp.sum(a & EPSILON, axis=-1), jnp.sum(a >> 32, axis=-1)
    return add(canonical(low), fold(high << 32, high >> 32))


def _double(a: jax.Array) -> jax.Array:
    return add(a, a)


def times(a: Planes, b: Planes) -> Planes:
    """The product of two elements, of the same field or not."""
    if len(a) == 1 or len(b) == 1:
        return tuple(multiply(x, y) for x in a for y in b)
    # Karatsuba: six products give the five coefficients of the polynomial product.
    v = [multiply(x, y) for x, y in zip(a, b, strict=True)]

    def cross(i: int, j: int) -> jax.Array:
        return subtract(multiply(add(a[i], a[j]), add(b[i], b[j])), add(v[i], v[j]))

    return add(v[0], _double(cross(1, 2))), add(cross(0, 1), _double(v[2])), add(cross(0, 2), v[1])


def times_w(a: Planes) -> Planes:
    return _double(a[2]), a[0], a[1]


def adjugate_and_norm(a: Planes) -> tuple[Planes, jax.Array]:
    """An extension element whose product with `a` lies in the base field, and that product."""
    a0, a1, a2 = a
    b0 = subtract(multiply(a0, a0), _double(multiply(a1, a2)))
    b1 = subtract(_double(multiply(a2, a2)), multiply(a0, a1))
    b2 = subtract(multiply(a1, a1), multiply(a0, a2))
    return (b0, b1, b2), add(multiply(a0, b0), _double(add(multiply(a1, b2), multiply(a2, b1))))
