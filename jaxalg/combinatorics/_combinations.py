"""Subsets and multisets of a given size, through the combinatorial number system."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import choose, literal, loop
from jaxalg._checks import static_int
from jaxalg.combinatorics import _combinations_gpu
from jaxalg.combinatorics._ranks import MAX_LENGTH, MAX_SIZE, all_ranks, rank_dtype
from jaxalg.combinatorics._space import Selections


class Combinations(Selections):
    """The k-subsets of range(n) as ascending int32, in the order of `itertools.combinations`.

    Args:
        n: the size of the set, at most 2**24.
        k: the size of a subset.

    Raises:
        ValueError: for more than 2**64 items, or for 2**32 or more without 64-bit mode.

    Examples:
        >>> hands = Combinations(52, 7)
        >>> hands.size
        133784560
        >>> hands.unrank(100_000_000).tolist()
        [8, 17, 19, 26, 30, 32, 37]
        >>> int(hands.rank([8, 17, 19, 26, 30, 32, 37]))
        100000000

    References:
        D. E. Knuth, The Art of Computer Programming 4A, section 7.2.1.3, on the combinatorial
        number system.
    """

    __slots__ = ()

    def __init__(self, n: int, k: int) -> None:
        self._sizes = static_int("n", n, 0, MAX_LENGTH), static_int("k", k, 0, MAX_LENGTH)
        self._tables = _table(self, self.n, self.k)

    @property
    def size(self) -> int:
        return math.comb(self.n, self.k)

    def _items(self, starts: jax.Array, run: int) -> jax.Array:
        return _unrank(self._tables, starts, run, self.n, self.k)

    def _ranks(self, items: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _rank(self._tables, items, self.n)


class Multisets(Selections):
    """Sorted k-tuples from range(n), in the order of `itertools.combinations_with_replacement`.

    Args:
        n: the size of the set, at most 2**24.
        k: the length of a tuple.

    Raises:
        ValueError: for more than 2**64 items, or for 2**32 or more without 64-bit mode.

    Examples:
        >>> Multisets(3, 2).unrank([0, 1, 3]).tolist()
        [[0, 0], [0, 1], [1, 1]]
    """

    __slots__ = ()

    def __init__(self, n: int, k: int) -> None:
        self._sizes = static_int("n", n, 0, MAX_LENGTH), static_int("k", k, 0, MAX_LENGTH)
        self._tables = _table(self, self._spread, self.k)

    @property
    def _spread(self) -> int:
        """Adding i to entry i makes a multiset a subset of this many numbers."""
        return max(self.n + self.k - 1, 0)

    @property
    def size(self) -> int:
        return math.comb(self._spread, self.k)

    def _items(self, starts: jax.Array, run: int) -> jax.Array:
        subsets = _unrank(self._tables, starts, run, self._spread, self.k)
        return jnp.maximum(subsets - _places(subsets), -1)

    def _ranks(self, items: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _rank(self._tables, items + _places(items), self._spread)


def _places(items: jax.Array) -> jax.Array:
    return lax.broadcasted_iota(jnp.int32, items.shape, 1)


def _table(space: Selections, n: int, k: int) -> jax.Array:
    if min(k, n - k) > 64 or space.size > MAX_SIZE:
        raise ValueError(f"{space} has more than 2**64 items: lower n or k")
    rows, columns = (k, n - k + 2) if space.size else (0, 2)
    return jnp.asarray(_binomials(rows, columns).astype(rank_dtype(space.size)))


def _binomials(rows: int, columns: int) -> np.ndarray:
    """[j, g]: C(j + g, j + 1), of which the last is the size."""
    # Pascal's rectangle is symmetric, so its running sums can go along the longer side.
    pascal = np.ones(sorted((rows + 1, columns - 1)), np.uint64)
    for i in range(1, len(pascal)):
        np.cumsum(pascal[i - 1], out=pascal[i])
    return np.pad((pascal if len(pascal) == rows + 1 else pascal.T)[1:], ((0, 0), (1, 0)))


def _rank(binomials: jax.Array, items: jax.Array, n: int) -> tuple[jax.Array, jax.Array]:
    """Counted from the end, a rank is the sum of C(n - 1 - item[i], k - i)."""
    k, places = items.shape[1], _places(items)
    found = (jnp.diff(items, prepend=jnp.int32(-1), append=jnp.int32(n)) > 0).all(axis=1)
    gaps = jnp.clip(n - k + places - items, 0, n - k)
    later = binomials[k - 1 - places, gaps].sum(axis=1, dtype=binomials.dtype)
    return literal(math.comb(n, k) - 1, binomials.dtype) - later, found


def _unrank(binomials: jax.Array, starts: jax.Array, run: int, n: int, k: int) -> jax.Array:
    if binomials.size == 0:
        return jnp.full_like(starts, -1, jnp.int32, shape=(starts.size * run, k))
    return choose(_search, _combinations_gpu.unrank, binomials, starts, run=run, n=n)


def _search(binomials: jax.Array, starts: jax.Array, *, run: int, n: int) -> jax.Array:
    """The terms of `_rank`, greedily: each is the largest binomial that fits what is left."""
    k = binomials.shape[0]
    size, steps = math.comb(n, k), (n - k).bit_length()
    ranks, valid = all_ranks(starts, run, size)

    def take(rest: jax.Array, j: jax.Array) -> tuple[jax.Array, jax.Array]:
        def at(gap: jax.Array) -> jax.Array:
            return binomials[j].at[gap].get(mode="promise_in_bounds", wrap_negative_indices=False)

        def halve(step: jax.Array, gap: jax.Array) -> jax.Array:
            further = jnp.minimum(gap + (1 << (steps - 1 - step)), n - k)
            return jnp.where(at(further) <= rest, further, gap)

        # On CPU this is twice as fast as jnp.searchsorted.
        gap = loop(steps, halve, jnp.zeros_like(rest, jnp.int32))
        return rest - at(gap), jnp.where(valid, n - 1 - j - gap, -1)

    from_end = literal(size - 1, binomials.dtype) - ranks
    return lax.scan(take, from_end, jnp.arange(k - 1, -1, -1, dtype=jnp.int32))[1].T
