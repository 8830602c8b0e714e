"""Between the entries of a matrix, dense or sparse, and its words."""

import math
import mmap

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager, jit
from jaxalg._bits import WORD, ceil_div, pack_bits, pack_host_bits, unpack_bits, unpack_host_bits
from jaxalg._checks import integers
from jaxalg._types import ArrayLike, MatrixLike, SciPyMatrix
from jaxalg._values import Operand
from jaxalg.gf2._packed import Packed, check_matrix, check_sides


def packed(entries: MatrixLike) -> tuple[jax.Array, int]:
    """The words of a matrix, and its number of columns."""
    array = entries if hasattr(entries, "tocoo") else as_entries("entries", entries)
    if array.ndim < 2:
        raise ValueError(
            f"entries must have shape (..., rows, columns), not {array.shape}: add an axis"
        )
    words = _pack_sparse(array) if hasattr(array, "tocoo") else pack_entries(array)
    return words, array.shape[-1]


def as_entries(name: str, x: ArrayLike) -> jax.Array | np.ndarray:
    # A galois array knows its field, and those of other fields mean nothing modulo 2.
    if (order := getattr(type(x), "order", 2)) != 2:
        raise TypeError(f"{name} must lie in GF(2), not in GF({order})")
    if isinstance(x, Operand) and not isinstance(x, Packed):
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


def _untouched_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Words whose pages cost nothing until they are written, and which a CPU takes uncopied."""
    pages = mmap.mmap(-1, 4 * math.prod(shape) + 1, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, np.uint32, math.prod(shape)).reshape(shape)


def _pack_sparse(matrix: SciPyMatrix) -> jax.Array:
    check_sides(matrix.shape)
    listed = matrix.tocoo()
    values = integers("entries", listed.data)
    *place, column = (axis[values % 2 == 1] for axis in listed.coords)
    words = _untouched_zeros((*listed.shape[:-1], ceil_div(listed.shape[-1], WORD)))
    # SciPy adds entries that are listed twice, and the sum of booleans is their OR.
    add = np.bitwise_or if values.dtype == bool else np.bitwise_xor
    add.at(words, (*place, column // WORD), np.uint32(1) << (column % WORD).astype(np.uint32))
    return jax.device_put(words)


def unpack(a: Packed) -> jax.Array:
    """The entries of a matrix.

    Args:
        a: shape (..., rows, columns).

    Returns:
        uint8 of the same shape.

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> unpack(pack([[True, False]]))
        Array([[1, 0]], dtype=uint8)
    """
    check_matrix("a", a)
    if eager.is_small(a.words):
        return eager.placed(unpack_host_bits(jax.device_get(a.words), a.columns), a.words)
    return _unpack(a.words, a.columns)


_unpack = jit("count")(unpack_bits)
