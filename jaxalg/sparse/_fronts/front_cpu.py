"""A front on a CPU, which takes its rows in vectors, and each region as one block."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Warp, eager, loop, stride, when
from jaxalg._types import Integer
from jaxalg.sparse._fronts.front import Factors, Front, Matrix, Move, Operand, Row, Tile, Vector
from jaxalg.sparse._fronts.regions import Block
from jaxalg.sparse._scalars import Scalar
from jaxalg.sparse._scalars.arithmetic import product, select, zero
from jaxalg.sparse._symbolic.schedule import SLAB, Extent, Tables

T = TypeVar("T")

UNROLL = 4
TILE_WIDTH = 8


class RowVector(Row):
    """A vector of rows. Those from `stop` on are read, but left as they are."""

    def __init__(self, slot: jax.Array, stop: jax.Array, size: int) -> None:
        self.slot, self.stop, self.size = slot, stop, size

    def read(self, ref: Ref, origin: Integer) -> Scalar:
        return ref[jax.ds(origin + self.slot, self.size)]

    def write(self, ref: Ref, origin: Integer, x: Scalar, first: Integer = None) -> None:
        lanes = jnp.arange(self.size, dtype=jnp.int32)
        is_own = lanes < self.stop - self.slot
        is_own = is_own if first is None else is_own & (lanes >= first - self.slot)
        x = select(is_own, x, self.read(ref, origin))
        # Fused with the write, this choice would slow a whole factorization under JAX 0.12.
        ref[jax.ds(origin + self.slot, self.size)] = lax.optimization_barrier(x)

    def zeros(self, ref: Ref) -> Scalar:
        return full((self.size,), zero(ref))


def _vector(start: Integer, stop: Integer, size: int, f: Callable[[jax.Array], Any]) -> Scalar:
    """Of f on a range, and then zeros."""

    like = jax.eval_shape(lambda: f(jnp.int32(start)))
    zeros = jax.tree.map(lambda x: jnp.zeros((size, *x.shape), x.dtype), like)
    return stride(start, stop, 1, lambda i, vector: with_entry(vector, i - start, f(i)), zeros)


def with_entry(vector: Scalar, place: jax.Array, x: Scalar) -> Scalar:
    def put(vector: jax.Array, x: jax.Array) -> jax.Array:
        return lax.dynamic_update_index_in_dim(vector, x, jnp.uint32(place), 0)

    return jax.tree.map(put, vector, x)


def _stacked(numbers: Sequence[Any]) -> Scalar:
    return jax.tree.map(lambda *parts: jnp.stack(parts), *numbers)


def full(shape: tuple[int, ...], x: Scalar) -> Scalar:
    return jax.tree.map(functools.partial(jnp.full, shape), x)


class VectorTile(Tile):
    """Its totals start at zero, and are added to the entries in the end."""

    def __init__(self, front: Front, rows: RowVector, columns: RowVector) -> None:
        self.front, self.rows, self.columns = front, rows, columns

    def start(self, ref: Ref) -> Scalar:
        return full((self.columns.size, self.rows.size), zero(ref))

    def less_products(
        self, totals: T, start: Integer, stop: Integer, left: Operand, right: Operand
    ) -> T:
        def factors(k: jax.Array) -> Scalar:
            return right(self.columns, k)[:, None], left(self.rows, k)[None]

        return self.front.less(totals, start, stop, factors)

    def less_gathered(
        self, totals: T, start: Integer, stop: Integer, left: Matrix, right: Matrix
    ) -> T:
        def subtract(k: jax.Array, totals: Scalar) -> Scalar:
            x = _vector(rows.slot, bottom, rows.size, lambda i: left(i, k))
            y = _stacked([right(jnp.minimum(columns.slot + j, last), k) for j in range(TILE_WIDTH)])
            x, y = lax.optimization_barrier((x, y))  # or each product reads them anew
            return totals - y[:, None] * x[None]

        rows, columns = self.rows, self.columns
        bottom, last = jnp.minimum(rows.slot + rows.size, rows.stop), columns.stop - 1
        return stride(start, stop, 1, subtract, totals)

    def finish(self, ref: Ref, totals: Scalar) -> None:
        def add(j: jax.Array, _: None) -> None:
            origin, x = self.front.tables.origin[j], totals[jnp.uint32(j - left)]
            self.rows.write(ref, origin, self.rows.read(ref, origin) + x, j)

        left = self.columns.slot
        stride(left, jnp.minimum(left + TILE_WIDTH, self.columns.stop), 1, add, None)


class VectorFront(Front):
    size = SLAB  # of a vector

    @classmethod
    def at(cls, tables: Tables, number: jax.Array) -> "VectorFront":
        # As one row: JAX 0.12 interprets a loop that has unrelated reads of large arrays.
        return cls(Warp(), tables, Extent(*lax.optimization_barrier(tables.extents[number])))

    def other(self, number: jax.Array) -> Front:
        return self.at(self.tables, number)

    def apart(self, body: Callable[[], None]) -> None:
        """As a loop of one turn. JAX 0.12 interprets a long loop with unrelated large accesses."""
        when(lax.optimization_barrier(jnp.bool_(True)), body)

    def read_all(self, read: Vector, places: Sequence[Any]) -> list[Scalar]:
        spare = jnp.stack([*places, places[0]])  # or XLA would take a lone read out of the loop
        own, count = lax.optimization_barrier((spare, jnp.int32(len(places))))
        vector = _vector(0, count, len(places), lambda k: read(own[jnp.uint32(k)]))
        return [jax.tree.map(operator.itemgetter(k), vector) for k in range(len(places))]

    def change(self, ref: Ref, places: Sequence[Any], f: Callable[..., Sequence[Any]]) -> None:
        """One write in each turn of a loop, or XLA would copy the array."""

        def write(k: jax.Array, _: None) -> None:
            ref[own[jnp.uint32(k)]] = results[jnp.uint32(k)]

        stacked = _stacked(f(*self.read_all(ref.__getitem__, places)))
        own, results, count = lax.optimization_barrier(
            (jnp.stack(places), stacked, jnp.int32(len(places)))
        )
        loop(count, write, None)

    def less(self, total: T, start: Integer, stop: Integer, factors: Factors) -> T:
        def subtract(count: int, first: jax.Array, total: Scalar) -> Scalar:
            for k in range(count):
                total -= product(factors(first + k))
            return total

        if eager.for_rare_calls.value:
            return stride(start, stop, 1, functools.partial(subtract, 1), total)
        rest = stop - ((stop - start) & (UNROLL - 1))  # less the turns that fill no group
        total = stride(start, rest, UNROLL, functools.partial(subtract, UNROLL), total)
        return stride(rest, stop, 1, functools.partial(subtract, 1), total)

    def parallel_rows(self, start: Integer, stop: Integer, body: Callable[[Any], None]) -> None:
        stride(start, stop, self.size, lambda slot, _: body(RowVector(slot, stop, self.size)), None)

    def parallel_tiles(self, block: Block, body: Callable[[Tile], None]) -> None:
        def one_slab(rows: RowVector) -> None:
            def one_tile(left: jax.Array, _: None) -> None:
                body(VectorTile(self, rows, RowVector(left, block.right, TILE_WIDTH)))

            right = jnp.minimum(block.right, rows.slot + self.size)
            stride(block.left, right, TILE_WIDTH, one_tile, None)

        self.parallel_rows(block.top, block.bottom, one_slab)

    def fill(self, block: Block, ref: Ref, x: Scalar) -> None:
        """The block is all of an update, which lies in one piece."""
        left, last = jnp.minimum(block.left, self.end - 1), self.end - 1
        start, stop = (self.tables.origin[j] + j for j in (left, last))
        stop = jnp.where(block.left < block.right, stop + 1, start)
        self.parallel_rows(start, stop, lambda row: row.write(ref, 0, x))

    def with_children(self, block: Block, ref: Ref, move: Move) -> None:
        tables = self.tables

        def write(place: Integer, childs_place: Integer) -> None:
            place, x = move(place, childs_place)
            ref[place] = x

        def one_column(k: jax.Array, _: None) -> None:
            source = tables.sources[k]
            origin, own = tables.origin[tables.above[source]], tables.origin[source]
            end = tables.extent_of(tables.front[source]).end
            rest = self._pair_runs(source, end, origin, own, write)
            self.parallel_for(rest, end, lambda i: write(origin + tables.above[i], own + i))

        stride(tables.source_ptr[block.left], tables.source_ptr[block.right], 1, one_column, None)

    def _pair_runs(
        self, start: Integer, stop: Integer, origin: Integer, own: Integer, body: Any
    ) -> jax.Array:
        """Rows that are neighbours in the parent too go in vectors. This gives the first left."""
        above, size = self.tables.above, self.size

        def is_run(i: jax.Array) -> jax.Array:
            return (i + size <= stop) & (above[i + size - 1] - above[i] == size - 1)

        def as_vector(i: jax.Array) -> jax.Array:
            body(jax.ds(origin + above[i], size), jax.ds(own + i, size))
            return i + size

        return lax.while_loop(is_run, as_vector, start)


class ShortFront(VectorFront):
    """One of at most `TALLEST` rows, on which long vectors would be mostly idle."""

    TALLEST, size = 24, 8

    def _pair_runs(self, start: Integer, *_: object) -> jax.Array:
        return start
