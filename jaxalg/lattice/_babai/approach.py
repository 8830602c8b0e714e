"""Babai's algorithm in plain floats, with a bound on their errors.

The errors grow with the coefficients, so one pass may leave a far target unsure. But its vector is
subtracted exactly, and what is left is near. A second pass over that has next to nothing to add.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import vary_like
from jaxalg.lattice._babai.nearest_plane import rough_pass
from jaxalg.lattice._babai.pending import are_many
from jaxalg.lattice._babai.refine import TIE, is_sure
from jaxalg.lattice._babai.remainder import Remainder, remainder
from jaxalg.lattice._babai.step import Box
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._exact import LARGEST, joined

ROUNDING = 2.0**-53
FAR = 2.0**10  # steps under this leave a target unsure by a tie, and not by their size
MOST_PASSES = 4


class Approach(NamedTuple):
    coefficients: jax.Array  # int64
    remainder: Remainder
    bound: jax.Array  # on each row's coefficients, and infinite once its remainder was not right
    sure: jax.Array  # that `refine` would give the same
    far: jax.Array  # unsure, and likely to be sure after another pass
    passes: jax.Array


def approach(p: PreparedBasis, targets: jax.Array, box: Box | None) -> Approach:
    """Pass over all targets, for as long as many are far."""
    return lax.while_loop(
        lambda so_far: are_many(so_far.far) & (so_far.passes < MOST_PASSES),
        lambda so_far: _one_pass(p, targets, box, so_far),
        _one_pass(p, targets, box, None),
    )


def reach(p: PreparedBasis, target: jax.Array, residual: jax.Array) -> jax.Array:
    """What scales the errors of a residual of this size. A real basis rounds the vector as well."""
    size = jnp.maximum(residual, p._radius / 2)
    return size if len(p._basis) == 1 else jnp.maximum(size, target / 8)


def _one_pass(
    p: PreparedBasis, targets: jax.Array, box: Box | None, before: Approach | None
) -> Approach:
    (n, d), rows = p.shape, before.remainder.residual if before else targets
    if before and box:
        box = Box(*(side - before.coefficients.astype(jnp.float64) for side in box))
    c, _, summary = rough_pass(p._planes(), rows @ joined(p._projection), box)
    bound = step = summary.largest + 1
    if before:
        c, bound = c + before.coefficients, bound + before.bound
    rest, right = remainder(p, targets, c, bound)

    # A coordinate is a sum of d products, with a projection that was rounded too: d + 8 roundings
    # of the row's size, times the 1-norm of the projection's column. The recurrence adds n more
    # products, and takes 1 + mu for basis @ projection, which is off by the defect.
    size = before.remainder.largest_residual if before else rest.largest_target
    error = (d + 8) * ROUNDING * size * p._sensitivity.max()
    error += step * ((n + 2) * ROUNDING * p._spreads.max() + p._defect)
    # A measurement's scale is up to twice the reach. A third more allows for neighbouring cells.
    tie = 8 / 3 * TIE * reach(p, rest.largest_target, rest.largest_residual) * p._sensitivity.max()
    right &= rest.largest_target + rest.largest_residual < LARGEST
    sure = right & is_sure(summary.deviation, error, tie)
    far, passes = right & ~sure & (step > FAR), before.passes + 1 if before else jnp.int32(1)
    return vary_like(Approach(c, rest, jnp.where(right, bound, jnp.inf), sure, far, passes), c)
