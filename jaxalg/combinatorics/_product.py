"""Tuples of values, as the digits of their rank."""

import functools
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, choose, divide, loop
from jaxalg._checks import is_concrete, static_int
from jaxalg._types import ArrayLike, Tree
from jaxalg.combinatorics._ranks import MAX_LENGTH, MAX_SIZE, all_ranks, one_rank, rank_dtype
from jaxalg.combinatorics._space import Space, check_length
from jaxalg.combinatorics._values import cast_items, joined_values

MAX_LISTS = 64


class Product(Space):
    """Tuples of `values`, in the order of `itertools.product(values, repeat=repeat)`.

    Items have the type of `values`. The filler is that of `jnp.take`: NaN, the least signed
    integer, the greatest unsigned one, or True. An item that occurs twice has its first rank.

    Args:
        values: a flat list of at most 2**24 numbers.
        repeat: the length of a tuple.

    Raises:
        TypeError: if no dtype holds all the values exactly.
        ValueError: for more than 2**64 items, or for 2**32 or more without 64-bit mode.

    Examples:
        >>> Product([0.5, 2.0], repeat=3).unrank([0, 3]).tolist()
        [[0.5, 0.5, 0.5], [0.5, 2.0, 2.0]]
    """

    __slots__ = ()

    def __init__(self, values: ArrayLike, repeat: int) -> None:
        self._set([values], static_int("repeat", repeat, 0, MAX_LENGTH))

    @classmethod
    def of(cls, *value_lists: ArrayLike) -> Self:
        """One value from each of several lists, in the order of `itertools.product`.

        Args:
            *value_lists: up to 64 flat lists of numbers.

        Returns:
            The space.

        Raises:
            ValueError: for more lists, or as `Product` does.

        Examples:
            >>> Product.of([7, 8], range(3)).unrank([0, 1, 3]).tolist()
            [[7, 0], [7, 1], [8, 0]]
        """
        if len(value_lists) > MAX_LISTS:
            raise ValueError(f"Product.of takes at most {MAX_LISTS} lists, not {len(value_lists)}")
        space = object.__new__(cls)
        space._set(value_lists or [np.zeros(0, np.int32)], min(len(value_lists), 1))
        return space

    def _set(self, value_lists: ArrayLike, repeat: int) -> None:
        """The table holds the lists one after another."""
        self._tables, radices = joined_values(value_lists)
        self._sizes = radices, repeat
        if (self._tables.size > 1 and repeat > 64) or self.size > MAX_SIZE:
            raise ValueError("this product has more than 2**64 items: lower repeat, or drop values")
        rank_dtype(self.size)

    @property
    def size(self) -> int:
        return math.prod(self._sizes[0]) ** self._sizes[1]

    @property
    def _length(self) -> int:
        return len(self._sizes[0]) * self._sizes[1]

    def _items(self, starts: jax.Array, run: int) -> jax.Array:
        values, shape = self._tables, (starts.size * run, self._length)
        # One more entry stands for the ranks that are out of range.
        filler = jnp.zeros(1, values.dtype).at[jnp.ones(1, jnp.int32)].get(mode="fill")
        if not self.size * self._length:
            return jnp.full_like(starts, filler[0], values.dtype, shape=shape)
        return _look_up(jnp.concatenate([values, filler]), starts, (run, *self._sizes))

    def _ranks(self, rows: Any) -> tuple[jax.Array, jax.Array]:
        (radices, repeat), dtype, (items, fits) = self._sizes, rank_dtype(self.size), rows
        ranks, found = jnp.zeros(len(items), dtype), fits.all(axis=1)
        items = items.reshape(len(items), repeat, len(radices))
        for radix in sorted(set(radices)) if repeat else ():  # lists of one length go together
            lists = np.flatnonzero(np.equal(radices, radix))
            values = self._tables[_firsts(radices)[lists, None] + np.arange(radix, dtype=np.int32)]
            digits, matched = jax.vmap(_find, (0, 2), 2)(values, items[:, :, lists])
            found &= matched.all(axis=(1, 2))
            if radix > 1:
                weights = _weights(radices * repeat).reshape(1, repeat, -1)[:, :, lists]
                ranks += (digits.astype(dtype) * weights.astype(dtype)).sum((1, 2), dtype)
        return ranks, found

    def _as_items(self, items: Tree) -> Tree:
        rows = cast_items(items, self._tables.dtype)
        check_length(rows[0], self._length)
        return rows

    def __repr__(self) -> str:
        radices, repeat = self._sizes
        if not is_concrete(self._tables):
            return f"Product({self._tables}, repeat={repeat})"
        lists = np.split(np.asarray(self._tables), _firsts(radices)[1:], axis=-1)
        shown = ", ".join(np.array2string(x, separator=", ") for x in lists)
        return f"Product.of({shown})" if len(lists) > 1 else f"Product({shown}, repeat={repeat})"


