"""Conversion from and to arrays of entries, sparse matrices and packed bytes."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import eager, jit
from jaxalg._bits import (
    WORD,
    ceil_div,
    clear_padding,
    pack_bits,
    pack_host_bits,
    pad_to,
    swap_groups,
    unpack_bits,
    unpack_host_bits,
)
from jaxalg._checks import integers, owned, static_int
from jaxalg._values import Operand
from jaxalg.gf2._matrix import BitMatrix, check_matrix, check_sides

BitOrder = Literal["little", "big"]


def pack(entries: Any) -> BitMatrix:
    """Pack a matrix, or a batch of them, with each entry taken modulo 2.

    Args:
        entries: integers or booleans of shape (..., rows, columns): a NumPy or JAX array, nested
            lists, a `galois.GF2` array, or a sparse matrix of SciPy, which is never made dense.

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
    array = entries if hasattr(entries, "tocoo") else as_entries("entries", entries)
    if array.ndim < 2:
        raise ValueError(
            f"entries must have shape (..., rows, columns), not {array.shape}: add an axis"
        )
    words = _pack_sparse(array) if hasattr(array, "tocoo") else pack_entries(array)
    return BitMatrix(words, array.shape[-1])


def as_entries(name: str, x: Any) -> jax.Array | np.ndarray:
    # A galois array knows its field, and those of other fields mean nothing modulo 2.
    if (order := getattr(type(x), "order", 2)) != 2:
        raise TypeError(f"{name} must lie in GF(2), not in GF({order})")
    if isinstance(x, Operand) and not isinstance(x, BitMatrix):
        raise TypeError(f"{name} must hold integers, and not be of type {type(x).__name__}")
    return integers(name, x)


def pack_entries(entries: jax.Array | np.ndarray) -> jax.Array:
    """The words of the last axis. Host entries are packed there, so that less travels."""
    if isinstance(entries, jax.Array):
        return _pack_parities(entries)
    parities = entries if entries.dtype == bool else (entries & 1).astype(np.uint8, copy=False)
    return jax.device_put(pack_host_bits(parities))


@jit()
def _pack_parities(entries: jax.Array) -> jax.Array:
    return pack_bits(entries.astype(jnp.uint8) & 1)


def _pack_sparse(matrix: Any) -> jax.Array:
    check_sides(matrix.shape)
    listed = matrix.tocoo()
    values = integers("entries", listed.data)
    *place, column = (axis[values % 2 == 1] for axis in listed.coords)
    words = np.zeros((*listed.shape[:-1], ceil_div(listed.shape[-1], WORD)), np.uint32)
    # SciPy adds entries that are listed twice, and the sum of booleans is their OR.
    add = np.bitwise_or if values.dtype == bool else np.bitwise_xor
    add.at(words, (*place, column // WORD), np.uint32(1) << (column % WORD).astype(np.uint32))
    return jax.device_put(words)


def unpack(a: BitMatrix) -> jax.Array:
    """The entries of a matrix.

    Args:
        a: shape (..., rows, columns).

    Returns:
        uint8 of the same shape.

    Examples:
        >>> unpack(pack([[True, False]]))
        Array([[1, 0]], dtype=uint8)
    """
    check_matrix("a", a)
    if eager.is_small(a.words):
        return eager.placed(unpack_host_bits(jax.device_get(a.words), a.columns), a.words)
    return _unpack(a.words, a.columns)


_unpack = jit("count")(unpack_bits)


def from_bytes(data: Any, columns: int, bitorder: BitOrder = "little") -> BitMatrix:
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
