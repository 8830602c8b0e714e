"""Tuples of values, as the digits of their rank."""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, choose, divide, jit, loop
from jaxalg._checks import is_concrete, require_x64, static_int
from jaxalg.combinatorics._ranks import (
    MAX_LENGTH,
    MAX_SIZE,
    as_ranks,
    in_range,
    is_rank,
    rank_dtype,
)


@jax.tree_util.register_pytree_node_class
class Product:
    """Tuples of `values`, in the order of `itertools.product(values, repeat=repeat)`.

    It may have up to 2**64 items. Items have the type of `values`.

    >>> Product([0.5, 2.0], repeat=3).unrank([0, 3]).tolist()
    [[0.5, 0.5, 0.5], [0.5, 2.0, 2.0]]
    """

    __slots__ = ("_repeat", "_values")

    def __init__(self, values: Any, repeat: int) -> None:
        self._values, self._repeat = _as_values(values), static_int("repeat", repeat, 0, MAX_LENGTH)
        if (self._values.size > 1 and self._repeat > 64) or self.size > MAX_SIZE:
            raise ValueError(
                f"{self._values.size}**{repeat} is more than 2**64 items: lower repeat"
            )
        rank_dtype(self.size)

    @property
    def values(self) -> jax.Array:
        return self._values

    @property
    def repeat(self) -> int:
        return self._repeat

    @property
    def size(self) -> int:
        """The number of items."""
        return self._values.shape[-1] ** self._repeat

    def unrank(self, ranks: Any) -> jax.Array:
        """The items of the given ranks, of shape (*ranks.shape, repeat).

        A rank out of range raises if it is on the host. On a device it gives a row of the filler
        of `jnp.take`: NaN, the least signed integer, the greatest unsigned one, or True. Where
        that is also one of the values, only `in_range` tells the two apart.
        """
        return _unrank(self._values, as_ranks(ranks, self.size), self._repeat)

    def in_range(self, ranks: Any) -> jax.Array:
        """Which of the ranks belong to an item."""
        return in_range(ranks, self.size)

    def __repr__(self) -> str:
        shown = (
            np.array2string(np.asarray(self._values), separator=", ")
            if is_concrete(self._values)
            else self._values
        )
        return f"Product({shown}, repeat={self._repeat})"

    def tree_flatten(self) -> tuple[tuple[jax.Array], int]:
        return (self._values,), self._repeat

    @classmethod
    def tree_unflatten(cls, repeat: int, leaves: tuple[jax.Array]) -> Self:
        space = object.__new__(cls)
        space._repeat, (space._values,) = repeat, leaves
        return space


def _host_values(values: Any) -> np.ndarray:
    host = np.asarray(values)
    # NumPy makes floats of some lists of integers, such as [-1, 2**63 + 1].
    pairs = zip(host.tolist(), values, strict=True) if isinstance(values, list | tuple) else ()
    if host.dtype.kind not in "biufc" or any(x != y and y == y for x, y in pairs if host.ndim == 1):
        raise TypeError("values must be numbers that one dtype holds exactly: pass their indices")
    narrow = jax.dtypes.canonicalize_dtype(host.dtype)
    if host.dtype.kind in "iu" and not np.array_equal(host.astype(narrow), host):
        require_x64("a value of more than 32 bits")
    return host


def _as_values(values: Any) -> jax.Array:
    if not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values)):
        values = _host_values(values)
    array = jnp.asarray(values)
    if array.ndim != 1 or array.size > MAX_LENGTH:
        raise ValueError(
            f"values must be a flat list of at most 2**24 numbers, not of shape {array.shape}"
        )
    return array


@jit("repeat")
def _unrank(values: jax.Array, ranks: jax.Array, repeat: int) -> jax.Array:
    shape = (*ranks.shape, repeat)
    # One more entry stands for the ranks that are out of range.
    filler = jnp.zeros(1, values.dtype).at[jnp.ones(1, jnp.int32)].get(mode="fill")
    table = jnp.concatenate([values, filler])
    if values.size == 0 or repeat == 0:
        return jnp.full_like(ranks, filler[0], values.dtype, shape=shape)
    return _look_up(table, ranks.ravel(), repeat).reshape(shape)


@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def _look_up(table: jax.Array, ranks: jax.Array, repeat: int) -> jax.Array:
    kernel = functools.partial(_digits_by_threads, repeat=repeat)
    return choose(functools.partial(_digits, repeat=repeat), kernel, table, ranks)


@_look_up.defjvp
def _(repeat: int, primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    return _look_up(*primals, repeat), _digits(tangents[0], primals[1], repeat=repeat)


def _digits(table: jax.Array, ranks: jax.Array, *, repeat: int) -> jax.Array:
    base = table.size - 1
    valid = is_rank(ranks, base**repeat)

    def last_digit(rest: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        rest, digit = divide(rest, base)
        return rest, jnp.where(valid, digit.astype(jnp.int32), base)

    digits = lax.scan(
        last_digit, ranks.astype(rank_dtype(base**repeat)), length=repeat, reverse=True
    )[1]
    return table[digits.T]


def _digits_by_threads(
    threads: Threads, table: jax.Array, ranks: jax.Array, *, repeat: int
) -> jax.Array:
    base = table.size - 1
    if table.dtype.kind in "bc":  # kernels hold neither booleans nor complex numbers
        return table[
            _digits_by_threads(threads, jnp.arange(base + 1, dtype=jnp.int32), ranks, repeat=repeat)
        ]

    def unrank_product(i: jax.Array, table: Ref, ranks: Ref, item: Ref) -> None:
        rank = ranks[i]
        valid = is_rank(rank, base**repeat)

        def last_digit(step: jax.Array, rest: jax.Array) -> jax.Array:
            rest, digit = divide(rest, base)
            item[repeat - 1 - step] = table[jnp.where(valid, digit.astype(jnp.int32), base)]
            return rest

        loop(repeat, last_digit, rank.astype(rank_dtype(base**repeat)))

    return threads.for_each_row(ranks.size, unrank_product, [table, ranks], repeat, table.dtype)
