"""Reduced row echelon form, and rank."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import Mesh

from jaxalg._backend import ALONE, Peers, eager, jit, on_mesh, vectorize
from jaxalg._bits import WORD, ceil_div, unit_rows
from jaxalg.gf2._blocks import check_blocks
from jaxalg.gf2._eliminate import count_pivots, eliminate
from jaxalg.gf2._matrix import BitMatrix
from jaxalg.gf2._packed import check_matrix
from jaxalg.gf2._padded import resized, shared_side, squared
from jaxalg.gf2._select import concatenate


class Echelon(NamedTuple):
    """The result of `rref` for a matrix `a` of shape (..., m, n).

    Attributes:
        matrix: the reduced row echelon form, of the same shape, with its zero rows last.
        rank: int32[...].
        pivots: int32[..., min(m, n)], the column of each row's leading one, and -1 from `rank` on.
        transform: if it was asked for, an invertible (..., m, m) with `transform @ a == matrix`.
            It is the one for which [matrix | transform] is in reduced row echelon form too.

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> echelon = rref(pack([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1]]))
        >>> echelon.pivots[: echelon.rank].tolist()
        [0, 2]
    """

    matrix: BitMatrix
    rank: jax.Array
    pivots: jax.Array
    transform: BitMatrix | None = None


def rref(a: BitMatrix, transform: bool = False, *, mesh: Mesh | None = None) -> Echelon:
    """The reduced row echelon form, by Gauss-Jordan elimination.

    Args:
        a: shape (..., m, n).
        transform: also records the row operations, so that `solve` can reuse the result.
        mesh: its devices each hold a block of the rows of `a` and of the result.

    Returns:
        The form, with its rank and its pivot columns.

    Raises:
        TypeError: if `transform` is traced.
        ValueError: if the rows cannot be divided over the mesh.

    Examples:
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
    if mesh is not None:
        check_blocks(mesh, a=a)
        return _rref_by_blocks(mesh, a, transform=bool(transform))
    if side := shared_side(rref, a):
        return _cropped(_rref(squared(a, side), bool(transform)), *a.shape)
    return _rref(a, bool(transform))


def _cropped(echelon: Echelon, m: int, n: int) -> Echelon:
    """The rows of padding come last, since their transform begins later than any other's."""
    matrix, rank, pivots, transform = echelon
    transform = None if transform is None else resized(transform, m, m)
    return Echelon(resized(matrix, m, n), rank, eager.resized(pivots, min(m, n)), transform)


@jit("transform", "peers")
def _rref(a: BitMatrix, transform: bool, peers: Peers = ALONE) -> Echelon:
    rows = a.shape[-2]
    columns = rows * peers.count if transform else 0  # of the identity that becomes the transform
    own = peers.index * rows + jnp.arange(rows, dtype=jnp.int32)
    identity = BitMatrix(unit_rows(own, ceil_div(columns, WORD)), columns)
    matrix, pivots, beside = reduce_beside(a, identity, whole=True, peers=peers)
    rank = jnp.sum(pivots >= 0, axis=-1, dtype=jnp.int32)
    return Echelon(matrix, rank, pivots, beside if transform else None)


@on_mesh((0,), Echelon(0, None, None, 0))  # type: ignore[arg-type]
def _rref_by_blocks(peers: Peers, a: BitMatrix, transform: bool) -> Echelon:
    return _rref(a, transform, peers)


def reduce_beside(
    a: BitMatrix, b: BitMatrix, whole: bool, peers: Peers = ALONE
) -> tuple[BitMatrix, jax.Array, BitMatrix]:
    """The reduced form of a, its pivots, and what the row operations make of b.

    That is canonical only if the `whole` of [a | b] is reduced. Otherwise just those columns of b
    are that lie in the span of the columns of a, which is reduced no further than they need.
    """
    split = a.words.shape[-1]
    both = concatenate([BitMatrix(a.words, WORD * split), b], axis=-1).words
    f = functools.partial(eliminate, limit=both.shape[-1] if whole else split, peers=peers)
    words, pivots = vectorize(f, "(m,w)->(m,w),(m)")(both)
    pivots = peers.joined(jnp.where(pivots < a.columns, pivots, -1))[..., : a.columns]
    return (
        BitMatrix(words[..., :split], a.columns),
        pivots,
        BitMatrix(words[..., split:], b.columns),
    )


def rank(a: BitMatrix, *, mesh: Mesh | None = None) -> jax.Array:
    """The rank. It costs less than `rref`, since finished rows are left alone.

    Args:
        a: shape (..., m, n).
        mesh: its devices each hold a block of the rows.

    Returns:
        int32[...].

    Raises:
        ValueError: if the rows cannot be divided over the mesh.

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> int(rank(pack([[1, 1, 0], [0, 1, 1], [1, 0, 1]])))
        2
    """
    check_matrix("a", a)
    if mesh is None:
        return _rank((squared(a, side) if (side := shared_side(rank, a)) else a).words)
    check_blocks(mesh, a=a)
    return _rank_by_blocks(mesh, a.words)


@on_mesh((0,), None)
def _rank_by_blocks(peers: Peers, a: jax.Array) -> jax.Array:
    return count_pivots(a, peers)


_rank = jit()(vectorize(count_pivots, "(m,w)->()"))
