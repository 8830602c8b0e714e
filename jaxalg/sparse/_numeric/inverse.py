"""The entries of the inverse that log det's gradient needs: accurate, or else NaN.

Takahashi's equations lose twice as many digits as the factor has grown, which a tiny pivot makes it
do however good the matrix's condition is. So a factor that has grown gets a second opinion, from a
multiple of its matrix, which rounds differently. If the two differ, we leave the tiny pivots
behind: the inverse of A + t I is smooth in t as far as A's least eigenvalue, so a few small shifts
of either sign give its value at zero, and an estimate of the error.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import in_any_member, vary_like
from jaxalg.sparse._numeric.accuracy import inverse_norm
from jaxalg.sparse._numeric.arithmetic import magnitude, real, reciprocal
from jaxalg.sparse._numeric.duals import Dual
from jaxalg.sparse._numeric.eliminate import eliminate
from jaxalg.sparse._numeric.invert import invert
from jaxalg.sparse._numeric.panels import (
    Entries,
    Factored,
    assembled,
    diagonal,
    gradient_of_trace,
    is_definite,
    pivots_of,
    scaled,
    were_zero,
)

# Each bound is a power of the precision's epsilon. In float64 they are 170 and 2e-7.
HARMLESS_GROWTH = -1 / 7  # the largest entry of a factor of the scaled matrix
TOLERANCE = 3 / 7  # of an entry, relative to the largest in its row and its column

# The shifts are in these parts of the least eigenvalue. None mirrors another, or errors could too.
SHIFTS = np.array([1, -1.3, 2.1, -2.4, 3.2, -3.5, 4.3, -4.6]) / 64


class Trial(NamedTuple):
    """The inverse of `multiple` times the scaled matrix plus `shift`, and its part in a sum."""

    multiple: Any
    shift: Any
    in_result: Any
    in_error: Any
    is_last: Any  # of its sum


def _at_zero(nodes: Sequence[float] | np.ndarray) -> np.ndarray:
    """Lagrange's weights."""
    return np.array([np.prod([y / (y - x) for y in nodes if y != x]) for x in nodes])


def _trials() -> Trial:
    """The factor as it is, its second opinion, and the shifts, which all round differently."""
    weights = _at_zero(SHIFTS)
    return Trial(
        multiple=np.r_[1, 0.7, np.linspace(0.73, 1.37, len(SHIFTS))],
        shift=np.r_[0, 0, SHIFTS],
        in_result=np.r_[1, 0, weights],
        in_error=np.r_[1, -1, weights - np.r_[0, _at_zero(SHIFTS[1:])]],
        is_last=np.isin(np.arange(2 + len(SHIFTS)), [1, 1 + len(SHIFTS)]),
    )


def gradient_of_logdet(factor: Factored, change: Entries | None = None) -> Entries:
    """Or, for a change of the matrix, the change of that gradient."""
    analysis, pivoting = factor.analysis, factor.pivoting
    if pivoting is None or not analysis.n:
        parts = (factor.panels, None) if change is None else _factored(factor, change)
        return _nan_unless(factor.ok, _from_inverse(factor, *parts))
    eps = float(jnp.finfo(factor.entries.values.dtype).eps)
    growth = jnp.stack([magnitude(x).max() for x in jax.tree.leaves(factor.panels)]).max()
    is_mild = (growth < eps**HARMLESS_GROWTH) & ~were_zero(pivots_of(factor)).any()
    is_mild |= is_definite(factor)
    trials = jax.tree.map(lambda x: jnp.asarray(x, growth.dtype), _trials())

    def one_trial(state: Any) -> Any:
        k, _, radius, result, error = state
        trial = jax.tree.map(lambda x: x[k], trials)
        radius = lax.cond(in_any_member(k == 2), lambda: 1 / inverse_norm(factor), lambda: radius)

        def afresh() -> Any:
            return _factored(factor, change, trial.multiple, trial.shift * radius)

        if change is None:
            parts = lax.cond(
                ~in_any_member(k > 0), lambda: (factor.panels, factor.rotations), afresh
            )
        else:
            parts = afresh()
        # The inverse of a multiple is as many times smaller, and so is its change.
        own = _times(trial.multiple, _from_inverse(factor._replace(pivoting=None), *parts))
        result, error = (
            jax.tree.map(lambda x, y: jnp.where(k == 2, 0, x) + y, total, _times(weight, own))
            for total, weight in ((result, trial.in_result), (error, trial.in_error))
        )
        is_right = (trial.is_last > 0) & _is_small(factor, error, result, eps**TOLERANCE)
        return k + 1, is_right | is_mild, radius, result, error

    shift = None if analysis.view == "general" else jnp.zeros_like(pivoting.row_scales)
    zero = Entries(jnp.zeros_like(factor.entries.values), shift)
    start = jnp.int32(0), jnp.bool_(False), jnp.zeros_like(growth), zero, zero
    _, is_right, _, result, _ = lax.while_loop(
        lambda state: factor.ok & ~state[1] & (state[0] < len(trials.shift)),
        one_trial,
        vary_like(start, (factor, change)),
    )
    return _nan_unless(is_right, scaled(analysis, pivoting, result))


def _factored(
    factor: Factored, change: Entries | None, multiple: Any = None, shift: Any = 0
) -> Any:
    """Panels and rotations, on dual numbers if there is a change."""
    analysis, pivoting = factor.analysis, factor.pivoting
    storage = assembled(analysis, pivoting, factor.entries)
    if multiple is not None:
        places = diagonal(analysis)
        storage = jax.tree.map(
            lambda x: x.at[places].add(shift.astype(x.dtype), unique_indices=True), storage
        )
    if change is not None:
        storage = Dual(storage, assembled(analysis, pivoting, change))
    storage = storage if multiple is None else _times(multiple, storage)
    return eliminate(analysis._schedule, vary_like(storage, storage), pivots=pivoting is not None)


def _from_inverse(factor: Factored, panels: Any, rotations: Any) -> Entries:
    """The gradient, or from dual panels its tangent."""

    def on_diagonal(like: jax.Array, x: jax.Array) -> jax.Array:
        return jnp.zeros_like(like).at[places].set(x, unique_indices=True)

    places = diagonal(factor.analysis)
    seeds = jax.tree.map(on_diagonal, panels, reciprocal(real(panels[places])))
    z = invert(factor.analysis._schedule, panels, rotations, seeds)
    return gradient_of_trace(factor, z.tangent if isinstance(z, Dual) else z)


def _is_small(factor: Factored, error: Entries, result: Entries, tolerance: float) -> jax.Array:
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


def _times(number: jax.Array, tree: Any) -> Any:
    return jax.tree.map(lambda x: x * number.astype(x.dtype), tree)


def _nan_unless(is_right: jax.Array, entries: Entries) -> Entries:
    return jax.tree.map(lambda x: jnp.where(is_right, x, jnp.nan), entries)
