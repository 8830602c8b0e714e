"""Gauss-Jordan elimination of a small matrix, a column at a time."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Threads, choose, compiled_whole
from jaxalg._bits import WORD, round_up, unit, word_of
from jaxalg.gf2._select import rows_at


def is_small(rows: int, words: int) -> bool:
    """Whether a GPU's block can hold it in half of its registers."""
    threads = round_up(rows, 128)
    return threads <= 1024 and words <= 64 and threads * words <= 2**15


def eliminate_small(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The words of the reduced form, and each row's pivot or -1."""

    def portable(a: jax.Array) -> tuple[jax.Array, jax.Array]:
        reduced, sources = gauss_jordan(a)
        pivots = jnp.flatnonzero(sources >= 0, size=len(a), fill_value=-1).astype(jnp.int32)
        return rows_at(reduced, jnp.where(pivots < 0, -1, sources[pivots])), pivots

    def kernel(_: Threads, a: jax.Array) -> tuple[jax.Array, jax.Array]:
        from jaxalg.gf2 import _small_gpu

        return _small_gpu.eliminate(a)

    return choose(portable, kernel, a, cooperative=True)


def gauss_jordan(a: jax.Array, tagged: bool = False) -> tuple[jax.Array, jax.Array]:
    """The reduced rows where they stand, and for each column the row that begins there, or -1.

    If `tagged`, the right half of `a` is zero, and gains bit j where column j's source is added.
    """
    # Transposed, the loops run along the rows, which are many.
    work, sources = compiled_whole(functools.partial(_by_columns, tagged=tagged), a.T)
    return work.T, sources


def _by_columns(work: jax.Array, tagged: bool) -> tuple[jax.Array, jax.Array]:
    words, rows = len(work) // 2 if tagged else len(work), work.shape[1]
    index = jnp.arange(rows, dtype=jnp.int32)
    State = tuple[jax.Array, jax.Array, jax.Array, jax.Array]

    def clear_column(state: State) -> State:
        j, free, work, sources = state
        bit = unit(j)
        has_bit = (work[word_of(j)] & bit) != 0
        source = jnp.min(jnp.where(has_bit & free, index, rows))
        found, is_source = source < rows, index == source
        if tagged:
            work = work.at[words + word_of(j)].add(jnp.where(is_source, bit, 0))
        pivot, adds = work[:, jnp.minimum(source, rows - 1)], has_bit & ~is_source & found
        pivot, adds = lax.optimization_barrier((pivot, adds.astype(jnp.uint32)))
        work ^= pivot[:, None] * adds[None]
        return j + 1, free & ~is_source, work, sources.at[j].set(jnp.where(found, source, -1))

    start = jnp.int32(0), jnp.ones(rows, bool), work, jnp.full(WORD * words, -1, jnp.int32)
    return lax.while_loop(lambda s: (s[0] < WORD * words) & s[1].any(), clear_column, start)[2:]
