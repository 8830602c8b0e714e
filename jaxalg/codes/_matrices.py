"""Check matrices as users give them, and as lists of their ones."""

import contextlib
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from jaxalg import gf2
from jaxalg._bits import WORD, unpack_host_bits
from jaxalg._checks import integers, is_concrete, static_int
from jaxalg._types import Array, MatrixLike, SciPyMatrix


class Columns(NamedTuple):
    """Column j has its ones in `rows[starts[j] : starts[j + 1]]`. An empty one follows the last."""

    starts: Array
    rows: Array

    @classmethod
    def of(cls, h: SciPyMatrix) -> "Columns":
        """From `on_host`."""
        return cls(np.r_[h.indptr, h.nnz].astype(np.int32), np.r_[h.indices, 0].astype(np.int32))

    @property
    def length(self) -> int:
        return len(self.starts) - 2

    def times(self, error: jax.Array, checks: int) -> jax.Array:
        """The syndrome of one error."""
        owners = jnp.cumsum(jnp.zeros_like(self.rows).at[self.starts[1:]].add(1), dtype=jnp.int32)
        ones = jnp.pad(error.astype(jnp.int32), (0, 2))[owners]  # for the spare entry
        return (jnp.zeros_like(ones, shape=checks).at[self.rows].add(ones) & 1).astype(jnp.uint8)


def as_matrix(name: str, h: MatrixLike) -> gf2.BitMatrix:
    """One that is known at trace time stays so."""
    if not isinstance(h, gf2.BitMatrix):
        is_traced = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(h))
        try:
            with contextlib.nullcontext() if is_traced else jax.core.eval_context():
                h = gf2.pack(h if is_traced else jax.device_get(h))
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name} is no matrix of bits: {error}") from None
    if len(h.shape) != 2:
        raise ValueError(f"{name} must be one matrix, not of shape {h.shape}: use vmap")
    return h


def as_checks(h: MatrixLike, most: int) -> MatrixLike:
    """A bit matrix of at most so many rows. One of SciPy's stays sparse."""
    if getattr(h, "ndim", None) == 2:  # before any entry is read
        static_int("the rows of h", h.shape[0], 0, most)
        if hasattr(h, "tocoo"):
            return h
    h = as_matrix("h", h)
    static_int("the rows of h", h.shape[0], 0, most)
    return h


def _odd_entries(name: str, h: MatrixLike) -> SciPyMatrix:
    """What `gf2.pack` makes of a sparse matrix. The sum of booleans is their OR, as in SciPy."""
    if h.ndim != 2 or max(h.shape) >= 2**30:
        raise ValueError(f"{name} must be one matrix, with sides under 2**30, not {h.shape}")
    listed = h.tocoo()
    values = integers(name, listed.data)
    parities = values if values.dtype == bool else (values & 1).astype(np.uint8)
    ones = scipy.sparse.csc_array((parities, listed.coords), h.shape).astype(np.uint8)
    ones.data &= 1
    ones.eliminate_zeros()
    return ones


def on_host(name: str, h: MatrixLike) -> SciPyMatrix:
    """As SciPy's `csc_array`, without unpacking a word of zeros."""
    if hasattr(h, "tocoo"):
        return _odd_entries(name, h)
    if not is_concrete((h := as_matrix(name, h)).words):
        raise TypeError(
            f"this is a host step, which needs the entries of {name}: do it outside jit"
        )
    words = np.asarray(h.words)
    rows, places = words.nonzero()
    which, bits = unpack_host_bits(words[rows, places, None], WORD).nonzero()
    ones = np.ones(len(bits), np.uint8), (rows[which], WORD * places[which] + bits)
    return scipy.sparse.csc_array(ones, h.shape)


def columns_of(h: MatrixLike) -> Columns:
    """From `as_checks`. A traced matrix could be dense, and so needs an int32 for each entry."""
    if not isinstance(h, gf2.BitMatrix) or is_concrete(h.words):
        return Columns.of(on_host("h", h))
    m, n = h.shape
    if m * n >= 2**31:
        raise ValueError(
            f"a traced h has under 2**31 entries, not the shape {h.shape}: close over it"
        )
    _, rows = jnp.nonzero(gf2.unpack(h.T), size=m * n + 1)
    starts = jnp.cumsum(jnp.pad(gf2.row_weights(h.T), 1), dtype=jnp.int32)
    return Columns(starts, rows.astype(jnp.int32))
