"""Relay-BP with a team for each shot, whose beliefs stay in shared memory."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Team, Threads
from jaxalg._types import Carry
from jaxalg.codes._legs import Effort, Leg, Progress, Relayed, prior_of
from jaxalg.codes._min_sum_gpu import Memory, MinSum
from jaxalg.codes._ordering import key_of
from jaxalg.codes._priors import CERTAIN
from jaxalg.codes._tanner import Graph

MEMBERS = 1024


def by_teams(
    threads: Threads,
    graph: Graph,
    syndromes: jax.Array,
    costs: jax.Array,
    columns: jax.Array,
    effort: jax.Array,
) -> Relayed:
    (shots, m), n = syndromes.shape, costs.shape[1]
    tables, structure = jax.tree.flatten(graph._replace(twins=None))

    def codes_relay(shot: jax.Array, team: Team, *refs: Ref) -> None:
        graph, refs = jax.tree.unflatten(structure, refs[: len(tables)]), refs[len(tables) :]
        syndromes, costs, columns, effort, errors, converged, iterations, *memory = refs
        min_sum = MinSum(threads, team, graph, Memory(*memory))
        min_sum.start(syndromes.at[shot])
        own = jnp.minimum(shot, costs.shape[0] - 1)
        work = _Shot(team, min_sum, costs.at[own], columns.at[own], errors.at[shot])
        end, _ = Effort(effort[0], effort[1], effort[2]).run(work.one_leg, None)
        converged[shot], iterations[shot] = jnp.minimum(end.solutions, 1), end.iterations

    inputs, memory = [*tables, syndromes, costs, columns, effort], Memory.shapes(graph)
    members = min(max(m, n // 16), MEMBERS)
    outputs = Relayed.shapes(shots, n)
    return Relayed(*threads.for_each_team(shots, codes_relay, inputs, outputs, members, memory))


@dataclasses.dataclass
class _Shot:
    team: Team
    min_sum: MinSum
    costs: Ref
    columns: Ref  # packed, in the graph's order
    error: Ref

    def __post_init__(self) -> None:
        self.nodes = self.min_sum.graph.columns.nodes

    def one_leg(self, leg: Leg, so_far: Progress, _: None) -> tuple[Progress, None]:
        min_sum = self.min_sum

        def start(i: jax.Array) -> None:
            min_sum.set_belief(i, prior_of(self.columns[i]))

        def one_turn(turn: jax.Array, _: None) -> tuple[jax.Array, None]:
            min_sum.update_columns(lambda i: leg.bias(self.columns[i], min_sum.belief(i)))
            self.team.each(self._all_if(leg.ranks), lambda i: self._rank(i, turn))
            return min_sum.update_checks(), None

        self.team.each(self._all_if(leg.is_first), start)
        min_sum.forget_answers()
        holds, iterations, _ = leg.run(one_turn, None)
        cost, dearest = self._cost(holds)
        is_solution = holds & (dearest < CERTAIN)
        self.team.share(self._all_if(is_solution & so_far.is_beaten_by(cost)), self._decide)
        return so_far.after(leg, iterations, is_solution, cost), None

    def _all_if(self, condition: jax.Array) -> jax.Array:
        """How many columns a loop has to visit."""
        return jnp.where(condition, jnp.int32(self.min_sum.n), 0)

    def _cost(self, is_wanted: jax.Array) -> tuple[jax.Array, jax.Array]:
        """That of the error, and that of its dearest column."""

        def add(i: jax.Array, state: Carry) -> Carry:
            cost = jnp.where(self.min_sum.belief(i) < 0, self.costs[self.nodes[i]], 0)
            return state[0] + cost, jnp.maximum(state[1], cost)

        zero = jnp.int32(0)
        total, dearest = self.team.by_lanes(self._all_if(is_wanted), add, (zero, zero))
        return self.team.sum(total), self.team.reduce("max", dearest)

    def _decide(self, i: jax.Array) -> None:
        is_set = (self.min_sum.belief(i) < 0).astype(jnp.int32)
        self.error[self.nodes[i]] = is_set.astype(jnp.uint8)

    def _rank(self, i: jax.Array, turn: jax.Array) -> None:
        column = self.nodes[i]
        key = key_of(self.min_sum.belief(i), self.costs[column])
        least = jnp.where(turn == 0, key, jnp.minimum(key, self.error[column].astype(jnp.int32)))
        self.error[column] = least.astype(jnp.uint8)
