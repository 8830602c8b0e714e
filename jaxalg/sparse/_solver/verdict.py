"""Whether a factor can be trusted, and if not, which column is most to blame."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import in_any_member, jit, vary_like
from jaxalg._checks import is_concrete
from jaxalg._types import Integer
from jaxalg.sparse._input.symmetry import unsymmetric_column
from jaxalg.sparse._solver.accuracy import noise
from jaxalg.sparse._solver.data import FactorData, epsilon_of, pivots_of, solve_once, were_zero
from jaxalg.sparse._solver.panels import is_padding, product_and_sizes, unpermuted
from jaxalg.sparse._symbolic.analysis import Analysis

F = TypeVar("F", bound=FactorData)

MOST_PROBES = 8
STABLE = 2**12  # roundings, in the residual of a factor that is as good as its matrix allows
SAFE_RATE = 0.25
UNLUCKY = 64  # by which a random error may understate the worst, about once in as many times
MOST_ROUNDINGS, LARGEST_SHARE = 2**30, 2**-4  # of its entry, that a doubtful pivot keeps
SINGULAR = 8  # roundings, in the least eigenvalue of a matrix that is scaled to a diagonal of ones


class Doubt(NamedTuple):
    """A quick test that nearly every matrix passes, and what a closer look would need."""

    is_raised: jax.Array
    evidence: jax.Array


class Doubts(NamedTuple):
    """None stands for one that cannot arise.

    A matrix whose Cholesky pivots are all positive may be singular all the same. The size of a
    pivot cannot tell, since the rounding in it depends on the null vector. But it does lose nearly
    all of its diagonal entry, which is cheap to see. Only then does a solve tell.
    """

    unsymmetric: Doubt | None  # with the values as they were given
    singular: Doubt | None  # with the diagonal of the matrix, in the factor's order


def judged_definite(factor: F, diagonal: jax.Array) -> tuple[F, Doubt | None]:
    """With its `ok`, `failed_column` and `inertia`, and the doubt that it is singular."""
    pivots, n = pivots_of(factor).real, factor.analysis.n
    share = min(MOST_ROUNDINGS * epsilon_of(factor), LARGEST_SHARE)
    # One pass answers both questions. A failure spoils only later pivots, so the first is true.
    otherwise = jnp.where(pivots < share * diagonal, jnp.int32(n), n + 1)
    least = jnp.finfo(pivots.dtype).tiny / epsilon_of(factor)  # or terms that matter underflow
    first = _first(~((least <= pivots) & (pivots <= 1 / least)), otherwise)
    doubt = Doubt(first == n, diagonal) if n else None
    return _with_verdict(factor, _column_of(factor.analysis, first)), doubt


def judged_pivoted(factor: F) -> F:
    """With its `ok`, `failed_column` and `inertia`."""
    analysis, pivoting, pivots = factor.analysis, factor.pivoting, pivots_of(factor)
    failed = _column_of(analysis, _first(~jnp.isfinite(pivots), analysis.n))
    if pivoting is not None and analysis.n:
        is_faithful, worst, deviation = _probe(vary_like(factor, factor))
        zero = _column_of(analysis, _first(were_zero(pivots), analysis.n))
        failed = jnp.where((failed >= 0) | is_faithful, failed, jnp.where(zero >= 0, zero, worst))
        factor = dataclasses.replace(factor, pivoting=pivoting._replace(deviation=deviation))
    return _with_verdict(factor, failed)


def _first(wanted: jax.Array, otherwise: Integer) -> jax.Array:
    """The place of the first such pivot, or else the least of the larger numbers `otherwise`."""
    places = jnp.arange(len(wanted), dtype=jnp.int32)
    return jnp.where(wanted, places, otherwise).min(initial=len(wanted) + 1)


def _column_of(analysis: Analysis, place: jax.Array) -> jax.Array:
    """The matrix's column for a pivot, or -1 past the last."""
    return jnp.append(analysis.layout.perm, jnp.int32(-1)).at[place].get(mode="clip")


def _with_verdict(factor: F, failed: jax.Array) -> F:
    factor = dataclasses.replace(factor, ok=failed < 0, failed_column=failed)
    if factor.analysis.view == "general":
        return factor
    signs = jnp.where(is_padding(factor.analysis), 0, pivots_of(factor).real)
    inertia = jnp.stack([signs > 0, signs < 0]).sum(1, dtype=jnp.int32)
    return dataclasses.replace(factor, inertia=inertia)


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
        residual, _ = product_and_sizes(analysis, entries, now.error)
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


def settled(factor: F, doubts: Doubts) -> F:
    """Outside `jit`, most matrices need no second program."""
    raised = (x if x and (not is_concrete(x.is_raised) or x.is_raised) else None for x in doubts)
    if not any(doubts := Doubts(*raised)):
        return factor
    ok, failed = _closer_look(factor, doubts)
    return dataclasses.replace(factor, ok=ok, failed_column=failed)


@jit()
def _closer_look(factor: FactorData, doubts: Doubts) -> tuple[jax.Array, jax.Array]:
    factor, doubts = vary_like(lax.stop_gradient((factor, doubts)), (factor, doubts))
    tests = [(doubts.singular, _singular_column), (doubts.unsymmetric, _unsymmetric_column)]

    def one_test(failed: jax.Array, doubt: Doubt, test: Callable[..., jax.Array]) -> jax.Array:
        def look() -> jax.Array:
            found = test(factor, doubt.evidence)
            return jnp.where(doubt.is_raised & (found >= 0), found, failed)

        return lax.cond(in_any_member(doubt.is_raised), look, lambda: failed)

    def all_tests(failed: jax.Array) -> jax.Array:
        for doubt, test in tests:
            failed = one_test(failed, doubt, test) if doubt else failed
        return failed

    if doubts.singular and doubts.unsymmetric:  # each branch costs a GPU as much as several passes
        is_raised = in_any_member(doubts.singular.is_raised | doubts.unsymmetric.is_raised)
        failed = lax.cond(is_raised, all_tests, lambda x: x, factor.failed_column)
    else:
        failed = all_tests(factor.failed_column)
    return failed < 0, failed


def _unsymmetric_column(factor: FactorData, values: jax.Array) -> jax.Array:
    return unsymmetric_column(factor.analysis, values)


def _singular_column(factor: FactorData, diagonal: jax.Array) -> jax.Array:
    """That with the largest part in the null vector, or else -1, by inverse iteration.

    Rayleigh's quotient is never under the least eigenvalue, and near it if that is tiny.
    """
    dtype = factor.entries.values.dtype
    roots = jnp.sqrt(unpermuted(factor.analysis, diagonal)).astype(dtype)
    b = noise(factor.analysis).astype(dtype)
    x = roots * solve_once(factor, roots * b)
    is_regular = abs((x * b).sum()) > SINGULAR * jnp.finfo(dtype).eps * (abs(x) ** 2).sum()
    return jnp.where(is_regular, -1, abs(x).argmax().astype(jnp.int32))
