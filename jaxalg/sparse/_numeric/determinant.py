"""The log determinant, and the selected inverse, which is its gradient."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg.sparse._numeric.arithmetic import real
from jaxalg.sparse._numeric.inverse import gradient_of_logdet
from jaxalg.sparse._numeric.panels import Entries, Factored, at_or_zero, pivots_of
from jaxalg.sparse._numeric.rules import linear_map, with_derivative
from jaxalg.sparse._numeric.tangents import held


@jit()
def logdet(factor: Factored) -> jax.Array:
    def from_pivots(factor: Factored) -> jax.Array:
        logs = jnp.log(abs(pivots_of(factor)))
        if factor.pivoting is not None:
            logs -= (jnp.log(factor.pivoting.row_scales) + jnp.log(factor.pivoting.column_scales))[
                factor.analysis.layout.perm
            ]
        return jnp.where(factor.ok, logs.sum(), jnp.nan)

    return with_derivative(
        from_pivots, lambda *args: _change(*args).real, vary_like(factor, factor)
    )


@jit()
def determinant_sign(factor: Factored) -> jax.Array:
    """Or its phase. Scales are positive, and rotations have a determinant of 1."""

    def from_pivots(factor: Factored) -> jax.Array:
        sign, matching = jnp.sign(jnp.sign(pivots_of(factor)).prod()), factor.analysis._matching
        if matching is not None and matching.sign is not None:
            sign *= matching.sign[0].astype(sign.dtype)
        return jnp.where(factor.ok, sign, jnp.nan)

    def tangent(factor: Factored, change: Factored) -> jax.Array:
        own = _change(factor, change)
        return (own - real(own)) * determinant_sign(factor)

    factor = vary_like(factor, factor)
    if factor.analysis.view == "general" and jnp.iscomplexobj(factor.entries.values):
        return with_derivative(from_pivots, tangent, factor)
    return from_pivots(lax.stop_gradient(factor))


def _change(factor: Factored, change: Factored) -> jax.Array:
    """That of log det A. Its imaginary part counts only for a general matrix."""
    gradient, (values, shift) = _gradient(factor), change.entries
    total = (gradient.values * values).sum()
    return total if shift is None else total + (gradient.shift * shift).sum().astype(total.dtype)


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
    return with_derivative(gradient_of_logdet, _hessian_times, factor)


def _hessian_times(factor: Factored, change: Factored) -> Entries:
    factor = held(factor, "logdet has no third derivative, and the inverse's entries no second")
    times, own = functools.partial(gradient_of_logdet, factor), change.entries
    if own.shift is None and factor.analysis.view != "general":
        own = own._replace(shift=jnp.zeros_like(own.values.real, shape=factor.analysis.n))
    return linear_map(times, times, own, own)
