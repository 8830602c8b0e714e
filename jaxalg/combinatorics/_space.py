"""The interface that all spaces share."""

import abc
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit, with_batch
from jaxalg._checks import integers, is_concrete, is_on_host, static_int
from jaxalg.combinatorics._ranks import (
    all_ranks,
    as_ranks,
    integer_ranks,
    is_rank,
    no_rank,
)

MAX_BATCH = 2**30


class Batch(NamedTuple):
    """The `items` of successive ranks, and which of them are `valid`, as not past the end."""

    items: Any
    valid: jax.Array


class Space(abc.ABC):
    """Items in a fixed order, each made from its rank. Building a space is a host step.

    A space is a pytree, with `_tables` as its leaves and `_sizes` as its static part.
    """

    __slots__ = ("_sizes", "_tables")

    _sizes: Any
    _tables: Any

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(cls, lambda x: ((x._tables,), x._sizes), cls._rebuild)

    @classmethod
    def _rebuild(cls, sizes: Any, children: Any) -> Self:
        space = object.__new__(cls)
        space._sizes, (space._tables,) = sizes, children
        return space

    @property
    @abc.abstractmethod
    def size(self) -> int:
        """The number of items, at most 2**64."""

    def unrank(self, ranks: Any) -> Any:
        """The items of the given ranks, along a new last axis.

        A rank out of range raises if it is on the host. On a device it gives a row of fillers.
        """
        return _unrank(self, as_ranks("ranks", ranks, self.size))

    def batch(self, start: Any, count: int) -> Batch:
        """The items of ranks start, ..., start + count - 1. Only `count` must be static."""
        count = static_int("count", count, 0, MAX_BATCH)
        return _batch(self, as_ranks("start", start, self.size, past_the_end=True), count)

    def rank(self, items: Any) -> jax.Array:
        """The inverse of `unrank`, as uint32 for under 2**32 items, and otherwise as uint64.

        What is no item raises if it is on the host. On a device it gives that type's largest value.
        """
        items = self._as_items(items)
        if not (is_on_host(items) and all(map(is_concrete, jax.tree.leaves(self)))):
            return _rank(self, items)[0]
        with jax.core.eval_context():
            ranks, found = _rank(self, items)
        if not np.asarray(found).all():
            place = "".join(f"[{i}]" for i in np.argwhere(~np.asarray(found))[0])
            raise ValueError(f"items{place} is not an item of {self}")
        return ranks

    def contains(self, items: Any) -> jax.Array:
        """Which of the items belong to the space."""
        return _rank(self, self._as_items(items))[1]

    def in_range(self, ranks: Any) -> jax.Array:
        """Which of the ranks belong to an item."""
        array = integer_ranks("ranks", ranks)
        if isinstance(array, jax.Array):
            return _in_range(array, self.size)
        return jnp.asarray((array >= 0) & (array < self.size), bool)

    @abc.abstractmethod
    def _items(self, starts: jax.Array, run: int) -> Any:
        """A row for each of `all_ranks(starts, run, size)`, where `starts` is flat."""

    @abc.abstractmethod
    def _ranks(self, items: Any) -> tuple[jax.Array, jax.Array]:
        """The ranks of rows, and which rows are items."""

    @abc.abstractmethod
    def _as_items(self, items: Any) -> Any:
        """Checked input for `_ranks`, still on the host if it was."""


class Selections(Space):
    """A space of rows of k numbers from range(n), as int32. Its filler is -1."""

    __slots__ = ()

    @property
    def n(self) -> int:
        return self._sizes[0]

    @property
    def k(self) -> int:
        return self._sizes[1]

    def _as_items(self, items: Any) -> jax.Array | np.ndarray:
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
def _unrank(space: Space, ranks: jax.Array) -> Any:
    return with_batch(ranks.shape, space._items(ranks.ravel(), 1))


@jit("count")
def _batch(space: Space, start: jax.Array, count: int) -> Batch:
    valid = all_ranks(start, count, space.size)[1]
    return with_batch((*start.shape, count), Batch(space._items(start.ravel(), count), valid))


@jit()
def _rank(space: Space, items: Any) -> tuple[jax.Array, jax.Array]:
    batch = jax.tree.leaves(items)[0].shape[:-1]
    if not space.size:
        return jnp.full(batch, no_rank(0)), jnp.zeros(batch, bool)
    ranks, found = space._ranks(jax.tree.map(lambda x: jax.lax.collapse(x, 0, len(batch)), items))
    return with_batch(batch, (jnp.where(found, ranks, no_rank(space.size)), found))
