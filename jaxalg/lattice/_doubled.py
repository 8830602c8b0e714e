"""Double-double numbers, which have about 104 bits. A kernel's are alike on all devices."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import Arithmetic, loop
from jaxalg._types import Array, Integer
from jaxalg.lattice._exact import flushed, times

NEGLIGIBLE = 2.0**-600  # the error of a smaller product could be subnormal, where devices differ
MOST_GROWTH = 2.0**48  # of errors, which then are still under those of a float64


class Doubled(NamedTuple):
    """The sum of two floats. Once it is `normalized`, `high` is that sum, rounded."""

    high: Array
    low: Array

    def __neg__(self) -> "Doubled":
        return Doubled(-self.high, -self.low)


def two_sum(a: Array, b: Array) -> Doubled:
    """Knuth's exact sum."""
    total = a + b
    b_part = total - a
    return Doubled(total, (a - (total - b_part)) + (b - b_part))


def normalized(x: Doubled) -> Doubled:
    return Doubled(*map(flushed, two_sum(*x)))


def add_product(arithmetic: Arithmetic, total: Doubled, a: Array, b: Array) -> Doubled:
    """total + a * b, not normalized. Each factor is a float, or normalized."""
    x, y = (z.high if isinstance(z, Doubled) else z for z in (a, b))
    negligible = jnp.abs(x * y) < NEGLIGIBLE
    product = jnp.where(negligible, 0.0, x * y)
    error = jnp.where(negligible, 0.0, arithmetic.product_error(x, y, product))
    for factor, other in (a, y), (b, x):
        if isinstance(factor, Doubled):
            error += times(factor.low, other)
    high, low = two_sum(total.high, product)
    return Doubled(high, total.low + (low + error))


def dot(
    arithmetic: Arithmetic,
    count: Integer,
    factors: Callable[[jax.Array], Any],
    start: Array | float = 0.0,
    ahead: int = 1,
) -> Doubled:
    """`start` plus the products of the pairs `factors(k)`, for k < count.

    It reads `ahead` pairs at a time, which hides the wait for them. That must divide the count.
    """

    def add_some(step: jax.Array, total: Doubled) -> Doubled:
        for pair in [factors(step * ahead + k) for k in range(ahead)]:
            total = add_product(arithmetic, total, *pair)
        return total

    steps = count // ahead if ahead > 1 else count
    return normalized(loop(steps, add_some, Doubled(jnp.float64(start), jnp.float64(0))))


def largest_term(count: int) -> float:
    """Under which `dot` is exact on integers: the errors of its steps then add up in 53 bits."""
    return 2.0**103 / count**2


def quotient(arithmetic: Arithmetic, a: Doubled, b: Doubled) -> Doubled:
    """By long division, with two digits."""
    first = flushed(a.high / b.high)
    rest = add_product(arithmetic, a, -first, b)
    return normalized(Doubled(first, flushed((rest.high + rest.low) / b.high)))
