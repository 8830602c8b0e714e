"""Whether a matrix whose Cholesky pivots are all positive is singular to working precision.

The size of a pivot cannot tell, since the rounding in it depends on the null vector. But it does
lose nearly all of its diagonal entry, which is cheap to see. Only then does a solve decide.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import in_any_member, jit, vary_like
from jaxalg.sparse._numeric.accuracy import noise
from jaxalg.sparse._numeric.panels import Factored, solve_once, unpermuted

MOST_ROUNDINGS, LARGEST_SHARE = 2**30, 2**-4  # of its entry, that a doubtful pivot keeps
SINGULAR = 8  # roundings, in the least eigenvalue of a matrix that is scaled to a diagonal of ones


class Doubt(NamedTuple):
    is_raised: jax.Array
    diagonal: jax.Array  # of the matrix, in the factor's order

    @classmethod
    def of(cls, pivots: jax.Array, diagonal: jax.Array, ok: jax.Array) -> "Doubt":
        share = min(MOST_ROUNDINGS * float(jnp.finfo(pivots.dtype).eps), LARGEST_SHARE)
        return cls(ok & (pivots < share * diagonal).any(), diagonal)


@jit()
def singular_column(factor: Factored, doubt: Doubt) -> jax.Array:
    """That with the largest part in the null vector, or else -1."""
    factor, doubt = vary_like(lax.stop_gradient((factor, doubt)), (factor, doubt))
    dtype = factor.entries.values.dtype

    def by_inverse_iteration() -> jax.Array:
        """Rayleigh's quotient is never under the least eigenvalue, and near it if that is tiny."""
        roots = jnp.sqrt(unpermuted(factor.analysis, doubt.diagonal)).astype(dtype)
        b = noise(factor.analysis).astype(dtype)
        x = roots * solve_once(factor, roots * b)
        is_regular = abs((x * b).sum()) > SINGULAR * jnp.finfo(dtype).eps * (abs(x) ** 2).sum()
        return jnp.where(doubt.is_raised & ~is_regular, abs(x).argmax().astype(jnp.int32), -1)

    nothing = vary_like(jnp.int32(-1), factor)
    return lax.cond(in_any_member(doubt.is_raised), by_inverse_iteration, lambda: nothing)
