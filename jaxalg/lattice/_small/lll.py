"""LLL in floats. Only the transform is exact, so rounds start from fresh Gram-Schmidt data.

The last round changes nothing, which shows on accurate data that the basis is reduced.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, choose_threads, divide, loop, stride, when
from jaxalg._types import Carry, Integer, Tree
from jaxalg.lattice._doubled import Doubled, dot, largest_term
from jaxalg.lattice._exact import (
    LARGEST,
    flushed,
    greater,
    nearest_integer,
    times,
)
from jaxalg.lattice._small.gram_schmidt import Vectors, embed, entry_of, is_in_range, orthogonalize

ETA = 0.505  # the bound on mu, with room for errors under the usual 0.51
MOST_GROWTH = 2.0**80  # of errors. A rough start will do, as later rounds have a better basis
MOST_ROUNDS = 16
MOST_STEPS = 2**24  # of a round, in case floats should go round in circles
CHANGED, REDUCED, FAILED = range(3)


def reduce(basis: jax.Array, metric: jax.Array | None, delta: jax.Array) -> Any:
    """The reduced basis and the transform. Both are zero for a bad basis."""
    strict = jnp.reshape(delta + (1 - delta) * 0.125, 1)  # which leaves room for errors
    return choose_threads(_kernel, *lax.stop_gradient((basis, metric)), strict)


class _Table(NamedTuple):
    """What a round works on. A step changes the rows of both halves of `rows` alike."""

    warp: Warp
    rows: Ref  # [n, 2n + 1]: 1 + mu, and then the transform
    sizes: Ref  # [2n + 1]: the largest term that has gone into each column
    weights: Ref  # [n]: the squared lengths of the Gram-Schmidt vectors

    @property
    def n(self) -> int:
        return self.rows.shape[0]

    def size_reduce(self, k: jax.Array) -> jax.Array:
        """Bring mu[k] under ETA. Says how many rows that took."""
        warp, rows, sizes, _ = self

        def last_large(end: jax.Array) -> jax.Array:
            def look(j: jax.Array, found: jax.Array) -> jax.Array:
                return jnp.where(jnp.abs(rows[k, j]) > ETA, j, found)

            return warp.reduce("max", warp.by_lanes(end, look, jnp.int32(-1)))

        def subtract_row(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            def subtract(column: Integer) -> None:
                product = times(multiple, rows[j, column])
                rest = rows[k, column] - product
                sizes[column] = greater(sizes[column], greater(jnp.abs(product), jnp.abs(rest)))
                warp.put((rows, (k, column), rest))

            j, count = state
            multiple = nearest_integer(rows[k, j])
            warp.sync()
            warp.share_row(2 * self.n, subtract)
            return last_large(j), count + 1

        start = last_large(k), jnp.int32(0)
        return lax.while_loop(lambda state: state[0] >= 0, subtract_row, start)[1]

    def swap(self, k: jax.Array) -> None:
        """Exchange rows k - 1 and k, and turn their two Gram-Schmidt vectors."""
        warp, rows, _, weights = self
        mu, first, second = rows[k, k - 1], weights[k - 1], weights[k]
        new_first = second + times(times(mu, mu), first)
        ratio = flushed(first / new_first)
        new_mu = times(mu, ratio)

        def exchange(j: Integer) -> None:
            warp.put((rows, (k - 1, j), rows[k, j]), (rows, (k, j), rows[k - 1, j]))

        def turn(below: jax.Array) -> None:
            i = k - 1 + below
            along_second = rows[i, k - 1] - times(mu, rows[i, k])
            along_first = rows[i, k] + times(new_mu, along_second)
            warp.put((rows, (i, k - 1), along_first), (rows, (i, k), along_second))

        warp.sync()
        warp.put((weights, k - 1, new_first), (weights, k, times(second, ratio)))
        warp.share_row(2 * self.n, exchange)
        warp.share(self.n - k + 1, turn)

    def reduce(self, delta: jax.Array) -> jax.Array:
        """One round of the classical algorithm. Says whether it changed anything."""

        def step(state: Carry) -> Carry:
            k, steps, changes = state
            changes |= self.size_reduce(k)
            mu = self.rows[k, k - 1]
            swaps = jnp.int32(self.weights[k] < times(delta - times(mu, mu), self.weights[k - 1]))
            when(swaps, lambda: self.swap(k))
            return jnp.maximum(k + 1 - 2 * swaps, 1), steps + 1, changes | swaps

        def unfinished(state: Carry) -> jax.Array:
            return (state[0] < self.n) & (state[1] < MOST_STEPS)

        return lax.while_loop(unfinished, step, (jnp.int32(1), jnp.int32(0), jnp.int32(0)))[2] != 0


def _kernel(threads: Threads, basis: jax.Array, metric: jax.Array | None, delta: jax.Array) -> Any:
    (n, d), arithmetic = basis.shape, threads.arithmetic

    def lattice_lll(_: jax.Array, warp: Warp, inputs: Tree, outputs: Tree, scratch: Tree) -> None:
        (basis, metric, delta), (reduced, transform) = inputs, outputs
        work, table, sizes = scratch

        def start(place: jax.Array) -> None:
            i, j = divide(place, 2 * n)
            table[i, j] = jnp.where((j == i) | (j == n + i), jnp.float64(1), 0.0)
            sizes[j] = jnp.float64(0)

        def entry(i: jax.Array, k: jax.Array) -> Doubled:
            return dot(arithmetic, n, lambda m: (table[i, n + m], entry_of(basis, m, k)))

        def one_round(*_: object) -> jax.Array:
            changed = _Table(warp, table, sizes, work.products.high).reduce(delta[0])
            fits = warp.all(n, lambda j: sizes[n + j] < 2 * LARGEST)
            return jnp.where(fits, jnp.where(changed, jnp.int32(CHANGED), REDUCED), FAILED)

        def go_on(state: Carry) -> Carry:
            embed(warp, arithmetic, work, entry, metric)
            independent = orthogonalize(warp, arithmetic, work, table, MOST_GROWTH)
            return stride(0, jnp.int32(independent), 1, one_round, jnp.int32(FAILED)), state[1] + 1

        def is_exact(place: jax.Array) -> jax.Array:
            def larger(m: jax.Array, term: jax.Array) -> jax.Array:
                return greater(term, jnp.abs(table[i, n + m] * entry_of(basis, m, k)))

            i, k = divide(place, d)
            term = loop(n, larger, jnp.float64(0))
            return (term < largest_term(n)) & (jnp.abs(entry(i, k).high) < 2 * LARGEST)

        def put_basis(place: jax.Array) -> None:
            at = divide(place, d)
            reduced[at] = jnp.where(ok, entry(*at).high, 0.0).astype(reduced.dtype)

        def put_transform(place: jax.Array) -> None:
            i, j = divide(place, n)
            transform[i, j] = jnp.where(ok, table[i, n + j], 0.0).astype(jnp.int64)

        warp.share(2 * n * n, start)
        outcome, _ = lax.while_loop(
            lambda state: (state[0] == CHANGED) & (state[1] < MOST_ROUNDS),
            go_on,
            (jnp.where(is_in_range(warp, basis), jnp.int32(CHANGED), FAILED), jnp.int32(0)),
        )
        ok = (outcome == REDUCED) & warp.all(n * d, is_exact)
        warp.share(n * d, put_basis)
        warp.share(n * n, put_transform)

    outputs = jax.ShapeDtypeStruct((n, d), basis.dtype), jax.ShapeDtypeStruct((n, n), jnp.int64)
    table, sizes = (jax.ShapeDtypeStruct(x, float) for x in ((n, 2 * n + 1), (2 * n + 1,)))
    scratch = Vectors.shapes(n, d), table, sizes
    return threads.for_each_on_warp(1, lattice_lll, (basis, metric, delta), outputs, scratch)
