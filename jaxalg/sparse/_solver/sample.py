"""Draws from the Gaussian distribution whose precision matrix has been factored."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, linear_map
from jaxalg.sparse._solver.data import FactorData, pivots_of
from jaxalg.sparse._solver.panels import unpermuted
from jaxalg.sparse._solver.solve import in_own_type, on_columns
from jaxalg.sparse._solver.tangents import (
    column_sums,
    differentiable_panels,
    rows_and_columns,
)
from jaxalg.sparse._steps.halves import halves
from jaxalg.sparse._steps.substitute import substitute
from jaxalg.sparse._symbolic.runs import at_or_zero, scattered


@jit()
def sample(factor: FactorData, z: jax.Array) -> jax.Array:
    return in_own_type(_draw, factor, z)


def _draw(factor: FactorData, z: jax.Array) -> jax.Array:
    """The solution of D^1/2 L* x = z."""
    analysis, (lower, upper) = factor.analysis, halves(lax.stop_gradient(factor.panels), None)
    if not z.size:
        return z
    pivots = unpermuted(analysis, pivots_of(lax.stop_gradient(factor)))
    roots = jnp.where(factor.ok & (pivots.real > 0).all(), jnp.sqrt(pivots), jnp.nan)

    def solve(z: jax.Array) -> jax.Array:
        return substitute(analysis, None, upper, roots * z)

    def solve_transposed(b: jax.Array) -> jax.Array:
        return substitute(analysis, lower, None, b.conj()).conj() / roots

    x = lax.custom_linear_solve(
        functools.partial(_times_root, factor),
        scattered(z, analysis.perm),
        lambda _, z: on_columns(solve, z),
        lambda _, b: on_columns(solve_transposed, b),
    )
    if factor.pivoting is None:
        return x
    return on_columns(lambda x: x * factor.pivoting.column_scales.astype(x.dtype), x)  # type: ignore[union-attr]


def _times_root(factor: FactorData, x: jax.Array) -> jax.Array:
    """D^1/2 L* x. It is never computed, only differentiated."""
    analysis, panels = factor.analysis, differentiable_panels(factor)
    rows, columns = rows_and_columns(analysis)
    add_up = functools.partial(column_sums, analysis)
    roots = jnp.sqrt(pivots_of(dataclasses.replace(factor, panels=panels)))

    # One column at a time, with nothing kept for later: the terms are as large as the factor.
    @functools.partial(jax.checkpoint, prevent_cse=False)
    def one_column(x: jax.Array) -> jax.Array:
        terms = panels.conj() * at_or_zero(x, rows)
        sums = linear_map(add_up, lambda y: at_or_zero(y, columns), terms, x)
        return unpermuted(analysis, roots * (x + sums))

    x = x[analysis.layout.perm]
    return one_column(x) if x.ndim == 1 else lax.map(one_column, x.T).T
