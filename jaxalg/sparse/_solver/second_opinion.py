"""Numbers that come from a pivoted factor, and that no refinement can mend: confirmed, or NaN.

A tiny pivot makes a factor grow, however good the matrix's condition is. That costs log det as many
digits as it has grown, and the inverse's entries twice as many. So a factor that has grown gets a
second opinion, from a multiple of its matrix, which rounds differently. Both can lose a small entry
wholly, so their agreement counts only if the factor's probe found it near the matrix.

Otherwise we leave the tiny pivots behind. All is smooth in a shift of the diagonal, as far as the
least eigenvalue, so a few small shifts of either sign give the value at zero, and its error.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import in_any_member, vary_like
from jaxalg._types import Array, Carry
from jaxalg.sparse._fronts.rotations import Rotations
from jaxalg.sparse._scalars import Storage
from jaxalg.sparse._scalars.arithmetic import magnitude
from jaxalg.sparse._scalars.dual import Dual
from jaxalg.sparse._solver.accuracy import inverse_norm
from jaxalg.sparse._solver.data import (
    FactorData,
    epsilon_of,
    is_definite,
    pivots_of,
    rotations_of,
    were_zero,
)
from jaxalg.sparse._solver.panels import Entries, assembled, diagonal, is_padding
from jaxalg.sparse._steps.eliminate import eliminate

T = TypeVar("T")

# Each bound is a power of the precision's epsilon. In float64 they are 170 and 2e-7.
HARMLESS_GROWTH = -1 / 7  # the largest entry of a factor of the scaled matrix
TOLERANCE = 3 / 7

# The shifts are in these parts of the least eigenvalue. None mirrors another, or errors could too.
SHIFTS = np.array([1, -1.3, 2.1, -2.4, 3.2, -3.5, 4.3, -4.6]) / 64


class Trial(NamedTuple):
    """`multiple` times the scaled matrix plus `shift`, and its part in a sum."""

    multiple: Array
    shift: Array
    in_result: Array
    in_error: Array
    is_last: Array  # of its sum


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


def logdet_tolerance(factor: FactorData) -> jax.Array:
    """The errors of the pivots add up as noise does."""
    rows = (~is_padding(factor.analysis)).sum(dtype=factor.entries.values.real.dtype)
    return epsilon_of(factor) ** TOLERANCE * jnp.sqrt(rows)


def is_near_its_matrix(factor: FactorData) -> jax.Array:
    assert factor.pivoting is not None and factor.pivoting.deviation is not None
    return logdet_tolerance(factor) >= factor.pivoting.deviation


def _is_mild(factor: FactorData) -> jax.Array:
    """Then it is as good as any factor can be."""
    growth = jnp.stack([magnitude(x).max() for x in jax.tree.leaves(factor.panels)]).max()
    is_small = growth < epsilon_of(factor) ** HARMLESS_GROWTH
    return (is_small & ~were_zero(pivots_of(factor)).any()) | is_definite(factor)


def confirmed(
    factor: FactorData,
    quantity: Callable[[Storage, Rotations | None, jax.Array], T],
    is_accurate: Callable[[T, T, jax.Array], jax.Array],
    zero: T,
    change: Entries | None = None,
) -> T:
    """A quantity of the scaled matrix, or else NaN.

    `quantity(panels, rotations, multiple)` finds it from the factor of a multiple of that matrix,
    on dual numbers if there is a change. `is_accurate(error, result, least_eigenvalue)` judges it.
    """
    is_mild, real_type = _is_mild(factor), factor.entries.values.real.dtype
    trials = jax.tree.map(lambda x: jnp.asarray(x, real_type), _trials())

    def one_trial(state: Carry) -> Carry:
        k, _, radius, result, error = state
        trial = jax.tree.map(lambda x: x[k], trials)
        radius = lax.cond(in_any_member(k == 2), lambda: 1 / inverse_norm(factor), lambda: radius)

        def afresh() -> tuple[Storage, Rotations | None]:
            return factored_again(factor, change, trial.multiple, trial.shift * radius)

        if change is None:
            parts = lax.cond(
                ~in_any_member(k > 0), lambda: (factor.panels, rotations_of(factor)), afresh
            )
        else:
            parts = afresh()
        own = quantity(parts[0], parts[1], trial.multiple)
        result, error = (
            jax.tree.map(lambda x, y: jnp.where(k == 2, 0, x) + y, total, times(weight, own))
            for total, weight in ((result, trial.in_result), (error, trial.in_error))
        )
        is_right = (trial.is_last > 0) & is_accurate(error, result, radius)
        is_right &= (k > 1) | is_near_its_matrix(factor)
        return k + 1, is_right | is_mild, radius, result, error

    start = jnp.int32(0), jnp.bool_(False), jnp.zeros((), real_type), zero, zero
    _, is_right, _, result, _ = lax.while_loop(
        lambda state: factor.ok & ~state[1] & (state[0] < len(trials.shift)),
        one_trial,
        vary_like(start, (factor, change)),
    )
    return nan_unless(is_right, result)


def factored_again(
    factor: FactorData, change: Entries | None, multiple: Array = None, shift: Array = 0
) -> tuple[Storage, Rotations | None]:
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
    storage = storage if multiple is None else times(multiple, storage)
    return eliminate(analysis._schedule, vary_like(storage, storage), pivots=pivoting is not None)


def times(number: jax.Array, tree: T) -> T:
    return jax.tree.map(lambda x: x * number.astype(x.dtype), tree)


def nan_unless(is_right: jax.Array, tree: T) -> T:
    return jax.tree.map(lambda x: jnp.where(is_right, x, jnp.nan), tree)
