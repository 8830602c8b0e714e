"""The portable transform: of the columns of a square, and then of its rows.

Each butterfly then combines two whole rows with one twiddle, which a CPU does in vector
instructions. See D. H. Bailey, FFTs in external or hierarchical memory, J. Supercomputing 4 (1990).
"""

from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg.stark._poly.domain import Coset, reverse_bits, reversed_order
from jaxalg.stark._poly.ntt_gpu import Transform

LONG = 2**16  # polynomials of this length go one at a time, so that they stay in cache


def by_squares(x: jax.Array, transform: Transform) -> jax.Array:
    """Coefficient j1 * width + j2 starts at (j1, j2). Value k1 + height * k2 ends at (k2, k1)."""
    (*batch, n), target = x.shape, transform.target
    if n == 1:
        return jnp.repeat(target.base.scale(x, transform.factor), target.size, axis=-1)
    width = min(n, 2 ** (target.size.bit_length() // 2))
    height = target.size // width
    rows = target._replace(offset=1).power(height, width)
    twiddles = _between(target, width, transform.factor)

    def evaluate(x: jax.Array) -> jax.Array:
        x = reversed_order(x) if transform.reversed_input else x
        x = _columns(x.reshape(*x.shape[:-1], n // width, width), target.power(width, height))
        x = lax.optimization_barrier(target.base.multiply(x, jnp.broadcast_to(twiddles, x.shape)))
        if transform.reversed_output:
            return _columns(x.mT, rows).mT
        return _in_order(_columns(_in_order(x).mT, rows))

    values = lax.map(evaluate, x.reshape(-1, n)) if target.size >= LONG else evaluate(x)
    return values.reshape(*batch, target.size)


def _reversal(size: int, xp: ModuleType = jnp) -> Any:
    return reverse_bits(xp.arange(size, dtype=xp.uint32), size)


def _in_order(x: jax.Array) -> jax.Array:
    return x.at[..., _reversal(x.shape[-2]), :].get(mode="promise_in_bounds")


def _between(target: Coset, width: int, factor: int) -> jax.Array:
    """factor * x_k**j in column j, with a row for each k in bit-reversed order."""
    own = Coset(width, factor, target.offset, target.base).table()
    k, own = lax.optimization_barrier((_reversal(target.size // width), own))
    powers = lax.optimization_barrier(target._replace(offset=1).points())
    exponents = k[:, None] * lax.iota(jnp.uint32, width)[None]
    return lax.optimization_barrier(target.base.multiply(powers[exponents], own[None]))


def _columns(x: jax.Array, target: Coset) -> jax.Array:
    """Each column, as a polynomial, at the target's points in bit-reversed order.

    A level takes each remainder modulo x**(2 h) - w**2 to those modulo x**h - w and x**h + w.
    In Pease's arrangement all levels have one shape, and so compile once.
    """
    base, size, blowup = target.base, target.size, target.size // x.shape[-2]
    x = jnp.repeat(x, blowup, axis=-2)  # the first levels would only copy
    if size == blowup:
        return x

    def twiddles_for(remainders: int) -> np.ndarray:
        h = size // (2 * remainders)
        return np.tile(target.power(h, remainders).table()[_reversal(remainders, np)], h)

    table = jnp.asarray(np.stack([twiddles_for(2**k) for k in range(size.bit_length() - 1)]))

    def level(k: jax.Array, x: jax.Array) -> jax.Array:
        # The barriers keep each step a loop that LLVM can vectorize.
        (a, b), w = jnp.split(x, 2, axis=-2), lax.optimization_barrier(table[k])
        b = lax.optimization_barrier(base.multiply(b, jnp.broadcast_to(w[:, None], b.shape)))
        # Both results come from one loop, in which a + b is a - (p - b).
        shape = *a.shape[:-1], 2, a.shape[-1]
        a, b = (jnp.broadcast_to(y[..., None, :], shape) for y in (a, b))
        is_sum = lax.broadcasted_iota(jnp.int32, shape, len(shape) - 2) == 0
        results = base.subtract(a, lax.select(is_sum, base.constant(base.p) - b, b))
        return lax.optimization_barrier(results).reshape(x.shape)

    unroll = 2 if x.size >= LONG else 1  # in pairs, levels swap two arrays and need no copy
    return lax.fori_loop(blowup.bit_length() - 1, len(table), level, x, unroll=unroll)
