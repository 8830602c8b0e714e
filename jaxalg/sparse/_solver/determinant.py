"""The log determinant, and the determinant's sign or phase."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import eager, in_any_member, jit, unfused_on_cpu, vary_like, with_derivative
from jaxalg.sparse._scalars import Storage
from jaxalg.sparse._scalars.arithmetic import real
from jaxalg.sparse._solver.data import FactorData, epsilon_of, pivots_of
from jaxalg.sparse._solver.inverse import gradient_of_logdet
from jaxalg.sparse._solver.panels import is_padding
from jaxalg.sparse._solver.second_opinion import (
    confirmed,
    is_near_its_matrix,
    logdet_tolerance,
    times,
)

ROUNDINGS = 64  # times the condition number, by which any method's log det may be off


def _is_plain(factor: FactorData) -> bool:
    """Whether its pivots are known to give log det. Only outside `jit` can a pivoted one tell."""
    if factor.pivoting is None or not factor.analysis.n:
        return True
    return eager.is_plain(factor.ok) and not _needs_correction(factor)


@jit()
def _needs_correction(factor: FactorData) -> jax.Array:
    return factor.ok & ~is_near_its_matrix(factor)


def logdet(factor: FactorData) -> jax.Array:
    return _logdet(factor, _is_plain(factor))


@jit("is_plain")
def _logdet(factor: FactorData, is_plain: bool) -> jax.Array:
    def from_pivots(factor: FactorData) -> jax.Array:
        logs = jnp.log(abs(unfused_on_cpu(pivots_of(factor))))  # or the sum takes one at a time
        if factor.pivoting is not None:
            scales = jnp.log(factor.pivoting.row_scales) + jnp.log(factor.pivoting.column_scales)
            logs -= scales[factor.analysis.layout.perm]
        total = logs.sum() if is_plain else logs.sum() + _correction(factor, _log_of_size)
        return jnp.where(factor.ok, total, jnp.nan)

    return with_derivative(
        from_pivots, lambda *args: _change(*args).real, vary_like(factor, factor)
    )


def determinant_sign(factor: FactorData) -> jax.Array:
    """Or its phase. Scales are positive, and rotations have a determinant of 1."""
    return _sign(factor, not _has_phase(factor) or _is_plain(factor))


def _has_phase(factor: FactorData) -> bool:
    return factor.analysis.view == "general" and jnp.iscomplexobj(factor.entries.values)


@jit("is_plain")
def _sign(factor: FactorData, is_plain: bool) -> jax.Array:
    def from_pivots(factor: FactorData) -> jax.Array:
        sign, matching = jnp.sign(jnp.sign(pivots_of(factor)).prod()), factor.analysis._matching
        if matching is not None and matching.sign is not None:
            sign *= matching.sign[0].astype(sign.dtype)
        if not is_plain:
            sign *= jnp.exp(lax.complex(0 * sign.real, _correction(factor, _angle)))
        return jnp.where(factor.ok, sign, jnp.nan)

    def tangent(factor: FactorData, change: FactorData) -> jax.Array:
        own = _change(factor, change)
        return (own - real(own)) * _sign(factor, is_plain)

    factor = vary_like(factor, factor)
    if _has_phase(factor):
        return with_derivative(from_pivots, tangent, factor)
    return from_pivots(lax.stop_gradient(factor))


def _log_of_size(ratios: jax.Array) -> jax.Array:
    return jnp.log(abs(ratios)).sum()


def _angle(ratios: jax.Array) -> jax.Array:
    return jnp.angle(jnp.sign(ratios).prod())


def _correction(factor: FactorData, part: Callable[[jax.Array], jax.Array]) -> jax.Array:
    """What the real or the imaginary part of the pivots' log det lacks."""
    pivots = pivots_of(factor)
    zero = jnp.zeros_like(pivots.real, shape=())

    def of_multiple(panels: Storage, _: object, multiple: jax.Array) -> jax.Array:
        ratios = pivots_of(dataclasses.replace(factor, panels=panels)) / times(multiple, pivots)
        return part(jnp.where(is_padding(factor.analysis), 1, ratios))

    def is_accurate(error: jax.Array, _: jax.Array, least_eigenvalue: jax.Array) -> jax.Array:
        unavoidable = ROUNDINGS * epsilon_of(factor) / least_eigenvalue
        return abs(error) <= jnp.maximum(logdet_tolerance(factor), unavoidable)

    def corrected() -> jax.Array:
        return jnp.where(is_wanted, confirmed(factor, of_multiple, is_accurate, zero), 0)

    is_wanted = _needs_correction(factor)
    return lax.cond(in_any_member(is_wanted), corrected, lambda: zero)


def _change(factor: FactorData, change: FactorData) -> jax.Array:
    """That of log det A. Its imaginary part counts only for a general matrix."""
    gradient, (values, shift) = gradient_of_logdet(factor), change.entries
    total = (gradient.values * values).sum()
    if shift is None or gradient.shift is None:
        return total
    return total + (gradient.shift * shift).sum().astype(total.dtype)
