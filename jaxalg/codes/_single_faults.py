"""The likeliest column that has a shot's syndrome all by itself.

Propagation can miss it, and find a less likely error of another logical class instead. That is
rare, but would be the most common failure of a small code whose faults are rarer still.
"""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import loop
from jaxalg.codes._legs import scrambled
from jaxalg.codes._matrices import Columns
from jaxalg.codes._priors import CERTAIN


def single_faults(
    columns: Columns, syndromes: jax.Array, costs: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """That column and its cost, which is `CERTAIN` if there is none.

    It is found by its hash, the sum of those of its checks, and then compared in full.
    """
    (starts, rows), checks = columns, jnp.arange(syndromes.shape[1], dtype=jnp.int32)
    sums = jnp.pad(jnp.cumsum(scrambled(rows + 1), dtype=jnp.uint32), (1, 0))[starts[:-1]]
    own = jnp.where(syndromes == 1, scrambled(checks + 1)[None], 0).sum(axis=1, dtype=jnp.uint32)
    offers = jnp.where(jnp.diff(sums)[None] == own[:, None], costs, CERTAIN)
    column = lax.argmin(offers, 1, jnp.int32)
    start, stop = starts[column], starts[column + 1]

    def compare(k: jax.Array, is_equal: jax.Array) -> jax.Array:
        bits = jnp.take_along_axis(syndromes, rows[start + k, None], axis=1, mode="clip")[:, 0]
        return is_equal & ((bits == 1) | (start + k >= stop))

    may_be_equal = syndromes.sum(axis=1, dtype=jnp.int32) == stop - start
    is_equal = loop(jnp.where(may_be_equal, stop - start, 0).max(), compare, may_be_equal)
    cost = jnp.take_along_axis(costs, column[:, None], axis=1, mode="clip")[:, 0]
    return column, jnp.where(is_equal, cost, CERTAIN)
