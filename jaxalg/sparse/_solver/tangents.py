"""How the panels change with the matrix: forwards on dual numbers, and back by the inverse."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, linear_map, with_derivative, without_derivative
from jaxalg.sparse._fronts.front import Front
from jaxalg.sparse._fronts.regions import Block, Step, square
from jaxalg.sparse._fronts.sweep import sweep
from jaxalg.sparse._maps.input import owners
from jaxalg.sparse._scalars.arithmetic import real, zero
from jaxalg.sparse._solver.data import FactorData, pivots_of
from jaxalg.sparse._solver.panels import Entries, diagonal, gradient_of_trace
from jaxalg.sparse._solver.second_opinion import factored_again
from jaxalg.sparse._steps.invert import invert
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.runs import at_or_zero


def held(factor: FactorData, limit: str) -> FactorData:
    """For a computation that has no further derivative."""
    entries, panels = without_derivative(limit, (factor.entries, factor.panels))
    return dataclasses.replace(factor, entries=entries, panels=panels)


def differentiable_panels(factor: FactorData) -> jax.Array:
    """Of a definite matrix, which has no rotations."""
    return with_derivative(lambda factor: factor.panels, _panels_tangent, factor)


def _panels_tangent(factor: FactorData, change: FactorData) -> jax.Array:
    factor = held(factor, "sample has no second derivative in the values")
    analysis, entries, panels = factor.analysis, factor.entries, factor.panels

    def forward(change: Entries) -> jax.Array:
        return factored_again(factor, change)[0].tangent

    def reverse(cotangent: jax.Array) -> Entries:
        places, (_, columns) = diagonal(analysis), rows_and_columns(analysis)
        seeds = cotangent.conj() * at_or_zero(0.5 / pivots_of(factor), columns)
        own = real(cotangent[places]) - column_sums(analysis, seeds * panels.conj())
        seeds = seeds.at[places].set(own, unique_indices=True)
        z = invert(analysis._schedule, panels, None, seeds)
        values, shift = gradient_of_trace(analysis, factor.pivoting, z)
        return Entries(values, None if entries.shift is None else shift)

    return linear_map(forward, reverse, change.entries, panels)


def rows_and_columns(analysis: Analysis) -> tuple[jax.Array, jax.Array]:
    """Of each entry of the storage, in the factor's order. Unless it is under the diagonal, n."""
    schedule, places = analysis._schedule, diagonal(analysis)
    tables, pivots = schedule.tables, schedule.pivots
    columns = owners(places, schedule.storage)
    slots = jnp.arange(schedule.storage, dtype=jnp.int32) - tables.origin[pivots][columns]
    ends = tables.extent_of(tables.front[pivots]).end
    is_under = (pivots[columns] < slots) & (slots < ends[columns])
    rows = analysis.layout.rows.at[slots].get(mode="clip")
    return jnp.where(is_under, rows, analysis.n), jnp.where(is_under, columns, analysis.n)


def column_sums(analysis: Analysis, terms: jax.Array) -> jax.Array:
    """Of what lies under the diagonal of the panels, added in a fixed order."""
    steps = [Step(_sum_columns, square)]
    return -sweep("sum_columns", analysis._schedule, steps, (), (terms,))[0][diagonal(analysis)]


def _sum_columns(front: Front, _: Block, terms: Ref) -> None:
    """It leaves minus each sum on the diagonal."""

    def sum_column(j: jax.Array) -> None:
        own = front.column(j)
        terms[own + j] = front.less(zero(terms), j + 1, front.end, lambda i: [terms[own + i]])

    front.parallel_for(front.first, front.border, sum_column)
