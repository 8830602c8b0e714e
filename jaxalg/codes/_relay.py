"""Relay-BP, and its portable version: one shot after another, with vectors across the nodes."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import SERIAL, Ref, choose, divide, loop
from jaxalg._bits import pad_to, round_up
from jaxalg._types import Array, Carry
from jaxalg.codes._legs import (
    MOST_ANSWER,
    MOST_BELIEF,
    Effort,
    Leg,
    Progress,
    Relayed,
    packed_columns,
    prior_of,
)
from jaxalg.codes._ordering import key_of
from jaxalg.codes._priors import CERTAIN
from jaxalg.codes._relay_gpu import by_teams
from jaxalg.codes._tanner import CHECK_GROUP, COLUMN_GROUP, SLICE, Graph, Side

T = TypeVar("T")


def relay(graph: Graph, syndromes: jax.Array, costs: jax.Array, effort: jax.Array) -> Relayed:
    """`costs` are the ratios of priors up to 1/2, in a row for each shot or one for all."""
    (shots, m), n = syndromes.shape, costs.shape[1]
    if not (shots and m and n):
        converged = (~syndromes.any(axis=1)).astype(jnp.int32)
        return Relayed(jnp.zeros((shots, n), jnp.uint8), converged, jnp.zeros_like(converged))
    columns = packed_columns(costs, graph.columns.nodes)
    return choose(_by_slices, by_teams, graph, syndromes, costs, columns, effort)


def _flat(x: jax.Array) -> jax.Array:
    """And computed apart. Fused with a reshape or a gather, a loop is several times slower."""
    return lax.optimization_barrier(x.ravel())


def _taken(x: jax.Array, places: Array) -> jax.Array:
    return _flat(_flat(x).at[places].get(mode="promise_in_bounds", wrap_negative_indices=False))


def _row(x: jax.Array, i: jax.Array) -> jax.Array:
    return lax.dynamic_index_in_dim(x, i, keepdims=False, allow_negative_indices=False)


def _with_row(x: jax.Array, i: jax.Array, row: jax.Array) -> jax.Array:
    return lax.dynamic_update_index_in_dim(x, row, i, 0, allow_negative_indices=False)


class _Slices(NamedTuple):
    """A side whose *rows* each hold a group for every node of a slice, edge after edge."""

    targets: jax.Array  # flat, from [rows, edges of a group, SLICE]
    starts: jax.Array  # the first row of each slice, and then the number of rows

    @classmethod
    def of(cls, side: Side, targets: Array, group: int) -> "_Slices":
        rows = targets.reshape(-1, SLICE, group).mT
        return cls(rows.ravel(), side.starts // SLICE)

    def over_rows(self, k: jax.Array, body: Callable[[jax.Array, T], T], state: T) -> T:
        return lax.fori_loop(_row(self.starts, k), _row(self.starts, k + 1), body, state)


class _Heard(NamedTuple):
    """By the checks of a slice. Signs add up in the top bit of an XOR."""

    least: jax.Array
    second: jax.Array
    sign: jax.Array
    parity: jax.Array  # negative if the error breaks the check

    def also(self, belief: jax.Array, message: jax.Array) -> "_Heard":
        second = lax.min(self.second, lax.max(self.least, abs(message)))
        least = lax.min(self.least, abs(message))
        return _Heard(least, second, self.sign ^ message, self.parity ^ belief)

    def answer(self, messages: jax.Array) -> jax.Array:
        size = jnp.where(abs(messages) == self.least[None], self.second[None], self.least[None])
        return jnp.where(self.sign[None] ^ messages < 0, -size, size)


def _by_slices(
    graph: Graph, syndromes: jax.Array, costs: jax.Array, columns: jax.Array, effort: jax.Array
) -> Relayed:
    """Spare nodes fill the slices. Spare columns are sure, and a spare row of answers is zero."""
    (shots, m), n, nodes = syndromes.shape, costs.shape[1], graph.columns.nodes
    group, edge = divide(graph.twins, CHECK_GROUP)
    row, lane = divide(group, SLICE)
    twins = (row * CHECK_GROUP + edge) * SLICE + lane
    check_slices = _Slices.of(graph.checks, graph.checks.targets, CHECK_GROUP)
    column_slices = _Slices.of(graph.columns, twins, COLUMN_GROUP)
    room = round_up(n + 1, SLICE)
    columns = jnp.pad(columns, [(0, 0), (0, room - n)], constant_values=MOST_BELIEF << 16)
    places = jnp.zeros_like(nodes).at[nodes].set(jnp.arange(n, dtype=jnp.int32))

    def one_shot(shot: jax.Array, *refs: Ref) -> None:
        *tables, bits, costs, columns, effort, places, errors, converged, iterations = refs
        tables, own = [x[...] for x in tables], jnp.minimum(shot, costs.shape[0] - 1)
        signs = -bits[shot].astype(jnp.int16).reshape(-1, SLICE)
        work = _Shot(_Slices(*tables[:2]), _Slices(*tables[2:]), signs, costs[own], columns[own])
        start = prior_of(work.columns), jnp.zeros(room, jnp.uint8)
        end, (_, error) = Effort(effort[0], effort[1], effort[2]).run(work.one_leg, start)
        errors[shot] = _taken(error, places[...])
        converged[shot], iterations[shot] = jnp.minimum(end.solutions, 1), end.iterations

    bits = pad_to(syndromes[:, graph.checks.nodes], round_up(m, SLICE))
    inputs = [
        *check_slices,
        *column_slices,
        bits,
        pad_to(costs[:, nodes], room),
        columns,
        effort,
        places,
    ]
    return Relayed(*SERIAL.for_each(shots, one_shot, inputs, Relayed.shapes(shots, n)))


@dataclasses.dataclass
class _Shot:
    check_slices: _Slices
    column_slices: _Slices
    signs: jax.Array  # of the checks, by slices: -1 where the syndrome is 1
    costs: jax.Array
    columns: jax.Array  # packed

    def one_leg(self, leg: Leg, so_far: Progress, state: Carry) -> tuple[Progress, Carry]:
        def one_turn(_: jax.Array, state: Carry) -> tuple[jax.Array, Carry]:
            beliefs, least, answers = state
            beliefs = leg.bias(self.columns, beliefs) + self._sums(answers)
            beliefs = _flat(jnp.clip(beliefs, -MOST_BELIEF, MOST_BELIEF))
            answers, holds = self._update_checks(beliefs.astype(jnp.int16), answers)
            return holds, (beliefs, jnp.minimum(least, beliefs), answers)

        beliefs, best = state
        beliefs = jnp.where(leg.is_first, prior_of(self.columns), beliefs)
        rows = len(self.check_slices.targets) // (CHECK_GROUP * SLICE)
        nothing = jnp.zeros((rows + 1, CHECK_GROUP, SLICE), jnp.int16)
        holds, iterations, (beliefs, least, _) = leg.run(one_turn, (beliefs, beliefs, nothing))

        paid = jnp.where(beliefs < 0, self.costs, 0)
        cost, is_solution = paid.sum(dtype=jnp.int32), holds & (paid.max() < CERTAIN)
        best = jnp.where(
            is_solution & so_far.is_beaten_by(cost), (beliefs < 0).astype(jnp.uint8), best
        )
        best = jnp.where(leg.ranks, key_of(least, self.costs).astype(jnp.uint8), best)
        return so_far.after(leg, iterations, is_solution, cost), (beliefs, best)

    def _sums(self, answers: jax.Array) -> jax.Array:
        """Of the answers to each column."""
        slices = self.column_slices
        rows = _taken(answers, slices.targets).reshape(-1, COLUMN_GROUP, SLICE)

        def add(row: jax.Array, total: jax.Array) -> jax.Array:
            return sum(_row(rows, row).astype(jnp.int32), total)

        def one_slice(k: jax.Array, sums: jax.Array) -> jax.Array:
            return _with_row(sums, k, slices.over_rows(k, add, jnp.zeros(SLICE, jnp.int32)))

        zeros = jnp.zeros((len(self.columns) // SLICE, SLICE), jnp.int32)
        return _flat(loop(len(slices.starts) - 1, one_slice, zeros))

    def _update_checks(self, beliefs: jax.Array, answers: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The new answers, and whether the error has the syndrome."""
        slices = self.check_slices
        own = _taken(beliefs, slices.targets)
        messages = _flat(own - _flat(answers)[: len(own)])
        rows, messages = (x.reshape(-1, CHECK_GROUP, SLICE) for x in (own, messages))

        def listen(row: jax.Array, heard: _Heard) -> _Heard:
            for belief, message in zip(_row(rows, row), _row(messages, row), strict=True):
                heard = heard.also(belief, message)
            return heard

        def one_slice(k: jax.Array, state: Carry) -> Carry:
            most, signs = jnp.full(SLICE, MOST_ANSWER, jnp.int16), _row(self.signs, k)
            heard = slices.over_rows(k, listen, _Heard(most, most, signs, signs))

            def answer(row: jax.Array, answers: jax.Array) -> jax.Array:
                return _with_row(answers, row, heard.answer(_row(messages, row)))

            return slices.over_rows(k, answer, state[0]), state[1] | heard.parity

        answers, parity = loop(len(self.signs), one_slice, (answers, jnp.zeros(SLICE, jnp.int16)))
        return answers, parity.min() >= 0
