"""Check matrices as users give them, and as lists of their ones."""

import contextlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from jaxalg import gf2
from jaxalg._bits import WORD, unpack_host_bits
from jaxalg._checks import is_concrete


class Columns(NamedTuple):
    """Column j has its ones in `rows[starts[j] : starts[j + 1]]`. An empty one follows the last."""

    starts: Any
    rows: Any

    @property
    def length(self) -> int:
        return len(self.starts) - 2


def as_matrix(name: str, h: Any) -> gf2.BitMatrix:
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


def on_host(name: str, h: Any) -> Any:
    """As SciPy's `csc_array`, without unpacking a word of zeros."""
    if not is_concrete((h := as_matrix(name, h)).words):
        raise TypeError(
            f"this is a host step, which needs the entries of {name}: do it outside jit"
        )
    words = np.asarray(h.words)
    rows, places = words.nonzero()
    which, bits = unpack_host_bits(words[rows, places, None], WORD).nonzero()
    ones = np.ones(len(bits), np.uint8), (rows[which], WORD * places[which] + bits)
    return scipy.sparse.csc_array(ones, h.shape)


def columns_of(h: gf2.BitMatrix) -> Columns:
    """A traced matrix could be dense, and so needs an int32 for each entry."""
    if is_concrete(h.words):
        known = on_host("h", h)
        return Columns(
            np.r_[known.indptr, known.nnz].astype(np.int32),
            np.r_[known.indices, 0].astype(np.int32),
        )
    m, n = h.shape
    if m * n >= 2**31:
        raise ValueError(
            f"a traced h has under 2**31 entries, not the shape {h.shape}: close over it"
        )
    _, rows = jnp.nonzero(gf2.unpack(h.T), size=m * n + 1)
    starts = jnp.cumsum(jnp.pad(gf2.row_weights(h.T), 1), dtype=jnp.int32)
    return Columns(starts, rows.astype(jnp.int32))
