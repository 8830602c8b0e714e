"""One step of Babai's recurrence, on arrays or inside a kernel."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg.lattice._exact import LARGEST, tidy


class Planes(NamedTuple):
    """Gram-Schmidt data on a grid, where sums are exact while steps are under `largest_step`."""

    mu: jax.Array  # [n, n], strictly lower triangular
    weights: jax.Array  # [n]: the squared lengths
    grid: jax.Array
    largest_step: jax.Array


class Box(NamedTuple):
    """Inclusive bounds on coefficients, as whole float64."""

    low: Any
    high: Any


class Tally(NamedTuple):
    """What the steps so far add up to."""

    squared_norm: jax.Array
    lean: jax.Array  # the furthest that a coordinate lay towards another permitted coefficient
    largest: jax.Array  # of the coordinates and coefficients


def nearest_integer(x: jax.Array) -> jax.Array:
    return lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)


def on_grid(x: jax.Array, grid: jax.Array) -> jax.Array:
    """Anything too large, NaN included, becomes one large number."""
    return jnp.where(jnp.abs(x) < LARGEST, nearest_integer(x * (1 / grid)) * grid, LARGEST)


def rounded(z: jax.Array, box: Box | None) -> jax.Array:
    return nearest_integer(z) if box is None else jnp.clip(nearest_integer(z), *box)


def _greater(a: jax.Array, b: jax.Array) -> jax.Array:
    """Cheaper than a maximum, which minds NaN. Here a huge number always comes before one."""
    return jnp.where(b > a, b, a)


def tallied(tally: Tally, z: jax.Array, weight: jax.Array, box: Box | None) -> Tally:
    """The norm is the one sum that rounds, so every version adds it from the last term down."""
    c = rounded(z, box)
    rest, lean, size = z - c, jnp.abs(z - c), jnp.abs(z)
    if box is not None:
        lean = jnp.where(c == jnp.where(rest > 0, box.high, box.low), 0.0, lean)
        size = _greater(size, jnp.abs(c))
    return Tally(
        tally.squared_norm + tidy(rest * rest * weight),
        _greater(tally.lean, lean),
        _greater(tally.largest, size),
    )
