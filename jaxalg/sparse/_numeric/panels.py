"""A factor as the solver holds it, and the ways between a matrix's values and its panels."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._numeric.arithmetic import real
from jaxalg.sparse._numeric.halves import halves
from jaxalg.sparse._numeric.products import quick_times
from jaxalg.sparse._numeric.rotations import replacement
from jaxalg.sparse._numeric.substitute import substitute
from jaxalg.sparse._numeric.twins import Twin, lower_half, of_adjoint
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.runs import scattered


class Entries(NamedTuple):
    """A matrix, a change in one, or a gradient."""

    values: jax.Array
    shift: Any  # what is added to the diagonal, if anything


class Pivoting(NamedTuple):
    """The panels are those of the matrix with its rows and columns scaled, and then rotated."""

    row_scales: jax.Array
    column_scales: jax.Array
    rotations: Any


class Factored(NamedTuple):
    """Derivatives pass through the entries, and never through the panels."""

    analysis: Analysis
    entries: Entries
    panels: Any
    pivoting: Pivoting | None
    ok: jax.Array

    @property
    def rotations(self) -> Any:
        return self.pivoting and self.pivoting.rotations


def at_or_zero(x: jax.Array, places: jax.Array) -> jax.Array:
    return x.at[places].get(mode="fill", fill_value=0)


def diagonal(analysis: Analysis) -> jax.Array:
    """Where it lies in the panels, in the factor's order."""
    slots = analysis._schedule.pivots
    return analysis._schedule.tables.origin.at[slots].get(mode="clip") + slots


def is_padding(analysis: Analysis) -> jax.Array:
    return diagonal(analysis) >= analysis._schedule.storage


def pivots_of(factor: Factored) -> jax.Array:
    """In the factor's order, and of its type."""
    pivots = lower_half(factor.panels).at[diagonal(factor.analysis)].get(mode="fill", fill_value=1)
    return pivots if factor.analysis.view == "general" else real(pivots)


def were_zero(pivots: jax.Array) -> jax.Array:
    """Which have the size of one that was put in a zero's place."""
    return abs(abs(pivots) / replacement(pivots.dtype) - 1) < 2**-5


def is_definite(factor: Factored) -> jax.Array:
    """Then nothing grows in the factor."""
    if factor.analysis.view == "general":
        return jnp.bool_(False)
    pivots = pivots_of(factor).real
    is_alike = is_padding(factor.analysis) | (pivots * jnp.sign(pivots[0]) > 0)
    return is_alike.all() & (abs(pivots) > 2 * replacement(pivots.dtype)).all()


def unpermuted(analysis: Analysis, x: jax.Array) -> jax.Array:
    return scattered(x, analysis.layout.perm)


def as_read(analysis: Analysis, values: jax.Array) -> jax.Array:
    return values if analysis.view == "general" else analysis._stored.with_real_diagonal(values)


def scaled(analysis: Analysis, pivoting: Pivoting | None, entries: Entries) -> Entries:
    """Those of the matrix that is factored. A gradient goes the other way alike."""
    if pivoting is None or not analysis.n:
        return entries
    stored, (values, shift), (rows, columns, _) = analysis._stored, entries, pivoting
    for scales, places in (rows, stored.rows), (columns, stored.columns):
        values *= scales.at[places].get(mode="clip").astype(values.dtype)
    return Entries(values, None if shift is None else shift * rows * columns)


def assembled(analysis: Analysis, pivoting: Pivoting | None, entries: Entries) -> Any:
    stored, size, places = analysis._stored, analysis._schedule.storage, diagonal(analysis)
    values, shift = scaled(
        analysis, pivoting, entries._replace(values=as_read(analysis, entries.values))
    )
    if analysis.view == "general":
        sums, is_upper = stored.by_entry.sum(values), at_or_zero(stored.conjugated, stored.firsts())
        lower, upper = (
            jnp.zeros_like(values, shape=size)
            .at[jnp.where(own, stored.entries, LARGEST_INDEX)]
            .set(x)
            for own, x in ((~is_upper, sums), (is_upper, sums.conj()))
        )
        return Twin(lower, upper.at[places].set(lower[places].conj(), unique_indices=True))
    storage = stored.scatter(values, size)
    if shift is None:
        return storage
    change = shift[analysis.layout.perm].astype(storage.dtype)
    return storage.at[places].add(change, unique_indices=True)


def gradient_of_trace(factor: Factored, z: Any) -> Entries:
    """That of trace(Z A) in the entries, for the A that is factored and a Z that lies in panels."""
    analysis, stored = factor.analysis, factor.analysis._stored
    own = jax.tree.map(lambda x: at_or_zero(x, stored.offsets), z)
    values = jnp.where(stored.conjugated, lower_half(own), lower_half(own.conj()))
    if analysis.view == "general":
        return scaled(analysis, factor.pivoting, Entries(values, None))
    values = stored.with_real_diagonal(jnp.where(stored.rows == stored.columns, values, 2 * values))
    shift = unpermuted(analysis, z[diagonal(analysis)].real)
    return scaled(analysis, factor.pivoting, Entries(values, shift))


def matvec(
    analysis: Analysis,
    entries: Entries,
    x: jax.Array,
    adjoint: bool = False,
    times: Any = quick_times,
) -> jax.Array:
    y = times(analysis, entries.values, x, adjoint)
    return y if entries.shift is None else y + entries.shift.astype(x.dtype) * x


def solve_once(factor: Factored, b: jax.Array, adjoint: bool = False) -> jax.Array:
    """With the factor as it is, and no refinement."""
    analysis, parts = factor.analysis, (factor.panels, factor.rotations)
    both = halves(*(of_adjoint(parts) if adjoint else parts))
    if factor.pivoting is None:
        return substitute(analysis, *both, b)
    rows, columns = (x.astype(b.dtype) for x in factor.pivoting[:2])
    if analysis._matching is None or (equations := analysis._matching.equations) is None:
        return columns * substitute(analysis, *both, rows * b)
    if adjoint:
        return rows * scattered(substitute(analysis, *both, columns * b), equations)
    return columns * substitute(analysis, *both, (rows * b)[equations])
