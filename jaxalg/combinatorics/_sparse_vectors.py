"""Vectors with a given number of entries, each from a list of values."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import jit, literal, vectorize
from jaxalg._checks import is_concrete, static_int
from jaxalg._types import Array, ArrayLike, Tree
from jaxalg.combinatorics._combinations import Combinations
from jaxalg.combinatorics._product import Product
from jaxalg.combinatorics._ranks import MAX_LENGTH, MAX_SIZE, all_ranks, rank_dtype, split_rank
from jaxalg.combinatorics._space import Space
from jaxalg.combinatorics._values import joined_values


class SparseVector(NamedTuple):
    """An item of `SparseVectors`, or a batch of them.

    Attributes:
        support: int32[..., weight], the places that have a value, ascending.
        values: of the same shape, the value at each.

    Examples:
        >>> int(SparseVectors(5, 2, [-1, 1]).rank(SparseVector([0, 2], [1, -1])))
        6
    """

    support: Array
    values: Array


class SparseVectors(Space):
    """Vectors that take a value from a list at a given number of places, and are zero elsewhere.

    An item is a `SparseVector`. Supports come in the order of `Combinations`, and for each of them
    values come in the order of `Product`.

    Args:
        n: the length of a vector.
        weight: the number of places.
        values: a flat list of numbers.

    Raises:
        ValueError: for more than 2**64 items, or for 2**32 or more without 64-bit mode.

    Examples:
        >>> guesses = SparseVectors(5, 2, [-1, 1])
        >>> guess = guesses.unrank(6)
        >>> guess.support.tolist(), guess.values.tolist(), guesses.to_dense(guess).tolist()
        ([0, 2], [1, -1], [1, 0, -1, 0, 0])
    """

    __slots__ = ()

    def __init__(self, n: int, weight: int, values: ArrayLike) -> None:
        supports = Combinations(n, static_int("weight", weight, 0, MAX_LENGTH))
        values, _ = joined_values([values])
        # Without a support there are no items, however many tuples of values there would be.
        self._tables = supports, Product(values if supports.size else values[:0], weight)
        self._sizes = None
        if self.size > MAX_SIZE:
            raise ValueError(f"{self} has more than 2**64 items: lower n or weight")
        rank_dtype(self.size)

    @property
    def _supports(self) -> Combinations:
        return self._tables[0]

    @property
    def _tuples(self) -> Product:
        return self._tables[1]

    @property
    def n(self) -> int:
        """The length of a vector."""
        return self._supports.n

    @property
    def weight(self) -> int:
        """The number of places that have a value."""
        return self._supports.k

    @property
    def size(self) -> int:
        supports, tuples = self._tables
        return supports.size * tuples.size

    def to_dense(self, items: SparseVector) -> jax.Array:
        """The vectors in full.

        Args:
            items: as `unrank` gives them. A row of fillers gives zeros.

        Returns:
            Shape (..., n), in the dtype of the values.

        Raises:
            ValueError: if the shapes of the support and the values do not fit.

        Examples:
            >>> space = SparseVectors(5, 2, [-1, 1])
            >>> space.to_dense(space.unrank(6)).tolist()
            [1, 0, -1, 0, 0]
        """
        support, (values, _) = self._as_items(items)
        return _to_dense(support, values, self.n)

    def _items(self, starts: jax.Array, run: int) -> SparseVector:
        ranks, valid = all_ranks(starts, run, self.size)
        parts = split_rank(ranks, max(self._tuples.size, 1))
        support, values = (
            space._items(part, 1) for space, part in zip(self._tables, parts, strict=True)
        )
        filler = self._tuples._items(jnp.full(1, -1, jnp.int32), 1)
        return SparseVector(
            jnp.where(valid[:, None], support, -1), jnp.where(valid[:, None], values, filler)
        )

    def _ranks(self, items: Tree) -> tuple[jax.Array, jax.Array]:
        (supports, tuples), dtype = self._tables, rank_dtype(self.size)
        (high, has_support), (low, has_values) = supports._ranks(items[0]), tuples._ranks(items[1])
        radix = literal(tuples.size % MAX_SIZE, dtype)
        return high.astype(dtype) * radix + low.astype(dtype), has_support & has_values

    def _as_items(self, items: Tree) -> Tree:
        if not isinstance(items, tuple) or len(items) != 2:
            raise TypeError("items must be a SparseVector, or a tuple (support, values)")
        support, values = (space._as_items(x) for space, x in zip(self._tables, items, strict=True))
        if support.shape != values[0].shape:
            raise ValueError(f"support has shape {support.shape}, but values {values[0].shape}")
        return support, values

    def __repr__(self) -> str:
        values = values_of(self)
        shown = values.tolist() if is_concrete(values) and values.size < 99 else values
        return f"SparseVectors({self.n}, {self.weight}, {shown})"


def values_of(space: SparseVectors) -> jax.Array:
    return space._tuples._tables


def binomials_of(space: SparseVectors) -> jax.Array:
    """The table that `next_entry` takes for its supports."""
    return space._supports._tables


def numbered(space: SparseVectors) -> SparseVectors:
    """The same space, with each value replaced by its place in the list."""
    places = Product(jnp.arange(len(values_of(space)), dtype=jnp.int32), space.weight)
    return space._rebuild(None, [(space._supports, places)])


@jit("n")
def _to_dense(support: jax.Array, values: jax.Array, n: int) -> jax.Array:
    def one(support: jax.Array, values: jax.Array) -> jax.Array:
        # Of entries at one place the last wins, where a scatter of values would pick any.
        entries = jnp.arange(1, len(support) + 1, dtype=jnp.int32)
        nothing = jnp.zeros_like(support, jnp.int32, shape=n)
        sources = nothing.at[support].max(entries, mode="drop", wrap_negative_indices=False)
        return jnp.pad(values, (1, 0))[sources]

    return vectorize(one, "(k),(k)->(n)")(support, values)
