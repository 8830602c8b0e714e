"""The rules of Relay-BP, which every device follows: legs of min-sum propagation with memory.

In each *turn*, a column's belief becomes its bias plus the answers of its checks. Its bias is its
prior, pulled toward its last belief with some strength. A check then hears each belief less its own
last answer. It answers a column with the least size among the others, and the sign that would make
it hold. The error is the columns with negative beliefs. All these numbers are small integers.

A *leg* forgets the answers, keeps the beliefs, and takes turns until the error has the syndrome.
Its strengths come from a hash of the column and the leg, and shake beliefs out of a trap.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._types import Array, Carry
from jaxalg.codes._priors import CERTAIN, NAT

T = TypeVar("T")

MOST_ANSWER, MOST_BELIEF = 127, 1023
UNIT = NAT // 8  # of both
MOST_LEAST_PRIOR = 64  # units. Where all faults are rarer the unit grows, or answers would saturate
FIRST_STRENGTH, LEAST_STRENGTH, STRENGTHS = 16, -31, 116  # in 128ths
RANKING_ITERATIONS = 10  # over which a column's least belief orders it for OSD


class Relayed(NamedTuple):
    """The results for some shots."""

    errors: jax.Array  # the cheapest solution, or else keys for `orders_of`
    converged: jax.Array  # 1 or 0
    iterations: jax.Array

    @staticmethod
    def shapes(shots: int, n: int) -> list[jax.ShapeDtypeStruct]:
        count = jax.ShapeDtypeStruct((shots,), jnp.int32)
        return [jax.ShapeDtypeStruct((shots, n), jnp.uint8), count, count]


def scrambled(x: jax.Array) -> jax.Array:
    """A hash of 32 bits."""
    x = x.astype(jnp.uint32)
    x = (x ^ (x >> 16)) * jnp.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * jnp.uint32(0x846CA68B)
    return x ^ (x >> 16)


def _hash(x: jax.Array) -> jax.Array:
    """An odd one of 16 bits."""
    return scrambled(x) & 0xFFFF | 1


def packed_columns(costs: jax.Array, columns: Array) -> jax.Array:
    """For each row of costs, a word for each of these columns: its prior, and below it its hash."""
    least = jnp.where(costs > 0, costs, CERTAIN).min(axis=1, keepdims=True)
    unit = jnp.where(least < CERTAIN, jnp.maximum(least // MOST_LEAST_PRIOR, UNIT), UNIT)
    priors = jnp.minimum(lax.div(costs[:, columns] + (unit >> 1), unit), MOST_BELIEF)
    return (priors.astype(jnp.uint32) << 16) | _hash(2 * columns)[None]


def prior_of(column: jax.Array) -> jax.Array:
    return (column >> 16).astype(jnp.int32)


class Leg:
    """If no leg finds a solution, one more repeats the start of the first, to rank the columns."""

    def __init__(self, number: jax.Array, effort: "Effort") -> None:
        self.ranks = number > effort.legs
        self.is_first = self.ranks | (number == 0)  # so that it starts from the priors
        own = jnp.where(self.is_first, effort.iterations, (3 * effort.iterations + 3) >> 2)
        self._iterations = jnp.where(self.ranks, jnp.minimum(own, RANKING_ITERATIONS), own)
        self._least = jnp.where(self.is_first, jnp.int32(FIRST_STRENGTH), LEAST_STRENGTH)
        self._strengths = jnp.where(self.is_first, jnp.uint32(0), STRENGTHS)
        self._factor = _hash(2 * number + 1) << 16  # which multiplies a column's prior away

    def bias(self, column: jax.Array, belief: jax.Array) -> jax.Array:
        draw = (((column * self._factor) >> 16) * self._strengths) >> 16
        strength, prior = self._least + draw.astype(jnp.int32), prior_of(column)
        return prior + ((strength * (belief - prior) + 64) >> 7)

    def run(
        self, turn: Callable[[jax.Array, T], tuple[jax.Array, T]], state: T
    ) -> tuple[jax.Array, jax.Array, T]:
        """`turn(k, state)` says whether the error has the syndrome. So does this, and the last k.

        Turn 0 has no answers yet, so in a later leg it could only find the last solution again.
        """

        def step(carry: Carry) -> Carry:
            k = carry[1] + 1
            holds, state = turn(k, carry[2])
            return holds & ((k > 0) | self.is_first), k, state

        start = jnp.bool_(False), jnp.int32(-1), state
        return lax.while_loop(lambda c: ~c[0] & (c[1] < self._iterations), step, start)


class Progress(NamedTuple):
    legs: jax.Array
    solutions: jax.Array
    cost: jax.Array  # of the cheapest
    iterations: jax.Array

    def is_beaten_by(self, cost: jax.Array) -> jax.Array:
        return (self.solutions == 0) | (cost < self.cost)

    def after(
        self, leg: Leg, iterations: jax.Array, is_solution: jax.Array, cost: jax.Array
    ) -> "Progress":
        return Progress(
            self.legs + 1,
            self.solutions + is_solution.astype(jnp.int32),
            jnp.where(is_solution & self.is_beaten_by(cost), cost, self.cost),
            self.iterations + jnp.where(leg.ranks, 0, iterations),
        )


class Effort(NamedTuple):
    iterations: jax.Array  # of the first leg. The others have three quarters as many
    legs: jax.Array  # after the first
    solutions: jax.Array

    def run(
        self, one_leg: Callable[[Leg, Progress, T], tuple[Progress, T]], state: T
    ) -> tuple[Progress, T]:
        """An error that the priors rule out is no solution. One of no iterations is the best."""

        def goes_on(carry: Carry) -> jax.Array:
            legs, solutions, _, iterations = carry[0]
            wants_more = (legs <= self.legs) & (solutions < self.solutions) & (iterations > 0)
            return wants_more | ((solutions == 0) & (legs <= self.legs + 1))

        start = Progress(*[jnp.int32(0)] * 4), state
        return lax.while_loop(goes_on, lambda c: one_leg(Leg(c[0].legs, self), *c), start)
