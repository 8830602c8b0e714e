"""Indexed updates of field arrays, on their bare planes."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, loop
from jaxalg.stark._field import arithmetic
from jaxalg.stark._field.arithmetic import EPSILON, Cubic, Planes, plus, times


def places_of(shape: tuple[int, ...], size: int, index: tuple[Any, ...]) -> jax.Array:
    """The flat places that an index names. One that is out of range gives `size`."""
    return jnp.arange(size).reshape(shape).at[index].get(mode="fill", fill_value=size)


@jit("operation", "cubic")
def updated(a: Planes, places: jax.Array, b: Planes, operation: Any, cubic: Cubic) -> Planes:
    """Combine the entries at some flat places with those of b, or for None replace them."""
    shape, size = a[0].shape, a[0].size
    if not (size and places.size):
        return a
    places, b = places.ravel(), tuple(jnp.broadcast_to(x, places.shape).ravel() for x in b)
    a = tuple(x.ravel() for x in a)
    if operation is plus:
        sums = tuple(_sums_by_place(x, places, size) for x in b)
        return tuple(x.reshape(shape) for x in plus(a, sums, cubic))
    if operation is times:
        places, b = _products_by_place(places, b, cubic)
    # Of several writes to one place the last counts, in all planes and on all devices.
    last = jnp.full(size, -1).at[places].max(jnp.arange(len(places)), mode="drop")
    new = tuple(x[last] for x in b)
    new = times(a, new, cubic) if operation is times else new
    return tuple(jnp.where(last < 0, x, y).reshape(shape) for x, y in zip(a, new, strict=True))


def _sums_by_place(x: jax.Array, places: jax.Array, size: int) -> jax.Array:
    zeros = jnp.zeros_like(x, shape=size)
    halves = (zeros.at[places].add(half, mode="drop") for half in (x & EPSILON, x >> 32))
    return arithmetic.join_halves(*halves)


def _products_by_place(places: jax.Array, b: Planes, cubic: Cubic) -> tuple[jax.Array, Planes]:
    """The places in order, with the product of each run of equal ones at its end."""
    places, *factors = lax.sort((places, *b))

    def double_the_reach(k: jax.Array, x: Planes) -> Planes:
        earlier = jnp.arange(len(places)) - (1 << k.astype(int))
        in_run = (earlier >= 0) & (places[earlier] == places)
        products = times(x, tuple(plane[earlier] for plane in x), cubic)
        return tuple(jnp.where(in_run, *pair) for pair in zip(products, x, strict=True))

    return places, loop((len(places) - 1).bit_length(), double_the_reach, tuple(factors))
