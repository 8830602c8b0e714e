"""Kronecker products and circulants, of which most quantum codes are made."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit, loop, vary_like
from jaxalg._bits import WORD, ceil_div, unit_rows
from jaxalg._checks import broadcast_batches, integers, static_int
from jaxalg._types import ArrayLike
from jaxalg.gf2._matrix import BitMatrix
from jaxalg.gf2._packed import MAX_SIDE, check_matrix, check_sides
from jaxalg.gf2._select import take_columns


def kron(a: BitMatrix, b: BitMatrix) -> BitMatrix:
    """The Kronecker product, in which each one of `a` becomes `b`. Batch axes broadcast.

    Args:
        a: shape (..., m, n).
        b: shape (..., p, q).

    Returns:
        A matrix of shape (..., m p, n q).

    Raises:
        ValueError: if that has more than 2**28 rows or columns.

    Examples:
        >>> from jaxalg.gf2 import eye, pack
        >>> kron(pack([[1, 0, 1]]), eye(2))
        BitMatrix(shape=(2, 6))
        100010
        010001
    """
    check_matrix("a", a)
    check_matrix("b", b)
    check_sides((a.shape[-2] * b.shape[-2], a.columns * b.columns))
    return _kron(a, b, broadcast_batches(a=a.shape[:-2], b=b.shape[:-2]))


@jit("batch")
def _kron(a: BitMatrix, b: BitMatrix, batch: tuple[int, ...]) -> BitMatrix:
    places = jnp.divmod(lax.iota(jnp.int32, a.columns * b.columns), max(b.columns, 1))
    spread = (take_columns(x, own).words for x, own in zip((a, b), places, strict=True))
    left, right = (jnp.broadcast_to(x, batch + x.shape[-2:]) for x in spread)
    words = left[..., :, None, :] & right[..., None, :, :]
    return BitMatrix(lax.collapse(words, -3, -1), a.columns * b.columns)


def circulant(n: int, exponents: ArrayLike) -> BitMatrix:
    """The sum of x**e over some exponents, where x shifts a cycle of n places.

    Args:
        n: at most 2**28.
        exponents: integers of shape (..., terms), which count modulo n. Two equal ones cancel.

    Returns:
        A matrix of shape (..., n, n), whose row i has its ones in the columns i + e.

    Raises:
        ValueError: if `exponents` has no axis.

    Examples:
        >>> circulant(3, [0, 1])
        BitMatrix(shape=(3, 3))
        110
        011
        101
    """
    n, exponents = static_int("n", n, 1, MAX_SIDE), integers("exponents", exponents)
    if not exponents.ndim:
        raise ValueError("exponents needs an axis of terms: for one shift, pass a list of one")
    xp = np if isinstance(exponents, np.ndarray) else jnp
    wide = exponents.astype(int) if exponents.dtype.itemsize < 4 else exponents
    return _circulant(n, xp.asarray(wide % n).astype(np.int32))


@jit("n")
def _circulant(n: int, exponents: jax.Array) -> BitMatrix:
    *batch, terms = exponents.shape
    zeros = vary_like(jnp.zeros((*batch, n, ceil_div(n, WORD)), jnp.uint32), exponents)

    def add_term(k: jax.Array, words: jax.Array) -> jax.Array:
        rows = lax.broadcasted_iota(jnp.int32, words.shape[:-1], len(batch))
        columns = (rows + exponents[..., k, None]) % n
        return words ^ unit_rows(columns.ravel(), words.shape[-1]).reshape(words.shape)

    return BitMatrix(loop(terms, add_term, zeros) if terms else zeros, n)
