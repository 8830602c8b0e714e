"""The chance that Babai's algorithm removes normal noise."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg._checks import reals
from jaxalg._types import Array, ArrayLike, Carry
from jaxalg.lattice._basis.prepared import PreparedBasis, checked_last
from jaxalg.lattice._exact import as_float64, flushed, times

SURE = 6.0  # from where the error function rounds to 1
TERMS = 128  # of its series, which is enough up to there


def success_probability(
    prepared: PreparedBasis, sigma: ArrayLike, last: int | None = None
) -> jax.Array:
    """The chance that `babai` finds the lattice vector to which normal noise was added.

    It is the product of erf(length / (sigma √8)) over the Gram-Schmidt lengths, to within about
    n 2**-48. In satellite positioning it is the bootstrapped success rate, which bounds that of
    `closest` from below. For a basis that was prepared with the noise's covariance, sigma is 1.

    Args:
        prepared: from `prepare`.
        sigma: the standard deviation of each coordinate, or an array of those.
        last: as for `babai`.

    Returns:
        float64 with the shape of `sigma`. It is 0 for a bad basis, and NaN for a sigma on a device
        that is negative or NaN.

    Raises:
        ValueError: if a sigma on the host is negative or not finite.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> round(float(success_probability(prepare([[2, 0], [1, 40]]), sigma=1)), 4)
        0.6827
    """
    last, sigma = checked_last(prepared, last), reals("sigma", sigma)
    if isinstance(sigma, np.ndarray) and (sigma < 0).any():
        raise ValueError("sigma must be at least 0")
    return _success_probability(prepared._lengths, sigma, last)


@jit("last")
def _success_probability(lengths: Array, sigma: Array, last: int | None) -> jax.Array:
    sigma, own = flushed(as_float64(sigma)), lengths[-(last or len(lengths)) :]
    width, own = jnp.broadcast_arrays(
        times(sigma, 8**0.5)[None], own.reshape(-1, *[1] * sigma.ndim)
    )
    is_sure = own >= times(SURE, width)
    chances = jnp.where(is_sure, 1.0, _erf(flushed(own / jnp.where(is_sure, own + 1, width))))
    total, _ = lax.scan(lambda x, y: (times(x, y), None), chances[0], chances[1:])
    return jnp.where(sigma >= 0, jnp.where(lengths[0] > 0, total, 0.0), jnp.nan)


def _erf(x: jax.Array) -> jax.Array:
    """Each device has its own. This divides the series of erf(x) exp(x²) by that of exp(x²)."""

    def add_terms(state: Carry, inverses: Array) -> tuple[Carry, None]:
        terms, sums = state
        terms = [times(times(term, square), inverses[k]) for k, term in enumerate(terms)]
        return (terms, list(map(jnp.add, sums, terms))), None

    square, start = times(x, x), [x, vary_like(jnp.ones_like(x), x)]
    inverses = 1 / (np.arange(TERMS)[:, None] + [1.5, 1])
    (_, (above, below)), _ = lax.scan(add_terms, (start, start), inverses)
    return jnp.minimum(times(flushed(above / below), 2 / math.sqrt(math.pi)), 1.0)
