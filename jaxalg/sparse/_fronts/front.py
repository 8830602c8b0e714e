"""A front, as the steps of a sweep see it. Each lane of a warp takes a row.

Subclasses do the same faster: with a CPU's vectors, or with a GPU's registers and tensor cores.
"""

from collections.abc import Callable, Sequence
from operator import setitem
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Warp, loop, stride
from jaxalg._types import Carry, Integer
from jaxalg.sparse._fronts.regions import Block
from jaxalg.sparse._maps.search import bisect
from jaxalg.sparse._scalars import Scalar
from jaxalg.sparse._scalars.arithmetic import product, real, reciprocal, select, zero
from jaxalg.sparse._symbolic.schedule import Extent, Tables
from jaxalg.sparse._symbolic.supernodes import WIDEST

T = TypeVar("T")
Vector = Callable[[jax.Array], Any]
Matrix = Callable[[jax.Array, jax.Array], Any]
Operand = Callable[["Row", jax.Array], Any]
Factors = Callable[[jax.Array], Sequence[Any]]
Move = Callable[[Any, Any], tuple[Any, Any]]
Side = Callable[[jax.Array], Callable[[], Any]]  # reads the tables, and after `wait` the numbers
Turns = Callable[[Callable[[Any, Any], Any], Any], Any]  # folds a body over a front's rotations

UNROLL = 16  # of reads that wait for memory together
MOVES = 8  # the same, for entries of a child


class Guard(NamedTuple):
    """What the factorization of a square asks at each column, if it is to pivot."""

    is_unstable: Callable[[Any, Any], jax.Array]  # for the diagonal entry and one under it
    pivot: Callable[[Any], Any]  # for the diagonal entry


class Row:
    """The row that a lane works on. Columns are given by their origins."""

    def __init__(self, slot: jax.Array) -> None:
        self.slot = slot

    def read(self, ref: Ref, origin: Integer) -> Scalar:
        return ref[origin + self.slot]

    def write(self, ref: Ref, origin: Integer, x: Scalar) -> None:
        ref[origin + self.slot] = x

    def zeros(self, ref: Ref) -> Scalar:
        return zero(ref)


class Tile:
    """Entries that stay in registers, as `totals`, while products are taken from them."""

    def __init__(self, front: "Front", block: Block) -> None:
        self.front, self.block = front, block

    def start(self, ref: Ref) -> Scalar:
        return ref[self.front.tables.origin[self.block.left] + self.block.top]

    def less_products(
        self, totals: T, start: Integer, stop: Integer, left: Operand, right: Operand
    ) -> T:
        """Entry (i, j) loses `left(row i, k) * right(row j, k)`, for each k of the range."""
        i, j = Row(self.block.top), Row(self.block.left)
        return stride(start, stop, 1, lambda k, x: x - left(i, k) * right(j, k), totals)

    def less_gathered(
        self, totals: T, start: Integer, stop: Integer, left: Matrix, right: Matrix
    ) -> T:
        """The same for factors that lie in no one column, and so take slots."""
        operands = (lambda row, k, f=f: f(row.slot, k) for f in (left, right))
        return self.less_products(totals, start, stop, *operands)

    def finish(self, ref: Ref, totals: Scalar) -> None:
        ref[self.front.tables.origin[self.block.left] + self.block.top] = totals


