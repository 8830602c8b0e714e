"""The part of a prepared basis that Babai's recurrence reads."""

from types import ModuleType
from typing import NamedTuple

import jax

from jaxalg._types import Array
from jaxalg.lattice._exact import power_above


class Planes(NamedTuple):
    """Gram-Schmidt data, and the grid on which a pass never rounds.

    A sum of a pass is at most `largest_step` times the spread, which is a power of two above the
    1-norm of any column of 1 + mu. The grid is that bound over 2**52, so such sums of its
    multiples are exact.
    """

    mu: jax.Array  # [n, n], strictly lower triangular
    weights: jax.Array  # [n]: the squared lengths
    grid: jax.Array
    largest_step: jax.Array

    @property
    def has_grid(self) -> jax.Array:
        """Not for a basis so skewed that the grid would be too coarse. Its largest step is 1."""
        return self.largest_step > 1


def choose_steps(growth: Array, spreads: Array, xp: ModuleType) -> Array:
    """For the rows from each one on, room for the coefficients of a target 16 cells away.

    `growth` has the 1-norms of the columns of the inverse of 1 + mu.
    """
    growth, spread = (xp.maximum.accumulate(x[::-1])[::-1] for x in (growth, spreads))
    steps = xp.maximum(16 * growth, 2**13)
    rounded_up = xp.where(power_above(steps, xp) == 2 * steps, steps, power_above(steps, xp))
    return xp.where(steps * spread < 2.0**45, rounded_up, 1.0)
