"""From the values of a matrix to the panels of its factor."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit
from jaxalg.sparse._numeric.eliminate import eliminate
from jaxalg.sparse._numeric.pairs import real
from jaxalg.sparse._symbolic.analysis import Analysis


class Entries(NamedTuple):
    """A matrix, a change in one, or a gradient."""

    values: jax.Array
    shift: Any  # what is added to the diagonal, if anything


class Factored(NamedTuple):
    """Derivatives pass through the entries, and never through the panels."""

    analysis: Analysis
    entries: Entries
    panels: jax.Array
    ok: jax.Array


def diagonal(analysis: Analysis) -> jax.Array:
    """Where it lies in the panels, in the factor's order."""
    slots = analysis._schedule.pivots
    return analysis._schedule.tables.origin.at[slots].get(mode="clip") + slots


def pivots_of(factor: Factored) -> jax.Array:
    """In the factor's order, and of its type."""
    return real(factor.panels.at[diagonal(factor.analysis)].get(mode="fill", fill_value=1))


def unpermuted(analysis: Analysis, x: jax.Array) -> jax.Array:
    return jnp.zeros_like(x).at[analysis.layout.perm].set(x, unique_indices=True)


def _shifted(analysis: Analysis, storage: jax.Array, shift: Any) -> jax.Array:
    if shift is None:
        return storage
    change = shift[analysis.layout.perm].astype(storage.dtype)
    return storage.at[diagonal(analysis)].add(change, unique_indices=True)


def assembled(analysis: Analysis, entries: Entries) -> jax.Array:
    values = analysis._stored.with_real_diagonal(entries.values)
    storage = analysis._stored.scatter(values, analysis._schedule.storage)
    return _shifted(analysis, storage, entries.shift)


@jit("definite")
def factorize(analysis: Analysis, values: jax.Array, shift: Any, definite: bool) -> Any:
    """Whether it is ok, the failed column and the inertia; and the values, shift and panels."""
    schedule, places = analysis._schedule, diagonal(analysis)
    values = analysis._stored.with_real_diagonal(values)
    storage = analysis._stored.scatter(lax.stop_gradient(values), schedule.storage)
    if shift is not None:
        shift = shift.astype(values.real.dtype)
        if not shift.ndim:
            shift = jnp.where(unpermuted(analysis, storage[places].real > 0), shift, -shift)
    panels = eliminate(schedule, _shifted(analysis, storage, lax.stop_gradient(shift)))
    is_padding = places >= schedule.storage
    pivots = jnp.where(is_padding, 0, panels[places].real)
    usable = is_padding | (jnp.isfinite(pivots) & (pivots > 0 if definite else pivots != 0))
    # A failure spoils only later pivots, so the first is a true one.
    first = jnp.append(usable, False).argmin()
    failed = jnp.append(analysis.layout.perm, jnp.int32(-1))[first]
    inertia = jnp.stack([pivots > 0, pivots < 0]).sum(1, dtype=jnp.int32)
    return (failed < 0, failed, inertia), (values, shift, panels)
