"""Binary search, in a part of an array that each query names for itself."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, choose_threads, jit
from jaxalg._types import Integer


@jit()
def first_not_below(
    ascending: jax.Array, bounds: jax.Array, starts: Integer, stops: Integer
) -> jax.Array:
    """For each bound, the first such place from its start on, or else its stop."""
    if not len(ascending):
        return jnp.zeros_like(bounds, jnp.int32)
    ends = (jnp.clip(jnp.int32(x), 0, len(ascending)) for x in (starts, stops))
    return choose_threads(_by_halves, ascending, *jnp.broadcast_arrays(bounds, *ends))


def _by_halves(threads: Threads, *arrays: jax.Array) -> jax.Array:
    def search(
        i: jax.Array, ascending: Ref, bounds: Ref, starts: Ref, stops: Ref, out: Ref
    ) -> None:
        out[i] = bisect(ascending, bounds[i], starts[i], stops[i])

    places = jax.ShapeDtypeStruct(arrays[1].shape, jnp.int32)
    return threads.for_each(places.size, search, arrays, [places])[0]


def bisect(ascending: Ref, bound: jax.Array, low: jax.Array, high: jax.Array) -> jax.Array:
    """One query, inside a kernel."""

    def halve(ends: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        low, high = ends
        middle = low + ((high - low) >> 1)
        is_below = ascending[middle] < bound
        return jnp.where(is_below, middle + 1, low), jnp.where(is_below, high, middle)

    return lax.while_loop(lambda ends: ends[0] < ends[1], halve, (low, high))[0]
