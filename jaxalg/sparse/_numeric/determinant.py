"""The log determinant, and the selected inverse, which is its gradient."""

import jax
import jax.numpy as jnp

from jaxalg._backend import jit, vary_like
from jaxalg.sparse._numeric.duals import Dual
from jaxalg.sparse._numeric.invert import invert
from jaxalg.sparse._numeric.pairs import real
from jaxalg.sparse._numeric.panels import Entries, Factored, diagonal, pivots_of
from jaxalg.sparse._numeric.rules import linear_map, with_derivative
from jaxalg.sparse._numeric.tangents import at_or_zero, dual_panels, gradient_of_trace, held


@jit()
def logdet(factor: Factored) -> jax.Array:
    factor = vary_like(factor, factor)

    def from_pivots(factor: Factored) -> jax.Array:
        return jnp.where(factor.ok, jnp.log(abs(pivots_of(factor).real)).sum(), jnp.nan)

    def tangent(factor: Factored, change: Factored) -> jax.Array:
        gradient, (values, shift) = _gradient(factor), change.entries
        total = (gradient.values * values).real.sum()
        return total if shift is None else total + (gradient.shift * shift).sum()

    return with_derivative(from_pivots, tangent, factor)


@jit()
def inverse_diagonal(factor: Factored) -> jax.Array:
    return _gradient(vary_like(factor, factor)).shift


@jit()
def selected_inverse(factor: Factored) -> jax.Array:
    stored, gradient = factor.analysis._stored, _gradient(vary_like(factor, factor)).values
    read = jnp.where(stored.rows == stored.columns, gradient, gradient / 2).conj()
    return read if stored.mirrors is None else read + at_or_zero(read, stored.mirrors).conj()


def _gradient(factor: Factored) -> Entries:
    """The change of log det A is the trace of A^-1 dA."""

    def from_inverse(factor: Factored) -> Entries:
        pivots = pivots_of(factor)
        z = invert(factor.analysis._schedule, factor.panels, _on_diagonal(factor, 1 / pivots))
        return gradient_of_trace(factor.analysis, jnp.where(factor.ok, z, jnp.nan))

    return with_derivative(from_inverse, _hessian_times, factor)


def _hessian_times(factor: Factored, change: Factored) -> Entries:
    limit = "logdet has no third derivative, and the inverse's entries no second"
    analysis, entries, _, ok = factor = held(factor, limit)

    def times(change: Entries) -> Entries:
        panels = dual_panels(analysis, entries, change)
        pivots = real(panels[diagonal(analysis)])
        seeds = Dual(1 / pivots.value, -pivots.tangent / pivots.value / pivots.value)
        seeds = jax.tree.map(lambda x: _on_diagonal(factor, x), seeds)
        z = invert(analysis._schedule, panels, seeds).tangent
        return gradient_of_trace(analysis, jnp.where(ok, z, jnp.nan))

    values, shift = change.entries
    if shift is None:
        shift = jnp.zeros_like(values.real, shape=analysis.n)
    return linear_map(times, times, Entries(values, shift), Entries(values, shift))


def _on_diagonal(factor: Factored, x: jax.Array) -> jax.Array:
    return jnp.zeros_like(factor.panels).at[diagonal(factor.analysis)].set(x, unique_indices=True)
