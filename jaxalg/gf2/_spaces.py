"""The subspaces of a matrix, each by its one basis in reduced row echelon form."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import jit, vectorize
from jaxalg.gf2._construct import eye
from jaxalg.gf2._matrix import BitMatrix
from jaxalg.gf2._packed import check_matrix
from jaxalg.gf2._padded import resized, shared_side, squared
from jaxalg.gf2._rref import rref
from jaxalg.gf2._select import rows_by_pivot, take_columns, take_rows


class Subspace(NamedTuple):
    """A space of vectors. Equal spaces have equal bases, but for the amount of padding.

    Attributes:
        basis: its first `dimension` rows, which are in reduced row echelon form, and then zeros.
        dimension: int32[...].

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> basis, dimension = row_space(pack([[1, 1], [0, 0], [1, 1]]))
        >>> basis.shape, int(dimension)
        ((2, 2), 1)
    """

    basis: BitMatrix
    dimension: jax.Array


def row_space(a: BitMatrix, *, modulo: BitMatrix | None = None) -> Subspace:
    """The span of the rows, or a basis of it modulo the rows of another matrix.

    Args:
        a: shape (..., m, n).
        modulo: shape (..., k, n). Its rows are first added to those of `a`, until they are zero in
            the columns of its pivots.

    Returns:
        The space, with a basis of shape (..., min(m, n), n).

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> row_space(pack([[1, 1], [0, 0], [1, 1]])).basis
        BitMatrix(shape=(2, 2))
        11
        00
    """
    if modulo is not None:
        check_matrix("a", a)
        check_matrix("modulo", modulo)
        if a.columns != modulo.columns:
            raise ValueError(f"modulo must have the {a.columns} columns of a, not {modulo.columns}")
        basis, _, pivots, _ = rref(modulo)
        a = a + take_columns(a, pivots) @ basis[..., : pivots.shape[-1], :]
    echelon = rref(a)
    return Subspace(echelon.matrix[..., : min(a.shape[-2:]), :], echelon.rank)


def null_space(a: BitMatrix) -> Subspace:
    """The vectors x with `a @ x = 0`.

    Args:
        a: shape (..., m, n).

    Returns:
        The space, with those vectors as the rows of a basis of shape (..., n, n).

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> space = null_space(pack([[1, 1, 0], [0, 1, 1]]))
        >>> space.basis[: space.dimension]
        BitMatrix(shape=(1, 3))
        111
    """
    check_matrix("a", a)
    return left_null_space(a.T)


def left_null_space(a: BitMatrix) -> Subspace:
    """The vectors x with `x @ a = 0`.

    Args:
        a: shape (..., m, n).

    Returns:
        The space, with those vectors as the rows of a basis of shape (..., m, m).

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> space = left_null_space(pack([[1, 0], [0, 1], [1, 0]]))
        >>> space.basis[: space.dimension]
        BitMatrix(shape=(1, 3))
        101
    """
    check_matrix("a", a)
    if side := shared_side(left_null_space, a):
        # Each row of padding adds a unit vector, and those come last.
        basis, dimension = _left_null_space(squared(a, side))
        return Subspace(resized(basis, len(a), len(a)), dimension - (side - len(a)))
    return _left_null_space(a)


@jit()
def _left_null_space(a: BitMatrix) -> Subspace:
    """The textbook's null vectors end in their free variable. Reversed, they begin with it."""
    m = a.shape[-2]
    echelon = rref(a[..., ::-1, :].T)
    square = rows_by_pivot(echelon.matrix, echelon.pivots, m) + eye(m)
    vectors = square[..., ::-1, :].T[..., ::-1, :]  # zero for each variable that is not free

    def nonzero_rows(words: jax.Array) -> jax.Array:
        return jnp.flatnonzero(words.any(axis=1), size=m, fill_value=-1)

    order = vectorize(nonzero_rows, "(m,w)->(m)")(vectors.words)
    return Subspace(take_rows(vectors, order), m - echelon.rank)
