"""Solutions, with refinement and derivatives."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg._types import Carry
from jaxalg.sparse._solver.accuracy import residual_and_sizes
from jaxalg.sparse._solver.data import FactorData, epsilon_of, is_definite, solve_once
from jaxalg.sparse._solver.panels import Entries, matvec

MOST_STEPS = 12  # of refinement that nobody has asked for
SETTLED = 4  # roundings of backward error
STALLED = 256  # the same, which will do once a step no longer halves it
GOOD_ENOUGH = 2 / 3  # the power of epsilon that will do if the steps run out while they gain


def in_own_type(
    f: Callable[[FactorData, jax.Array], jax.Array], factor: FactorData, b: jax.Array
) -> jax.Array:
    """For an f that is linear in a vector or in columns, of the factor's type."""
    if jnp.iscomplexobj(b) and not jnp.iscomplexobj(factor.entries.values):
        parts = jnp.stack([b.real, b.imag], -1)
        x = in_own_type(f, factor, lax.collapse(parts, 1)).reshape(parts.shape)
        return lax.complex(x[..., 0], x[..., 1])
    return f(*vary_like((factor, b.astype(factor.entries.values.dtype)), (factor, b)))


def on_columns(f: Callable[[jax.Array], jax.Array], b: jax.Array) -> jax.Array:
    return f(b) if b.ndim == 1 else jax.vmap(f, 1, 1)(b)


@jit("transpose")
def solve(factor: FactorData, b: jax.Array, transpose: bool = False) -> jax.Array:
    def columns(own: FactorData, b: jax.Array) -> jax.Array:
        return on_columns(functools.partial(_solve, transpose, own), b)

    return in_own_type(columns, factor, b)


def target(factor: FactorData) -> Entries:
    """The matrix that `solve` inverts. Steps that are asked for lead to the unregularized one."""
    return factor.entries._replace(shift=None) if factor.refine else factor.entries


def _solve(transpose: bool, factor: FactorData, b: jax.Array) -> jax.Array:
    held, is_general = lax.stop_gradient(factor), factor.analysis.view == "general"

    def multiply(x: jax.Array) -> jax.Array:
        own = functools.partial(matvec, factor.analysis, target(factor))
        return own(x.conj(), True).conj() if transpose else own(x)

    def solve(transposed: bool, _: object, b: jax.Array) -> jax.Array:
        x = _refined(held, b.conj() if transposed else b, transposed and is_general)
        return jnp.where(held.ok, x.conj() if transposed else x, jnp.nan)

    own, other = (functools.partial(solve, x) for x in (transpose, not transpose))
    if is_general or jnp.iscomplexobj(b):
        return lax.custom_linear_solve(multiply, b, own, other)
    return lax.custom_linear_solve(multiply, b, own, symmetric=True)


class _Iterate(NamedTuple):
    x: jax.Array
    residual: jax.Array
    sizes: jax.Array  # by which to judge each entry of a residual
    error: jax.Array  # its backward error
    excess: jax.Array  # of that, over what rounding can leave


def _refined(factor: FactorData, b: jax.Array, adjoint: bool) -> jax.Array:
    """The best iterate, by its componentwise backward error, or NaN if even that falls short."""
    if not b.size or (factor.pivoting is None and not factor.refine):
        return solve_once(factor, b, adjoint)
    analysis, entries = factor.analysis, target(factor)
    refine, eps = factor.refine, epsilon_of(factor)
    ones = jnp.ones_like(b.real)
    rows, columns = (ones, ones) if factor.pivoting is None else factor.pivoting[:2]
    rows, columns = (columns, rows) if adjoint else (rows, columns)

    def judged(x: jax.Array, *others: _Iterate) -> tuple[_Iterate, list[jax.Array]]:
        """With its error by the sizes of each other iterate."""
        residual, sizes = residual_and_sizes(analysis, entries, x, b, adjoint)
        least = eps * (abs(x) / columns).max() / rows  # where only the noise in x makes a residual
        sizes += least + jnp.finfo(b.dtype).tiny
        terms = jnp.diff(analysis._stored.by_row.pointers).astype(ones.dtype)  # which each round
        excess = abs(residual) - (STALLED + terms) * eps * sizes - STALLED * least
        errors = [abs(residual) / own for own in (sizes, *(other.sizes for other in others))]
        excess, error, *by_others = jnp.stack([excess / sizes, *errors]).max(1)  # in one pass
        return _Iterate(x, residual, sizes, error, excess), by_others

    def unjudged(x: jax.Array, last: _Iterate, best: _Iterate) -> tuple[_Iterate, list[jax.Array]]:
        return last._replace(x=x), [last.error, best.error]

    def step(state: Carry) -> Carry:
        steps, _, _, last, best = state
        # Mere rounding in some rows would call for a change of x that spoils the others.
        is_noise = (steps > 0) & (abs(last.residual) <= SETTLED / 2 * eps * last.sizes)
        x = last.x + solve_once(factor, jnp.where(is_noise, 0, last.residual), adjoint)
        own, (by_last, by_best) = lax.cond(is_wanted, judged, unjudged, x, last, best)
        # A diverging x can lower its backward error by growing, so its residual must fall too.
        is_best = (steps == 0) | ((own.error < best.error) & (by_best < best.error))
        is_gaining = (steps == 0) | (2 * by_last < last.error)
        goes_on = is_wanted & (
            own.error > jnp.where(is_gaining | (refine > 0), SETTLED * eps, STALLED * eps)
        )
        goes_on &= steps < (refine or MOST_STEPS)
        best = jax.tree.map(functools.partial(jnp.where, is_best), own, best)
        return steps + 1, goes_on, is_gaining, own, best

    is_wanted = factor.ok & (refine > 0 or ~is_definite(factor))
    start = _Iterate(jnp.zeros_like(b), b, ones, *jnp.zeros(2, ones.dtype))
    state = vary_like((jnp.int32(0), jnp.bool_(True), jnp.bool_(True), start, start), (factor, b))
    _, _, is_gaining, _, best = lax.while_loop(lambda state: state[1], step, state)
    bound = jnp.where(is_gaining | (refine == 0), eps**GOOD_ENOUGH, 0).astype(ones.dtype)
    return jnp.where(best.excess <= bound, best.x, jnp.nan)
