"""How to eliminate one panel of columns. A wide one is planned by the steps of narrow ones."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Peers, in_any_member, jit, loop, vary_like
from jaxalg._bits import WORD, unit_rows
from jaxalg.gf2._matmul import add_product, product
from jaxalg.gf2._pivots import find_pivots
from jaxalg.gf2._select import places_in, rows_at

NARROW = 8  # the most words whose pivots are found directly
SAMPLED = 2**21  # words of a panel, from which narrow steps on all its rows cost more than samples


class Plan(NamedTuple):
    """`panel + mixing @ panel[sources]` is reduced, and its row `sources[j]` begins in column j.

    `sources[j]` is -1 where column j has no pivot.
    """

    sources: jax.Array
    mixing: jax.Array


def joint_plan(panel: jax.Array, free: jax.Array, peers: Peers) -> Plan:
    """Each peer offers its own sources, and all make the same choice among the offers."""
    rows, plan = len(panel), _plan(panel, free)
    if peers.count == 1:
        return plan
    offers = peers.joined(rows_at(panel, plan.sources))
    numbers = peers.joined(jnp.where(plan.sources < 0, -1, plan.sources + peers.index * rows))
    sources, transform = _among(offers, numbers)
    return Plan(sources, _mixing(panel, peers.own(sources, rows), transform))


def _plan(panel: jax.Array, free: jax.Array) -> Plan:
    """Only `free` rows become sources."""
    rows, width = panel.shape
    if width <= NARROW:
        sources, transform = find_pivots(jnp.where(free[:, None], panel, 0))
        return Plan(sources, _mixing(panel, sources, transform))
    if panel.size >= SAMPLED and rows >= 4 * WORD * width:
        return _by_samples(panel, free)
    return _by_narrow_steps(panel, free)


def _among(offers: jax.Array, numbers: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`find_pivots` for some rows of a panel, with their numbers there. Those of -1 are absent."""
    chosen, mixing = _plan(offers, numbers >= 0)
    units = unit_rows(places_in(chosen, len(offers)), offers.shape[1])
    return jnp.where(chosen < 0, -1, numbers[chosen]), rows_at(mixing ^ units, chosen)


def _mixing(panel: jax.Array, sources: jax.Array, transform: jax.Array) -> jax.Array:
    """Given the transform that reduces the sources."""
    # Adding panel @ reduced clears the pivot columns, and with them the source rows.
    # One more term in each source row leaves its reduced row there instead.
    return _product(panel ^ unit_rows(places_in(sources, len(panel)), panel.shape[1]), transform)


_product = jit()(product)  # so that two of one shape share a kernel


def _by_narrow_steps(panel: jax.Array, free: jax.Array) -> Plan:
    rows, width = panel.shape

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


def _by_samples(panel: jax.Array, free: jax.Array) -> Plan:
    """Each round plans for the sources so far, and a sample of the rows that they do not span.

    A dense panel takes one round, on its first rows. Later samples are spread evenly, so each
    raises the rank by much or leaves few rows unspanned.
    """
    rows, width = panel.shape
    State = tuple[Plan, jax.Array]

    def one_round(state: State) -> State:
        def left_over() -> jax.Array:
            differs = panel != _product(mixing, rows_at(panel, sources))
            return unspanned & (places_in(sources, rows) < 0) & differs.any(axis=1)

        plan, unspanned = state
        numbers = _with_sample(plan.sources, unspanned)
        sources, transform = _among(rows_at(panel, numbers), numbers)
        mixing = _mixing(panel, sources, transform)
        is_short = in_any_member(jnp.any(sources < 0))
        return Plan(sources, mixing), lax.cond(is_short, left_over, lambda: unspanned & False)

    nothing = Plan(jnp.full(WORD * width, -1, jnp.int32), jnp.zeros_like(panel))
    start = vary_like((nothing, free & panel.any(axis=1)), (panel, free))
    return lax.while_loop(lambda state: state[1].any(), one_round, start)[0]


def _with_sample(sources: jax.Array, unspanned: jax.Array) -> jax.Array:
    """Twice as many rows as there are columns. Some may repeat, or be -1."""
    slots = jnp.pad(sources, (0, len(sources)), constant_values=-1)
    turn, order = (jnp.cumsum(x, dtype=jnp.int32) - 1 for x in (slots < 0, unspanned))
    room, count = turn[-1] + 1, order[-1] + 1
    step, rest = jnp.divmod(jnp.where(jnp.all(sources < 0), room, count), room)
    in_order = places_in(jnp.where(unspanned, order, -1), len(unspanned))
    return jnp.where(slots < 0, in_order[turn * step + turn * rest // room], slots)
