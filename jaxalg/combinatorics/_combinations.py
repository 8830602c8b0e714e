"""Subsets of a given size, through the combinatorial number system."""

import functools
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import choose, jit, literal, loop
from jaxalg._checks import static_int
from jaxalg.combinatorics import _combinations_gpu
from jaxalg.combinatorics._ranks import (
    MAX_LENGTH,
    MAX_SIZE,
    as_ranks,
    in_range,
    is_rank,
    rank_dtype,
)


@jax.tree_util.register_pytree_node_class
class Combinations:
    """The k-subsets of range(n), in the order of `itertools.combinations`.

    Building one is a host step. It may have up to 2**64 items, and n and k may be up to 2**24.

    >>> hands = Combinations(52, 7)
    >>> hands.size
    133784560
    >>> hands.unrank(100_000_000).tolist()
    [8, 17, 19, 26, 30, 32, 37]
    """

    __slots__ = ("_binomials", "_k", "_n")

    def __init__(self, n: int, k: int) -> None:
        self._n, self._k = static_int("n", n, 0, MAX_LENGTH), static_int("k", k, 0, MAX_LENGTH)
        if min(self._k, self._n - self._k) > 64 or self.size > MAX_SIZE:
            raise ValueError(f"Combinations({n}, {k}) has more than 2**64 items: lower n or k")
        rows, columns = (self._k, self._n - self._k + 2) if self.size else (0, 2)
        self._binomials = jnp.asarray(_binomials(rows, columns).astype(rank_dtype(self.size)))

    @property
    def n(self) -> int:
        return self._n

    @property
    def k(self) -> int:
        return self._k

    @property
    def size(self) -> int:
        """The number of items."""
        return math.comb(self._n, self._k)

    def unrank(self, ranks: Any) -> jax.Array:
        """The items of the given ranks, as int32[*ranks.shape, k], each ascending.

        A rank out of range raises if it is on the host. On a device it gives a row of -1.
        """
        return _unrank(self._binomials, as_ranks(ranks, self.size), self._n, self._k)

    def in_range(self, ranks: Any) -> jax.Array:
        """Which of the ranks belong to an item."""
        return in_range(ranks, self.size)

    def __repr__(self) -> str:
        return f"Combinations({self._n}, {self._k})"

    def tree_flatten(self) -> tuple[tuple[jax.Array], tuple[int, int]]:
        return (self._binomials,), (self._n, self._k)

    @classmethod
    def tree_unflatten(cls, sizes: tuple[int, int], leaves: tuple[jax.Array]) -> Self:
        space = object.__new__(cls)
        (space._n, space._k), (space._binomials,) = sizes, leaves
        return space


def _binomials(rows: int, columns: int) -> np.ndarray:
    """[j, g]: C(j + g, j + 1), of which the last is the size."""
    # Pascal's rectangle is symmetric, so its running sums can go along the longer side.
    pascal = np.ones(sorted((rows + 1, columns - 1)), np.uint64)
    for i in range(1, len(pascal)):
        np.cumsum(pascal[i - 1], out=pascal[i])
    return np.pad((pascal if len(pascal) == rows + 1 else pascal.T)[1:], ((0, 0), (1, 0)))


@jit("n", "k")
def _unrank(binomials: jax.Array, ranks: jax.Array, n: int, k: int) -> jax.Array:
    if binomials.size == 0:
        return jnp.full_like(ranks, -1, jnp.int32, shape=(*ranks.shape, k))
    portable = functools.partial(_search, n=n)
    kernel = functools.partial(_combinations_gpu.unrank, n=n)
    return choose(portable, kernel, binomials, ranks.ravel()).reshape(*ranks.shape, k)


def _search(binomials: jax.Array, ranks: jax.Array, *, n: int) -> jax.Array:
    """Counted from the end, a rank is the sum of C(n - 1 - item[i], k - i), and greed finds it."""
    k = binomials.shape[0]
    size, steps = math.comb(n, k), (n - k).bit_length()
    valid = is_rank(ranks, size)

    def take(rest: jax.Array, j: jax.Array) -> tuple[jax.Array, jax.Array]:
        def at(gap: jax.Array) -> jax.Array:
            return binomials[j].at[gap].get(mode="promise_in_bounds", wrap_negative_indices=False)

        def halve(step: jax.Array, gap: jax.Array) -> jax.Array:
            further = jnp.minimum(gap + (1 << steps - 1 - step), n - k)
            return jnp.where(at(further) <= rest, further, gap)

        # On CPU this is twice as fast as jnp.searchsorted.
        gap = loop(steps, halve, jnp.zeros_like(rest, jnp.int32))
        return rest - at(gap), jnp.where(valid, n - 1 - j - gap, -1)

    from_end = literal(size - 1, binomials.dtype) - jnp.where(valid, ranks, 0).astype(
        binomials.dtype
    )
    return lax.scan(take, from_end, jnp.arange(k - 1, -1, -1, dtype=jnp.int32))[1].T
