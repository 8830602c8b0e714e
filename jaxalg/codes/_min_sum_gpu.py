"""One turn of min-sum propagation, for one shot, by a team.

No message is stored. A check gives one *usual* answer, but for its *weakest* edge, which has a
*special* one, and the few edges that it heard as negative, which get the opposite. So a column adds
up the usual answers, and then the checks amend the exceptions.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Team, Threads, stride, when
from jaxalg._bits import ceil_div, pop_highest, round_up
from jaxalg._types import Integer
from jaxalg.codes._legs import MOST_ANSWER, MOST_BELIEF
from jaxalg.codes._tanner import CHECK_GROUP, COLUMN_GROUP, Graph

WIDEST_NARROW = 224  # edges of a column, whose belief then fits 16 bits before it is clipped
MOST_AT_ONCE = 8  # columns of a thread


class Memory(NamedTuple):
    beliefs: Ref  # [n + 1], not yet clipped
    bits: Ref  # [m]: the syndrome
    usual: Ref  # [m + 1]
    special: Ref  # [m]
    weakest: Ref  # [m]
    negative: Ref  # [groups]: a bit for each edge of a check, but for its weakest

    @classmethod
    def shapes(cls, graph: Graph) -> "Memory":
        (m,), (n,) = graph.checks.nodes.shape, graph.columns.nodes.shape
        belief = jnp.int16 if graph.columns.widest <= WIDEST_NARROW else jnp.int32
        sizes = round_up(n + 1, 2), m, m + 1, m, m, graph.checks.targets.size // CHECK_GROUP
        kinds = belief, jnp.uint8, jnp.int8, jnp.int8, jnp.int32, jnp.uint8
        return cls(*(jax.ShapeDtypeStruct((k,), x) for k, x in zip(sizes, kinds, strict=True)))


class _Heard(NamedTuple):
    """By a check, from its groups so far. A size comes times 8, plus its place in its group."""

    least: jax.Array
    second: jax.Array
    group: jax.Array  # that has the least
    negative: jax.Array  # the XOR of the groups' bits
    parity: jax.Array  # the XOR of the beliefs


def _int(x: jax.Array) -> jax.Array:
    return x.astype(jnp.int32)


@dataclasses.dataclass
class MinSum:
    threads: Threads
    team: Team
    graph: Graph
    memory: Memory

    def __post_init__(self) -> None:
        (self.m,), (self.n,) = self.graph.checks.nodes.shape, self.graph.columns.nodes.shape

    def belief(self, i: jax.Array) -> jax.Array:
        return jnp.clip(_int(self.memory.beliefs[i]), -MOST_BELIEF, MOST_BELIEF)

    def set_belief(self, i: jax.Array | int, belief: jax.Array) -> None:
        self.memory.beliefs[i] = belief.astype(self.memory.beliefs.dtype)

    def start(self, syndrome: Ref) -> None:
        def copy(i: jax.Array) -> None:
            self.memory.bits[i] = syndrome[self.graph.checks.nodes[i]]

        self.set_belief(self.n, jnp.int32(MOST_BELIEF))  # which so is never the weakest
        self.team.share(self.m, copy)

    def forget_answers(self) -> None:
        def forget(i: jax.Array) -> None:
            self.memory.usual[i] = self.memory.special[jnp.minimum(i, self.m - 1)] = jnp.int8(0)

        self.team.share(self.m + 1, forget)

    def update_columns(self, bias: Callable[[jax.Array], jax.Array]) -> None:
        """A thread reads all that it can before it writes, so that its loads overlap."""
        columns, light = self.graph.columns, self.graph.columns.light
        at_once = max(min(ceil_div(light, self.team.lanes), MOST_AT_ONCE), 1)
        share = light // at_once

        def add_group(group: jax.Array, total: jax.Array) -> jax.Array:
            edges = columns.targets, COLUMN_GROUP * group, COLUMN_GROUP
            return sum(map(_int, self.threads.look_up(self.memory.usual, *edges)), total)

        def update_light(own: list[jax.Array]) -> None:
            for i, belief in [(i, add_group(i, bias(i))) for i in own]:
                self.set_belief(i, belief)

        def update_heavy(i: jax.Array) -> None:
            first, stop, step = columns.groups_of(i)
            start = add_group(first + step, add_group(first, bias(i)))
            self.set_belief(i, stride(first + 2 * step, stop, step, add_group, start))

        self.team.each(self.n - light, lambda k: update_heavy(light + k))
        self.team.each(light % at_once, lambda k: update_light([at_once * share + k]))
        self.team.share(share, lambda i: update_light([i + k * share for k in range(at_once)]))
        self.team.share(self.m, self._amend)

    def _amend(self, i: jax.Array) -> None:
        checks, memory = self.graph.checks, self.memory
        usual, special = _int(memory.usual[i]), _int(memory.special[i])
        first, stop, step = checks.groups_of(i)

        def add(edge: jax.Array, change: jax.Array) -> None:
            self.threads.add_into(memory.beliefs, _int(checks.targets[edge]), change)

        def negative(group: jax.Array) -> jax.Array:
            edges = memory.negative[jnp.minimum(group, stop - 1)].astype(jnp.uint32)
            return jnp.where(group < stop, edges, 0)

        def oppose(group: jax.Array, _: None) -> None:
            """In four groups at once, so that a warp's few exceptions wait for memory together."""

            def one_edge(edges: jax.Array) -> jax.Array:
                k, others = pop_highest(edges)
                add(CHECK_GROUP * (group + (k >> 3) * step) + (k & 7), -2 * usual)
                return others

            edges = sum(negative(group + k * step) << (8 * k) for k in range(4))
            lax.while_loop(lambda edges: edges != 0, one_edge, jnp.uint32(edges))

        when(special != usual, lambda: add(memory.weakest[i], special - usual))
        when(usual != 0, lambda: stride(first, stop, 4 * step, oppose, None))

    def update_checks(self) -> jax.Array:
        """Also gives whether the columns with negative beliefs have the syndrome."""
        return self.team.all(self.m, lambda i: self._answer(i, self._listen(i)) != 0)

    def _last_answers(self, i: jax.Array) -> Callable[[jax.Array], list[jax.Array]]:
        """Those of a check to a group, as bytes of two words: see `_byte_of`."""
        memory, pick = self.memory, self.threads.arithmetic.pick_bytes
        usual, weakest = _int(memory.usual[i]), memory.weakest[i]
        # A nibble of 0 picks the usual answer, 1 or 2 its opposite, and 4 to 6 the special one.
        answers = (
            (usual & 255) + (-usual & 255) * 0x10100,
            (_int(memory.special[i]) & 255) * 0x10101,
        )
        mark = 4 << (4 * _byte_of(weakest & 7))

        def to_group(group: jax.Array) -> list[jax.Array]:
            twice, marks = (
                _int(memory.negative[group]) * 0x101,
                jnp.where(group == weakest >> 3, mark, 0),
            )
            return [pick(*answers, (twice >> (2 * k)) & 0x2211 | marks >> (16 * k)) for k in (0, 1)]

        return to_group

    def _listen(self, i: jax.Array) -> _Heard:
        checks, memory, last_answers = self.graph.checks, self.memory, self._last_answers(i)

        def to_group(group: jax.Array, heard: _Heard) -> _Heard:
            edges = checks.targets, CHECK_GROUP * group, CHECK_GROUP
            beliefs, answers = (
                list(map(_int, self.threads.look_up(memory.beliefs, *edges))),
                last_answers(group),
            )
            least, second, parity, negative = heard.least, heard.second, heard.parity, jnp.uint32(0)
            for k in reversed(range(CHECK_GROUP)):
                word, byte = divmod(_byte_of(k), 4)
                message = self.threads.arithmetic.subtract_byte(beliefs[k], answers[word], byte)
                size = CHECK_GROUP * lax.abs(message) + k
                least, second = lax.min(least, size), lax.min(second, lax.max(least, size))
                negative = (negative << 1) | (message.astype(jnp.uint32) >> 31)
                parity ^= beliefs[k]
            memory.negative[group] = negative.astype(jnp.uint8)
            group = lax.select(least < heard.least, group, heard.group)
            return _Heard(least, second, group, heard.negative ^ negative, parity)

        most, groups = jnp.int32(CHECK_GROUP * MOST_ANSWER), checks.groups_of(i)
        nothing = _Heard(most, most, groups[0], jnp.uint32(0), jnp.int32(0))
        return stride(*groups, to_group, nothing)

    def _answer(self, i: jax.Array, heard: _Heard) -> jax.Array:
        """Gives 1 if the check holds."""
        memory, bit, place = self.memory, _int(self.memory.bits[i]), heard.least & 7
        is_odd = (_int(self.threads.count_ones(heard.negative)) ^ bit) & 1
        negative = _int(memory.negative[heard.group])
        weakest_is_negative = (negative >> place) & 1
        memory.negative[heard.group] = (negative ^ (weakest_is_negative << place)).astype(jnp.uint8)
        usual = (1 - 2 * is_odd) * (heard.least >> 3)
        special = (1 - 2 * (is_odd ^ weakest_is_negative)) * (heard.second >> 3)
        memory.usual[i], memory.special[i] = usual.astype(jnp.int8), special.astype(jnp.int8)
        memory.weakest[i] = CHECK_GROUP * heard.group + place
        return ((heard.parity >> 31) ^ bit ^ 1) & 1


def _byte_of(edge: Integer) -> Any:
    """Where its answer lies among those of its group: in the order that masks give most cheaply."""
    return 2 * (edge & 3) + (edge >> 2)
