"""Reduced row echelon form, a panel of columns at a time."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Threads, choose, jit, loop, vary_like
from jaxalg._bits import WORD, ceil_div, pad_to
from jaxalg.gf2._matmul import add_product, product
from jaxalg.gf2._matrix import BitMatrix, check_matrix

PANEL = 8  # words


class Echelon(NamedTuple):
    """The result of `rref` for a matrix of shape (..., m, n).

    Attributes:
        matrix: the reduced row echelon form, of the same shape, with its zero rows last.
        rank: int32[...].
        pivots: int32[..., min(m, n)], the column of each row's leading one, and -1 from `rank` on.
    """

    matrix: BitMatrix
    rank: jax.Array
    pivots: jax.Array


def rref(a: BitMatrix) -> Echelon:
    """The reduced row echelon form of `a`, with its rank and pivot columns.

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
    return _rref(a)


@jit()
def _rref(a: BitMatrix) -> Echelon:
    words, pivots = jnp.vectorize(_eliminate, signature="(m,w)->(m,w),(m)")(a.words)
    pivots = pivots[..., : min(a.shape[-2:])]
    return Echelon(
        BitMatrix(words, a.columns), jnp.sum(pivots >= 0, axis=-1, dtype=jnp.int32), pivots
    )


def _eliminate(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Gauss-Jordan elimination in which no row moves until the end."""
    rows, words = a.shape
    unused = WORD * words  # in place of a pivot column, so that such rows sort last
    pivots = jnp.full_like(a, unused, jnp.int32, shape=rows)
    if a.size == 0:
        return a, jnp.full_like(pivots, -1)
    width = min(PANEL, words)
    columns = jnp.arange(WORD * width, dtype=jnp.int32)

    def clear_panel(
        step: jax.Array, state: tuple[jax.Array, jax.Array]
    ) -> tuple[jax.Array, jax.Array]:
        a, pivots = state
        # The last panel may overlap the one before, where unused rows are zero by now.
        start = jnp.minimum(step * width, words - width)
        panel = lax.dynamic_slice_in_dim(a, start, width, axis=1)
        sources, transform = _find_pivots(jnp.where((pivots == unused)[:, None], panel, 0))
        reduced = product(transform, a.at[sources].get(mode="fill", fill_value=0))
        # Adding panel @ reduced clears the pivot columns, and with them the source rows.
        # One more term in each source row leaves its reduced row there instead.
        panel ^= _unit_rows(width).at[_column_of(sources, rows)].get(mode="fill", fill_value=0)
        first_word = jnp.where(jnp.any(sources < rows), start, words)
        return add_product(a, panel, reduced, first_word), pivots.at[sources].set(
            WORD * start + columns, mode="drop"
        )

    a, pivots = loop(ceil_div(words, width), clear_panel, (a, pivots))
    pivots, order = lax.sort_key_val(pivots, jnp.arange(rows, dtype=jnp.int32))
    return a[order], jnp.where(pivots == unused, -1, pivots)


def _column_of(sources: jax.Array, rows: int) -> jax.Array:
    """For each row, the column whose source it is, or one past the last."""
    columns = jnp.arange(sources.size, dtype=jnp.int32)
    return jnp.full_like(sources, sources.size, shape=rows).at[sources].set(columns, mode="drop")


def _unit_rows(width: int) -> jax.Array:
    column = jnp.arange(WORD * width, dtype=jnp.uint32)[:, None]
    word = jnp.arange(width, dtype=jnp.uint32)[None]
    return jnp.where(column // WORD == word, jnp.uint32(1) << column % WORD, 0)


def _find_pivots(panel: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The first rows that span `panel`, and the transform that reduces them.

    `sources[j]` is the row chosen for column j, or the number of rows if j is no pivot. Row j of
    `transform @ panel[sources]` is the row of the echelon form that begins at j, or zero.
    """

    def kernel(_: Threads, panel: jax.Array) -> tuple[jax.Array, jax.Array]:
        from jaxalg.gf2 import _rref_gpu

        return _rref_gpu.find_pivots(panel)

    return choose(_find_pivots_in_rounds, kernel, panel, cooperative=True)


def _find_pivots_in_rounds(panel: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each round reduces the first few rows that the pivots so far do not span."""
    rows, width = panel.shape
    size = WORD * width
    units = _unit_rows(width)
    State = tuple[jax.Array, jax.Array, jax.Array]

    def one_round(state: State) -> State:
        sources, basis, unspanned = state
        chosen = jnp.flatnonzero(unspanned, size=min(rows, size + WORD), fill_value=rows).astype(
            jnp.int32
        )
        # To the right of each row, its tag: the sources that have been added to it.
        fresh = pad_to(panel.at[chosen].get(mode="fill", fill_value=0), 2 * width)

        def clear_column(j: jax.Array, state: State) -> State:
            sources, basis, fresh = state

            def has_bit(rows: jax.Array) -> jax.Array:
                return rows[:, j // WORD] >> (j % WORD).astype(jnp.uint32) & 1

            first = lax.argmax(has_bit(fresh), 0, jnp.int32)
            is_new = (sources[j] == rows) & (has_bit(fresh)[first] == 1)
            pivot = jnp.where(is_new, fresh[first].at[width:].add(units[j]), basis[j])
            basis = (basis ^ has_bit(basis)[:, None] * pivot[None]).at[j].set(pivot)
            sources = sources.at[j].set(jnp.where(is_new, chosen[first], sources[j]))
            return sources, basis, fresh ^ has_bit(fresh)[:, None] * pivot[None]

        sources, basis, _ = loop(size, clear_column, (sources, basis, fresh))
        return sources, basis, jnp.any(panel != product(panel, basis[:, :width]), axis=1)

    start = (
        jnp.full(size, rows, jnp.int32),
        jnp.zeros((size, 2 * width), jnp.uint32),
        panel.any(axis=1),
    )
    sources, basis, _ = lax.while_loop(
        lambda state: state[2].any(), one_round, vary_like(start, panel)
    )
    return sources, basis[:, width:]
