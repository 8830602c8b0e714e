"""Tiles of float64 matrices, eight columns wide, for bodies that treat all rows alike.

The class here has one row, and a tile is its eight entries. Its subclass in `cuda` gives a
warp 32 rows, and spreads their tiles over the lanes as tensor cores want them. Either way a thread
holds eight numbers, so arithmetic on entries reads the same.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from jaxalg._backend.launch.scalars import Int, Ref
from jaxalg._backend.launch.thread import Thread
from jaxalg._bits import pad_to

Tile: TypeAlias = list[jax.Array]

SIDE = 8


def as_factors(matrix: jax.Array, height: int, width: int) -> jax.Array:
    """The right side of products, padded to so many squares. Each is stored column by column."""
    squares = pad_to(matrix, height * SIDE, width * SIDE).reshape(height, SIDE, width, SIDE)
    return squares.transpose(0, 2, 3, 1).reshape(height, width, SIDE * SIDE)


class Tiles:
    """The rows that this thread works on, of which `row` is its own."""

    def __init__(self, thread: Thread, row: jax.Array) -> None:
        self.thread, self.row = thread, row

    def load(self, ref: Ref, tile: Int, once: bool = False) -> Tile:
        """As float64, with zeros past the last column. A matrix of one row stands for all.

        What the body touches only `once` leaves the caches to the rest.
        """
        (height, width), first = ref.shape, tile * SIDE
        row = jnp.minimum(self.row, height - 1)
        entries = [ref[row, jnp.minimum(first + k, width - 1)] for k in range(SIDE)]
        return [jnp.where(first + k < width, jnp.float64(x), 0.0) for k, x in enumerate(entries)]

    def store(self, ref: Ref, tile: Int, values: Tile, once: bool = False) -> None:
        """The converse of `load`."""
        for k, x in enumerate(values):
            index = self.row, jnp.minimum(tile * SIDE + k, ref.shape[1] - 1)
            ref[index] = jnp.where(tile * SIDE + k < ref.shape[1], x.astype(ref.dtype), ref[index])

    def add_product(self, total: Tile, a: Tile, factors: Ref, square: Sequence[Any]) -> Tile:
        """total + a @ factors[square], in no set order."""
        columns = (self.thread.load(factors, (*square, SIDE * j), SIDE) for j in range(SIDE))
        dot = self.thread.arithmetic.dot
        return [dot(a, column, x) for column, x in zip(columns, total, strict=True)]

    def to_row(self, tile: Tile) -> Tile:
        """The entries of this thread's own row."""
        return tile

    def from_row(self, entries: Tile) -> Tile:
        """The converse of `to_row`."""
        return entries

    def any(self, condition: jax.Array) -> jax.Array:
        """Whether it holds for one of the rows."""
        return condition
