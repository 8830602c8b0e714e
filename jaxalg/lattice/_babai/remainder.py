"""The lattice vector of given coefficients, and what it leaves of a target."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import choose, vary_like
from jaxalg.lattice import _exact
from jaxalg.lattice._babai import remainder_gpu
from jaxalg.lattice._babai.pending import are_many
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._exact import LARGEST, flushed, largest, power_above

MOST_FUSED_ROWS = 256  # beyond them, XLA's product gains more than its extra passes lose


class Remainder(NamedTuple):
    vector: jax.Array
    residual: jax.Array
    squared_norm: jax.Array
    largest_target: jax.Array  # of the entries of each row
    largest_residual: jax.Array


def remainder(
    p: PreparedBasis, targets: jax.Array, c: jax.Array, bound: jax.Array
) -> tuple[Remainder, jax.Array]:
    """For int64 coefficients under a bound for each row. It also says which rows are right.

    Large coefficients take several products, which only many of them are worth.
    """
    in_range, short = bound < widest(p), bound < _limb(p)

    def of_short() -> Any:
        if not is_plain(p):
            return _portable(p, targets, c), in_range & short
        return choose(_portable, remainder_gpu.remainder, p, targets, c), in_range & short

    def of_long() -> Any:
        vector = vector_of(p, jnp.where(in_range[:, None], c, 0).astype(jnp.float64))
        return _left_by(p, targets, vector), in_range

    fields, right = lax.cond(are_many(in_range & ~short), of_long, of_short)
    return Remainder(*fields), right


def is_plain(p: PreparedBasis) -> bool:
    """Whether kernels serve for whole vectors."""
    return len(p._basis) == 1 and p._metric is None and p.shape[0] <= MOST_FUSED_ROWS


def _portable(p: PreparedBasis, targets: jax.Array, c: jax.Array) -> Any:
    return _left_by(p, targets, _short_vector(p, c.astype(jnp.float64)))


def _left_by(p: PreparedBasis, targets: jax.Array, vector: jax.Array) -> Any:
    residual = flushed(targets - vector)
    sizes = (largest(x)[:, 0] for x in (targets, residual))
    return vector, residual, squared_length(p, residual), *sizes


def _limb(p: PreparedBasis) -> jax.Array:
    """A power of two. Coefficients under it have an exact product with the basis."""
    return jnp.maximum(power_above(p._largest_coefficient) / 2, 2)


def _short_vector(p: PreparedBasis, c: jax.Array) -> jax.Array:
    return flushed(_exact.add_in_order([c @ limb for limb in p._basis]))


def vector_of(p: PreparedBasis, c: jax.Array) -> jax.Array:
    """c @ basis, also for the huge coefficients that a short vector has in a high dimension.

    Horner's rule takes a limb of c at a time. Each partial sum is the vector over a power of two,
    give or take one exact product. So for an integer basis none rounds, unless the vector does.
    """
    limb = _limb(p)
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
