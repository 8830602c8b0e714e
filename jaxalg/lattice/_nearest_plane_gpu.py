"""Babai's recurrence with a thread for each target, and a block of coordinates in its registers."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, loop
from jaxalg._bits import pad_to, round_up

BLOCK = 16
STEP = 4  # known coefficients that are loaded together, as one 32-byte sector


def nearest_plane(threads: Threads, mu: jax.Array, y: jax.Array) -> jax.Array:
    """See `_nearest_plane.nearest_plane`."""
    count, n = y.shape
    block = min(BLOCK, round_up(n, STEP))
    size = round_up(n, block)

    def babai(target: jax.Array, minus_mu: Ref, y: Ref, out: Ref) -> None:
        def one_block(step: jax.Array, _: None) -> None:
            start = size - block * (step + 1)

            def eliminate(rest: list[jax.Array], row: jax.Array, c: jax.Array) -> list[jax.Array]:
                factors = threads.load(minus_mu, (row, start), block)
                return [threads.fma(c, m, x) for m, x in zip(factors, rest, strict=False)]

            def use_known(turn: jax.Array, rest: list[jax.Array]) -> list[jax.Array]:
                first = start + block + STEP * turn
                for k, c in enumerate(threads.load(out, (target, first), STEP)):
                    rest = eliminate(rest, first + k, c)
                return rest

            rest = loop(step * (block // STEP), use_known, threads.load(y, (target, start), block))
            found: list[jax.Array] = []
            for j in reversed(range(block)):
                found.insert(0, lax.round(rest[j], lax.RoundingMethod.TO_NEAREST_EVEN))
                rest = eliminate(rest[:j], start + j, found[0])
            threads.store(out, (target, start), found)

        loop(size // block, one_block, None)

    shape = jax.ShapeDtypeStruct((count, size), jnp.float64)
    return threads.for_each(count, babai, [pad_to(-mu, size, size), pad_to(y, size)], [shape])[0][
        :, :n
    ]
