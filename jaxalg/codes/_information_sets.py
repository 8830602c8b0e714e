"""Trials of random information sets, each of which gives the light vectors of one basis.

A trial gives each column a priority, and reduces h with the lowest first. Each column that has no
pivot then gives a vector: itself, and the pivots that it is the sum of. The logicals ride along
under h, so the column's entries there say which of them detect that vector.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg import gf2
from jaxalg._backend import Threads, choose, loop, vary_like
from jaxalg._bits import ceil_div
from jaxalg._types import Array, Carry, Integer

SHORT_BITS = 12  # of the number of a column, up to which that fits in one word with its priority
REGISTER_WORDS = 3 * 2**14  # that a block can hold
KERNEL_WORDS, PORTABLE_WORDS = 2**26, 2**21  # of the trials that go together


class Code(NamedTuple):
    """The transposes, with a row for each column. Without logicals, any vector counts."""

    h: gf2.BitMatrix
    logicals: gf2.BitMatrix | None


def priorities(key: jax.Array, trial: jax.Array, n: int) -> jax.Array:
    """Distinct int32 for short codes. In a long one, the first of equal ones comes first."""
    bits = (jax.random.bits(jax.random.fold_in(key, trial), (n,), jnp.uint32) >> 2).astype(
        jnp.int32
    )
    return bits >> SHORT_BITS << SHORT_BITS | lax.iota(jnp.int32, n) if n <= 2**SHORT_BITS else bits


def lightest(code: Code, priority: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The least weight of a trial and its vector. If none is detected, n + 1 and zeros."""
    n, order = len(code.h), jnp.argsort(priority, stable=True)
    echelon = gf2.rref(gf2.take_rows(code.h, order).T)
    pivots = jnp.where(echelon.pivots < 0, n, echelon.pivots)
    reduced = echelon.matrix[: len(pivots)].T
    counts = jnp.ones(n, bool).at[pivots].set(False, mode="drop")
    if code.logicals is not None:
        logicals = gf2.take_rows(code.logicals, order)
        counts &= gf2.addmul(logicals, reduced, gf2.take_rows(logicals, pivots)).words.any(axis=1)
    weights = jnp.where(counts, gf2.row_weights(reduced) + 1, n + 1)
    best = jnp.argmin(weights)
    vector = jnp.zeros(n, jnp.uint8).at[pivots].set(reduced[best], mode="drop").at[best].set(1)
    return weights[best], jnp.zeros_like(vector).at[order].set(jnp.where(counts[best], vector, 0))


def least_weights(code: Code, priority: jax.Array) -> jax.Array:
    """Of some trials, given a row of priorities for each."""
    n, size = len(code.h), _words(code)

    def portable(code: Code, priority: jax.Array) -> jax.Array:
        # In whole batches, since `lax.map` would compile the rest apart.
        batches = ceil_div(len(priority), max(PORTABLE_WORDS // (size + n), 1))
        padded = jnp.resize(priority, (batches, ceil_div(len(priority), batches), n))
        weights = lax.map(jax.vmap(lambda own: lightest(code, own)[0]), padded)
        return weights.ravel()[: len(priority)]

    def kernel(_: Threads, code: Code, priority: jax.Array) -> jax.Array:
        from jaxalg.codes import _information_sets_gpu

        return _information_sets_gpu.least_weights(code, priority)

    if not _fits_registers(code):
        return portable(code, priority)
    return choose(portable, kernel, code, priority, cooperative=True)


def _words(code: Code) -> int:
    return sum(x.words.size for x in code if x is not None)


def _fits_registers(code: Code) -> bool:
    (n, m), words = code.h.shape, _words(code)
    return m > 0 and n <= 2**SHORT_BITS and words <= min(REGISTER_WORDS, 48 * n)


def batch_for(code: Code, on_gpu: bool) -> int:
    """How many trials go together."""
    n = len(code.h)
    if on_gpu and _fits_registers(code):
        return KERNEL_WORDS // max(n, 2**9)
    return max(PORTABLE_WORDS // (_words(code) + n), 1) * (32 if on_gpu else 1)


def best_trial(code: Code, key: jax.Array, span: Array, goal: Integer, batch: int) -> Any:
    """The least weight among the trials in `range(*span)`, and the first that has it.

    Weights up to the goal count as the goal.
    """
    (start, stop), n = span, len(code.h)

    def one_batch(k: jax.Array, best: Carry) -> Carry:
        trials = start + k * batch + lax.iota(jnp.int32, batch)
        priority = jax.vmap(functools.partial(priorities, key, n=n))(trials)
        weights = jnp.where(trials < stop, jnp.maximum(least_weights(code, priority), goal), n + 2)
        first = jnp.argmin(weights)
        return jnp.minimum(weights[first], best[0]), jnp.where(
            weights[first] < best[0], trials[first], best[1]
        )

    nothing = vary_like((jnp.int32(n + 2), jnp.int32(0)), (code, key, span))
    return loop((stop - start + batch - 1) // batch, one_batch, nothing)
