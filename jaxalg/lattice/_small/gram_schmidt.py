"""Modified Gram-Schmidt in double-double numbers, which leaves a float64 its full precision."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import Arithmetic, Ref, Threads, Warp, choose_threads, divide, loop
from jaxalg._types import Integer, Tree
from jaxalg.lattice._doubled import MOST_GROWTH, Doubled, add_product, dot, normalized, quotient
from jaxalg.lattice._exact import LARGEST, SMALLEST_ROW, flushed, greater, times


class Vectors(NamedTuple):
    """A warp's scratch. Each array but the last is a `Doubled` of two refs."""

    rows: Ref  # [n, d]: of the basis, and then its Gram-Schmidt vectors
    row: Ref  # [d]
    products: Ref  # [n]: of each row with the one whose turn it is, and in the end with itself
    ratios: Ref  # [n]
    noise: Ref  # [n]: a row's errors are under about 2**-104 times this

    @staticmethod
    def shapes(n: int, d: int) -> "Vectors":
        rows, row, column = (jax.ShapeDtypeStruct(x, float) for x in ((n, d | 1), (d,), (n,)))
        pair = Doubled(column, column)
        return Vectors(Doubled(rows, rows), Doubled(row, row), pair, pair, column)


def read(refs: Any, *index: Integer) -> Doubled:
    return Doubled(refs.high[index], refs.low[index])


def write(refs: Any, index: Integer, x: Doubled) -> None:
    refs.high[index], refs.low[index] = x


def entry_of(basis: Ref, i: jax.Array, k: jax.Array) -> jax.Array:
    return flushed(jnp.float64(basis[i, k]))


def is_in_range(warp: Warp, basis: Ref) -> jax.Array:
    n, d = basis.shape
    return warp.all(n * d, lambda place: jnp.abs(entry_of(basis, *divide(place, d))) < LARGEST)


def embed(
    warp: Warp, arithmetic: Arithmetic, work: Vectors, entry: Callable[..., Doubled], metric: Ref
) -> None:
    """Fill `work.rows` with the rows whose entries are `entry(i, k)`, times the metric if any."""
    (n,), (d,) = work.noise.shape, work.row.high.shape

    def one_row(i: jax.Array, _: None) -> None:
        def embedded(k: jax.Array) -> Doubled:
            return dot(arithmetic, d, lambda m: (read(work.row, m), metric[m, k]))

        warp.share(d, lambda k: write(work.row, k, entry(i, k)))
        warp.share(d, lambda k: write(work.rows, (i, k), embedded(k)))

    if metric is None:
        warp.share(n * d, lambda place: write(work.rows, at := divide(place, d), entry(*at)))
    else:
        loop(n, one_row, None)


def orthogonalize(
    warp: Warp, arithmetic: Arithmetic, work: Vectors, mu: Ref, most_growth: float
) -> jax.Array:
    """Make `work.rows` orthogonal, and fill `mu` below its diagonal. Says if they were independent.

    They are if each keeps a length that is more than its noise over `most_growth`.
    """
    (n,), (d,) = work.noise.shape, work.row.high.shape

    def has_fair_size(i: jax.Array) -> jax.Array:
        size = loop(d, lambda k, x: greater(x, jnp.abs(work.rows.high[i, k])), jnp.float64(0))
        work.noise[i] = size
        return (size >= SMALLEST_ROW) & (size <= 1 / SMALLEST_ROW)

    def one_vector(j: jax.Array, _: None) -> None:
        def multiply(below: jax.Array) -> None:
            i = j + below
            product = dot(arithmetic, d, lambda k: (read(work.rows, i, k), read(work.rows, j, k)))
            write(work.products, i, product)

        def compare(below: jax.Array) -> None:
            i = j + 1 + below
            ratio = quotient(arithmetic, read(work.products, i), read(work.products, j))
            write(work.ratios, i, ratio)
            mu[i, j] = ratio.high
            work.noise[i] += times(jnp.abs(ratio.high), work.noise[j])

        def subtract(below: jax.Array, k: Any) -> None:
            i = j + 1 + below
            terms = read(work.rows, i, k), -read(work.ratios, i), read(work.rows, j, k)
            rest = normalized(add_product(arithmetic, *terms))
            warp.put((work.rows.high, (i, k), rest.high), (work.rows.low, (i, k), rest.low))

        warp.share(n - j, multiply)
        warp.share(n - j - 1, compare)
        warp.share_rows(n - j - 1, d, subtract)

    def stands_out(j: jax.Array) -> jax.Array:
        return work.noise[j] < most_growth * arithmetic.sqrt(work.products.high[j])

    fair = warp.all(n, has_fair_size)
    loop(n, one_vector, None)
    return fair & warp.all(n, stands_out)


def on_one_warp(basis: jax.Array, metric: jax.Array | None) -> tuple[jax.Array, ...]:
    """The projection, mu and lengths that a `PreparedBasis` holds. All are zero for a bad basis."""
    return choose_threads(_kernel, basis, metric)


def _kernel(threads: Threads, basis: jax.Array, metric: jax.Array | None) -> Any:
    (n, d), arithmetic = basis.shape, threads.arithmetic

    def lattice_prepare(
        _: jax.Array, warp: Warp, inputs: Tree, outputs: Tree, work: Vectors
    ) -> None:
        (basis, metric), (projection, mu, lengths) = inputs, outputs

        def put_projection(place: jax.Array) -> None:
            k, j = divide(place, n)
            if metric is None:
                star = read(work.rows, j, k)
            else:
                star = dot(arithmetic, d, lambda m: (metric[k, m], read(work.rows, j, m)))
            x = quotient(arithmetic, star, read(work.products, j)).high
            projection[k, j] = jnp.where(ok, x, 0.0)

        def clear_mu(place: jax.Array) -> None:
            i, j = divide(place, n)
            mu[i, j] = jnp.where(ok & (j < i), mu[i, j], 0.0)

        def put_length(j: jax.Array) -> None:
            lengths[j] = jnp.where(ok, arithmetic.sqrt(work.products.high[j]), 0.0)

        zero = jnp.float64(0)
        embed(warp, arithmetic, work, lambda *at: Doubled(entry_of(basis, *at), zero), metric)
        ok = orthogonalize(warp, arithmetic, work, mu, MOST_GROWTH) & is_in_range(warp, basis)
        warp.share(d * n, put_projection)
        warp.share(n * n, clear_mu)
        warp.share(n, put_length)

    outputs = tuple(jax.ShapeDtypeStruct(x, float) for x in ((d, n), (n, n), (n,)))
    return threads.for_each_on_warp(
        1, lattice_prepare, (basis, metric), outputs, Vectors.shapes(n, d)
    )
