"""A small front on a CPU, where starting a loop costs more than a column's arithmetic.

So a column is one vector, and takes all its terms in one turn. Columns that are not finished count
as zeros, and the others come in the order of the general steps, so the bits are the same.
"""

import functools
import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, loop, stride
from jaxalg.sparse._fronts.front import Front
from jaxalg.sparse._fronts.front_cpu import full, with_entry
from jaxalg.sparse._fronts.rotations import needs_no_pivoting
from jaxalg.sparse._scalars import Scalar
from jaxalg.sparse._scalars.arithmetic import constant, real, reciprocal, select, zero
from jaxalg.sparse._symbolic.schedule import SLAB
from jaxalg.sparse._symbolic.supernodes import NARROW

LENGTHS = SLAB // 2, SLAB  # of vectors


def factor_if_small(front: Front, storage: Ref, may_pivot: bool) -> jax.Array:
    """Whether it has factored and updated the front. One that needs pivoting stays as it is."""
    is_narrow = (front.border - front.first <= NARROW) & (front.extent.previous < 0)
    height, is_done = front.end - front.first, jnp.bool_(False)

    def attempt(length: int, *_: object) -> jax.Array:
        return SmallFront(front, storage, length).factor(may_pivot)

    for shorter, length in itertools.pairwise((0, *LENGTHS)):
        fits = is_narrow & (shorter < height) & (height <= length)
        is_done = loop(fits, functools.partial(attempt, length), is_done)
    return is_done


class SmallFront:
    """Its rows and columns count from zero. A copy of its panel has a column in each row."""

    def __init__(self, front: Front, storage: Ref, length: int) -> None:
        self.front, self.storage, self.rows = front, storage, jnp.arange(length, dtype=jnp.int32)
        self.width, self.height = front.border - front.first, front.end - front.first
        # If XLA saw this zero, the first two products would fuse with their sum in another way.
        self.zero = lax.optimization_barrier(zero(storage))

    def factor(self, may_pivot: bool) -> jax.Array:
        def store_column(j: jax.Array, _: None) -> None:
            self._change(j, lambda _: panel[jnp.uint32(j)])

        def update_column(j: jax.Array, _: None) -> None:
            self._change(j, lambda x: x + self._terms(panel, j, slice(None)))

        panel = self._factored_panel(may_pivot)
        is_sound = needs_no_pivoting(panel[:, :NARROW], self.width) if may_pivot else True
        loop(jnp.where(is_sound, self.width, 0), store_column, None)
        stride(self.width, jnp.where(is_sound, self.height, 0), 1, update_column, None)
        return jnp.bool_(is_sound)

    def _factored_panel(self, may_pivot: bool) -> Scalar:
        def finish_column(j: jax.Array, panel: Scalar) -> Scalar:
            pivot = self.storage[self._top(j) + j] + self._terms(panel, j, jnp.uint32(j))
            pivot = constant(pivot, 1) * real(pivot) if may_pivot else pivot
            pivot, inverse = lax.optimization_barrier((pivot, reciprocal(real(pivot))))
            x = self.storage[jax.ds(self._top(j), len(self.rows))]
            x = select(self.rows == j, pivot, (x + self._terms(panel, j, slice(None))) * inverse)
            return with_entry(panel, j, lax.optimization_barrier(x))

        return loop(self.width, finish_column, full((NARROW, len(self.rows)), self.zero))

    def _terms(self, panel: Scalar, j: jax.Array, rows: jax.Array | slice) -> Scalar:
        """What the finished columns add to some rows of column j."""
        total = self.zero
        for k in range(NARROW):
            total -= panel[k, jnp.uint32(j)].conj() * real(panel[k, k]) * panel[k, rows]
        return total

    def _top(self, j: jax.Array) -> jax.Array:
        """Where a column's first row lies in the storage, or would lie."""
        return self.front.tables.origin[self.front.first + j] + self.front.first

    def _change(self, j: jax.Array, f: Callable[[Scalar], Scalar]) -> None:
        """A column, from its diagonal down."""
        place = jax.ds(self._top(j), len(self.rows))
        x, is_own = self.storage[place], jnp.uint32(self.rows - j) < jnp.uint32(self.height - j)
        self.storage[place] = lax.optimization_barrier(select(is_own, f(x), x))
