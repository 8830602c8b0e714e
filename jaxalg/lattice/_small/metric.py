"""The factor F of an inner product, for which the length of x is that of x @ F."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, choose_threads, divide, loop, stride
from jaxalg._types import Tree
from jaxalg.lattice._exact import flushed, times, with_derivative_of

ASYMMETRY = 1e-5  # of the diagonal's size, so that float32 rounding may pass


def metric_of(matrix: jax.Array, inverse: bool) -> jax.Array:
    """For a Gram matrix, or its `inverse`. Zero unless it is symmetric and positive definite."""
    kernel = functools.partial(_kernel, inverse=inverse)
    metric = choose_threads(kernel, lax.stop_gradient(matrix))
    eye = jnp.eye(len(matrix))
    known = jnp.where(metric[0, 0] > 0, matrix, eye)
    if not inverse:
        return with_derivative_of(metric, jnp.linalg.cholesky(known))
    upper = jnp.linalg.cholesky(known[::-1, ::-1])[::-1, ::-1]
    return with_derivative_of(metric, jax.scipy.linalg.solve_triangular(upper, eye).T)


def _kernel(threads: Threads, matrix: jax.Array, *, inverse: bool) -> jax.Array:
    """As on the host, a covariance is factored from its last row up, and then inverted."""
    d, sqrt = len(matrix), threads.arithmetic.sqrt

    def lattice_metric(_: jax.Array, warp: Warp, matrix: Ref, metric: Ref, scratch: Tree) -> None:
        lower, roots, inverted = scratch

        def entry(i: jax.Array, j: jax.Array) -> jax.Array:
            return flushed(matrix[d - 1 - i, d - 1 - j] if inverse else matrix[i, j])

        def is_symmetric(place: jax.Array) -> jax.Array:
            i, j = divide(place, d)
            allowed = times(ASYMMETRY, times(sqrt(entry(i, i)), sqrt(entry(j, j))))
            return jnp.abs(entry(i, j) - entry(j, i)) <= allowed

        def factor_column(j: jax.Array, _: None) -> None:
            def left_of(i: jax.Array) -> jax.Array:
                start = times(entry(i, j) + entry(j, i), 0.5)
                return loop(j, lambda k, x: x - times(lower[i, k], lower[j, k]), start)

            def put(below: jax.Array) -> None:
                lower[j + below, j] = flushed(left_of(j + below) / root)

            roots[j] = root = sqrt(left_of(j))
            warp.share(d - j, put)

        def invert_column(j: jax.Array) -> None:
            def substitute(i: jax.Array, _: None) -> None:
                start = jnp.where(i == j, jnp.float64(1), 0.0)
                x = stride(j, i, 1, lambda k, x: x - times(lower[i, k], inverted[k, j]), start)
                inverted[i, j] = flushed(x / roots[i])

            stride(j, d, 1, substitute, None)

        def put(place: jax.Array) -> None:
            i, j = divide(place, d)
            x = inverted[d - 1 - j, d - 1 - i] if inverse else lower[i, j]
            metric[i, j] = jnp.where(ok & (j <= i), x, 0.0)

        loop(d, factor_column, None)
        if inverse:
            warp.share(d, invert_column)
        ok = warp.all(d * d, is_symmetric) & warp.all(d, lambda j: roots[j] > 0)
        warp.share(d * d, put)

    square, row, result = (jax.ShapeDtypeStruct(x, float) for x in ((d, d | 1), (d,), (d, d)))
    scratch = square, row, square if inverse else None
    return threads.for_each_on_warp(1, lattice_metric, matrix, result, scratch)
