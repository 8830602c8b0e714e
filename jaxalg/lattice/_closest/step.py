"""One level of the tree of coefficients, whose root is the last row."""

import jax
import jax.numpy as jnp

from jaxalg.lattice._babai.step import Box, rounded
from jaxalg.lattice._exact import times

NOWHERE = 2.0**600  # an offset whose norm is infinite


def partial_norm(
    above: jax.Array, center: jax.Array, offset: jax.Array, weight: jax.Array
) -> jax.Array:
    """The squared norm along this level's Gram-Schmidt vector, and those `above` it."""
    rest = center - offset
    return above + times(rest * rest, weight)


def next_offset(center: jax.Array, offset: jax.Array, room: Box | None) -> jax.Array:
    """The next nearest to the center. Schnorr and Euchner zigzag, or go one way along a wall."""
    first = rounded(center, room)
    towards, gone = jnp.where(center >= first, jnp.float64(1), -1.0), offset - first
    is_ahead = gone * towards > 0
    across = first - gone + jnp.where(is_ahead, 0.0, towards)
    if room is None:
        return across
    along = offset + jnp.where(is_ahead, towards, -towards)
    along = jnp.where((along >= room.low) & (along <= room.high), along, NOWHERE)
    return jnp.where((across >= room.low) & (across <= room.high), across, along)
