"""Modified Gram-Schmidt in plain floats, which is accurate for a basis that Seysen has shortened.

A dot product has LANES partial sums, each of every LANES-th term, and adds those by halves.
"""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Threads, Warp, choose, loop, vary_like
from jaxalg._bits import pad_to, round_up
from jaxalg._types import Carry, Tree
from jaxalg.lattice._exact import divided, flushed, times

LANES = 32


def factor(rows: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The unit lower triangular mu, and the squared lengths of the Gram-Schmidt vectors."""
    padded = pad_to(rows, round_up(rows.shape[1], LANES))
    products = choose(_by_columns, _by_warps, padded, cooperative=True)
    weights = products.diagonal()
    return jnp.tril(divided(products, weights[None])), weights


def _by_columns(rows: jax.Array) -> jax.Array:
    """[i, j], for j <= i: the product of row i with Gram-Schmidt vector j."""
    n = len(rows)

    def one_vector(j: jax.Array, state: Carry) -> Carry:
        rows, products = state
        star = lax.optimization_barrier(rows[j])
        terms = (times(rows[:, k], star[None, k]) for k in range(len(star)))
        sums = lax.optimization_barrier(functools.reduce(jnp.add, terms))
        while sums.shape[1] > 1:
            sums = jnp.add(*jnp.split(sums, 2, axis=1))
        ratios = lax.optimization_barrier(divided(sums, sums[j][None]))
        return flushed(rows - times(ratios[:, None], star[None])), products.at[j].set(sums[:, 0])

    start = rows.reshape(n, -1, LANES), jnp.zeros((n, n))
    return loop(n, one_vector, vary_like(start, rows))[1].T


def _by_warps(threads: Threads, rows: jax.Array) -> jax.Array:
    """A warp for each row, which takes each earlier vector as soon as that is ready."""
    n, d = rows.shape

    def lattice_factor(i: jax.Array, warp: Warp, rows: Tree, outputs: Tree, own: Tree) -> None:
        products, stars, ready = outputs

        def dot(other: Tree) -> jax.Array:
            return warp.sum(
                warp.by_lanes(d, lambda k, x: x + times(own[k], other[k]), jnp.float64(0))
            )

        def copy(source: Tree, target: Tree, k: jax.Array) -> None:
            target[k] = source[k]

        def take_away(j: jax.Array, _: None) -> None:
            def subtract(k: jax.Array) -> None:
                own[k] = flushed(own[k] - times(ratio, stars[j, k]))

            warp.wait_for(ready, j, jnp.int32(1))
            products[i, j] = along = dot(stars.at[j])
            ratio = flushed(along / products[j, j])
            warp.share(d, subtract)

        warp.share(d, functools.partial(copy, rows.at[i], own))
        loop(i, take_away, None)
        products[i, i] = dot(own)
        warp.share(d, functools.partial(copy, own, stars.at[i]))
        warp.report(ready, i)

    square, stars, row = (jax.ShapeDtypeStruct(x, float) for x in ((n, n), (n, d), (d,)))
    outputs = square, stars, jnp.zeros(n, jnp.int32)
    return threads.for_each_on_warp(n, lattice_factor, rows, outputs, row)[0]
