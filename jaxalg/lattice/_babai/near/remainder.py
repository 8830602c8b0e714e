"""The lattice vector of given coefficients, and what it leaves of a target."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import choose, jit, vary_like
from jaxalg._types import Tree
from jaxalg.lattice import _exact
from jaxalg.lattice._babai.near import remainder_gpu
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._exact import LARGEST, flushed, largest, power_above

MOST_FUSED_ROWS = 256  # beyond them, XLA's product gains more than its extra passes lose


class Remainder(NamedTuple):
    vector: jax.Array
    residual: jax.Array
    squared_norm: jax.Array
    largest_target: jax.Array  # of the entries of each row
    largest_residual: jax.Array


@jit()
def remainder(p: PreparedBasis, targets: jax.Array, c: jax.Array) -> Remainder:
    """For int64 coefficients. A row means nothing unless they are under `limb_of(p)`."""
    if not is_plain(p):
        return Remainder(*_portable(p, targets, c))
    return Remainder(*choose(_portable, remainder_gpu.remainder, p, targets, c))


def is_plain(p: PreparedBasis) -> bool:
    """Whether kernels serve for whole vectors."""
    return len(p._basis) == 1 and p._metric is None and p.shape[0] <= MOST_FUSED_ROWS


def _portable(p: PreparedBasis, targets: jax.Array, c: jax.Array) -> Tree:
    return tuple(left_by(p, targets, _short_vector(p, c.astype(jnp.float64))))


def left_by(p: PreparedBasis, targets: jax.Array, vector: jax.Array) -> Remainder:
    residual = flushed(targets - vector)
    sizes = (largest(x)[:, 0] for x in (targets, residual))
    return Remainder(vector, residual, squared_length(p, residual), *sizes)


def limb_of(p: PreparedBasis) -> jax.Array:
    """A power of two. Coefficients under it have an exact product with the basis."""
    return jnp.maximum(power_above(p._largest_coefficient) / 2, 2)


def _short_vector(p: PreparedBasis, c: jax.Array) -> jax.Array:
    return flushed(_exact.add_in_order([c @ limb for limb in p._basis]))


def vector_of(p: PreparedBasis, c: jax.Array) -> jax.Array:
    """c @ basis, also for the huge coefficients that a short vector has in a high dimension.

    Horner's rule takes a limb of c at a time. Each partial sum is the vector over a power of two,
    give or take one exact product. So for an integer basis none rounds, unless the vector does.
    """
    limb = limb_of(p)
    bits, length = _exponent(limb), _exponent(jnp.abs(c).max(initial=1))
    highest = ((length - length % bits + 1023) << 52).view(jnp.float64)  # a power of the limb

    def add_limb(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        vector, unit = state
        digits = jnp.trunc(c * (1 / unit)) - jnp.trunc(c * (1 / (unit * limb))) * limb
        return flushed(vector * limb + _short_vector(p, digits)), unit / limb

    start = vary_like((jnp.zeros((len(c), p.shape[1])), highest), (p, c))
    return lax.while_loop(lambda state: state[1] >= 1, add_limb, start)[0]


def _exponent(x: jax.Array) -> jax.Array:
    """Of a positive float64, whose bits hold it from place 52 on, with a bias of 1023."""
    return (x.view(jnp.int64) >> 52) - 1023


def widest(p: PreparedBasis) -> jax.Array:
    """The bound on coefficients for `vector_of`. A real basis would round where sums cancel."""
    is_integral, bound = len(p._basis) == 1, p._largest_coefficient
    return jnp.where(bound >= 1, LARGEST, bound) if is_integral else bound


def squared_length(p: PreparedBasis, x: jax.Array) -> jax.Array:
    x = x if p._metric is None else _exact.matmul(x, p._metric)
    return _exact.row_sums(x * x)
