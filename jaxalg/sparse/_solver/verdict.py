"""Whether a factor can be trusted, and if not, which column is most to blame."""

import dataclasses
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import in_any_member, jit, vary_like
from jaxalg.sparse._solver.accuracy import noise
from jaxalg.sparse._solver.data import FactorData, epsilon_of, pivots_of, solve_once, were_zero
from jaxalg.sparse._solver.panels import is_padding, matvec, unpermuted
from jaxalg.sparse._symbolic.analysis import Analysis

F = TypeVar("F", bound=FactorData)

MOST_PROBES = 8
STABLE = 2**12  # roundings, in the residual of a factor that is as good as its matrix allows
SAFE_RATE = 0.25
UNLUCKY = 64  # by which a random error may understate the worst, about once in as many times
MOST_ROUNDINGS, LARGEST_SHARE = 2**30, 2**-4  # of its entry, that a doubtful pivot keeps
SINGULAR = 8  # roundings, in the least eigenvalue of a matrix that is scaled to a diagonal of ones


def judged(factor: F, unsymmetric_column: jax.Array | int) -> F:
    """With its `ok`, `failed_column` and `inertia`."""
    analysis, pivoting, pivots = factor.analysis, factor.pivoting, pivots_of(factor)
    # A failure spoils only later pivots, so the first is a true one.
    failed = _first(analysis, ~jnp.isfinite(pivots) | ((pivoting is None) & (pivots.real <= 0)))
    if pivoting is not None and analysis.n:
        is_faithful, worst, deviation = _probe(vary_like(factor, factor))
        was_zero, pivoting = were_zero(pivots), pivoting._replace(deviation=deviation)
        suspect = jnp.where(was_zero.any(), _first(analysis, was_zero), worst)
        failed = jnp.where((failed >= 0) | is_faithful, failed, suspect)
    failed = jnp.where(unsymmetric_column >= 0, unsymmetric_column, failed)
    factor = dataclasses.replace(factor, ok=failed < 0, failed_column=failed, pivoting=pivoting)
    if analysis.view == "general":
        return factor
    signs = jnp.where(is_padding(analysis), 0, pivots.real)
    inertia = jnp.stack([signs > 0, signs < 0]).sum(1, dtype=jnp.int32)
    return dataclasses.replace(factor, inertia=inertia)


def _first(analysis: Analysis, wanted: jax.Array) -> jax.Array:
    """The matrix's column for the first such pivot, or else -1."""
    return jnp.append(analysis.layout.perm, jnp.int32(-1))[jnp.append(wanted, True).argmax()]


class _Probe(NamedTuple):
    steps: jax.Array
    error: jax.Array
    is_stable: jax.Array
    deviation: jax.Array


def _probe(factor: FactorData) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Whether refinement shrinks a random error fast, the column that keeps most, the deviation.

    The factor is exact for some F near A, and refinement multiplies errors by G = 1 - F^-1 A. If
    G's eigenvalues are under 1, nothing between F and A is singular, so they have one inertia.
    G must be tiny, unless F is within rounding of A, which leaves nothing better to be had.
    Their log determinants differ by about the trace of G, which the first step estimates.
    """
    analysis, entries, eps = factor.analysis, factor.entries, epsilon_of(factor)
    assert factor.pivoting is not None
    (row_scales, scales, *_), dtype = factor.pivoting, entries.values.dtype
    margin = eps ** (1 / 3)  # for a start that has little of the worst direction

    def is_faithful(now: _Probe) -> jax.Array:
        rate = jnp.where(now.is_stable, SAFE_RATE, eps ** (1 / 5))
        bound = margin * rate ** now.steps.astype(rate.dtype)
        return (abs(now.error) <= scales * bound.astype(scales.dtype)).all()

    def refine(now: _Probe) -> _Probe:
        residual = matvec(analysis, entries, now.error)
        is_small = (abs(residual) * row_scales <= STABLE * eps).all()
        error = now.error - solve_once(factor, residual)
        left = error / scales.astype(dtype)
        trace = 3 * abs((start * left).sum())  # the noise has a variance of a third
        deviation = jnp.where(now.steps, now.deviation, trace + UNLUCKY * jnp.linalg.norm(left))
        is_stable = jnp.where(now.steps == 1, is_small, now.is_stable)
        return _Probe(now.steps + 1, error, is_stable, deviation)

    start, zero = noise(analysis).astype(dtype), jnp.zeros((), scales.dtype)
    end = lax.while_loop(
        lambda now: (now.steps < MOST_PROBES) & ~is_faithful(now),
        refine,
        vary_like(
            _Probe(jnp.int32(0), start * scales.astype(dtype), jnp.bool_(False), zero), factor
        ),
    )
    return is_faithful(end), (abs(end.error) / scales).argmax().astype(jnp.int32), end.deviation


class Doubt(NamedTuple):
    """Whether a matrix whose Cholesky pivots are all positive may be singular all the same.

    The size of a pivot cannot tell, since the rounding in it depends on the null vector. But it
    does lose nearly all of its diagonal entry, which is cheap to see. Only then does a solve tell.
    """

    is_raised: jax.Array
    diagonal: jax.Array  # of the matrix, in the factor's order

    @classmethod
    def of(cls, factor: FactorData, diagonal: jax.Array) -> "Doubt":
        share = min(MOST_ROUNDINGS * epsilon_of(factor), LARGEST_SHARE)
        return cls(factor.ok & (pivots_of(factor).real < share * diagonal).any(), diagonal)


def unless_singular(factor: F, doubt: Doubt) -> F:
    failed = _singular_column(factor, doubt)
    failed = jnp.where(failed >= 0, failed, factor.failed_column)
    return dataclasses.replace(factor, ok=failed < 0, failed_column=failed)


@jit()
def _singular_column(factor: FactorData, doubt: Doubt) -> jax.Array:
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
