"""Matrices from entries, and from and to packed bytes."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit
from jaxalg._bits import (
    WORD,
    ceil_div,
    clear_padding,
    pad_to,
    swap_groups,
)
from jaxalg._checks import owned, static_int
from jaxalg._types import ArrayLike, MatrixLike
from jaxalg.gf2._entries import packed
from jaxalg.gf2._matrix import BitMatrix
from jaxalg.gf2._packed import check_matrix

BitOrder = Literal["little", "big"]


def pack(entries: MatrixLike) -> BitMatrix:
    """Pack a matrix, or a batch of them, with each entry taken modulo 2.

    Args:
        entries: integers or booleans of shape (..., rows, columns): a NumPy or JAX array, nested
            lists, a `galois.GF2` array, or a sparse matrix of SciPy, which is never made dense.
            An entry that such a matrix lists twice is summed as SciPy sums it.

    Returns:
        The matrix, on JAX's default device.

    Raises:
        TypeError: for floats, or for a `galois` array of another field.
        ValueError: for fewer than two axes.

    Examples:
        >>> pack([[1, 0, 1], [2, 3, -1]])
        BitMatrix(shape=(2, 3))
        101
        011
    """
    return BitMatrix(*packed(entries))


def from_bytes(data: ArrayLike, columns: int, bitorder: BitOrder = "little") -> BitMatrix:
    """The matrix whose rows `numpy.packbits(entries, axis=-1, bitorder=bitorder)` packed.

    Args:
        data: uint8[..., rows, ceil(columns / 8)], or a `bytes` object of such rows, end to end.
        columns: bits past this many are ignored.
        bitorder: where a byte has its first column. NumPy's own default is "big".

    Returns:
        A matrix of shape (..., rows, columns).

    Raises:
        TypeError: if `data` holds anything but bytes.
        ValueError: if its rows have the wrong length, or `bitorder` is unknown.

    Examples:
        >>> from_bytes(bytes([0b011, 0b100]), columns=3)
        BitMatrix(shape=(2, 3))
        110
        001
    """
    columns = static_int("columns", columns)
    width = ceil_div(columns, 8)
    if isinstance(data, bytes | bytearray | memoryview):
        data = np.frombuffer(data, np.uint8)
        if not width or data.size % width:
            raise ValueError(f"data must be rows of {width} bytes, but has {data.size} in all")
        data = data.reshape(-1, width)
    if getattr(data, "dtype", None) != np.uint8:
        raise TypeError("data must be an array of uint8, or bytes: to pack entries, use gf2.pack")
    if data.ndim < 2 or data.shape[-1] != width:
        raise ValueError(
            f"data must have shape (..., rows, {width}) for {columns} columns, not {data.shape}"
        )
    return BitMatrix(_from_bytes(owned(data), columns, _is_big(bitorder)), columns)


def to_bytes(a: BitMatrix, bitorder: BitOrder = "little") -> jax.Array:
    """The converse of `from_bytes`.

    Args:
        a: shape (..., rows, columns).
        bitorder: where a byte has its first column: "little" or "big".

    Returns:
        uint8[..., rows, ceil(columns / 8)].

    Raises:
        ValueError: if `bitorder` is unknown.

    Examples:
        >>> to_bytes(pack([[1, 1, 0]]), bitorder="big").tolist()
        [[192]]
    """
    check_matrix("a", a)
    return _to_bytes(a, _is_big(bitorder))


def _is_big(bitorder: BitOrder) -> bool:
    if bitorder not in ("little", "big"):
        raise ValueError(f"bitorder must be 'little' or 'big', not {bitorder!r}")
    return bitorder == "big"


@jit("columns", "big")
def _from_bytes(data: jax.Array, columns: int, big: bool) -> jax.Array:
    count = ceil_div(columns, WORD)
    grouped = pad_to(data, 4 * count).reshape(*data.shape[:-1], count, 4)
    words = lax.bitcast_convert_type(grouped, jnp.uint32)
    return clear_padding(_mirror_each_byte(words) if big else words, columns)


@jit("big")
def _to_bytes(a: BitMatrix, big: bool) -> jax.Array:
    grouped = lax.bitcast_convert_type(_mirror_each_byte(a.words) if big else a.words, jnp.uint8)
    return lax.collapse(grouped, -2)[..., : ceil_div(a.columns, 8)]


def _mirror_each_byte(words: jax.Array) -> jax.Array:
    for width in (4, 2, 1):
        words = swap_groups(words, width)
    return words
