"""The order of a shot's columns for OSD, by a counting sort of a byte for each."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Output, Ref, Team, Threads, choose_threads, divide, loop, stride, when
from jaxalg._bits import ceil_div
from jaxalg.codes._priors import CERTAIN

KEYS = 256
PARTS = 32  # runs of columns, which so many members count side by side


def key_of(belief: jax.Array, cost: jax.Array) -> jax.Array:
    """It rises in steps of 1 from -64 to 128, and then of 16. A column of prior 0 comes last."""
    key = jnp.maximum(jnp.minimum(belief, 120 + (belief >> 4)) + 64, 0)
    return jnp.where(cost < CERTAIN, key, KEYS - 1)


def orders_of(keys: jax.Array, converged: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Where `converged` is 0, the stable order of a row of keys, and zeros in place of those.

    Other rows keep their keys, and their orders are undefined.
    """
    shots, n = keys.shape

    def kernel(threads: Threads, keys: jax.Array, converged: jax.Array) -> tuple[jax.Array, ...]:
        def codes_order(shot: jax.Array, team: Team, converged: Ref, *refs: Ref) -> None:
            orders, keys, counts = refs
            when(converged[shot] == 0, lambda: _sort(team, keys.at[shot], orders.at[shot], counts))

        parts = min(threads.team_size(PARTS), PARTS)
        memory = [jax.ShapeDtypeStruct((parts + 1, KEYS + 1), jnp.int32)]
        outputs: list[Output] = [jax.ShapeDtypeStruct((shots, n), jnp.int32), keys]
        return tuple(threads.for_each_team(shots, codes_order, [converged], outputs, PARTS, memory))

    orders, cleared = (
        choose_threads(kernel, keys, converged) if n else (keys.astype(jnp.int32), keys)
    )
    return orders, cleared


def _sort(team: Team, keys: Ref, order: Ref, counts: Ref) -> None:
    """A row of `counts` comes to count the earlier parts, and its last row the lesser keys."""
    (n,), parts = keys.shape, counts.shape[0] - 1
    length = ceil_div(n, parts)

    def over_parts(visit: Callable[[jax.Array, jax.Array, jax.Array], None]) -> None:
        def one_part(part: jax.Array) -> None:
            def one_column(column: jax.Array, _: None) -> None:
                visit(part, column, keys[column].astype(jnp.int32))

            stride(part * length, lax.min((part + 1) * length, jnp.int32(n)), 1, one_column, None)

        team.share(parts, one_part)

    def clear(i: jax.Array) -> None:
        counts[divide(i, KEYS + 1)] = jnp.int32(0)

    def count(part: jax.Array, _: jax.Array, key: jax.Array) -> None:
        counts[part + 1, key + 1] += 1

    def place(part: jax.Array, column: jax.Array, key: jax.Array) -> None:
        counts[part, key + 1] += 1
        order[counts[parts, key] + counts[part, key + 1] - 1] = column

    def erase(column: jax.Array) -> None:
        keys[column] = jnp.uint8(0)

    team.share(counts.size, clear)
    over_parts(count)
    team.share(KEYS, lambda key: _accumulate(counts.at[:, key + 1]))
    team.share(1, lambda _: _accumulate(counts.at[parts]))
    over_parts(place)
    team.share(n, erase)


def _accumulate(counts: Ref) -> None:
    def add(i: jax.Array, total: jax.Array) -> jax.Array:
        counts[i] += total
        return counts[i]

    loop(counts.shape[0], add, jnp.int32(0))
