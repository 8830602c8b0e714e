"""A slow step for a few rows of a batch, whose number only the device knows."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Threads, choose, vary_like
from jaxalg._bits import ceil_div
from jaxalg._types import Tree

T = TypeVar("T")

ENTRIES_PER_THREAD = 4  # in a round on a GPU


def are_many(rows: jax.Array) -> jax.Array:
    """Whether another pass over all rows costs less than correcting the marked ones."""
    return rows.sum() > len(rows) // 32


def only_if(condition: jax.Array, f: Callable[..., T], arrays: T, *inputs: Tree) -> T:
    """`f(arrays, *inputs)` or `arrays`. Unlike a branch, a loop of at most one turn copies nothing.

    XLA would move out of the loop, and always do, whatever work needs only what `f` closes over.
    """

    def one_turn(state: tuple[jax.Array, T]) -> tuple[jax.Array, T]:
        wanted, own = lax.optimization_barrier((state[0], inputs))
        return ~wanted, f(state[1], *own)

    start = vary_like((condition, arrays), (condition, arrays, inputs))
    return lax.while_loop(lambda state: state[0], one_turn, start)[1]


def correct_rows(
    pending: jax.Array,
    correct: Callable[..., T],
    results: T,
    p: Tree,
    rows: jax.Array,
    *others: Any,
) -> T:
    """Replace the pending rows of `results` by `correct(p, rows, *others)`, some at a time.

    Few rows are pending as a rule, so a CPU takes few. A GPU takes enough to be worth a launch.
    """
    count, width = rows.shape

    def on_gpu(threads: Threads, *args: Any) -> T:
        return _in_rounds(correct, max(ENTRIES_PER_THREAD * threads.resident // width, 64), *args)

    portable = functools.partial(_in_rounds, correct, max(ceil_div(count, 256), 64))
    # Only the length differs, so there is no body for a CPU to run one thread at a time.
    return choose(portable, on_gpu, pending, results, p, (rows, *others), cooperative=True)


def _in_rounds(
    correct: Callable[..., T], most: int, pending: jax.Array, results: T, p: Tree, inputs: Tree
) -> T:
    count, length = len(pending), min(most, len(pending))

    def correct_some(state: tuple[T, jax.Array]) -> tuple[T, jax.Array]:
        results, done = state
        steps = jnp.arange(length, dtype=done.dtype)
        rows = jnp.searchsorted(totals, done + steps, "right").astype(done.dtype)
        padded = jnp.where(rows < count, rows, rows[0])
        corrected = correct(p, *jax.tree.map(lambda x: x if len(x) == 1 else x[padded], inputs))
        # Unless places are unique, a GPU sets a boolean by a whole word, even past the array's end.
        places = jnp.where(rows < count, rows, count + steps)

        def put(x: jax.Array, new: jax.Array) -> jax.Array:
            return x.at[places].set(new, mode="drop", unique_indices=True)

        return jax.tree.map(put, results, corrected), done + length

    if not count:
        return results
    totals = jnp.cumsum(pending, dtype=jnp.int32 if count < 2**30 else jnp.int64)
    start = vary_like((results, jnp.zeros_like(totals[0])), (pending, results, inputs))
    return lax.while_loop(lambda state: state[1] < totals[-1], correct_some, start)[0]
