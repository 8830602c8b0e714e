"""Linear systems, inverses and determinants."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager, jit, merge_batches, vary_like
from jaxalg._bits import pad_to, unpack_bits
from jaxalg._checks import broadcast_batches
from jaxalg._types import MatrixLike
from jaxalg.gf2._construct import eye
from jaxalg.gf2._convert import pack
from jaxalg.gf2._matrix import BitMatrix, is_vector
from jaxalg.gf2._packed import check_matrix
from jaxalg.gf2._padded import resized, shared_side, squared
from jaxalg.gf2._rref import Echelon, rank, reduce_beside
from jaxalg.gf2._select import rows_by_pivot
from jaxalg.gf2._vectors import as_row


class Solution(NamedTuple):
    """The result of `solve`.

    Attributes:
        x: a matrix of shape (..., n, k), or uint8[..., n] for one right side. Its free variables
            are zero, and so is all of it for a right side that is not consistent.
        consistent: bool[..., k], or bool[...] for one right side: whether `a @ x` equals it.

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> x, consistent = solve(pack([[1, 1], [0, 1], [1, 0]]), [1, 1, 1])
        >>> x.tolist(), bool(consistent)
        ([0, 0], False)
    """

    x: Any
    consistent: jax.Array


class Inverse(NamedTuple):
    """The result of `inv`.

    Attributes:
        matrix: the inverse, or zero where there is none.
        invertible: bool[...].

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> bool(inv(pack([[1, 1], [1, 1]])).invertible)
        False
    """

    matrix: BitMatrix
    invertible: jax.Array


def solve(a: BitMatrix | Echelon, b: MatrixLike) -> Solution:
    """Solve `a @ x = b`, for `a` of any shape (..., m, n) and any rank. Batch axes broadcast.

    Args:
        a: a matrix, or its `rref(a, transform=True)`, which makes each later call one product.
        b: a matrix of shape (..., m, k) whose columns are right sides, or one vector of length m.

    Returns:
        A solution for each right side, and whether there is one.

    Raises:
        ValueError: if the shapes do not fit, or `a` is an `Echelon` without a transform.

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> a = pack([[1, 1], [0, 1], [1, 0]])
        >>> solve(a, [1, 1, 0]).x.tolist()
        [0, 1]
        >>> solve(a, pack([[1, 1], [1, 1], [0, 1]])).consistent.tolist()
        [True, False]
    """
    matrix = a.matrix if isinstance(a, Echelon) else a
    check_matrix("a", matrix)
    if isinstance(a, Echelon) and a.transform is None:
        raise ValueError("a has no transform to reuse: make it with rref(a, transform=True)")
    if is_vector(b):
        row = as_row("b", b, matrix.shape[-2], matrix, ())
        if a is matrix and (side := shared_side(_solve_one, matrix, row)):
            x, consistent = _solve_one(squared(matrix, side), resized(row, 1, side))
            return Solution(eager.resized(x, matrix.columns), consistent)
        return _solve_one(a, row)
    check_matrix("b", b)
    if b.shape[-2] != matrix.shape[-2]:
        raise ValueError(
            f"a has {matrix.shape[-2]} rows, so b must have as many, not {b.shape[-2]}"
        )
    broadcast_batches(a=matrix.shape[:-2], b=b.shape[:-2])
    if a is matrix and (side := shared_side(solve, matrix, b)):
        x, consistent = _solve(squared(matrix, side), squared(b, side))
        return Solution(resized(x, matrix.columns, b.columns), eager.resized(consistent, b.columns))
    return _solve(a, b)


@jit()
def _solve_one(a: BitMatrix | Echelon, b: BitMatrix) -> Solution:
    """Under `vmap`, the vectors become the columns of one right side."""

    def solve_rows(a: BitMatrix | Echelon, rows: jax.Array) -> Solution:
        x, consistent = _solve(a, BitMatrix(rows, b.columns).T)
        entries = unpack_bits(x.words, x.columns)
        return Solution(jnp.moveaxis(entries, -1, 0), jnp.moveaxis(consistent, -1, 0))

    solutions = merge_batches(solve_rows)(*vary_like((a, b.words), (a, b)))
    return jax.tree.map(lambda x: x[0], solutions)


@jit()
def _solve(a: BitMatrix | Echelon, b: BitMatrix) -> Solution:
    if isinstance(a, Echelon):
        matrix, pivots, y = a.matrix, a.pivots, a.transform @ b
    else:
        matrix, pivots, y = reduce_beside(a, b, whole=False)
    pivots = jnp.broadcast_to(pivots, y.shape[:-2] + pivots.shape[-1:])
    # A right side is consistent if it is zero in each row where the matrix is.
    has_pivot = pad_to(pivots >= 0, y.shape[-2])[..., None]
    solvable = ~jnp.bitwise_or.reduce(jnp.where(has_pivot, 0, y.words), axis=-2)
    x = rows_by_pivot(y, pivots, matrix.columns).words & solvable[..., None, :]
    return Solution(BitMatrix(x, b.columns), unpack_bits(solvable, b.columns) == 1)


def _check_square(a: BitMatrix, advice: str) -> None:
    check_matrix("a", a)
    if a.shape[-2] != a.columns:
        raise ValueError(f"a must be square, not of shape {a.shape[-2:]}: {advice}")


def inv(a: BitMatrix) -> Inverse:
    """The inverse of a matrix, if it has one.

    Args:
        a: shape (..., n, n).

    Returns:
        The inverse, and whether it exists.

    Raises:
        ValueError: if `a` is not square.

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> inv(pack([[1, 1], [1, 0]])).matrix
        BitMatrix(shape=(2, 2))
        01
        11
    """
    _check_square(a, "gf2.solve takes any shape")
    if side := shared_side(inv, a):
        rest_of_identity = pack(np.diag(np.arange(side) >= len(a)))
        matrix, invertible = _inv(squared(a, side) + rest_of_identity)
        return Inverse(resized(matrix, *a.shape), invertible)
    return _inv(a)


@jit()
def _inv(a: BitMatrix) -> Inverse:
    x, consistent = _solve(a, eye(a.columns))
    invertible = consistent.all(axis=-1)
    return Inverse(
        BitMatrix(jnp.where(invertible[..., None, None], x.words, 0), a.columns), invertible
    )


def det(a: BitMatrix) -> jax.Array:
    """The determinant.

    Args:
        a: shape (..., n, n).

    Returns:
        uint8[...], which is 1 just if `a` is invertible.

    Raises:
        ValueError: if `a` is not square.

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> int(det(pack([[1, 1], [1, 1]])))
        0
    """
    _check_square(a, "gf2.rank takes any shape")
    return (rank(a) == a.columns).astype(jnp.uint8)
