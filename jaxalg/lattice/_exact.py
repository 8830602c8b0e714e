"""Float64 sums of products that never round, so that no order, FMA or tensor core can matter.

A vector is split into limbs, each on a power-of-two grid and short enough that products of
limbs, and sums of them, fit in 53 bits. Only the few additions of those sums round, in a fixed
order. The functions that take `xp` serve NumPy on the host and JAX on the device.
"""

import functools
from collections.abc import Sequence
from types import ModuleType

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._types import Array, Tree

LIMBS = 3  # hold a float64 in full
LARGEST = 2.0**52  # integers up to here, and their differences, are exact
SMALLEST_ROW = 2.0**-100  # of a basis, whose rows are also under the inverse of this
LEAST = 2.0**-400  # the size of a row of zeros, which keeps products normal
EXPONENT_BITS = 0x7FF << 52  # of a float64. With only these left, it is a power of two


def limb_bits(terms: int) -> int:
    """How long limbs may be for `LIMBS` sums of `terms` products to be exact together.

    A product takes twice a limb's bits. All limbs but the first are at most half of their range,
    so those sums together count for under `2 * terms` products, and all must fit 53 bits.
    """
    return (53 - (2 * max(terms, 1) - 1).bit_length()) // 2


def power_above(x: Array, xp: ModuleType = jnp) -> Array:
    """The least power of two that exceeds x, for normal x > 0."""
    return 2 * (xp.asarray(x).view(xp.int64) & EXPONENT_BITS).view(xp.float64)


def split(x: Array, bound: Array, bits: int, limbs: int, xp: ModuleType = jnp) -> list[Array]:
    """Limbs that sum to nearly x, given a power of two above |x|.

    Limb k is on a grid of bound / 2**(bits (k + 1)).
    """
    result = []
    for k in range(1, limbs + 1):
        unit = bound * 2.0 ** (-bits * k)
        result.append(xp.round(x * (1 / unit)) * unit)
        x = x - result[-1]
    return result


def split_columns(x: Array, xp: ModuleType = jnp) -> Array:
    """The limbs of a matrix, as `matmul` takes them."""
    bounds = power_above(xp.abs(x).max(axis=0, keepdims=True, initial=2.0**-400), xp)
    return xp.stack(split(x, bounds, limb_bits(len(x)), LIMBS, xp))


def joined(limbs: jax.Array) -> jax.Array:
    """The converse of `split`. From the last limb to the first, no sum rounds."""
    return functools.reduce(jnp.add, [limbs[k] for k in reversed(range(len(limbs)))])


def add_in_order(exact_sums: Sequence[jax.Array]) -> jax.Array:
    """Add from the last to the first. The barrier keeps these roundings out of the products."""
    *rest, total = lax.optimization_barrier(list(exact_sums))
    for x in reversed(rest):
        total = x + total
    return total


def largest(x: jax.Array) -> jax.Array:
    """The greatest magnitude in each row, as a column."""
    return jnp.max(jnp.abs(x), axis=-1, keepdims=True, initial=LEAST)


def within(x: jax.Array, bound: Array) -> jax.Array:
    """For each row, as a column. Unlike a maximum, this treats NaN alike on all devices."""
    return jnp.all(jnp.abs(x) < bound, axis=-1, keepdims=True)


def matmul(x: jax.Array, b: Array) -> jax.Array:
    """The product of x and a matrix that is split by columns."""
    a = split(x, power_above(largest(x)), limb_bits(x.shape[-1]), LIMBS)
    return add_in_order(
        [sum((a[i] @ b[k - i] for i in range(1, k + 1)), a[0] @ b[k]) for k in range(LIMBS)]
    )


def row_sums(terms: jax.Array) -> jax.Array:
    """Sums that round, from the last column down, as in the kernels."""
    zeros = jnp.zeros_like(terms, shape=terms.shape[:1])
    return lax.scan(lambda x, y: (x + y, None), zeros, flushed(terms).T, reverse=True, unroll=32)[0]


def flushed(x: jax.Array) -> jax.Array:
    """Devices differ on the sign of a zero sum and on subnormals, so both become +0.

    A product that passes through here is rounded, and cannot fuse with the next sum.
    """
    return jnp.where(jnp.abs(x) < jnp.finfo(jnp.float64).tiny, 0.0, x)


def times(a: Array, b: Array) -> jax.Array:
    """A product that every device rounds."""
    return flushed(a * b)


def divided(a: jax.Array, b: jax.Array) -> jax.Array:
    """A quotient that is rounded once. For a broadcast b, a CPU would multiply by 1 / b."""
    return flushed(a / lax.optimization_barrier(jnp.broadcast_to(b, a.shape)))


def nearest_integer(x: jax.Array) -> jax.Array:
    return lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)


def greater(a: jax.Array, b: jax.Array) -> jax.Array:
    """Cheaper than a maximum, which minds NaN. This ignores it in b."""
    return jnp.where(b > a, b, a)


def lesser(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.where(b < a, b, a)


@jax.custom_jvp
def with_derivative_of(exact: jax.Array, smooth: jax.Array) -> jax.Array:
    """The value of `exact`, with the derivatives of a plain formula for it."""
    return exact


@with_derivative_of.defjvp
def _(primals: Tree, tangents: Tree) -> tuple[jax.Array, jax.Array]:
    # Under `scan`, JAX drops this rule after one derivative. So the value must carry one too.
    exact, smooth = primals
    finite = jnp.where(jnp.isfinite(smooth), smooth, 0.0)
    zero = lax.stop_gradient(finite) - finite
    return lax.stop_gradient(exact) - zero, tangents[1]


def differentiable_norm(exact: jax.Array, x: jax.Array, frame: jax.Array | None) -> jax.Array:
    """Squared norms, with the derivatives of those of `x @ frame`. An infinite one has none."""
    x = jnp.where(jnp.isfinite(exact)[..., None], x, 0.0)
    x = x if frame is None else x @ frame
    return with_derivative_of(exact, (x * x).sum(axis=-1))


def as_float64(x: Array) -> jax.Array:
    """As devices widen floats, they differ on NaN's bits and on whether subnormals are flushed."""
    wide = x.astype(jnp.float64)
    if x.dtype.itemsize == 8 or not jnp.issubdtype(x.dtype, jnp.floating):
        return wide
    is_tiny = jnp.abs(wide) < float(jnp.finfo(jnp.float32).tiny)
    return with_derivative_of(jnp.where(is_tiny, 0.0, jnp.where(x == x, wide, jnp.nan)), wide)
