"""From the values of a matrix to its factor, and to whether that can be trusted."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg._checks import is_concrete
from jaxalg.sparse._numeric.accuracy import noise
from jaxalg.sparse._numeric.eliminate import eliminate
from jaxalg.sparse._numeric.panels import (
    Entries,
    Factored,
    Pivoting,
    as_read,
    assembled,
    diagonal,
    is_padding,
    matvec,
    pivots_of,
    solve_once,
    were_zero,
)
from jaxalg.sparse._numeric.scaling import equilibrate
from jaxalg.sparse._numeric.singular import Doubt, singular_column
from jaxalg.sparse._numeric.symmetry import unsymmetric_column
from jaxalg.sparse._symbolic.analysis import Analysis

MOST_PROBES = 8
STABLE = 2**12  # roundings, in the residual of a factor that is as good as its matrix allows
SAFE_RATE = 0.25


class Outcome(NamedTuple):
    ok: jax.Array
    failed_column: jax.Array
    inertia: Any


def factorize(
    analysis: Analysis, values: jax.Array, shift: Any, definite: bool, check: bool
) -> tuple[Outcome, tuple[Entries, Any, Pivoting | None]]:
    """With `check`, values that are not symmetric make a factor that is not ok."""
    outcome, (entries, panels, pivoting), doubt = _factorize(
        analysis, values, shift, definite, check
    )
    # Outside jit, most matrices never need the second program.
    if doubt is not None and (not is_concrete(doubt.is_raised) or doubt.is_raised):
        failed = singular_column(Factored(analysis, entries, panels, pivoting, outcome.ok), doubt)
        failed = jnp.where(failed >= 0, failed, outcome.failed_column)
        outcome = Outcome(failed < 0, failed, outcome.inertia)
    return outcome, (entries, panels, pivoting)


@jit("definite", "check")
def _factorize(
    analysis: Analysis, values: jax.Array, shift: Any, definite: bool, check: bool
) -> Any:
    unsymmetric = unsymmetric_column(analysis, values) if check else -1
    values = as_read(analysis, values)
    entries = Entries(values, None if shift is None else _shift(analysis, values, shift))
    held = lax.stop_gradient(entries)
    pivoting = None if definite else Pivoting(*equilibrate(analysis, *held), None)
    storage = assembled(analysis, pivoting, held)
    if can_doubt := definite and analysis.n > 0:
        storage, before = _with_diagonal(analysis, storage)
    panels, rotations = eliminate(analysis._schedule, storage, pivots=not definite)
    pivoting = pivoting and pivoting._replace(rotations=rotations)
    factor = Factored(analysis, held, panels, pivoting, jnp.bool_(True))
    pivots = pivots_of(factor)
    # A failure spoils only later pivots, so the first is a true one.
    failed = _first(analysis, ~jnp.isfinite(pivots) | (definite & (pivots.real <= 0)))
    if not definite and analysis.n:
        is_faithful, worst = _probe(vary_like(factor, factor))
        was_zero = were_zero(pivots)
        suspect = jnp.where(was_zero.any(), _first(analysis, was_zero), worst)
        failed = jnp.where((failed >= 0) | is_faithful, failed, suspect)
    failed = jnp.where(unsymmetric >= 0, unsymmetric, failed)
    signs = jnp.where(is_padding(analysis), 0, pivots.real)
    inertia = jnp.stack([signs > 0, signs < 0]).sum(1, dtype=jnp.int32)
    outcome = Outcome(failed < 0, failed, None if analysis.view == "general" else inertia)
    doubt = Doubt.of(pivots.real, before, outcome.ok) if can_doubt else None
    return outcome, (entries, panels, pivoting), doubt


def _with_diagonal(analysis: Analysis, storage: jax.Array) -> tuple[jax.Array, jax.Array]:
    """XLA would read it after the elimination, from a copy of the whole storage."""
    own = storage.at[diagonal(analysis)].get(mode="fill", fill_value=1).real
    return lax.optimization_barrier((storage, own))


def _shift(analysis: Analysis, values: jax.Array, shift: jax.Array) -> jax.Array:
    """A number goes with the sign of each diagonal entry."""
    shift, stored = shift.astype(values.real.dtype), analysis._stored
    if shift.ndim:
        return shift
    own = jnp.where(stored.rows == stored.columns, stored.summed(lax.stop_gradient(values)).real, 0)
    diagonal = jnp.zeros_like(own, shape=analysis.n).at[stored.rows].max(own)
    return jnp.where(diagonal > 0, shift, -shift)


def _first(analysis: Analysis, wanted: jax.Array) -> jax.Array:
    """The matrix's column for the first such pivot, or else -1."""
    return jnp.append(analysis.layout.perm, jnp.int32(-1))[jnp.append(wanted, True).argmax()]


def _probe(factor: Factored) -> tuple[jax.Array, jax.Array]:
    """Whether refinement makes a random error shrink fast, and the column that keeps most of it.

    The factor is exact for some F near A, and refinement multiplies errors by G = 1 - F^-1 A. If
    G's eigenvalues are under 1, nothing between F and A is singular, so they have one inertia.
    Their log determinants differ by about the trace of G. So G must be tiny, unless F is within
    rounding of A, which leaves nothing better to be had.
    """
    analysis, entries, pivoting = factor.analysis, factor.entries, factor.pivoting
    assert pivoting is not None
    eps, dtype = float(jnp.finfo(entries.values.dtype).eps), entries.values.dtype
    margin = eps ** (1 / 3)  # for a start that has little of the worst direction

    def is_faithful(state: Any) -> jax.Array:
        steps, error, is_stable = state
        rate = jnp.where(is_stable, SAFE_RATE, eps ** (1 / 5))
        bound = margin * rate ** steps.astype(rate.dtype)
        return (abs(error) <= pivoting.column_scales * bound.astype(error.real.dtype)).all()

    def refine(state: Any) -> Any:
        steps, error, is_stable = state
        residual = matvec(analysis, entries, error)
        is_small = (abs(residual) * pivoting.row_scales <= STABLE * eps).all()
        error -= solve_once(factor, residual)
        return steps + 1, error, jnp.where(steps == 1, is_small, is_stable)

    start = (
        jnp.int32(0),
        noise(analysis).astype(dtype) * pivoting.column_scales.astype(dtype),
        jnp.bool_(False),
    )
    state = lax.while_loop(
        lambda s: (s[0] < MOST_PROBES) & ~is_faithful(s), refine, vary_like(start, factor)
    )
    return is_faithful(state), (abs(state[1]) / pivoting.column_scales).argmax().astype(jnp.int32)
