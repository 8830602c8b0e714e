"""Test matrices, each analysed once."""

import functools

import numpy as np
import scipy.sparse as sp

from jaxalg import sparse


def triplets(a):
    return a.data, a.coords


def grid(side):
    line = sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.kronsum(line, line).toarray() != 0


@functools.cache
def chained():
    """Two cliques under a third, one of more links than a group has, and a star of many spokes."""
    pattern, top = np.eye(740, dtype=bool), np.arange(360, 435)
    for clique in top, np.r_[:290, top[::2]], np.r_[290:360, top[10:]]:
        pattern[np.ix_(clique, clique)] = True
    pattern[-1, 435:] = True
    a = sp.coo_array(np.tril(pattern).astype(float))
    return a, sparse.analyze(a, np.arange(740))


@functools.cache
def mixed():
    """A pattern with fronts of every kind, stored unsorted and with repeats, and its analysis.

    A grid and single columns hang on a clique that is wider than a supernode and taller than a
    tile. Beside them lie a star and a lone column.
    """
    rng = np.random.default_rng(0)
    star = np.eye(12, dtype=bool) | (np.arange(12) == 11)
    blocks = [grid(7), np.eye(15), np.ones((101, 101)), star, [[1]]]
    pattern = sp.block_diag([sp.coo_array(np.asarray(x, bool)) for x in blocks]).toarray()
    pattern[rng.integers(64, 165, 60), rng.integers(30, 64, 60)] = True
    label = rng.permutation(len(pattern))
    rows, columns = np.nonzero(np.tril(pattern | pattern.T))
    chosen = rng.permutation(np.append(np.arange(len(rows)), rng.integers(0, 150, 200)))
    pairs = np.sort(label[np.stack([rows, columns])[:, chosen]], axis=0)
    a = sp.coo_array((np.ones(len(chosen)), (pairs[1], pairs[0])), shape=pattern.shape)
    return a, sparse.analyze(triplets(a), label)


@functools.cache
def hollow(dtype):
    """The pattern of `mixed`, with random values. Nearly all of the diagonal is zero."""
    a, rng = mixed()[0], np.random.default_rng(0)
    degrees = np.bincount(np.r_[a.row, a.col])
    values = np.where(a.row == a.col, degrees[a.row] < 12, random(rng, a.nnz, dtype))
    a = sp.coo_array((values, a.coords))
    return a, sparse.analyze(triplets(a))


@functools.cache
def unsymmetric():
    """Both halves of that pattern, less some of the upper one, with shuffled rows."""
    a, rng = mixed()[0], np.random.default_rng(0)
    kept = rng.random(a.nnz) < 0.7
    rows, columns = rng.permutation(178)[np.r_[a.row, a.col[kept]]], np.r_[a.col, a.row[kept]]
    a = sp.coo_array((rng.normal(size=len(rows)), (rows, columns)))
    return a, sparse.analyze(triplets(a), view="general")


def random(rng, shape, dtype):
    x = rng.normal(size=shape)
    return (x + 1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def values_for(rng, a, dtype, signs=1):
    """Values that make the diagonal dominant, with these signs."""
    values, n = random(rng, a.nnz, dtype), a.shape[0]
    sums = np.bincount(a.row, abs(values), n) + np.bincount(a.col, abs(values), n)
    on_diagonal = a.row == a.col
    values[on_diagonal] = (signs * sums)[a.row[on_diagonal]]
    return values


def dense(a, values):
    """The Hermitian matrix that one stored triangle stands for."""
    half = sp.coo_array((values, (a.row, a.col)), shape=a.shape).toarray()
    return half + half.conj().T - np.diag(half.diagonal().real)


def backward_error(a, x, b):
    x = np.asarray(x).astype(np.result_type(x.dtype, float))
    return abs(a @ x - b).max() / (abs(a).sum(1).max() * abs(x).max() + abs(b).max())


def componentwise_error(a, x, b):
    x = np.asarray(x).astype(np.result_type(x.dtype, float))
    return (abs(a @ x - b) / (abs(a) @ abs(x) + abs(b))).max()
