"""Gauss-Jordan elimination, a panel of columns at a time. No row moves until the end.

A panel's elimination is a `Plan`, which one product applies to the whole matrix. Wide panels, which
keep that product from waiting on memory, are planned by the same steps on narrow ones.

Peers each hold a block of the rows. They agree on a panel's sources, and each mixes its own rows.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import ALONE, Peers, Threads, choose, loop, vary_like
from jaxalg._bits import WORD, ceil_div, unit_rows
from jaxalg.gf2._matmul import add_product, product, strip_of
from jaxalg.gf2._pivots import find_pivots
from jaxalg.gf2._select import places_in, rows_at
from jaxalg.gf2._small import eliminate_small, is_small

# Panel widths, in words.
PORTABLE = 4
NARROW = 8  # the most whose pivots are found directly
WIDEST = 128
PARTS = 8  # temporaries cover one such part of the matrix at a time


class Plan(NamedTuple):
    """`panel + mixing @ panel[sources]` is reduced, and its row `sources[j]` begins in column j.

    `sources[j]` is -1 where column j has no pivot.
    """

    sources: jax.Array
    mixing: jax.Array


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
        # As wide as the temporaries allow, in multiples of four narrow panels.
        part = min(rows // WORD, limit) // PARTS
        return by_panels(a, width=max(narrow, min(WIDEST, part - part % (4 * NARROW))))

    return choose(
        functools.partial(by_panels, width=min(narrow, PORTABLE)), kernel, a, cooperative=True
    )


def _by_panels(
    a: jax.Array, *, width: int, limit: int, peers: Peers, only_pivots: bool
) -> tuple[jax.Array, jax.Array]:
    rows, words = a.shape
    State = tuple[jax.Array, jax.Array, jax.Array]

    def next_word(a: jax.Array, pivots: jax.Array) -> jax.Array:
        """The first in which a row that has no pivot yet is nonzero."""
        live = jnp.bitwise_or.reduce(jnp.where(pivots[:, None] < 0, a, 0), axis=0) != 0
        return peers.least(jnp.min(jnp.where(live, jnp.arange(words, dtype=jnp.int32), words)))

    def clear_panel(state: State) -> State:
        a, pivots, start = state
        start = jnp.minimum(start, words - width)
        panel = lax.dynamic_slice_in_dim(a, start, width, axis=1)
        sources, mixing = _joint_plan(panel, pivots < 0, peers)
        columns = WORD * start + jnp.arange(sources.size, dtype=jnp.int32)
        own = peers.own(sources, rows)
        pivots = pivots.at[own].set(columns, mode="drop", wrap_negative_indices=False)
        # For the rank alone, the rows above the first free one are never needed again.
        top = lax.argmax(pivots < 0, 0, jnp.int32) if only_pivots else 0
        found = jnp.any(sources >= 0)
        a = add_product(a, mixing, peers.take(a, sources), top, jnp.where(found, start, words))
        # After an empty panel, one look at the whole matrix skips all empty ones that follow.
        return a, pivots, lax.cond(found, lambda *_: start + width, next_word, a, pivots)

    def is_unfinished(state: State) -> jax.Array:
        a, pivots, start = state
        if limit == words:
            return start < limit
        return (start < limit) & jnp.any((pivots < 0) & a[:, limit:].any(axis=1))

    start = vary_like((a, jnp.full(rows, -1, jnp.int32), jnp.int32(0)), a)
    a, pivots, _ = lax.while_loop(is_unfinished, clear_panel, start)
    if only_pivots:
        return a, pivots
    # As an unsigned number, -1 sorts last.
    keys = peers.joined(pivots).astype(jnp.uint32)
    keys, order = (
        lax.dynamic_slice_in_dim(x, peers.index * rows, rows)
        for x in lax.sort_key_val(keys, jnp.arange(len(keys), dtype=jnp.int32))
    )
    return _permute_in_place(a, order, peers), keys.astype(jnp.int32)


def _joint_plan(panel: jax.Array, free: jax.Array, peers: Peers) -> Plan:
    """Each peer offers its own sources, and all make the same choice among the offers."""
    (rows, width), plan = panel.shape, _plan(panel, free)
    if peers.count == 1:
        return plan
    offers = peers.joined(rows_at(panel, plan.sources))
    numbers = peers.joined(jnp.where(plan.sources < 0, -1, plan.sources + peers.index * rows))
    chosen, mixing = _plan(offers, numbers >= 0)
    transform = rows_at(mixing ^ unit_rows(places_in(chosen, len(offers)), width), chosen)
    sources = jnp.where(chosen < 0, -1, numbers[chosen])
    return Plan(sources, _mixing(panel, peers.own(sources, rows), transform))


def _mixing(panel: jax.Array, sources: jax.Array, transform: jax.Array) -> jax.Array:
    """Given the transform that reduces the sources."""
    # Adding panel @ reduced clears the pivot columns, and with them the source rows.
    # One more term in each source row leaves its reduced row there instead.
    return product(panel ^ unit_rows(places_in(sources, len(panel)), panel.shape[1]), transform)


def _plan(panel: jax.Array, free: jax.Array) -> Plan:
    """Only `free` rows become sources."""
    rows, width = panel.shape
    if width <= NARROW:
        sources, transform = find_pivots(jnp.where(free[:, None], panel, 0))
        return Plan(sources, _mixing(panel, sources, transform))

    def extend(step: jax.Array, plan: Plan) -> Plan:
        """The mixing takes the place of the finished columns, as in an inversion in place."""
        sources, work = plan
        start = step * NARROW
        narrow = lax.dynamic_slice_in_dim(work, start, NARROW, axis=1)
        found, mixing = _plan(narrow, free & (places_in(sources, rows) < 0))
        work = add_product(work, mixing, rows_at(work, found))
        return Plan(
            lax.dynamic_update_slice_in_dim(sources, found, WORD * start, axis=0),
            lax.dynamic_update_slice_in_dim(work, mixing, start, axis=1),
        )

    nothing = jnp.full_like(panel, -1, jnp.int32, shape=WORD * width)
    return loop(width // NARROW, extend, Plan(nothing, panel))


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
