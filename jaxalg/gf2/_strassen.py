"""Strassen's seven products in place of eight, for matrices that repay the sums."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._bits import WORD, ceil_div, pad_to

LEAST_SIDE = 49152  # from which a GPU saves more in products than it spends on sums

# For each product: the quarters of a that are summed, those of b, and those of c that gain it.
# They are numbered by rows, and -1 is none.
SCHEME = np.array(
    [
        [(0, 3), (0, 3), (0, 3)],
        [(2, 3), (0, -1), (2, 3)],
        [(0, -1), (1, 3), (1, 3)],
        [(3, -1), (2, 0), (0, 2)],
        [(0, 1), (3, -1), (0, 1)],
        [(2, 0), (0, 1), (3, -1)],
        [(1, 3), (2, 3), (0, -1)],
    ],
    np.int32,
)


def is_worth_splitting(a: jax.Array, b: jax.Array) -> bool:
    return min(len(a), len(b), WORD * b.shape[1]) >= LEAST_SIDE


def add_by_quarters(
    product: Callable[[jax.Array, jax.Array], jax.Array], c: jax.Array, a: jax.Array, b: jax.Array
) -> jax.Array:
    """c + a @ b, on words. One product is made at a time, so temporaries are only quarters."""
    rows, depth, words = (ceil_div(x, 2) for x in (*a.shape, b.shape[1]))
    b = pad_to(b, WORD * a.shape[1], b.shape[1])

    def add_product(c: jax.Array, quarters: jax.Array) -> tuple[jax.Array, None]:
        left = jnp.bitwise_xor(*(_quarter(a, (rows, depth), k) for k in quarters[0]))
        right = jnp.bitwise_xor(*(_quarter(b, (WORD * depth, words), k) for k in quarters[1]))
        term = product(left, right)
        for k in quarters[2]:
            corner = _corner(c, term.shape, k)
            total = lax.dynamic_slice(c, corner, term.shape) ^ jnp.where(k < 0, 0, term)
            c = lax.dynamic_update_slice(c, total, corner)
        return c, None

    return lax.scan(add_product, c, jnp.asarray(SCHEME))[0]


def _corner(x: jax.Array, shape: tuple[int, ...], k: jax.Array) -> list[jax.Array]:
    halves = jnp.divmod(jnp.maximum(k, 0), 2)
    return [half * (whole - size) for half, whole, size in zip(halves, x.shape, shape, strict=True)]


def _quarter(x: jax.Array, shape: tuple[int, ...], k: jax.Array) -> jax.Array:
    """The halves of an odd side overlap, and the second has zeros there."""
    corner, is_own = _corner(x, shape, k), k >= 0
    for axis, (start, size) in enumerate(zip(corner, shape, strict=True)):
        is_own &= (start == 0) | (start + lax.broadcasted_iota(jnp.int32, shape, axis) >= size)
    return jnp.where(is_own, lax.dynamic_slice(x, corner, shape), 0)
