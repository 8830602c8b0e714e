"""The ways between a matrix's stored values and the panels of its factor."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxalg.sparse._fronts.rotations import Rotations
from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._scalars import Storage
from jaxalg.sparse._scalars.mirrored import Mirrored, lower_half
from jaxalg.sparse._steps.products import times, times_and_sizes
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.runs import at_or_zero, scattered


class Entries(NamedTuple):
    """A matrix, a change in one, or a gradient."""

    values: jax.Array
    shift: jax.Array | None  # what is added to the diagonal


class Pivoting(NamedTuple):
    """The panels are those of the matrix with its rows and columns scaled, and then rotated."""

    row_scales: jax.Array
    column_scales: jax.Array
    rotations: Rotations | None = None
    deviation: jax.Array | None = None  # the most that the panels' log det is likely to be off


def diagonal(analysis: Analysis) -> jax.Array:
    """Where it lies in the panels, in the factor's order."""
    slots = analysis._schedule.pivots
    return analysis._schedule.tables.origin.at[slots].get(mode="clip") + slots


def is_padding(analysis: Analysis) -> jax.Array:
    return diagonal(analysis) >= analysis._schedule.storage


def unpermuted(analysis: Analysis, x: jax.Array) -> jax.Array:
    return scattered(x, analysis.layout.perm)


def as_read(analysis: Analysis, values: jax.Array) -> jax.Array:
    return values if analysis.view == "general" else analysis._stored.with_real_diagonal(values)


def scaled(analysis: Analysis, pivoting: Pivoting | None, entries: Entries) -> Entries:
    """Those of the matrix that is factored. A gradient goes the other way alike."""
    if pivoting is None or not analysis.n:
        return entries
    stored, (values, shift), (rows, columns, *_) = analysis._stored, entries, pivoting
    for scales, places in (rows, stored.rows), (columns, stored.columns):
        values *= scales.at[places].get(mode="clip").astype(values.dtype)
    return Entries(values, None if shift is None else shift * rows * columns)


def assembled(analysis: Analysis, pivoting: Pivoting | None, entries: Entries) -> Storage:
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
        return Mirrored(lower, upper.at[places].set(lower[places].conj(), unique_indices=True))
    storage = stored.scatter(values, size)
    if shift is None:
        return storage
    change = shift[analysis.layout.perm].astype(storage.dtype)
    return storage.at[places].add(change, unique_indices=True)


def gradient_of_trace(analysis: Analysis, pivoting: Pivoting | None, z: Storage) -> Entries:
    """That of trace(Z A) in the entries, for the A that is factored and a Z that lies in panels."""
    stored = analysis._stored
    own = jax.tree.map(lambda x: at_or_zero(x, stored.offsets), z)
    values = jnp.where(stored.conjugated, lower_half(own), lower_half(own.conj()))
    if analysis.view == "general":
        return scaled(analysis, pivoting, Entries(values, None))
    values = stored.with_real_diagonal(jnp.where(stored.rows == stored.columns, values, 2 * values))
    shift = unpermuted(analysis, z[diagonal(analysis)].real)
    return scaled(analysis, pivoting, Entries(values, shift))


def matvec(analysis: Analysis, entries: Entries, x: jax.Array, adjoint: bool = False) -> jax.Array:
    y = times(analysis, entries.values, x, adjoint)
    return y if entries.shift is None else y + entries.shift.astype(x.dtype) * x


def product_and_sizes(
    analysis: Analysis, entries: Entries, x: jax.Array, adjoint: bool = False
) -> tuple[jax.Array, jax.Array]:
    """A x and |A| |x|, with no derivatives."""
    y, sizes = times_and_sizes(analysis, analysis._stored.summed(entries.values), x, adjoint)
    if entries.shift is None:
        return y, sizes
    term = entries.shift.astype(x.dtype) * x
    return y + term, sizes + abs(term)
