"""Gauss-Jordan elimination, a panel of columns at a time. No row moves until the end.

One product applies a panel's `Plan` to the whole matrix. A wide panel keeps that product from
waiting on memory.

Peers each hold a block of the rows. They agree on a panel's sources, and each mixes its own rows.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import ALONE, Peers, Threads, choose, in_any_member, loop, vary_like
from jaxalg._bits import WORD, ceil_div
from jaxalg.gf2._matmul import add_product, strip_of
from jaxalg.gf2._plan import NARROW, joint_plan
from jaxalg.gf2._small import eliminate_small, is_small

# Panel widths, in words.
PORTABLE = 4
WIDE, WIDEST = 4 * NARROW, 128
PARTS = 8  # temporaries cover one such part of the matrix at a time
ROOMY = 2**24  # words of a matrix, up to which they may cover all of it


class _Progress(NamedTuple):
    a: jax.Array
    pivots: jax.Array
    rank: jax.Array
    start: jax.Array  # the next word to clear
    goes_on: jax.Array


def eliminate(a: jax.Array, limit: int, peers: Peers = ALONE) -> tuple[jax.Array, jax.Array]:
    """The words of a matrix, and each row's pivot or -1.

    It is reduced up to word `limit`, or else until its pivots span all columns from there on.
    """
    return _choose(a, limit, peers, only_pivots=False)


def count_pivots(a: jax.Array, peers: Peers = ALONE) -> jax.Array:
    _, pivots = _choose(a, a.shape[1], peers, only_pivots=True)
    return peers.total(jnp.sum(pivots >= 0, dtype=jnp.int32))


def _choose(
    a: jax.Array, limit: int, peers: Peers, only_pivots: bool
) -> tuple[jax.Array, jax.Array]:
    rows, words = a.shape
    if rows * limit == 0:
        return a, jnp.full_like(a, -1, jnp.int32, shape=rows)
    if peers.count == 1 and is_small(rows, words):
        return eliminate_small(a)
    by_panels = functools.partial(_by_panels, limit=limit, peers=peers, only_pivots=only_pivots)
    narrow = min(NARROW, limit, ceil_div(rows, WORD))

    def kernel(_: Threads, a: jax.Array) -> tuple[jax.Array, jax.Array]:
        down = rows // WORD // PARTS  # as wide as the temporaries allow
        if a.size <= ROOMY and 2 * rows >= WORD * WIDE:
            down = max(down, WIDE)
        part = min(down, limit // PARTS, WIDEST)
        return by_panels(a, width=max(narrow, part - part % WIDE))

    return choose(
        functools.partial(by_panels, width=min(narrow, PORTABLE)), kernel, a, cooperative=True
    )


def _by_panels(
    a: jax.Array, *, width: int, limit: int, peers: Peers, only_pivots: bool
) -> tuple[jax.Array, jax.Array]:
    rows, words = a.shape

    def next_word(a: jax.Array, pivots: jax.Array) -> jax.Array:
        """The first in which a row that has no pivot yet is nonzero."""
        live = jnp.bitwise_or.reduce(jnp.where(pivots[:, None] < 0, a, 0), axis=0) != 0
        return peers.least(jnp.min(jnp.where(live, jnp.arange(words, dtype=jnp.int32), words)))

    def progress(a: jax.Array, pivots: jax.Array, rank: jax.Array, start: jax.Array) -> _Progress:
        goes_on = (start < limit) & (rank < rows * peers.count)
        if limit < words:
            goes_on &= jnp.any((pivots < 0) & a[:, limit:].any(axis=1))
        return _Progress(a, pivots, rank, start, goes_on)

    def clear_panel(state: _Progress) -> _Progress:
        """It changes nothing in a member of a batch that is finished."""
        a, pivots, rank, start, goes_on = state
        first = jnp.minimum(start, words - width)
        panel = lax.dynamic_slice_in_dim(a, first, width, axis=1)
        sources, mixing = joint_plan(panel, (pivots < 0) & goes_on, peers)
        columns = WORD * first + jnp.arange(sources.size, dtype=jnp.int32)
        own = peers.own(sources, rows)
        pivots = pivots.at[own].set(columns, mode="drop", wrap_negative_indices=False)
        # For the rank alone, the rows above the first free one are never needed again.
        top = lax.argmax(pivots < 0, 0, jnp.int32) if only_pivots else 0
        found = jnp.sum(sources >= 0, dtype=jnp.int32)
        a = add_product(a, mixing, peers.take(a, sources), top, jnp.where(found > 0, first, words))
        # After an empty panel, one look at the whole matrix skips all empty ones that follow.
        is_empty = in_any_member(goes_on & (found == 0))
        live = lax.cond(is_empty, next_word, lambda *_: first, a, pivots)
        after = jnp.where(found > 0, first + width, live)
        return progress(a, pivots, rank + found, jnp.where(goes_on, after, start))

    start = vary_like(progress(a, jnp.full(rows, -1, jnp.int32), jnp.int32(0), jnp.int32(0)), a)
    a, pivots, *_ = lax.while_loop(lambda x: in_any_member(x.goes_on), clear_panel, start)
    if only_pivots:
        return a, pivots
    # As an unsigned number, -1 sorts last.
    keys = peers.joined(pivots).astype(jnp.uint32)
    keys, order = (
        lax.dynamic_slice_in_dim(x, peers.index * rows, rows)
        for x in lax.sort_key_val(keys, jnp.arange(len(keys), dtype=jnp.int32))
    )
    return _permute_in_place(a, order, peers), keys.astype(jnp.int32)


def _permute_in_place(a: jax.Array, order: jax.Array, peers: Peers) -> jax.Array:
    """`a[order]` a strip at a time, without room for a second matrix."""
    words = a.shape[1]
    width = ceil_div(words, PARTS * peers.count)

    def permute(step: jax.Array, a: jax.Array) -> jax.Array:
        start, is_new = strip_of(words, width, step)
        strip = lax.optimization_barrier(lax.dynamic_slice_in_dim(a, start, width, axis=1))
        strip = jnp.where(is_new, peers.joined(strip)[order], strip)
        return lax.dynamic_update_slice_in_dim(a, strip, start, axis=1)

    return loop(ceil_div(words, width), permute, a)
