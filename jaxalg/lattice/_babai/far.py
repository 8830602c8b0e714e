"""Babai's algorithm in plain floats, with a bound on their errors.

The errors grow with the coefficients, so one pass may leave a far target unsure. But its vector is
subtracted exactly, and what is left is near. Its coordinates most often show that the pass was
right, and otherwise a second pass over them has next to nothing to add.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import vary_like
from jaxalg.lattice._babai.near.nearest_plane import rough_pass
from jaxalg.lattice._babai.near.remainder import (
    Remainder,
    left_by,
    limb_of,
    remainder,
    vector_of,
    widest,
)
from jaxalg.lattice._babai.pending import are_many, only_if
from jaxalg.lattice._babai.step import Box, deviation_of
from jaxalg.lattice._babai.ties.refine import TIE, is_sure
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._exact import LARGEST, joined

ROUNDING = 2.0**-53
FAR = 2.0**10  # steps under this leave a target unsure by a tie, and not by their size
MOST_PASSES = 4


class Approach(NamedTuple):
    """Where the passes so far have led. The last five fields have a number for each target."""

    passes: jax.Array
    coefficients: jax.Array  # int64
    remainder: Remainder
    bound: jax.Array  # on the coefficients, and infinite once a pass began from a wrong remainder
    is_right: jax.Array  # whether the remainder is, which takes more products for large ones
    step: jax.Array  # a bound on what the last pass added
    deviation: jax.Array  # as it was last seen
    error: jax.Array  # of the coordinates that showed it

    def is_sure(self, p: PreparedBasis) -> jax.Array:
        """That `refine` would give the same."""
        sizes = self.remainder.largest_target, self.remainder.largest_residual
        # A measurement's scale is up to twice the reach, and a third more in neighbouring cells.
        tie = 8 / 3 * TIE * reach(p, *sizes) * p._sensitivity.max()
        return self.is_right & (sum(sizes) < LARGEST) & is_sure(self.deviation, self.error, tie)


def reach(p: PreparedBasis, target: jax.Array, residual: jax.Array) -> jax.Array:
    """What scales the errors of a residual of this size. A real basis rounds the vector as well."""
    size = jnp.maximum(residual, p._radius / 2)
    return size if len(p._basis) == 1 else jnp.maximum(size, target / 8)


def one_pass(p: PreparedBasis, targets: jax.Array, box: Box | None) -> Approach:
    return _pass(p, targets, box, None, targets @ joined(p._projection))


def _pass(
    p: PreparedBasis, targets: jax.Array, box: Box | None, before: Approach | None, y: jax.Array
) -> Approach:
    """Over the coordinates of the targets, or of what was left of them before."""
    if before and box:
        box = Box(*(side - before.coefficients.astype(jnp.float64) for side in box))
    c, _, summary = rough_pass(p._planes(), y, box)
    bound = step = summary.largest + 1
    if before:
        c, bound = c + before.coefficients, jnp.where(before.is_right, before.bound + step, jnp.inf)
    rest, is_right = remainder(p, targets, c), bound < jnp.minimum(limb_of(p), widest(p))

    # The recurrence adds n products, and takes 1 + mu for basis @ projection, which is off by the
    # defect.
    error = _error(p, before.remainder.largest_residual if before else rest.largest_target)
    error += step * ((p.shape[0] + 2) * ROUNDING * p._spreads.max() + p._defect)
    passes = before.passes + 1 if before else jnp.int32(1)
    return vary_like(Approach(passes, c, rest, bound, is_right, step, summary.deviation, error), c)


def _error(p: PreparedBasis, size: jax.Array) -> jax.Array:
    """Of the coordinates of a row of this size.

    Each is a sum of d products, with a projection that was rounded too: d + 8 roundings of the
    size, times the 1-norm of the projection's column.
    """
    return (p.shape[1] + 8) * ROUNDING * size * p._sensitivity.max()


def come_nearer(p: PreparedBasis, targets: jax.Array, box: Box | None, start: Approach) -> Approach:
    """More passes over all targets, for as long as many are far."""

    def needs_products(so_far: Approach) -> jax.Array:
        return are_many(~so_far.is_right & (so_far.bound < widest(p)))

    def needs_pass(so_far: Approach) -> jax.Array:
        far = so_far.is_right & ~so_far.is_sure(p) & (so_far.step > FAR)
        return are_many(far) & (so_far.passes < MOST_PASSES)

    def with_more_products(so_far: Approach) -> Approach:
        in_range = so_far.bound < widest(p)
        c = jnp.where(in_range[:, None], so_far.coefficients, 0).astype(jnp.float64)
        return so_far._replace(remainder=left_by(p, targets, vector_of(p, c)), is_right=in_range)

    def look_again(so_far: Approach) -> Approach:
        y = so_far.remainder.residual @ joined(p._projection)
        deviation = deviation_of(y, so_far.coefficients.astype(jnp.float64), box).max(axis=1)
        error = _error(p, so_far.remainder.largest_residual)
        so_far = so_far._replace(deviation=deviation, error=error)
        return only_if(needs_pass(so_far), functools.partial(_pass, p, targets, box), so_far, y)

    def go_on(so_far: Approach) -> Approach:
        so_far = only_if(needs_products(so_far), with_more_products, so_far)
        return only_if(needs_pass(so_far), look_again, so_far)

    return lax.while_loop(lambda x: needs_products(x) | needs_pass(x), go_on, start)
