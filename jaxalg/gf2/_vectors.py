"""Operations that take or give vectors, which are plain arrays of zeros and ones."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit
from jaxalg._bits import unpack_bits
from jaxalg._checks import broadcast_batches
from jaxalg.gf2._convert import as_entries, pack_entries
from jaxalg.gf2._matrix import BitMatrix, check_matrix


def as_row(name: str, x: Any, length: int, batch: tuple[int, ...]) -> BitMatrix:
    """Each vector of a batch as a matrix of one row."""
    entries = as_entries(name, x)
    if entries.shape[-1:] != (length,):
        raise ValueError(f"{name} must have shape (..., {length}) to suit a, not {entries.shape}")
    broadcast_batches(a=batch, **{name: entries.shape[:-1]})
    return BitMatrix(pack_entries(entries[..., None, :]), length)


def matvec(a: BitMatrix, x: Any) -> jax.Array:
    """`a @ x` for vectors. Batch axes broadcast.

    Args:
        a: shape (..., m, n).
        x: integers or booleans of shape (..., n), taken modulo 2.

    Returns:
        uint8[..., m].

    Raises:
        ValueError: if the shapes do not fit.

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> matvec(pack([[1, 1, 0], [0, 1, 1]]), [1, 1, 0]).tolist()
        [0, 1]
    """
    check_matrix("a", a)
    return _matvec(a.words, as_row("x", x, a.columns, a.shape[:-2]).words)


@jit()
def _matvec(a: jax.Array, x: jax.Array) -> jax.Array:
    sums = jnp.bitwise_xor.reduce(jnp.bitwise_and(*jnp.broadcast_arrays(a, x)), axis=-1)
    return (lax.population_count(sums) & 1).astype(jnp.uint8)


def vecmat(x: Any, a: BitMatrix) -> jax.Array:
    """`x @ a` for vectors. Batch axes broadcast.

    Args:
        x: integers or booleans of shape (..., m), taken modulo 2.
        a: shape (..., m, n).

    Returns:
        uint8[..., n].

    Raises:
        ValueError: if the shapes do not fit.

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> vecmat([1, 1], pack([[1, 1, 0], [0, 1, 1]])).tolist()
        [1, 0, 1]
    """
    check_matrix("a", a)
    return _vecmat(as_row("x", x, a.shape[-2], a.shape[:-2]), a)


@jit()
def _vecmat(x: BitMatrix, a: BitMatrix) -> jax.Array:
    chosen = unpack_bits(x.words, x.columns).mT.astype(jnp.uint32)
    rows = jnp.multiply(*jnp.broadcast_arrays(chosen, a.words))
    return unpack_bits(jnp.bitwise_xor.reduce(rows, axis=-2), a.columns)


def row_weights(a: BitMatrix) -> jax.Array:
    """The Hamming weight of each row: its number of ones.

    Args:
        a: shape (..., m, n).

    Returns:
        int32[..., m].

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> row_weights(pack([[1, 1, 0], [0, 0, 0]])).tolist()
        [2, 0]
    """
    check_matrix("a", a)
    return _row_weights(a.words)


@jit()
def _row_weights(words: jax.Array) -> jax.Array:
    return jnp.sum(lax.population_count(words), axis=-1, dtype=jnp.int32)
