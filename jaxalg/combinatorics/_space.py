"""The interface that all spaces share."""

import abc
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit, outside_tracing, with_batch
from jaxalg._checks import integers, is_concrete, is_on_host, static_int
from jaxalg._types import ArrayLike, Tree
from jaxalg._values import Record, restore
from jaxalg.combinatorics._ranks import (
    all_ranks,
    as_ranks,
    integer_ranks,
    is_rank,
    no_rank,
    rank_dtype,
)

MAX_BATCH = 2**30


class Batch(NamedTuple):
    """The result of `Space.batch`.

    Attributes:
        items: those of successive ranks, and rows of fillers past the end.
        valid: bool, whether each is an item.

    Examples:
        >>> from jaxalg.combinatorics import Combinations
        >>> items, valid = Combinations(5, 3).batch(9, 2)
        >>> items[valid].tolist()
        [[2, 3, 4]]
    """

    items: Tree
    valid: jax.Array


class Space(Record, abc.ABC):
    """Items in a fixed order, each made from its rank, which is its place in that order.

    Building a space is a host step. It is a pytree, so pass it to jitted functions as an argument.

    Examples:
        >>> from jaxalg.combinatorics import Combinations
        >>> space = Combinations(5, 3)
        >>> isinstance(space, Space), space.size
        (True, 10)
    """

    __slots__ = ("_sizes", "_tables")

    _sizes: Any  # the static part of the pytree
    _tables: Any  # its leaves

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(cls, lambda x: ((x._tables,), x._sizes), cls._rebuild)

    @classmethod
    def _rebuild(cls, sizes: Any, children: Any) -> Self:
        space = object.__new__(cls)
        space._sizes, (space._tables,) = sizes, children
        return space

    def __setstate__(self, state: Any) -> None:
        restore(self, state)
        rank_dtype(self.size)  # which raises if JAX has just truncated the tables

    @property
    @abc.abstractmethod
    def size(self) -> int:
        """The number of items, at most 2**64."""

    def unrank(self, ranks: ArrayLike) -> Tree:
        """The items of some ranks.

        Args:
            ranks: integers of any shape. On a device, one that is out of range gives fillers.

        Returns:
            The items, each along a new last axis.

        Raises:
            ValueError: for a rank on the host that is out of range.

        Examples:
            >>> from jaxalg.combinatorics import Combinations
            >>> Combinations(5, 3).unrank([0, 1, 9]).tolist()
            [[0, 1, 2], [0, 1, 3], [2, 3, 4]]
        """
        return _unrank(self, as_ranks("ranks", ranks, self.size))

    def batch(self, start: ArrayLike, count: int) -> Batch:
        """The items of successive ranks.

        Args:
            start: the first rank, which may be traced.
            count: how many, at most 2**30 and known at trace time.

        Returns:
            The items, and which of them are not past the end.

        Raises:
            ValueError: for a negative start on the host, or a count out of range.

        Examples:
            >>> from jaxalg.combinatorics import Combinations
            >>> batch = Combinations(5, 3).batch(9, 2)
            >>> batch.items.tolist(), batch.valid.tolist()
            ([[2, 3, 4], [-1, -1, -1]], [True, False])
        """
        count = static_int("count", count, 0, MAX_BATCH)
        return _batch(self, as_ranks("start", start, self.size, past_the_end=True), count)

    def rank(self, items: Tree) -> jax.Array:
        """The inverse of `unrank`.

        Args:
            items: each along the last axis. On a device, what is no item gets the largest integer.

        Returns:
            uint32 for a space of under 2**32 items, and otherwise uint64.

        Raises:
            ValueError: for something on the host that is no item.

        Examples:
            >>> from jaxalg.combinatorics import Combinations
            >>> Combinations(5, 3).rank([[0, 1, 3], [2, 3, 4]]).tolist()
            [1, 9]
        """
        items = self._as_items(items)
        if not (is_on_host(items) and all(map(is_concrete, jax.tree.leaves(self)))):
            return _rank(self, items)[0]
        with outside_tracing():
            ranks, found = _rank(self, items)
        if not np.asarray(found).all():
            place = "".join(f"[{i}]" for i in np.argwhere(~np.asarray(found))[0])
            raise ValueError(f"items{place} is not an item of {self}")
        return ranks

    def contains(self, items: Tree) -> jax.Array:
        """Which rows are items of the space.

        Args:
            items: each along the last axis.

        Returns:
            bool, without that axis.

        Raises:
            ValueError: if the rows have another length.

        Examples:
            >>> from jaxalg.combinatorics import Combinations
            >>> Combinations(5, 3).contains([[0, 1, 3], [3, 1, 0]]).tolist()
            [True, False]
        """
        return _rank(self, self._as_items(items))[1]

    def in_range(self, ranks: ArrayLike) -> jax.Array:
        """Which ranks belong to an item.

        Args:
            ranks: integers of any shape.

        Returns:
            bool of that shape.

        Examples:
            >>> from jaxalg.combinatorics import Combinations
            >>> Combinations(5, 3).in_range([-1, 9, 10]).tolist()
            [False, True, False]
        """
        array = integer_ranks("ranks", ranks)
        if isinstance(array, jax.Array):
            return _in_range(array, self.size)
        return jnp.asarray((array >= 0) & (array < self.size), bool)

    @abc.abstractmethod
    def _items(self, starts: jax.Array, run: int) -> Tree:
        """A row for each of `all_ranks(starts, run, size)`, where `starts` is flat."""

    @abc.abstractmethod
    def _ranks(self, items: Tree) -> tuple[jax.Array, jax.Array]:
        """The ranks of rows, and which rows are items."""

    @abc.abstractmethod
    def _as_items(self, items: Tree) -> Tree:
        """Checked input for `_ranks`, still on the host if it was."""


class Selections(Space):
    """A space of rows of k numbers from range(n), as int32. Its filler is -1."""

    __slots__ = ()

    @property
    def n(self) -> int:
        """The size of the set that items draw from."""
        return self._sizes[0]

    @property
    def k(self) -> int:
        """The length of an item."""
        return self._sizes[1]

    def _as_items(self, items: Tree) -> jax.Array | np.ndarray:
        array = integers("items", items)
        check_length(array, self.k)
        if array.dtype.itemsize >= 4:  # what lies outside must stay outside as an int32
            xp: Any = jnp if isinstance(array, jax.Array) else np
            array = xp.where((array >= 0) & (array < self.n), array, self.n)
        return array.astype(np.int32)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n}, {self.k})"


def check_length(items: jax.Array | np.ndarray, length: int) -> None:
    if items.shape[-1:] != (length,):
        raise ValueError(f"items must have shape (..., {length}), not {items.shape}")


_in_range = jit("size")(is_rank)


@jit()
def _unrank(space: Space, ranks: jax.Array) -> Tree:
    return with_batch(ranks.shape, space._items(ranks.ravel(), 1))


@jit("count")
def _batch(space: Space, start: jax.Array, count: int) -> Batch:
    valid = all_ranks(start, count, space.size)[1]
    return with_batch((*start.shape, count), Batch(space._items(start.ravel(), count), valid))


@jit()
def _rank(space: Space, items: Tree) -> tuple[jax.Array, jax.Array]:
    batch = jax.tree.leaves(items)[0].shape[:-1]
    if not space.size:
        return jnp.full(batch, no_rank(0)), jnp.zeros(batch, bool)
    ranks, found = space._ranks(jax.tree.map(lambda x: jax.lax.collapse(x, 0, len(batch)), items))
    return with_batch(batch, (jnp.where(found, ranks, no_rank(space.size)), found))
