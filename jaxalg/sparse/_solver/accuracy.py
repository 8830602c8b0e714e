"""How good a solution is, and how good one can be."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, vary_like
from jaxalg._types import Array
from jaxalg.sparse._solver.data import FactorData, solve_once
from jaxalg.sparse._solver.panels import Entries, is_padding, product_and_sizes, unpermuted
from jaxalg.sparse._symbolic.analysis import Analysis

ESTIMATES = 3


def residual_and_sizes(
    analysis: Analysis, entries: Entries, x: jax.Array, b: jax.Array, adjoint: bool
) -> tuple[jax.Array, jax.Array]:
    """b - A x, and |A| |x| + |b|."""
    product, sizes = product_and_sizes(analysis, entries, x, adjoint)
    return b - product, sizes + abs(b)


@jit("transpose")
def backward_error(
    analysis: Analysis, entries: Entries, x: Array, b: Array, transpose: bool
) -> Array:
    def one_column(x: jax.Array, b: jax.Array) -> jax.Array:
        x, b = (x.conj(), b.conj()) if transpose else (x, b)
        residual, sizes = residual_and_sizes(analysis, entries, x, b, transpose)
        errors = jnp.where(residual == 0, 0, abs(residual) / sizes)
        return jnp.where(jnp.isfinite(errors), errors, jnp.inf).max(initial=0)

    with jax.numpy_dtype_promotion("standard"):
        dtype = jnp.result_type(entries.values, x, b)
    entries, x, b = lax.stop_gradient((entries, x.astype(dtype), b.astype(dtype)))
    shift = None if entries.shift is None else entries.shift.astype(x.real.dtype)
    entries = Entries(entries.values.astype(dtype), shift)
    return one_column(x, b) if x.ndim == 1 else jax.vmap(one_column, 1)(x, b)


def noise(analysis: Analysis) -> jax.Array:
    """Numbers between -1 and 1, from a hash of their places, and zeros for padding."""
    bits = jnp.arange(1, analysis.n + 1, dtype=jnp.uint32)
    for _ in range(3):
        bits *= jnp.uint32(0x9E3779B1)
        bits ^= bits >> 15
    is_spare = unpermuted(analysis, is_padding(analysis))
    return jnp.where(is_spare, 0, bits.astype(jnp.float32) / 2.0**31 - 1)


def inverse_norm(factor: FactorData) -> jax.Array:
    """About the 2-norm of the scaled matrix's inverse, by a few steps of inverse iteration."""
    assert factor.pivoting is not None
    dtype = factor.entries.values.dtype
    rows, columns = (x.astype(dtype) for x in factor.pivoting[:2])

    def step(x: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        y = solve_once(factor, x / jnp.linalg.norm(x).astype(dtype) / rows) / columns
        return y, jnp.linalg.norm(y)

    start = vary_like(noise(factor.analysis).astype(dtype), factor)
    return lax.scan(step, start, length=ESTIMATES)[1].max()


@jit()
def rcond(factor: FactorData) -> jax.Array:
    """Hager's ascent over the corners of the unit ball, from the two starts that Higham takes."""
    factor = lax.stop_gradient(vary_like(factor, factor))
    analysis, n, values = factor.analysis, factor.analysis.n, factor.entries.values
    if not n:
        return jnp.ones_like(values.real, shape=())

    def ascend(x: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        y = solve_once(factor, x)
        slope = solve_once(factor, jnp.where(y == 0, 1, jnp.sign(y)), adjoint=True)
        corner = jnp.zeros_like(x).at[abs(slope).argmax()].set(1)
        return corner, jnp.maximum(abs(y).sum() / abs(x).sum(), abs(slope).max())

    ones = jnp.ones_like(values, shape=n)
    waves = (ones + jnp.linspace(0, 1, n, dtype=ones.dtype)).at[1::2].multiply(-1)
    bounds = jax.vmap(lambda x: lax.scan(ascend, x, length=ESTIMATES)[1])(jnp.stack([ones, waves]))
    norm = product_and_sizes(analysis, factor.entries, ones, adjoint=True)[1].max()
    return jnp.where(factor.ok & jnp.isfinite(bounds).all(), 1 / bounds.max() / norm, 0)
