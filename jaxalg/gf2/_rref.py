"""Reduced row echelon form, and rank."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import jit, vectorize
from jaxalg._bits import WORD
from jaxalg.gf2._construct import eye
from jaxalg.gf2._eliminate import count_pivots, eliminate
from jaxalg.gf2._matrix import BitMatrix, check_matrix
from jaxalg.gf2._select import concatenate


class Echelon(NamedTuple):
    """The result of `rref` for a matrix `a` of shape (..., m, n).

    Attributes:
        matrix: the reduced row echelon form, of the same shape, with its zero rows last.
        rank: int32[...].
        pivots: int32[..., min(m, n)], the column of each row's leading one, and -1 from `rank` on.
        transform: if it was asked for, an invertible (..., m, m) with `transform @ a == matrix`.
            It is the one for which [matrix | transform] is in reduced row echelon form too.
    """

    matrix: BitMatrix
    rank: jax.Array
    pivots: jax.Array
    transform: BitMatrix | None = None


def rref(a: BitMatrix, transform: bool = False) -> Echelon:
    """The reduced row echelon form of `a`, with its rank and pivot columns.

    With `transform`, the result also records the row operations, and `solve` can reuse it.

    >>> from jaxalg.gf2 import pack
    >>> echelon = rref(pack([[0, 1, 1, 0], [0, 1, 1, 1], [0, 0, 0, 1]]))
    >>> echelon.matrix
    BitMatrix(shape=(3, 4))
    0110
    0001
    0000
    >>> int(echelon.rank), echelon.pivots.tolist()
    (2, [1, 3, -1])
    """
    check_matrix("a", a)
    if isinstance(transform, jax.core.Tracer):
        raise TypeError("transform must be known at trace time: close over it, or make it static")
    return _rref(a, bool(transform))


@jit("transform")
def _rref(a: BitMatrix, transform: bool) -> Echelon:
    rows = a.shape[-2]
    matrix, pivots, beside = reduce_beside(a, eye(rows, rows * transform), whole=True)
    rank = jnp.sum(pivots >= 0, axis=-1, dtype=jnp.int32)
    return Echelon(matrix, rank, pivots, beside if transform else None)


def reduce_beside(
    a: BitMatrix, b: BitMatrix, whole: bool
) -> tuple[BitMatrix, jax.Array, BitMatrix]:
    """The reduced form of a, its pivots, and what the row operations make of b.

    That is canonical only if the `whole` of [a | b] is reduced. Otherwise just those of its columns
    are that lie in the span of the columns of a.
    """
    split = a.words.shape[-1]
    both = concatenate([BitMatrix(a.words, WORD * split), b], axis=-1).words
    f = functools.partial(eliminate, limit=both.shape[-1] if whole else split)
    words, pivots = vectorize(f, "(m,w)->(m,w),(m)")(both)
    pivots = jnp.where(pivots < a.columns, pivots, -1)[..., : min(a.shape[-2:])]
    return (
        BitMatrix(words[..., :split], a.columns),
        pivots,
        BitMatrix(words[..., split:], b.columns),
    )


def rank(a: BitMatrix) -> jax.Array:
    """The rank, as int32[...]. It costs less than `rref`, since finished rows are left alone.

    >>> from jaxalg.gf2 import pack
    >>> int(rank(pack([[1, 1, 0], [0, 1, 1], [1, 0, 1]])))
    2
    """
    check_matrix("a", a)
    return _rank(a.words)


_rank = jit()(vectorize(count_pivots, "(m,w)->()"))
