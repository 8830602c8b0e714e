"""Ordered selections, through Lehmer's code."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import Ref, Threads, choose, divide
from jaxalg._checks import static_int
from jaxalg.combinatorics._ranks import MAX_LENGTH, MAX_SIZE, all_ranks, one_rank, rank_dtype
from jaxalg.combinatorics._space import Selections

LONGEST = 20  # as 21! is more than 2**64


class Permutations(Selections):
    """k distinct numbers from range(n) as int32, in the order of `itertools.permutations`.

    Args:
        n: the size of the set, at most 2**24.
        k: how many to take. By default, all.

    Raises:
        ValueError: for more than 2**64 items, or for 2**32 or more without 64-bit mode.

    Examples:
        >>> Permutations(3).unrank([0, 1, 5]).tolist()
        [[0, 1, 2], [0, 2, 1], [2, 1, 0]]

    References:
        D. H. Lehmer, Teaching combinatorial tricks to a computer, Proceedings of Symposia in
        Applied Mathematics 10 (1960).
    """

    __slots__ = ()

    def __init__(self, n: int, k: int | None = None) -> None:
        n = static_int("n", n, 0, MAX_LENGTH)
        k = n if k is None else static_int("k", k, 0, MAX_LENGTH)
        self._sizes, self._tables = (n, k), None
        if LONGEST < k <= n or self.size > MAX_SIZE:
            raise ValueError(f"{self} has more than 2**64 items: lower n or k")
        rank_dtype(self.size)

    @property
    def size(self) -> int:
        return math.perm(self.n, self.k)

    def _items(self, starts: jax.Array, run: int) -> jax.Array:
        if not 0 < self.k <= self.n:
            return jnp.full_like(starts, -1, jnp.int32, shape=(starts.size * run, self.k))
        return choose(_by_arrays, _by_threads, starts, run=run, n=self.n, k=self.k)

    def _ranks(self, items: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A digit counts the numbers under its entry that no earlier entry took."""
        n, k, dtype = self.n, self.k, rank_dtype(self.size)
        entry, other, earlier = items[:, :, None], items[:, None], np.tri(k, k, -1, bool)[None]
        digits = items - (earlier & (other < entry)).sum(axis=2, dtype=jnp.int32)
        repeated = (earlier & (other == entry)).any(axis=2)
        weights = np.array([[math.perm(n - 1 - i, k - 1 - i) for i in range(k)]], dtype)
        found = ((items >= 0) & (items < n) & ~repeated).all(axis=1)
        return (digits.astype(dtype) * weights).sum(axis=1, dtype=dtype), found


def _entries(rank: jax.Array, valid: jax.Array, n: int, k: int) -> list[jax.Array]:
    """From the last on, on arrays or in a kernel. Later entries step over each new one."""
    later: list[jax.Array] = []
    for i in reversed(range(k)):
        rank, digit = divide(rank, n - i)
        entry = digit.astype(jnp.int32)
        later = [entry, *(x + (x >= entry).astype(jnp.int32) for x in later)]
    return [jnp.where(valid, x, -1) for x in later]


def _by_arrays(starts: jax.Array, *, run: int, n: int, k: int) -> jax.Array:
    return jnp.stack(_entries(*all_ranks(starts, run, math.perm(n, k)), n, k), axis=1)


def _by_threads(threads: Threads, starts: jax.Array, *, run: int, n: int, k: int) -> jax.Array:
    def unrank_permutations(i: jax.Array, starts: Ref, item: Ref) -> None:
        for j, entry in enumerate(_entries(*one_rank(starts, i, run, math.perm(n, k)), n, k)):
            item[j] = entry

    return threads.for_each_row(starts.size * run, unrank_permutations, [starts], k, jnp.int32)
