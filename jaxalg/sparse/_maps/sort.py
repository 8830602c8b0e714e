"""The one sort that the maps need."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import SERIAL, Ref, loop, vary_like
from jaxalg._bits import ceil_div, low_ones

DIGIT = 11  # bits at most, so that a CPU's cache holds the end of every bucket


def sort_by(keys: jax.Array, values: jax.Array, bits: int) -> tuple[jax.Array, jax.Array]:
    """A stable sort by keys under 2**bits. XLA's is a radix sort only on a GPU, for one key."""

    def by_xla(keys: jax.Array, values: jax.Array) -> tuple[jax.Array, ...]:
        return lax.sort((keys, values), num_keys=1)

    def by_digits(keys: jax.Array, values: jax.Array) -> tuple[jax.Array, ...]:
        passes = ceil_div(bits, DIGIT)
        width = ceil_div(bits, passes)
        return loop(passes, lambda k, pair: _by_digit(k * width, width, *pair), (keys, values))

    if not len(keys) * bits:
        return keys, values
    pair = vary_like((keys, values), (keys, values))
    keys, values = lax.platform_dependent(*pair, cpu=by_digits, default=by_xla)
    return keys, values


def _by_digit(
    shift: jax.Array, width: int, keys: jax.Array, values: jax.Array
) -> tuple[jax.Array, jax.Array]:
    digits = ((keys >> shift.astype(keys.dtype)) & low_ones(width)).astype(jnp.int32)
    counts = jnp.zeros_like(digits, shape=2**width).at[digits].add(1)

    def deal(i: jax.Array, digits: Ref, ends: Ref, order: Ref) -> None:
        ends[digits[i]] += 1
        order[ends[digits[i]] - 1] = i

    starts = jnp.cumsum(counts, dtype=jnp.int32) - counts
    _, order = SERIAL.for_each(len(keys), deal, [digits], [starts, jnp.zeros_like(digits)])
    return keys[order], values[order]
