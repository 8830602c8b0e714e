"""Operations that take or give vectors, which are plain arrays of zeros and ones."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import eager, jit, merge_batches, vary_like, vectorize
from jaxalg._bits import unpack_bits
from jaxalg._checks import broadcast_batches
from jaxalg._types import ArrayLike
from jaxalg.gf2._entries import as_entries, pack_entries, unpack
from jaxalg.gf2._matmul import matmul
from jaxalg.gf2._packed import Matrix, check_matrix, like
from jaxalg.gf2._padded import resized, shared_side, squared
from jaxalg.gf2._transpose import transpose

# From this many vectors on, one matrix meets them in a product. Before, each may cost a copy of it.
MANY = 8


def as_row(name: str, x: ArrayLike, length: int, a: Matrix, batch: tuple[int, ...]) -> Matrix:
    """Each vector of a batch as a matrix of one row."""
    entries = as_entries(name, x)
    if entries.shape[-1:] != (length,):
        raise ValueError(f"{name} must have shape (..., {length}) to suit a, not {entries.shape}")
    broadcast_batches(a=batch, **{name: entries.shape[:-1]})
    return like(a, pack_entries(entries[..., None, :]), length)


def matvec(a: Matrix, x: ArrayLike) -> jax.Array:
    """`a @ x` for vectors. Batch axes broadcast.

    Many vectors and one matrix make one product, also under `vmap`.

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
    return _apply(_matvec, a, as_row("x", x, a.columns, a, a.shape[:-2]), a.shape[-2])


def _matvec(a: Matrix, rows: jax.Array) -> jax.Array:
    if len(rows) >= MANY:
        return unpack(transpose(matmul(a, transpose(like(a, rows, a.columns)))))
    sums = jnp.bitwise_xor.reduce(a.words[None] & rows[:, None], axis=-1)
    return (lax.population_count(sums) & 1).astype(jnp.uint8)


def vecmat(x: ArrayLike, a: Matrix) -> jax.Array:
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
    return _apply(_vecmat, a, as_row("x", x, a.shape[-2], a, a.shape[:-2]), a.columns)


def _vecmat(a: Matrix, rows: jax.Array) -> jax.Array:
    if len(rows) >= MANY:
        return unpack(matmul(like(a, rows, len(a)), a))
    chosen = unpack_bits(rows, len(a)).astype(jnp.uint32)
    return unpack_bits(jnp.bitwise_xor.reduce(chosen[..., None] * a.words[None], axis=1), a.columns)


def _apply(f: Callable[..., jax.Array], a: Matrix, x: Matrix, length: int) -> jax.Array:
    """For each matrix and vector, the `length` entries that `f(matrix, rows)` gives for a row."""
    if side := shared_side(f, a, x):
        return eager.resized(_each_vector(f, squared(a, side), resized(x, 1, side)), length)
    return _each_vector(f, a, x)


@jit("f")
def _each_vector(f: Callable[..., jax.Array], a: Matrix, x: Matrix) -> jax.Array:
    """Vectors that share a matrix reach f together, by batch axes or through `vmap`."""
    merged = merge_batches(f)

    def one(words: jax.Array, row: jax.Array) -> jax.Array:
        return merged(like(a, words, a.columns), row)[0]

    return vectorize(one, "(m,w),(i,v)->(n)")(*vary_like((a.words, x.words), (a, x)))


def row_weights(a: Matrix) -> jax.Array:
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
