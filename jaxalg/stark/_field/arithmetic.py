"""Field arithmetic on uint64, for whole arrays in XLA and for scalars in kernels alike.

Arguments and results are canonical, below P, unless a function says otherwise. An element is a
tuple of planes: one for the base field, or (a0, a1, a2) for a0 + a1 w + a2 w**2, where
w**3 = cubic[0] + cubic[1] w.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import literal, wide_product

P = 2**64 - 2**32 + 1
EPSILON = 2**32 - 1  # 2**64 modulo P

Planes = tuple[jax.Array, ...]
Cubic = tuple[int, int]

CUBIC = 2, 0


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


def fold_sum(words: Sequence[jax.Array]) -> jax.Array:
    """The residue of three words that hold a sum of under 2**32 products: 2**128 = -2**32."""
    return subtract(fold(words[0], words[1]), words[2] << 32)


def total(a: jax.Array, axis: int | tuple[int, ...] | None = -1) -> jax.Array:
    """A sum of at most 2**32 terms, so that their halves cannot overflow."""
    return join_halves(jnp.sum(a & EPSILON, axis), jnp.sum(a >> 32, axis))


def join_halves(low: jax.Array, high: jax.Array) -> jax.Array:
    """The residue of low + 2**32 high for any two uint64."""
    return add(canonical(low), fold(high << 32, high >> 32))


def scale(a: jax.Array, constant: int) -> jax.Array:
    if constant in (1, 2):
        return a if constant == 1 else add(a, a)
    return multiply(a, literal(constant, jnp.uint64))


def _add_multiple(a: jax.Array, b: jax.Array, constant: int) -> jax.Array:
    return add(a, scale(b, constant)) if constant else a


def reduce_polynomial(c: Sequence[jax.Array], cubic: Cubic) -> Planes:
    """The element that is a polynomial in w of degree under 5."""
    low = list(c[:3])
    for k, high in enumerate(c[3:]):
        for j, constant in enumerate(cubic):
            low[k + j] = _add_multiple(low[k + j], high, constant)
    return tuple(low)


def _planewise(f: Callable[[jax.Array, jax.Array], jax.Array], a: Planes, b: Planes) -> Planes:
    return tuple(itertools.starmap(f, itertools.zip_longest(a, b, fillvalue=jnp.zeros_like(a[0]))))


def plus(a: Planes, b: Planes, _: Cubic) -> Planes:
    return _planewise(add, a, b)


def minus(a: Planes, b: Planes, _: Cubic) -> Planes:
    return _planewise(subtract, a, b)


def times(a: Planes, b: Planes, cubic: Cubic) -> Planes:
    """The product of two elements, of the same field or not."""
    if len(a) == 1 or len(b) == 1:
        return tuple(multiply(x, y) for x in a for y in b)
    # Karatsuba: six products give the five coefficients of the polynomial product.
    v = [multiply(x, y) for x, y in zip(a, b, strict=True)]

    def cross(i: int, j: int) -> jax.Array:
        return subtract(multiply(add(a[i], a[j]), add(b[i], b[j])), add(v[i], v[j]))

    return reduce_polynomial([v[0], cross(0, 1), add(cross(0, 2), v[1]), cross(1, 2), v[2]], cubic)


def combine_planes(products: Sequence[Planes], cubic: Cubic) -> Planes:
    """A product of elements, given the product of each plane of the one with all of the other."""
    coefficients: dict[int, jax.Array] = {}
    for i, planes in enumerate(products):
        for k, x in enumerate(planes, i):
            coefficients[k] = add(coefficients[k], x) if k in coefficients else x
    return reduce_polynomial(list(coefficients.values()), cubic)


def adjugate_and_norm(a: Planes, cubic: Cubic) -> tuple[Planes, jax.Array]:
    """An extension element whose product with `a` lies in the base field, and that product.

    This is Cramer's rule on the matrix of multiplication by a, whose columns are a, a w and a w**2.
    """

    def times_w(x: Planes) -> Planes:
        return scale(x[2], cubic[0]), _add_multiple(x[0], x[2], cubic[1]), x[1]

    top, u, v = zip(a, times_w(a), times_w(times_w(a)), strict=True)
    minors = ((1, 2), (2, 0), (0, 1))
    adjugate = tuple(subtract(multiply(u[i], v[j]), multiply(u[j], v[i])) for i, j in minors)
    return adjugate, functools.reduce(add, map(multiply, top, adjugate))
