"""A team for each shot, which keeps its beliefs and its messages in shared memory."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Team, Threads, loop, stride, when
from jaxalg._types import Carry
from jaxalg.codes._graph import AHEAD, SPARE_BELIEF, Graph, Side
from jaxalg.codes._min_sum import Heard

MEMBERS = 1024


def by_teams(threads: Threads, graph: Graph, syndromes: jax.Array, iterations: int) -> Any:
    (shots, m), n, (tables, structure) = syndromes.shape, len(graph.priors), jax.tree.flatten(graph)

    def codes_propagate(shot: jax.Array, team: Team, syndromes: Ref, *refs: Ref) -> None:
        graph = jax.tree.unflatten(structure, refs[: len(tables)])
        errors, flags, orders, beliefs, messages = refs[len(tables) :]
        flag = _iterate(team, graph, syndromes.at[shot], beliefs, messages, iterations)

        def decide(i: jax.Array) -> None:
            messages[i] = column = _index(graph.columns.nodes, i)
            errors[shot, column] = jnp.where(beliefs[i] < 0, flag, 0).astype(jnp.uint8)

        def write_order(i: jax.Array) -> None:
            orders[shot, i] = messages[i]

        flags[shot] = flag
        team.share(n, decide)
        when(flag == 0, lambda: _sort(team, beliefs, messages, n))
        team.share((1 - flag) * n, write_order)

    results = ((shots, n), jnp.uint8), ((shots,), jnp.int32), ((shots, n), jnp.int32)
    outputs, inputs = [jax.ShapeDtypeStruct(*x) for x in results], [syndromes, *tables]
    sizes = n + 1, max(n, len(graph.checks.targets))
    memory = [jax.ShapeDtypeStruct((size,), jnp.int32) for size in sizes]
    members = min(max(m, n // 4), MEMBERS)
    return tuple(threads.for_each_team(shots, codes_propagate, inputs, outputs, members, memory))


def _index(table: Ref, i: jax.Array) -> jax.Array:
    return table[i].astype(jnp.int32)


def _iterate(
    team: Team, graph: Graph, syndrome: Ref, beliefs: Ref, messages: Ref, iterations: int
) -> jax.Array:
    """1 if the beliefs come to have the syndrome, and else 0."""
    checks, columns, n = graph.checks, graph.columns, graph.priors.shape[0]

    def over_edges(side: Side, i: jax.Array, f: Callable[..., Any], state: Carry) -> Carry:
        """`f(edges, state)` for a few at a time, so that their loads overlap."""
        start, stop, step = side.edges_of(i)

        def one_turn(first: jax.Array, state: Carry) -> Carry:
            return f([first + k * step for k in range(AHEAD)], state)

        return stride(start, stop, AHEAD * step, one_turn, state)

    def listen(edges: list[jax.Array], heard: Heard) -> Heard:
        for edge, belief, old in [
            (k, beliefs[_index(checks.targets, k)], messages[k]) for k in edges
        ]:
            messages[edge] = belief - old
            heard = heard.also(belief, belief - old)
        return heard

    def answer(edges: list[jax.Array], heard: Heard) -> Heard:
        for edge, message in [(k, messages[k]) for k in edges]:
            messages[edge] = heard.answer(message)
        return heard

    def update_check(i: jax.Array, all_hold: jax.Array) -> jax.Array:
        nothing = Heard.nothing(syndrome[_index(checks.nodes, i)], graph.largest[0])
        heard = over_edges(checks, i, answer, over_edges(checks, i, listen, nothing))
        return jnp.where(heard.parity < 0, 0, all_hold)

    def update_column(i: jax.Array) -> None:
        def add(edges: list[jax.Array], total: jax.Array) -> jax.Array:
            return sum((messages[_index(columns.targets, k)] for k in edges), total)

        beliefs[i] = over_edges(columns, i, add, graph.priors[i])

    def iterate(state: Carry) -> Carry:
        team.share(n, update_column)
        return state[0] + 1, team.min(team.fold(syndrome.shape[0], update_check, jnp.int32(1)))

    def forget(edge: jax.Array) -> None:
        messages[edge] = jnp.int32(0)

    beliefs[n] = jnp.int32(SPARE_BELIEF)
    team.share(messages.shape[0], forget)
    start = jnp.int32(0), jnp.int32(0)
    return lax.while_loop(lambda s: (s[0] <= iterations) & (s[1] == 0), iterate, start)[1]


def _sort(team: Team, keys: Ref, values: Ref, n: int) -> None:
    """By key and then by value. In this form of Batcher's network each comparison ascends."""

    def merge(level: jax.Array, _: None) -> None:
        def one_layer(k: jax.Array, _: None) -> None:
            half = 1 << (level - k)
            flipped = jnp.where(k == 0, 2 * half - 1, half)

            def compare(pair: jax.Array) -> None:
                i = 2 * pair - (pair & (half - 1))
                j = jnp.where(i ^ flipped < n, i ^ flipped, i)
                a, b, x, y = keys[i], keys[j], values[i], values[j]
                swaps = (a > b) | ((a == b) & (x > y))
                keys[i], keys[j] = jnp.minimum(a, b), jnp.maximum(a, b)
                values[i], values[j] = jnp.where(swaps, y, x), jnp.where(swaps, x, y)

            rest = n & (2 * half - 1)
            team.share(((n - rest) >> 1) + jnp.minimum(rest, half), compare)

        loop(level + 1, one_layer, None)

    loop((n - 1).bit_length(), merge, None)
