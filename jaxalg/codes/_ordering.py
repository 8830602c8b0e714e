"""The order of a shot's columns for OSD, by a counting sort of a byte for each."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Team, Threads, choose_threads, divide, loop, stride, when
from jaxalg._bits import ceil_div
from jaxalg._types import Integer
from jaxalg.codes._priors import CERTAIN

KEYS = 256
PARTS = 32  # runs of columns, which so many members count side by side


def key_of(belief: jax.Array, cost: jax.Array) -> jax.Array:
    """It rises in steps of 1 from -64 to 128, and then of 16. A column of prior 0 comes last."""
    key = jnp.maximum(jnp.minimum(belief, 120 + (belief >> 4)) + 64, 0)
    return jnp.where(cost < CERTAIN, key, KEYS - 1)


def orders_of(keys: jax.Array, converged: jax.Array) -> jax.Array:
    """The stable order of each row of keys where `converged` is 0. Other rows are undefined."""

    def codes_order(shot: jax.Array, team: Team, converged: Ref, *refs: Ref) -> None:
        when(converged[shot] == 0, lambda: _sort(team, shot, *refs))

    def kernel(threads: Threads, *inputs: jax.Array) -> jax.Array:
        parts = min(threads.team_size(PARTS), PARTS)
        orders, counts = (
            jax.ShapeDtypeStruct(x, jnp.int32) for x in [keys.shape, (parts + 1, KEYS + 1)]
        )
        return threads.for_each_team(len(keys), codes_order, inputs, [orders], PARTS, [counts])[0]

    return choose_threads(kernel, converged, keys) if keys.size else keys.astype(jnp.int32)


def _sort(team: Team, shot: jax.Array, keys: Ref, orders: Ref, counts: Ref) -> None:
    """A row of `counts` comes to count the earlier parts, and its last row the lesser keys."""
    n, parts = keys.shape[1], counts.shape[0] - 1
    length = ceil_div(n, parts)

    def over_parts(visit: Callable[[jax.Array, jax.Array, jax.Array], None]) -> None:
        def one_part(part: jax.Array) -> None:
            def one_column(column: jax.Array, _: None) -> None:
                visit(part, column, keys[shot, column].astype(jnp.int32))

            stride(part * length, lax.min((part + 1) * length, jnp.int32(n)), 1, one_column, None)

        team.share(parts, one_part)

    def clear(i: jax.Array) -> None:
        counts[divide(i, KEYS + 1)] = jnp.int32(0)

    def count(part: jax.Array, _: jax.Array, key: jax.Array) -> None:
        counts[part + 1, key + 1] += 1

    def place(part: jax.Array, column: jax.Array, key: jax.Array) -> None:
        counts[part, key + 1] += 1
        orders[shot, counts[parts, key] + counts[part, key + 1] - 1] = column

    team.share(counts.size, clear)
    over_parts(count)
    team.share(KEYS, lambda key: _accumulate(counts, parts + 1, lambda i: (i, key + 1)))
    team.share(1, lambda _: _accumulate(counts, KEYS + 1, lambda i: (parts, i)))
    over_parts(place)


def _accumulate(
    counts: Ref, length: int, place: Callable[[jax.Array], tuple[Integer, Integer]]
) -> None:
    def add(i: jax.Array, total: jax.Array) -> jax.Array:
        counts[place(i)] += total
        return counts[place(i)]

    loop(length, add, jnp.int32(0))
