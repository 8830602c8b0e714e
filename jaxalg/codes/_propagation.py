"""Min-sum belief propagation. Turn 0 tries the priors, and each later one is an iteration."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import choose, loop, on_own_shard
from jaxalg._bits import ceil_div
from jaxalg._types import Array, Carry, Integer
from jaxalg.codes._graph import SPARE_BELIEF, Graph
from jaxalg.codes._min_sum import Heard
from jaxalg.codes._propagation_gpu import by_teams

ROW = 64  # shots that the portable version takes side by side
GLANCE = 3  # iterations in which it finds the easy ones, since a row takes as long as its hardest


def propagate(graph: Graph, syndromes: jax.Array, iterations: int) -> Any:
    """For each shot: an error and 1 if it converges, and otherwise zeros, 0 and an order."""
    (shots, m), n = syndromes.shape, len(graph.priors)
    if not (shots and m and n):
        flags = (~syndromes.any(axis=1)).astype(jnp.int32)
        return jnp.zeros((shots, n), jnp.uint8), flags, jnp.zeros((shots, n), jnp.int32)
    portable, kernel = (functools.partial(f, iterations=iterations) for f in (_by_rows, by_teams))
    return choose(functools.partial(on_own_shard, portable), kernel, graph, syndromes)


def _by_rows(graph: Graph, syndromes: jax.Array, iterations: int) -> Any:
    shots, columns = len(syndromes), graph.columns.nodes.astype(jnp.int32)
    rows = ceil_div(shots, width := min(ROW, shots))

    def in_order(shot: Integer) -> jax.Array:
        beliefs, converged = shot
        return lax.cond(
            converged, lambda: columns, lambda: lax.sort((beliefs, columns), num_keys=2)[1]
        )

    def one_pass(state: Carry, most: jax.Array) -> Carry:
        """The shots that have not converged come first, so that the other rows cost nothing."""
        converged = state[1]
        own = jnp.resize(jnp.argsort(converged), (rows, width))

        def one_row(k: jax.Array, state: Carry) -> Carry:
            shots = own[k]
            beliefs, flags = _one_row(graph, bits[shots].T, most)
            return state[0].at[shots].set(beliefs.T), state[1].at[shots].set(flags)

        return loop(((~converged).sum() + width - 1) // width, one_row, state), None

    bits = syndromes[:, graph.checks.nodes]
    start = jnp.zeros((shots, len(columns)), jnp.int32), jnp.zeros(shots, bool)
    passes = jnp.int32([GLANCE] * (rows > 1 and iterations > 2 * GLANCE) + [iterations])
    (beliefs, converged), _ = lax.scan(one_pass, start, passes)
    errors = ((beliefs < 0) & converged[:, None])[:, jnp.argsort(columns)]
    orders = lax.map(in_order, (beliefs, converged))
    return errors.astype(jnp.uint8), converged.astype(jnp.int32), orders


def _one_row(graph: Graph, bits: jax.Array, iterations: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each array has a last axis of shots."""
    checks, columns, width = graph.checks, graph.columns, bits.shape[1]

    def taken(x: jax.Array, rows: jax.Array) -> jax.Array:
        return x.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def update_checks(beliefs: jax.Array, targets: Array, bits: jax.Array, old: jax.Array) -> Any:
        def listen(heard: Heard, line: Array) -> Any:
            return heard.also(*line), None

        own = lax.optimization_barrier(taken(beliefs, targets))
        heard, _ = lax.scan(listen, Heard.nothing(bits, graph.largest[0]), (own, own - old))
        answers = jax.tree.map(lambda x: x[None], heard).answer(own - old)
        return answers.reshape(-1, width), heard.parity.min(axis=0) >= 0

    def update_columns(messages: jax.Array, targets: Array, priors: jax.Array) -> jax.Array:
        start = jnp.broadcast_to(priors[:, None], (len(priors), width))
        return lax.scan(lambda total, line: (total + taken(messages, line), None), start, targets)[
            0
        ]

    def iterate(state: Carry) -> Carry:
        turn, converged, beliefs, messages = state
        update = functools.partial(update_columns, messages)
        sums = map(update, columns.tables(columns.targets), columns.by_runs(graph.priors))
        new = jnp.concatenate([*sums, jnp.full((1, width), SPARE_BELIEF, jnp.int32)])
        beliefs = jnp.where(converged[None], beliefs, new)
        runs = checks.tables(checks.targets), checks.by_runs(bits), checks.tables(messages)
        answers, hold = zip(*map(functools.partial(update_checks, beliefs), *runs), strict=True)
        messages = jnp.concatenate([*answers, jnp.zeros((1, width), jnp.int32)])
        return turn + 1, jnp.stack(hold).all(axis=0), beliefs, messages

    zeros = (
        jnp.zeros((size, width), jnp.int32) for size in (len(graph.priors) + 1, len(checks.targets))
    )
    start = jnp.int32(0), jnp.zeros(width, bool), *zeros
    _, converged, beliefs, _ = lax.while_loop(
        lambda s: (s[0] <= iterations) & ~s[1].all(), iterate, start
    )
    return beliefs[:-1], converged
