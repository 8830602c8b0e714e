"""Solutions, with refinement and derivatives."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, loop, vary_like
from jaxalg.sparse._numeric.panels import Factored
from jaxalg.sparse._numeric.substitute import substitute


def in_own_type(
    f: Callable[[Factored, jax.Array], jax.Array], factor: Factored, b: jax.Array
) -> jax.Array:
    """For an f that is linear in a vector or in columns, of the factor's type."""
    if jnp.iscomplexobj(b) and not jnp.iscomplexobj(factor.panels):
        parts = jnp.stack([b.real, b.imag], -1)
        x = in_own_type(f, factor, lax.collapse(parts, 1)).reshape(parts.shape)
        return lax.complex(x[..., 0], x[..., 1])
    return f(*vary_like((factor, b.astype(factor.panels.dtype)), (factor, b)))


def on_columns(f: Callable[[jax.Array], jax.Array], b: jax.Array) -> jax.Array:
    return f(b) if b.ndim == 1 else jax.vmap(f, 1, 1)(b)


@jit("refine")
def solve(factor: Factored, b: jax.Array, refine: int) -> jax.Array:
    return in_own_type(
        lambda own, b: on_columns(functools.partial(_solve, refine, own), b), factor, b
    )


def _solve(refine: int, factor: Factored, b: jax.Array) -> jax.Array:
    held = lax.stop_gradient(factor)

    def solve(_: Any, b: jax.Array) -> jax.Array:
        return _refined(refine, held, b)

    def solve_transposed(_: Any, b: jax.Array) -> jax.Array:
        return _refined(refine, held, b.conj()).conj()

    times = functools.partial(_times, refine, factor)
    if jnp.iscomplexobj(b):
        return lax.custom_linear_solve(times, b, solve, solve_transposed)
    return lax.custom_linear_solve(times, b, solve, symmetric=True)


def _times(refine: int, factor: Factored, x: jax.Array) -> jax.Array:
    """By the matrix that `solve` inverts, which refinement makes the unregularized one."""
    values, shift = factor.entries
    product = factor.analysis._stored.times(values, x)
    return product if shift is None or refine else product + shift.astype(x.dtype) * x


def _refined(refine: int, factor: Factored, b: jax.Array) -> jax.Array:
    def once(b: jax.Array) -> jax.Array:
        return jnp.where(factor.ok, substitute(factor.analysis, factor.panels, b), jnp.nan)

    def improve(_: jax.Array, x: jax.Array) -> jax.Array:
        return x + once(b - _times(refine, factor, x))

    return loop(refine + 1, improve, jnp.zeros_like(b)) if refine else once(b)
