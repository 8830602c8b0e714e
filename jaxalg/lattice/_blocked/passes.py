"""The passes of the reduction, and its end.

Only the transform is kept, in exact integers. Each pass makes the rows afresh from it, so rounding
can cost quality or time, but never the lattice. The last two passes move no row, and the end checks
the result on accurate Gram-Schmidt data.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg.lattice._blocked.accurate import Rows, orthogonalize
from jaxalg.lattice._blocked.blocks import WIDTH, block_of, reduce_blocks
from jaxalg.lattice._blocked.gram_schmidt import factor
from jaxalg.lattice._blocked.product import doubled_product
from jaxalg.lattice._blocked.shorten import seysen, size_reduction
from jaxalg.lattice._doubled import largest_term
from jaxalg.lattice._exact import LARGEST, SMALLEST_ROW, divided, nearest_integer, times

MOST_PASSES = 2**12  # in case floats should go round in circles
ROOM, LEAST_LIMIT = 2.0**47, 2.0  # see `one_pass`
MOST_ERROR = 2.0**-16  # of mu at the end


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
    inverse: jax.Array  # of 1 + mu, as the last pass found it

    @property
    def goes_on(self) -> jax.Array:
        return self.is_exact & (self.idle < 2) & (self.passes < MOST_PASSES)


@jit()
def start(problem: Problem) -> State:
    n, sizes = len(problem.basis), abs(problem.basis)
    is_in_range = (sizes < LARGEST).all() & (sizes.max(axis=1) >= SMALLEST_ROW).all()
    counts = jnp.int32(0), jnp.int32(1), jnp.int32(0)
    state = State(jnp.eye(n), *counts, is_in_range, jnp.eye(n))
    return vary_like(state, problem)


def _exact_product(
    a: jax.Array, b: jax.Array, *span: jax.Array | int
) -> tuple[jax.Array, jax.Array]:
    """Also whether it is exact, for integers. Outside its span, a must be zero."""
    result = doubled_product(a, b, *span).high
    has_small_terms = times(abs(a).max(), abs(b).max()) < largest_term(len(a))
    return result, has_small_terms & (abs(result) < 2 * LARGEST).all()


@jit()
def one_pass(problem: Problem, state: State) -> State:
    (n, d), places = problem.basis.shape, jnp.arange(len(problem.basis), dtype=jnp.int32)
    rows = doubled_product(state.transform, problem.basis, 0, n).high
    if problem.metric is not None:
        rows = doubled_product(rows, problem.metric, 0, d).high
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
    return State(
        transform,
        state.passes + 1,
        jnp.where(goes_deep, problem.depth, state.depth),
        jnp.where(goes_deep, 0, idle),
        is_exact & is_still_exact,
        inverse,
    )


@jit()
def finish(problem: Problem, state: State) -> tuple[jax.Array, jax.Array]:
    """The reduced basis and the transform, in float64. Both are zero if they are not sure."""
    n = len(problem.basis)
    rows = Rows.exactly(problem.basis).combined(state.transform, n).embedded(problem.metric)
    found = orthogonalize(rows, state.inverse)
    mu = jnp.tril(found.coordinates(rows.values), -1) + jnp.eye(n)
    step = size_reduction(mu)
    transform, is_exact = _exact_product(step, state.transform, 0, jnp.arange(1, n + 1))
    reduced, is_still_exact = _exact_product(transform, problem.basis, 0, n)

    # An error in a Gram-Schmidt vector turns it toward later ones, which may be far longer.
    spread = jnp.sqrt(divided(lax.cummax(found.weights, reverse=True), found.weights).max())
    error = times(abs(mu).max(), 2.0**-50) + times(times(found.growth, spread), 2.0**-100)
    is_accurate = times(abs(step).max(), error) < MOST_ERROR
    beside = mu.diagonal(-1) - nearest_integer(mu.diagonal(-1))
    least = times(problem.delta - times(beside, beside), found.weights[:-1])
    is_reduced = is_accurate & (found.weights[1:] >= least).all()
    ok = state.is_exact & (state.idle == 2) & is_reduced & is_exact & is_still_exact
    return jnp.where(ok, reduced, 0), jnp.where(ok, transform, 0)
