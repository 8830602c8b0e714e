"""Taking rows and columns out of matrices, and putting matrices together."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit, vectorize
from jaxalg._bits import WORD, bit_at, ceil_div, pack_bits, pad_to, place_of, shift_up, word_of
from jaxalg._checks import broadcast_batches, integers, static_int
from jaxalg._types import ArrayLike
from jaxalg.gf2._packed import Matrix, check_matrix, like
from jaxalg.gf2._transpose import transpose


def take_rows(a: Matrix, indices: ArrayLike) -> Matrix:
    """Some rows of a matrix. Batch axes broadcast.

    Args:
        a: shape (..., m, n).
        indices: integers of shape (..., k). The index -1, with which `Echelon.pivots` is padded,
            gives a zero row. On a device, so does any other that is out of range.

    Returns:
        A matrix of shape (..., k, n).

    Raises:
        TypeError: for a mask or a single integer, which `a[...]` takes.
        ValueError: for an index on the host that is out of range.

    Examples:
        >>> from jaxalg.gf2 import eye
        >>> take_rows(eye(3), [2, -1, 0])
        BitMatrix(shape=(3, 3))
        001
        000
        100
    """
    check_matrix("a", a)
    return _take_rows(a, _as_indices(indices, a.shape[-2], a.shape[:-2]))


def take_columns(a: Matrix, indices: ArrayLike) -> Matrix:
    """Some columns of a matrix. Batch axes broadcast.

    Args:
        a: shape (..., m, n).
        indices: integers of shape (..., k), by the rules of `take_rows`.

    Returns:
        A matrix of shape (..., m, k).

    Raises:
        TypeError: for a mask or a single integer, which `a[...]` takes.
        ValueError: for an index on the host that is out of range.

    Examples:
        >>> from jaxalg.gf2 import pack, rref
        >>> a = pack([[1, 1, 0], [1, 1, 1]])
        >>> take_columns(a, rref(a).pivots)
        BitMatrix(shape=(2, 2))
        10
        11
    """
    check_matrix("a", a)
    return _take_columns(a, _as_indices(indices, a.columns, a.shape[:-2]))


def _as_indices(indices: ArrayLike, size: int, batch: tuple[int, ...]) -> jax.Array | np.ndarray:
    array = integers("indices", indices)
    if array.dtype == bool or array.ndim == 0:
        raise TypeError("indices must be a list of integers: for a mask or one integer, use a[...]")
    broadcast_batches(a=batch, indices=array.shape[:-1])
    if isinstance(array, jax.Array):
        return array
    if (strays := array[(array < -1) | (array >= size)]).size:
        raise ValueError(f"indices must be under {size}, and at least -1, not {strays[0]}")
    return array.astype(np.int32)


def as_int32(indices: jax.Array, size: int) -> jax.Array:
    """Those beyond `size` in either direction stay so, and do not lose their high bits."""
    wide = indices.astype(jnp.int32) if indices.dtype.itemsize < 4 else indices
    least = -size - 1 if jnp.issubdtype(wide.dtype, jnp.signedinteger) else 0
    return jnp.clip(wide, least, size).astype(jnp.int32)


@jit()
def _take_rows(a: Matrix, indices: ArrayLike) -> Matrix:
    take = vectorize(rows_at, "(m,w),(k)->(k,w)")
    return like(a, take(a.words, as_int32(indices, a.shape[-2])), a.columns)


@jit()
def _take_columns(a: Matrix, indices: ArrayLike) -> Matrix:
    if indices.shape[-1] > a.words.shape[-1]:
        return transpose(_take_rows(transpose(a), indices))

    def bit_by_bit(words: jax.Array, indices: jax.Array) -> jax.Array:
        """So few columns cost less than a transposition."""
        places = place_of(indices).astype(jnp.uint32)[:, None]
        return pack_bits(bit_at(rows_at(words.T, word_of(indices)), places).T)

    take = vectorize(bit_by_bit, "(m,w),(k)->(m,v)")
    return like(a, take(a.words, as_int32(indices, a.columns)), indices.shape[-1])


def rows_at(words: jax.Array, indices: jax.Array) -> jax.Array:
    """`take_rows`, on the words of one matrix."""
    words = pad_to(words, max(words.shape[0], 1), words.shape[1])
    return words.at[indices].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def places_in(indices: jax.Array, size: int) -> jax.Array:
    """Where each number under `size` stands in `indices`, or -1. None may stand there twice."""
    places = jnp.arange(indices.size, dtype=jnp.int32)
    nowhere = jnp.full_like(indices, -1, shape=size)
    return nowhere.at[indices].set(places, mode="drop", wrap_negative_indices=False)


def rows_by_pivot(a: Matrix, pivots: jax.Array, rows: int) -> Matrix:
    """A matrix with row i of `a` as its row `pivots[i]`, and zero rows elsewhere."""
    return _take_rows(a, vectorize(lambda pivots: places_in(pivots, rows), "(k)->(n)")(pivots))


def concatenate(matrices: Iterable[Matrix], axis: int = 0) -> Matrix:
    """Join matrices along an axis.

    Args:
        matrices: at least one.
        axis: -2 puts them below each other, and -1 side by side. Along those two, batch axes
            broadcast. An axis from 0 up counts those of the broadcast shape.

    Returns:
        One matrix.

    Raises:
        ValueError: if their shapes differ along another axis.

    Examples:
        >>> from jaxalg.gf2 import eye, pack
        >>> concatenate([eye(2), pack([[1], [1]])], axis=1)
        BitMatrix(shape=(2, 3))
        101
        011
    """
    matrices = list(matrices)
    if not matrices:
        raise ValueError("matrices must hold at least one matrix")
    for a in matrices:
        check_matrix("each of matrices", a)
    shapes = [a.shape for a in matrices]
    axes = max(map(len, shapes))
    axis = static_int("axis", axis, -axes, axes - 1) % axes - axes  # counted from the end
    rigid = shapes if axis < -2 else [shape[-2:] for shape in shapes]
    if len({(len(shape), shape[:axis], shape[axis:][1:]) for shape in rigid}) > 1:
        raise ValueError(f"matrices may differ only along axis {axis}, but have shapes {shapes}")
    if axis < -2:
        return like(a, jnp.concatenate([x.words for x in matrices], axis), a.columns)
    batch = broadcast_batches(**{f"matrices[{i}]": shape[:-2] for i, shape in enumerate(shapes)})
    return _join(matrices, batch, axis)


@jit("batch", "axis")
def _join(matrices: list[Matrix], batch: tuple[int, ...], axis: int) -> Matrix:
    parts = [jnp.broadcast_to(a.words, batch + a.words.shape[-2:]) for a in matrices]
    if axis == -2:
        return like(matrices[0], jnp.concatenate(parts, axis), matrices[0].columns)
    pieces: list[jax.Array] = []
    columns = 0
    for a, words in zip(matrices, parts, strict=True):
        offset = columns % WORD
        piece = shift_up(pad_to(words, ceil_div(offset + a.columns, WORD)), offset)
        if offset:  # it shares a word with the piece before
            piece |= pad_to(pieces[-1][..., -1:], piece.shape[-1])
            pieces[-1] = pieces[-1][..., :-1]
        pieces.append(piece)
        columns += a.columns
    return like(a, jnp.concatenate(pieces, axis), columns)
