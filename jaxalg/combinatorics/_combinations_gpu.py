"""Unranking of combinations with a root in place of each search."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, literal, loop
from jaxalg.combinatorics._ranks import is_rank


def unrank(threads: Threads, binomials: jax.Array, ranks: jax.Array, *, n: int) -> jax.Array:
    """See `_combinations._search`."""
    k, size = binomials.shape[0], math.comb(n, binomials.shape[0])
    # C(c, j) is close to (c - (j - 1) / 2)**j / j!, so c is close to a j-th root.
    j = np.arange(1, min(k, 64) + 1)
    roots = np.stack([1 / j, np.cumsum(np.log2(j)) / j], axis=1).astype(np.float32)

    def unrank_combinations(
        i: jax.Array, binomials: Ref, roots: Ref, ranks: Ref, item: Ref
    ) -> None:
        rank = ranks[i]
        valid = is_rank(rank, size)

        def take(place: jax.Array, rest: jax.Array) -> jax.Array:
            row = k - 1 - place
            scale, shift = threads.load(roots, (jnp.minimum(row, roots.shape[0] - 1), 0), 2)
            root = threads.exp2(threads.log2(rest.astype(jnp.float32)) * scale + shift)
            guess = (root - 0.5 * row.astype(jnp.float32)).astype(jnp.int32)

            # Floats only guess. The table decides, in steps that are rarely needed.
            def look(gap: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
                return gap, binomials[row, gap], binomials[row, gap + 1]

            gap, below, _ = lax.while_loop(
                lambda at: (rest < at[1]) | (rest >= at[2]),
                lambda at: look(at[0] + lax.select(rest < at[1], jnp.int32(-1), jnp.int32(1))),
                look(jnp.clip(guess, 0, n - k)),
            )
            item[place] = jnp.where(valid, n - 1 - row - gap, -1)
            return rest - below

        from_end = literal(size - 1, binomials.dtype) - jnp.where(valid, rank, 0).astype(
            binomials.dtype
        )
        item[k - 1] = jnp.where(valid, n - 1 - loop(k - 1, take, from_end).astype(jnp.int32), -1)

    inputs = [binomials, jnp.asarray(roots), ranks]
    return threads.for_each_row(ranks.size, unrank_combinations, inputs, k, jnp.int32)
