"""Two ways to shorten rows by earlier ones, which leave the Gram-Schmidt vectors as they are."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import loop, vary_like
from jaxalg._types import Carry
from jaxalg.lattice._blocked.product import product
from jaxalg.lattice._exact import flushed, nearest_integer, times


class Shortened(NamedTuple):
    mu: jax.Array
    transform: jax.Array  # unit lower triangular, and so unimodular whatever the rounding
    inverse: jax.Array  # of the new mu


def seysen(mu: jax.Array) -> Shortened:
    """It keeps mu and its inverse small, where size reduction lets the inverse grow exponentially.

    Each level joins pairs of runs of rows. It rounds the rows of the second run in the basis of the
    first, for which it has the inverse of that run's own block of mu.
    """
    n, rows = len(mu), jnp.arange(len(mu), dtype=jnp.int32)

    def one_level(level: jax.Array, state: Carry) -> Carry:
        both, inverse = state
        start = rows >> (level + 1) << (level + 1)
        middle = start + (1 << level)
        first_run = start, jnp.where(rows < middle, start, middle)
        coordinates = product(both[:, :n], inverse, *first_run)
        multiples = nearest_integer(coordinates)
        both = flushed(both - product(multiples, both, *first_run))
        return both, flushed(inverse - product(inverse, coordinates - multiples, middle, rows + 1))

    start = vary_like((jnp.hstack([mu, jnp.eye(n)]), jnp.eye(n)), mu)
    both, inverse = loop((n - 1).bit_length(), one_level, start)
    return Shortened(both[:, :n], both[:, n:], inverse)


def size_reduction(mu: jax.Array) -> jax.Array:
    """The transform that leaves mu no entry over 1/2 below its diagonal."""
    n = len(mu)

    def one_column(step: jax.Array, both: jax.Array) -> jax.Array:
        j = n - 2 - step
        multiples = jnp.where(jnp.arange(n, dtype=jnp.int32) > j, nearest_integer(both[:, j]), 0.0)
        multiples, row = lax.optimization_barrier((multiples, both[j]))
        return flushed(both - times(multiples[:, None], row[None]))

    return loop(n - 1, one_column, jnp.hstack([mu, jnp.eye(n)]))[:, n:]
