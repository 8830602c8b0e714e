"""The selected inverse, which is the gradient of log det: accurate, or else NaN."""

import functools

import jax
import jax.numpy as jnp

from jaxalg._backend import jit, linear_map, vary_like, with_derivative
from jaxalg.sparse._fronts.rotations import Rotations
from jaxalg.sparse._scalars import Storage
from jaxalg.sparse._scalars.arithmetic import real, reciprocal
from jaxalg.sparse._scalars.dual import Dual
from jaxalg.sparse._solver.data import FactorData, epsilon_of
from jaxalg.sparse._solver.panels import Entries, diagonal, gradient_of_trace, scaled
from jaxalg.sparse._solver.second_opinion import (
    TOLERANCE,
    confirmed,
    factored_again,
    nan_unless,
    times,
)
from jaxalg.sparse._solver.tangents import held
from jaxalg.sparse._steps.invert import invert
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.runs import at_or_zero


@jit()
def inverse_diagonal(factor: FactorData) -> jax.Array:
    shift = gradient_of_logdet(vary_like(factor, factor)).shift
    assert shift is not None
    return shift


@jit()
def selected_inverse(factor: FactorData) -> jax.Array:
    stored, gradient = factor.analysis._stored, gradient_of_logdet(vary_like(factor, factor)).values
    read = jnp.where(stored.rows == stored.columns, gradient, gradient / 2).conj()
    return read if stored.mirrors is None else read + at_or_zero(read, stored.mirrors).conj()


def gradient_of_logdet(factor: FactorData) -> Entries:
    """The change of log det A is the trace of A^-1 dA."""
    return with_derivative(_gradient, _hessian_times, factor)


def _hessian_times(factor: FactorData, change: FactorData) -> Entries:
    factor = held(factor, "logdet has no third derivative, and the inverse's entries no second")
    hessian, own = functools.partial(_gradient, factor), change.entries
    if own.shift is None and factor.analysis.view != "general":
        own = own._replace(shift=jnp.zeros_like(own.values.real, shape=factor.analysis.n))
    return linear_map(hessian, hessian, own, own)


def _gradient(factor: FactorData, change: Entries | None = None) -> Entries:
    """Or, for a change of the matrix, the change of that gradient."""
    analysis, pivoting = factor.analysis, factor.pivoting
    if pivoting is None or not analysis.n:
        parts = (factor.panels, None) if change is None else factored_again(factor, change)
        return nan_unless(factor.ok, _from_panels(analysis, *parts))

    def of_multiple(panels: Storage, rotations: Rotations | None, multiple: jax.Array) -> Entries:
        """The inverse of a multiple is as many times smaller, and so is its change."""
        return times(multiple, _from_panels(analysis, panels, rotations))

    def is_accurate(error: Entries, result: Entries, _: jax.Array) -> jax.Array:
        return _is_small(factor, error, result, epsilon_of(factor) ** TOLERANCE)

    shift = None if analysis.view == "general" else jnp.zeros_like(pivoting.row_scales)
    zero = Entries(jnp.zeros_like(factor.entries.values), shift)
    return scaled(analysis, pivoting, confirmed(factor, of_multiple, is_accurate, zero, change))


def _from_panels(analysis: Analysis, panels: Storage, rotations: Rotations | None) -> Entries:
    """The gradient for the matrix that they factor, or from dual panels its tangent."""

    def on_diagonal(like: jax.Array, x: jax.Array) -> jax.Array:
        return jnp.zeros_like(like).at[places].set(x, unique_indices=True)

    places = diagonal(analysis)
    seeds = jax.tree.map(on_diagonal, panels, reciprocal(real(panels[places])))
    z = invert(analysis._schedule, panels, rotations, seeds)
    return gradient_of_trace(analysis, None, z.tangent if isinstance(z, Dual) else z)


def _is_small(factor: FactorData, error: Entries, result: Entries, tolerance: float) -> jax.Array:
    """Beside the largest entries of the same row and column, and beside the largest of all.

    The first is judged in the scaled matrix's units, and the second in the user's.
    """
    stored, n = factor.analysis._stored, factor.analysis.n
    sizes = abs(result.values)
    rows = columns = jnp.zeros_like(sizes, shape=n) if result.shift is None else abs(result.shift)
    rows, columns = rows.at[stored.rows].max(sizes), columns.at[stored.columns].max(sizes)
    if result.shift is not None:
        rows = columns = jnp.maximum(rows, columns)
    nearby = jnp.sqrt(rows.at[stored.rows].get(mode="clip"))
    nearby *= jnp.sqrt(columns.at[stored.columns].get(mode="clip"))
    bounds = Entries(nearby, None if result.shift is None else rows)
    is_small = _flat(error) <= tolerance * _flat(bounds)
    errors, results = (_flat(scaled(factor.analysis, factor.pivoting, x)) for x in (error, result))
    return is_small.all() & (errors.max(initial=0) <= tolerance * results.max(initial=0))


def _flat(entries: Entries) -> jax.Array:
    return jnp.hstack([abs(x) for x in jax.tree.leaves(entries)])
