"""Unranking of combinations with a root in place of each search."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, literal, loop
from jaxalg.combinatorics._ranks import one_rank


def root_table(k: int) -> jax.Array:
    """C(c, j) is close to (c - (j - 1) / 2)**j / j!, so c is close to a j-th root."""
    j = np.arange(1, min(k, 64) + 1)
    return jnp.asarray(np.stack([1 / j, np.cumsum(np.log2(j)) / j], axis=1).astype(np.float32))


def next_entry(
    threads: Threads, binomials: Ref, roots: Ref, place: jax.Array, rest: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """An item's entry, given what is left of its rank from the end, and what is left after it."""
    k, spare = binomials.shape[0], binomials.shape[1] - 2
    row = k - 1 - place
    scale, shift = threads.load(roots, (jnp.minimum(row, roots.shape[0] - 1), 0), 2)
    root = threads.arithmetic.exp2(
        threads.arithmetic.log2(rest.astype(jnp.float32)) * scale + shift
    )
    guess = (root - 0.5 * row.astype(jnp.float32)).astype(jnp.int32)

    # Floats only guess. The table decides, in steps that are rarely needed.
    def look(gap: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        return gap, binomials[row, gap], binomials[row, gap + 1]

    gap, below, _ = lax.while_loop(
        lambda at: (rest < at[1]) | (rest >= at[2]),
        lambda at: look(at[0] + lax.select(rest < at[1], jnp.int32(-1), jnp.int32(1))),
        look(jnp.clip(guess, 0, spare)),
    )
    return spare + place - gap, rest - below


def unrank(
    threads: Threads, binomials: jax.Array, starts: jax.Array, *, run: int, n: int
) -> jax.Array:
    """See `_combinations._search`."""
    k, size = binomials.shape[0], math.comb(n, binomials.shape[0])

    def unrank_combinations(
        i: jax.Array, binomials: Ref, roots: Ref, starts: Ref, item: Ref
    ) -> None:
        rank, valid = one_rank(starts, i, run, size)

        def take(place: jax.Array, rest: jax.Array) -> jax.Array:
            entry, rest = next_entry(threads, binomials, roots, place, rest)
            item[place] = jnp.where(valid, entry, -1)
            return rest

        rest = loop(k - 1, take, literal(size - 1, binomials.dtype) - rank)
        item[k - 1] = jnp.where(valid, n - 1 - rest.astype(jnp.int32), -1)

    inputs = [binomials, root_table(k), starts]
    return threads.for_each_row(starts.size * run, unrank_combinations, inputs, k, jnp.int32)
