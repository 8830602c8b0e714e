"""One step of Babai's recurrence, on arrays or inside a kernel."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._types import Array
from jaxalg.lattice._exact import LARGEST, flushed, greater, lesser, nearest_integer


class Box(NamedTuple):
    """Inclusive bounds on coefficients, as whole float64."""

    low: Array
    high: Array


class Summary(NamedTuple):
    """What the steps so far add up to. NaN is ignored, as a huge number comes first."""

    squared_norm: jax.Array
    deviation: jax.Array  # the furthest that a coordinate lay towards another permitted coefficient
    largest: jax.Array  # of the coordinates, as given and as rounded, and of the coefficients


def on_grid(x: jax.Array, grid: jax.Array) -> jax.Array:
    """Anything too large, NaN included, becomes one large number."""
    return jnp.where(jnp.abs(x) < LARGEST, nearest_integer(x * (1 / grid)) * grid, LARGEST)


def drift(grid: jax.Array, terms: Any, largest: jax.Array) -> jax.Array:
    """How far putting mu on the grid can move a sum: half a unit times each coefficient."""
    return grid / 2 * terms * (largest + 1)


def rounded(z: jax.Array, box: Box | None) -> jax.Array:
    c = nearest_integer(z)
    return c if box is None else lesser(greater(c, box.low), box.high)


def deviation_of(rest: jax.Array, c: jax.Array, box: Box | None) -> jax.Array:
    """How far a coordinate lies from c towards another permitted coefficient."""
    if box is None:
        return jnp.abs(rest)
    return jnp.where(c == jnp.where(rest > 0, box.high, box.low), 0.0, jnp.abs(rest))


def summarized(
    summary: Summary, z: jax.Array, c: jax.Array, weight: jax.Array, box: Box | None = None
) -> Summary:
    """The norm is the one sum that rounds, so every version adds it from the last term down."""
    rest, size = z - c, jnp.abs(z) if box is None else greater(jnp.abs(z), jnp.abs(c))
    return Summary(
        summary.squared_norm + flushed(rest * rest * weight),
        greater(summary.deviation, deviation_of(rest, c, box)),
        greater(summary.largest, size),
    )
