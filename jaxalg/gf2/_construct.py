"""Matrices made from nothing."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxalg._backend import jit
from jaxalg._bits import WORD, ceil_div, clear_padding, unit_rows
from jaxalg._checks import owned, static_int
from jaxalg.gf2._matrix import BitMatrix, check_sides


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


def random(key: jax.Array, shape: Sequence[int]) -> BitMatrix:
    """A uniformly random matrix.

    Args:
        key: a key of `jax.random`.
        shape: (..., rows, columns).

    Returns:
        A matrix of that shape.

    Raises:
        ValueError: for fewer than two axes, or more than 2**28 rows or columns.

    Examples:
        >>> random(jax.random.key(0), (5, 100, 200))
        BitMatrix(shape=(5, 100, 200))
    """
    return _random(owned(key), *_packed_shape(shape))


@jit("packed", "columns")
def _random(key: jax.Array, packed: tuple[int, ...], columns: int) -> BitMatrix:
    return BitMatrix(clear_padding(jax.random.bits(key, packed, jnp.uint32), columns), columns)
