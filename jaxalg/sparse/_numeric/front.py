"""A front, as a sweep's steps see it: a GPU's lanes take a row each, and a CPU takes vectors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Warp, loop, stride, when
from jaxalg.sparse._numeric.pairs import select, zero
from jaxalg.sparse._symbolic.schedule import SLAB, TILE_WIDTH, Tables

T = TypeVar("T")

UNROLL = 4


def fold(start: jax.Array, stop: jax.Array, body: Callable[[jax.Array, T], T], state: T) -> T:
    """A loop that only reads. Turns go in groups, so that their reads overlap and share a sum."""

    def several(first: jax.Array, state: T) -> T:
        for k in range(UNROLL):
            state = body(first + k, state)
        return state

    rest = stop - ((stop - start) & (UNROLL - 1))  # less the turns that fill no group
    return stride(rest, stop, 1, body, stride(start, rest, UNROLL, several, state))


class Row:
    """The row that a lane works on. Columns are given by their origins."""

    def __init__(self, slot: jax.Array, stop: jax.Array) -> None:
        self.slot, self.stop = slot, stop

    def read(self, ref: Ref, origin: Any) -> Any:
        return ref[origin + self.slot]

    def write(self, ref: Ref, origin: Any, x: Any) -> None:
        ref[origin + self.slot] = x

    def each(self, f: Callable[[jax.Array], Any]) -> Any:
        """`f(slot)`, for entries that lie in no one column."""
        return f(self.slot)

    def empty_tile(self, ref: Ref) -> Any:
        return [zero(ref)] * TILE_WIDTH

    def add_outer(self, tile: Any, x: Any, ref: Ref, start: jax.Array) -> Any:
        """Add x times the conjugates of the entries from `start` on."""
        return self.add_products(tile, x, [ref[start + k].conj() for k in range(TILE_WIDTH)])

    def add_products(self, tile: Any, x: Any, factors: Sequence[Any]) -> Any:
        return [total + x * y for total, y in zip(tile, factors, strict=True)]

    def subtract_tile(self, ref: Ref, origins: Ref, left: Any, right: Any, tile: Any) -> None:
        """From the columns from `left` to `right`, in the lower triangle."""

        def subtract(j: jax.Array, x: Any) -> None:
            ref[origins[j] + self.slot] -= x

        for k, x in enumerate(tile):
            is_inside = (left + k < right) & (left + k <= self.slot)
            when(is_inside, functools.partial(subtract, left + k, x))


class Rows(Row):
    """A vector of rows. Those from `stop` on are read, but left as they are."""

    def __init__(self, slot: jax.Array, stop: jax.Array, size: int) -> None:
        self.slot, self.stop, self.size = slot, stop, size

    def _write(self, ref: Ref, origin: Any, x: Any, first: Any) -> None:
        slots = self.slot + jnp.arange(self.size, dtype=jnp.int32)
        is_own = (first <= slots) & (slots < self.stop)
        x = select(is_own, x, self.read(ref, origin))
        # Fused with the write, this choice would slow a whole factorization under JAX 0.12.
        ref[jax.ds(origin + self.slot, self.size)] = lax.optimization_barrier(x)

    def read(self, ref: Ref, origin: Any) -> Any:
        return ref[jax.ds(origin + self.slot, self.size)]

    def write(self, ref: Ref, origin: Any, x: Any) -> None:
        self._write(ref, origin, x, 0)

    def each(self, f: Callable[[jax.Array], Any]) -> Any:
        def fill(i: jax.Array, vector: Any) -> Any:
            def put(vector: jax.Array, x: jax.Array) -> jax.Array:
                return lax.dynamic_update_index_in_dim(vector, x, jnp.uint32(i - self.slot), 0)

            return jax.tree.map(put, vector, f(i))

        stop = jnp.minimum(self.slot + self.size, self.stop)
        return stride(self.slot + 1, stop, 1, fill, _full((self.size,), f(self.slot)))

    def empty_tile(self, ref: Ref) -> Any:
        return _full((TILE_WIDTH, self.size), zero(ref))

    def add_outer(self, tile: Any, x: Any, ref: Ref, start: jax.Array) -> Any:
        return tile + ref[jax.ds(start, TILE_WIDTH)].conj()[:, None] * x[None]

    def add_products(self, tile: Any, x: Any, factors: Sequence[Any]) -> Any:
        y = jax.tree.map(lambda *y: jnp.stack(y), *factors)
        x, y = lax.optimization_barrier((x, y))  # or each product reads them anew
        return tile + y[:, None] * x[None]

    def subtract_tile(self, ref: Ref, origins: Ref, left: Any, right: Any, tile: Any) -> None:
        def subtract(j: jax.Array, _: None) -> None:
            x = tile[jnp.uint32(j - left)]
            self._write(ref, origins[j], self.read(ref, origins[j]) - x, j)

        stop = jnp.minimum(left + TILE_WIDTH, jnp.minimum(right, self.stop))
        stride(left, stop, 1, subtract, None)


def _full(shape: tuple[int, ...], x: Any) -> Any:
    return jax.tree.map(functools.partial(jnp.full, shape), x)


class Front:
    """A front, and the warp that works on it.

    Lanes write only inside `parallel_for`, and wait for each other before and after. So a step
    whose parallel loops have independent turns does on a warp what it does on one lane.
    """

    def __init__(self, warp: Warp, tables: Tables, bounds: Sequence[Any], origin: Any) -> None:
        self.warp, self.tables, self._origin = warp, tables, origin
        self.first, self.border, self.end = bounds

    @classmethod
    def at(cls, warp: Warp, tables: Tables, slot: jax.Array) -> "Front":
        bounds = [tables.bounds[tables.front[slot], k] for k in range(3)]
        return cls(warp, tables, bounds, tables.origin[bounds[0]])

    def column(self, slot: jax.Array) -> jax.Array:
        """The origin of a column of the panel."""
        return self._origin + (slot - self.first) * (self.end - self.first)

    def parallel_for(
        self, start: jax.Array, stop: jax.Array, body: Callable[[jax.Array], None]
    ) -> None:
        self.warp.sync()
        stride(start + self.warp.lane, stop, self.warp.lanes, lambda i, _: body(i), None)
        self.warp.sync()

    def parallel_rows(self, start: jax.Array, stop: jax.Array, body: Callable[[Row], None]) -> None:
        self.parallel_for(start, stop, lambda slot: body(Row(slot, stop)))

    def sum(self, start: jax.Array, stop: jax.Array, term: Callable[..., T], zero: Any) -> T:
        own = stride(start + self.warp.lane, stop, self.warp.lanes, lambda i, x: x + term(i), zero)
        return jax.tree.map(self.warp.sum, own)

    def sources(self, slot: jax.Array, body: Callable[[jax.Array, T], T], state: T) -> T:
        """Loop over the children's slots for the same row."""
        pointers, sources = self.tables.source_ptr, self.tables.sources
        return stride(
            pointers[slot], pointers[slot + 1], 1, lambda k, x: body(sources[k], x), state
        )

    def children_entries(self, j: jax.Array, body: Callable[[Any, Any], None]) -> None:
        """Call `body(place, child's place)` on what each child in turn has of a column."""
        tables, origin = self.tables, self.tables.origin[j]

        def one_child(source: jax.Array, _: None) -> None:
            own, end = tables.origin[source], tables.bounds[tables.front[source], 2]
            self._pair_entries(source, end, origin, own, body)

        self.sources(j, one_child, None)

    def _pair_entries(self, start: Any, stop: Any, origin: Any, own: Any, body: Any) -> None:
        self.parallel_for(start, stop, lambda i: body(origin + self.tables.above[i], own + i))

    def forwards(self, body: Callable[[jax.Array], None]) -> None:
        """Loop over the columns of the panel."""
        stride(self.first, self.border, 1, lambda j, _: body(j), None)

    def backwards(self, body: Callable[[jax.Array], None]) -> None:
        loop(self.border - self.first, lambda k, _: body(self.border - 1 - k), None)

    def substitute(self, x: Ref, entry: Callable[..., Any], upper: bool) -> None:
        """Solve in place with a triangle over the top square, whose diagonal is all ones."""

        def eliminate(j: jax.Array) -> None:
            def subtract(i: jax.Array) -> None:
                x[i] -= entry(i, j) * known

            known = x[j]
            self.parallel_for(self.first if upper else j + 1, j if upper else self.border, subtract)

        (self.backwards if upper else self.forwards)(eliminate)