def _firsts(radices: tuple[int, ...]) -> np.ndarray:
    """Where each list starts in the table."""
    return np.cumsum((0, *radices[:-1]), dtype=np.int32)


def _weights(radices: tuple[int, ...]) -> np.ndarray:
    """What a digit counts for in each place."""
    return np.cumprod(np.array((1, *radices[:0:-1]), np.uint64))[::-1]


def _find(values: jax.Array, wanted: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The first place of each wanted value, and whether it has one."""
    order = jnp.argsort(values, stable=True)
    places = order[jnp.minimum(jnp.searchsorted(values[order], wanted), len(values) - 1)]
    found = values[places]
    both_nan = (found != found) & (wanted != wanted)
    return places, (found == wanted) | both_nan


Sizes = tuple[int, tuple[int, ...], int]  # the length of a run, the radices, and their repeats


@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def _look_up(table: jax.Array, starts: jax.Array, sizes: Sizes) -> jax.Array:
    return choose(_digits, _digits_by_threads, table, starts, sizes=sizes)


@_look_up.defjvp
def _(sizes: Sizes, primals: Tree, tangents: Tree) -> tuple[jax.Array, jax.Array]:
    return _look_up(*primals, sizes), _digits(tangents[0], primals[1], sizes=sizes)


def _last_value(
    table: Any, rest: jax.Array, valid: jax.Array, first: Any, radix: Any
) -> tuple[jax.Array, jax.Array]:
    """Take the last digit off a rank and look it up in a list, on arrays or inside a kernel."""
    rest, digit = divide(rest, radix)
    return rest, table[jnp.where(valid, first + digit.astype(jnp.int32), table.shape[0] - 1)]


def _digits(table: jax.Array, starts: jax.Array, *, sizes: Sizes) -> jax.Array:
    run, radices, repeat = sizes
    ranks, valid = all_ranks(starts, run, math.prod(radices) ** repeat)
    # One list is a constant of the loop, which makes its divisions cheap.
    lists = (_firsts(radices), np.array(radices, np.int32)) if len(radices) > 1 else None

    def step(rest: jax.Array, own: Any) -> tuple[jax.Array, jax.Array]:
        return _last_value(table, rest, valid, *(own or (0, *radices)))

    return lax.scan(step, ranks, lists, len(radices) * repeat, reverse=True)[1].T


def _digits_by_threads(
    threads: Threads, table: jax.Array, starts: jax.Array, *, sizes: Sizes
) -> jax.Array:
    run, radices, repeat = sizes
    if table.dtype.kind in "bc":  # kernels hold neither booleans nor complex numbers
        places = jnp.arange(table.size, dtype=jnp.int32)
        return table[_digits_by_threads(threads, places, starts, sizes=sizes)]

    def unrank_product(i: jax.Array, table: Ref, starts: Ref, item: Ref) -> None:
        rank, valid = one_rank(starts, i, run, math.prod(radices) ** repeat)

        def fill(step: jax.Array, rest: jax.Array) -> jax.Array:
            for j, first in reversed(list(enumerate(_firsts(radices).tolist()))):
                rest, value = _last_value(table, rest, valid, first, radices[j])
                item[(repeat - 1 - step) * len(radices) + j] = value
            return rest

        loop(repeat, fill, rank)

    count, width = starts.size * run, repeat * len(radices)
    return threads.for_each_row(count, unrank_product, [table, starts], width, table.dtype)
