"""The passes of the reduction, and its end.

Only the transform is kept, in exact integers. Each pass makes the rows afresh from it, so rounding
can cost quality or time, but never the lattice. The last two passes move no row.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg.lattice._blocked.blocks import WIDTH, block_of, reduce_blocks
from jaxalg.lattice._blocked.gram_schmidt import factor
from jaxalg.lattice._blocked.product import product
from jaxalg.lattice._blocked.shorten import seysen, size_reduction
from jaxalg.lattice._doubled import largest_term
from jaxalg.lattice._exact import LARGEST, SMALLEST_ROW, divided, times

MOST_PASSES = 2**12  # in case floats should go round in circles
ROOM, LEAST_LIMIT = 2.0**47, 2.0  # see `one_pass`
MOST_ERROR = 2.0**-10  # of mu, as estimated at the end


class Problem(NamedTuple):
    basis: jax.Array  # float64
    metric: jax.Array | None
    delta: jax.Array
    depth: jax.Array


class State(NamedTuple):
    transform: jax.Array  # float64
    passes: jax.Array
    depth: jax.Array  # 1, until the basis is LLL-reduced
    idle: jax.Array  # passes in a row that moved nothing
    is_exact: jax.Array
    # As the last pass found them:
    mu: jax.Array
    weights: jax.Array
    noise: jax.Array  # [n]: about the errors of the Gram-Schmidt vectors

    @property
    def goes_on(self) -> jax.Array:
        return self.is_exact & (self.idle < 2) & (self.passes < MOST_PASSES)


@jit()
def start(problem: Problem) -> State:
    n, sizes = len(problem.basis), abs(problem.basis)
    is_in_range = (sizes < LARGEST).all() & (sizes.max(axis=1) >= SMALLEST_ROW).all()
    counts = jnp.int32(0), jnp.int32(1), jnp.int32(0)
    state = State(jnp.eye(n), *counts, is_in_range, jnp.eye(n), jnp.ones(n), jnp.ones(n))
    return vary_like(state, problem)


def _exact_product(
    a: jax.Array, b: jax.Array, *span: jax.Array | int
) -> tuple[jax.Array, jax.Array]:
    """Also whether it is exact, for integers. Outside its span, a must be zero."""
    result = product(a, b, *span, is_exact=True)
    has_small_terms = times(abs(a).max(), abs(b).max()) < largest_term(len(a))
    return result, has_small_terms & (abs(result) < 2 * LARGEST).all()


@jit()
def one_pass(problem: Problem, state: State) -> State:
    (n, d), places = problem.basis.shape, jnp.arange(len(problem.basis), dtype=jnp.int32)
    rows = product(state.transform, problem.basis, 0, n, is_exact=True)
    if problem.metric is not None:
        rows = product(rows, problem.metric, 0, d, is_exact=True)
    mu, weights = factor(rows)
    mu, shortening, inverse = seysen(mu)

    lengths, shift = jnp.sqrt(weights), (state.passes & 1) * (WIDTH // 2 if n > WIDTH else 0)
    shares = divided(lengths, lengths.max())
    lower = times(mu, times(shares, 2.0**-30)[None])
    # The next pass loses the bits of a transform twice over, and those that the lengths span.
    limit = jnp.maximum(jnp.sqrt(times(shares.min(), ROOM)), LEAST_LIMIT)
    strict = problem.delta + times(1 - problem.delta, 0.25)  # which leaves room for errors
    jumps, has_moved = reduce_blocks(lower, shift, state.depth, strict, limit)
    starts, stops = block_of(places, n, shift)
    jumps = jnp.where((places[None] >= starts[:, None]) & (places[None] < stops[:, None]), jumps, 0)

    step, is_exact = _exact_product(jumps, shortening, starts, stops)
    transform, is_still_exact = _exact_product(step, state.transform, 0, stops)
    idle = jnp.where(has_moved, 0, state.idle + 1)
    goes_deep = (idle == 2) & (state.depth < problem.depth)
    noise = times(
        abs(inverse), times(abs(shortening), abs(rows).max(axis=1)[None]).max(axis=1)[None]
    )
    return State(
        transform,
        state.passes + 1,
        jnp.where(goes_deep, problem.depth, state.depth),
        jnp.where(goes_deep, 0, idle),
        is_exact & is_still_exact,
        mu,
        weights,
        times(noise.max(axis=1), 2.0**-53 * d**0.5),
    )


@jit()
def finish(problem: Problem, state: State) -> tuple[jax.Array, jax.Array]:
    """The reduced basis and the transform, in float64. Both are zero if they are not sure."""
    n, step = len(state.mu), size_reduction(state.mu)
    transform, is_exact = _exact_product(step, state.transform, 0, jnp.arange(1, n + 1))
    reduced, is_still_exact = _exact_product(transform, problem.basis, 0, n)

    # An error in a Gram-Schmidt vector moves later rows along it, and also turns it toward them.
    lengths = jnp.sqrt(state.weights)
    later = functools.partial(lax.cummax, reverse=True)
    errors = later(state.noise) + times(later(lengths), divided(state.noise, lengths))
    is_accurate = (
        errors < times(jnp.minimum(MOST_ERROR, (1 - problem.delta) * 0.125), lengths)
    ).all()
    ok = state.is_exact & (state.idle == 2) & is_accurate & is_exact & is_still_exact
    return jnp.where(ok, reduced, 0), jnp.where(ok, transform, 0)
