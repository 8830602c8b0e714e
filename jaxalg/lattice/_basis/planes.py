"""The part of a prepared basis that Babai's recurrence reads."""

from typing import NamedTuple

import jax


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