class Front:
    """A front, and the warp that works on it.

    Lanes write only inside `parallel_for`, and wait for each other before and after. So a step
    whose parallel loops have independent turns does on a warp what it does on one lane.
    `wait` returns once the tasks that this one depends on are done.
    """

    def __init__(
        self, warp: Warp, tables: Tables, extent: Extent, wait: Callable[[], None] = lambda: None
    ) -> None:
        self.warp, self.tables, self.extent, self.wait = warp, tables, extent, wait
        self.first, self.border, self.end = extent.first, extent.border, extent.end

    def column(self, slot: jax.Array) -> jax.Array:
        """The origin of a column of the panel."""
        return self.extent.origin + (slot - self.first) * (self.end - self.first)

    def other(self, number: jax.Array) -> "Front":
        return Front(self.warp, self.tables, self.tables.extent_of(number))

    def apart(self, body: Callable[[], None]) -> None:
        """Run it as one operation of the loop around it."""
        body()

    def read_all(self, read: Vector, places: Sequence[Any]) -> list[Scalar]:
        """The same, for `read` at each place."""
        return [read(place) for place in places]

    def change(self, ref: Ref, places: Sequence[Any], f: Callable[..., Sequence[Any]]) -> None:
        """Replace the entries at some places with `f` of them all."""
        for place, x in zip(places, f(*self.read_all(ref.__getitem__, places)), strict=True):
            ref[place] = x

    def change_once(self, ref: Ref, places: Sequence[Any], f: Callable[..., Sequence[Any]]) -> None:
        """`change`, by one lane for all."""
        self.parallel_for(self.first, self.first + 1, lambda _: self.change(ref, places, f))

    def less(self, total: T, start: Integer, stop: Integer, factors: Factors) -> T:
        """The total, less the product of `factors(k)` for each k of a range."""

        def several(first: jax.Array, total: Scalar) -> Scalar:
            terms = [factors(jnp.minimum(first + k, stop - 1)) for k in range(UNROLL)]
            for k, term in enumerate(terms):
                total = select(first + k < stop, total - product(term), total)
            return total

        return stride(start, stop, UNROLL, several, total)

    def forwards(self, body: Callable[[jax.Array], None]) -> None:
        """Loop over the columns of the panel."""
        stride(self.first, self.border, 1, lambda j, _: body(j), None)

    def backwards(self, body: Callable[[jax.Array], None]) -> None:
        loop(self.border - self.first, lambda k, _: body(self.border - 1 - k), None)

    def parallel_for(
        self, start: Integer, stop: Integer, body: Callable[[jax.Array], None]
    ) -> None:
        self.warp.sync()
        stride(start + self.warp.lane, stop, self.warp.lanes, lambda i, _: body(i), None)
        self.warp.sync()

    def largest(self, start: Integer, stop: Integer, size: Vector) -> jax.Array:
        """The slot of about the largest size, among some of the square."""

        def compare(i: jax.Array, most: jax.Array) -> jax.Array:
            bits = lax.bitcast_convert_type(size(i).astype(jnp.float32), jnp.int32)
            return jnp.maximum(most, bits & -WIDEST | i - start)

        own = stride(start + self.warp.lane, stop, self.warp.lanes, compare, jnp.int32(0))
        return start + (self.warp.reduce("max", own) & WIDEST - 1)

    def parallel_rows(self, start: Integer, stop: Integer, body: Callable[[Row], None]) -> None:
        self.parallel_for(start, stop, lambda slot: body(Row(slot)))

    def parallel_tiles(self, block: Block, body: Callable[[Tile], None]) -> None:
        def one_row(i: jax.Array) -> None:
            def one_entry(j: jax.Array, _: None) -> None:
                body(Tile(self, Block(i, i + 1, j, j + 1)))

            stride(block.left, jnp.minimum(block.right, i + 1), 1, one_entry, None)

        self.parallel_for(block.top, block.bottom, one_row)

    def fill(self, block: Block, ref: Ref, x: Scalar) -> None:
        def one_row(i: jax.Array) -> None:
            def write(j: jax.Array, _: None) -> None:
                ref[self.tables.origin[j] + i] = x

            stride(block.left, jnp.minimum(block.right, i + 1), 1, write, None)

        self.parallel_for(block.top, block.bottom, one_row)

    def with_children(self, block: Block, ref: Ref, move: Move) -> None:
        """For each child's entries in turn, `move(place, child's place)` says what to write."""
        tables = self.tables

        def one_child(i: jax.Array, source: jax.Array) -> None:
            def is_inside(t: jax.Array) -> jax.Array:
                return (t <= source) & (tables.above[jnp.minimum(t, source)] < block.right)

            def move_several(first: jax.Array) -> jax.Array:
                # Past the end, a turn repeats the first, which is harmless since all read first.
                turns = (select(is_inside(first + k), first + k, first) for k in range(MOVES))
                places = [(tables.origin[tables.above[t]], tables.origin[t]) for t in turns]
                for place, x in [move(own + i, childs + source) for own, childs in places]:
                    ref[place] = x
                return first + MOVES

            border = tables.extent_of(tables.front[source]).border
            latest = jnp.minimum(source, border + (block.left - self.first))
            lax.while_loop(
                is_inside, move_several, bisect(tables.above, block.left, border, latest)
            )

        def one_row(i: jax.Array) -> None:
            start, stop = tables.source_ptr[i], tables.source_ptr[i + 1]
            stride(start, stop, 1, lambda k, _: one_child(i, tables.sources[k]), None)

        self.parallel_for(block.top, block.bottom, one_row)

    def factor_square(self, storage: Ref, start: jax.Array, guard: Guard | None) -> jax.Array:
        """From a column on, up to the unstable one that it gives. The rest is left up to date."""

        def reduce(j: jax.Array, stop: jax.Array) -> None:
            self.parallel_rows(
                j, self.border, lambda row: self._reduce(row, j, start, stop, storage, False)
            )

        def divide(j: jax.Array, stop: jax.Array) -> None:
            def one_row(row: Row) -> None:
                row.write(storage, own, row.read(storage, own) * reciprocal(pivot))

            own = self.column(j)
            pivot = real(storage[own + j])
            self.parallel_rows(j + 1, stop, one_row)

        def factor_column(j: jax.Array, _: None) -> None:
            reduce(j, j)
            divide(j, self.border)

        if guard is None:
            stride(start, self.border, 1, factor_column, None)
            return self.border

        def try_column(state: Carry) -> Carry:
            def is_stable(k: jax.Array) -> jax.Array:
                return ~guard.is_unstable(storage[own + j], storage[own + j + 1 + k])

            def settle(j: jax.Array) -> None:
                self.change(storage, [own + j], lambda x: [guard.pivot(x)])

            j, own = state[0], self.column(state[0])
            reduce(j, j)
            goes_on = self.warp.all(self.border - j - 1, is_stable)
            self.parallel_for(j, after := jnp.where(goes_on, j + 1, j), settle)
            divide(j, jnp.where(goes_on, self.border, j))
            return after, jnp.where(goes_on, self.border, j)

        stop, _ = lax.while_loop(
            lambda state: state[0] < state[1], try_column, (start, self.border)
        )
        stride(stop + 1, self.border, 1, lambda j, _: reduce(j, stop), None)
        return stop

    def factor_rows(self, top: jax.Array, bottom: jax.Array, storage: Ref) -> None:
        """Those of the panel, under its factored square."""

        def factor_row(row: Row) -> None:
            self.forwards(lambda j: self._reduce(row, j, self.first, j, storage, True))

        self.parallel_rows(top, bottom, factor_row)

    def _reduce(
        self, row: Row, j: Integer, start: Integer, stop: Integer, storage: Ref, divide: bool
    ) -> None:
        """Take from an entry of the panel what a range of earlier columns account for."""

        def factors(k: jax.Array) -> Scalar:
            own = self.column(k)
            return storage[own + j].conj(), real(storage[own + k]), row.read(storage, own)

        def finish() -> None:
            x = row.read(storage, origin) + total
            row.write(storage, origin, x * reciprocal(real(storage[origin + j])) if divide else x)

        origin, total = self.column(j), self.less(row.zeros(storage), start, stop, factors)
        if len(jax.tree.leaves(total)) > 1:
            self.apart(finish)
        else:
            finish()

    def multiply(self, block: Block, x: Ref, side: Side, entry: Matrix, place: Vector) -> None:
        """Set `x[i]` to its side, less the sum of `entry(i, j) * x[place(j)]`, over a block."""

        def one_row(i: jax.Array) -> None:
            x[i] = self.less(
                side(i)(), block.left, block.right, lambda j: (entry(i, j), x[place(j)])
            )

        self.wait()
        self.parallel_for(block.top, block.bottom, one_row)

    def substitute(self, x: Ref, side: Side, entry: Matrix, turns: Turns, upper: bool) -> None:
        """Solve with a triangle over the square, whose diagonal is all ones.

        The rotations come before a lower triangle, and after an upper one.
        """

        def eliminate(j: jax.Array) -> None:
            def subtract(i: jax.Array) -> None:
                x[i] -= entry(i, j) * known

            known = x[j]
            self.parallel_for(self.first if upper else j + 1, j if upper else self.border, subtract)

        def rotate(turn: Any, _: None) -> None:
            self.change_once(x, [turn.x, turn.y], turn.of)

        self.wait()
        self.parallel_for(self.first, self.border, lambda i: setitem(x, i, side(i)()))
        if upper:
            self.backwards(eliminate)
        turns(rotate, None)
        if not upper:
            self.forwards(eliminate)