class LaneFront(Front):
    """For a warp with a lane for each row of the top square, which can then stay in registers."""

    def substitute(self, x: Ref, entry: Callable[..., Any], upper: bool) -> None:
        def eliminate(turn: jax.Array, own: Any) -> Any:
            j = self.first + (self.border - 1 - turn) if upper else turn
            known = self.warp.from_lane(own, j - self.first)
            return select(i < j if upper else i > j, own - entry(i, j) * known, own)

        i = jnp.minimum(self.first + self.warp.lane, self.border - 1)
        solved = fold(self.first, self.border, eliminate, x[i])
        self.parallel_for(self.first, self.border, lambda i: x.__setitem__(i, solved))


class VectorFront(Front):
    size = SLAB  # of a vector

    def parallel_rows(self, start: jax.Array, stop: jax.Array, body: Callable[[Row], None]) -> None:
        stride(start, stop, self.size, lambda slot, _: body(Rows(slot, stop, self.size)), None)

    def _pair_entries(self, start: Any, stop: Any, origin: Any, own: Any, body: Any) -> None:
        """Rows that are neighbours in the parent too, as all are in a separator, go in vectors."""
        above, size = self.tables.above, self.size

        def is_run(i: jax.Array) -> jax.Array:
            return (i + size <= stop) & (above[i + size - 1] - above[i] == size - 1)

        def as_vector(i: jax.Array) -> jax.Array:
            body(jax.ds(origin + above[i], size), jax.ds(own + i, size))
            return i + size

        super()._pair_entries(lax.while_loop(is_run, as_vector, start), stop, origin, own, body)


class ShortFront(VectorFront):
    """One of at most `TALLEST` rows, on which long vectors would be mostly idle."""

    TALLEST, size = 24, 8

    _pair_entries = Front._pair_entries

    @classmethod
    def like(cls, front: Front) -> "ShortFront":
        return cls(front.warp, front.tables, (front.first, front.border, front.end), front._origin)
