"""Matrices made from nothing."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit, loop, vary_like
from jaxalg._bits import WORD, bit_at, ceil_div, clear_padding, pack_bits, unit_rows
from jaxalg._checks import owned, reals, static_int
from jaxalg._types import ArrayLike
from jaxalg.gf2._matrix import BitMatrix
from jaxalg.gf2._packed import check_sides


def _packed_shape(shape: Sequence[int]) -> tuple[tuple[int, ...], int]:
    if not isinstance(shape, Sequence) or len(shape) < 2:
        raise ValueError(f"shape must be (..., rows, columns), not {shape!r}")
    *leading, columns = (static_int("each size in shape", size) for size in shape)
    check_sides((*leading, columns))
    return (*leading, ceil_div(columns, WORD)), columns


def zeros(shape: Sequence[int]) -> BitMatrix:
    """The zero matrix.

    Args:
        shape: (..., rows, columns).

    Returns:
        A matrix of that shape.

    Raises:
        ValueError: for fewer than two axes, or more than 2**28 rows or columns.

    Examples:
        >>> zeros((1, 3))
        BitMatrix(shape=(1, 3))
        000
    """
    packed, columns = _packed_shape(shape)
    return BitMatrix(jnp.zeros(packed, jnp.uint32), columns)


def eye(rows: int, columns: int | None = None) -> BitMatrix:
    """Ones on the diagonal.

    Args:
        rows: at most 2**28.
        columns: by default as many as the rows.

    Returns:
        A matrix of shape (rows, columns).

    Raises:
        ValueError: for a size out of range.

    Examples:
        >>> eye(2, 3)
        BitMatrix(shape=(2, 3))
        100
        010
    """
    rows = static_int("rows", rows)
    columns = rows if columns is None else static_int("columns", columns)
    check_sides((rows, columns))
    return _eye(rows, columns)


@jit("rows", "columns")
def _eye(rows: int, columns: int) -> BitMatrix:
    words = unit_rows(jnp.arange(rows, dtype=jnp.int32), ceil_div(columns, WORD))
    return BitMatrix(clear_padding(words, columns), columns)


def random(key: jax.Array, shape: Sequence[int], density: ArrayLike = None) -> BitMatrix:
    """A matrix of independent random bits.

    Args:
        key: a key of `jax.random`.
        shape: (..., rows, columns).
        density: the chance of a one, by default a half: a number, or one for each column. It is
            rounded to float32, and then down to a multiple of 2**-32.

    Returns:
        A matrix of that shape.

    Raises:
        ValueError: for fewer than two axes, more than 2**28 rows or columns, or a density on the
            host that is outside [0, 1].

    Examples:
        >>> random(jax.random.key(0), (1, 3), density=[1, 0, 1])
        BitMatrix(shape=(1, 3))
        101
        >>> random(jax.random.key(0), (5, 100, 200))
        BitMatrix(shape=(5, 100, 200))
    """
    packed, columns = _packed_shape(shape)
    if density is None:
        return _random(owned(key), packed, columns)
    if (density := reals("density", density)).shape not in ((), (columns,)):
        raise ValueError(
            f"density must be one number or have shape ({columns},), not {density.shape}"
        )
    if isinstance(density, np.ndarray) and ((density < 0) | (density > 1)).any():
        raise ValueError("density is a probability, and must be from 0 to 1")
    return _biased(owned(key), density.astype(np.float32), packed, columns)


@jit("packed", "columns")
def _biased(key: jax.Array, density: ArrayLike, packed: tuple[int, ...], columns: int) -> BitMatrix:
    """From the density's last binary digit on, each uniform word halves the zeros or the ones."""
    density = jnp.broadcast_to(density, (*[1] * (len(packed) - 1), columns))
    digits = (jnp.clip(density, 0, 1 - 2**-24) * 2.0**WORD).astype(jnp.uint32)

    def halve(k: jax.Array, words: jax.Array) -> jax.Array:
        uniform = jax.random.bits(jax.random.fold_in(key, k), packed, jnp.uint32)
        digit = pack_bits(bit_at(digits, k.astype(jnp.uint32)))
        return (words & uniform) | (digit & (words | uniform))

    words = loop(WORD, halve, vary_like(jnp.zeros(packed, jnp.uint32), (key, density)))
    return BitMatrix(words | pack_bits(density >= 1), columns)


@jit("packed", "columns")
def _random(key: jax.Array, packed: tuple[int, ...], columns: int) -> BitMatrix:
    return BitMatrix(clear_padding(jax.random.bits(key, packed, jnp.uint32), columns), columns)
