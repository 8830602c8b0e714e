"""A front on a GPU. A warp holds a block of 32 by 32 entries in its registers."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence
from operator import setitem
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, divide, stride
from jaxalg._backend.cuda import WARP, float_mma, when
from jaxalg._types import Carry, Integer
from jaxalg.sparse._fronts.front import (
    Front,
    Guard,
    Matrix,
    Operand,
    Row,
    Side,
    Tile,
    Turns,
    Vector,
)
from jaxalg.sparse._fronts.regions import Block
from jaxalg.sparse._scalars import Scalar
from jaxalg.sparse._scalars.arithmetic import real, reciprocal, select, zero

T = TypeVar("T")

QUAD = 4
SHUFFLES = 8
NARROW = 8  # columns, which are all that most fronts have


@dataclasses.dataclass(frozen=True)
class Fragment:
    """A lane's entries of a real matrix. As the parts of other numbers, they multiply those too."""

    entries: Sequence[jax.Array]

    def __add__(self, other: "Fragment") -> "Fragment":
        return Fragment([x + y for x, y in zip(self.entries, other.entries, strict=True)])

    def __sub__(self, other: "Fragment") -> "Fragment":
        return Fragment([x - y for x, y in zip(self.entries, other.entries, strict=True)])

    def __mul__(self, other: "Fragment") -> "Fragment":
        return Fragment(float_mma.times_transpose(self.entries, other.entries))


def _fragment(numbers: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *parts: Fragment(parts), *numbers)


def _numbers(fragment: Any) -> list[Scalar]:
    parts, structure = jax.tree.flatten(fragment)
    entries = zip(*(x.entries for x in parts), strict=True)
    return [jax.tree.unflatten(structure, own) for own in entries]


def _divided(x: Scalar, pivot: Scalar) -> Scalar:
    """By a reciprocal and one correction. A plain division is slow wherever a lane has a zero."""
    inverse = reciprocal(pivot)
    guess = x * inverse
    return guess + (x - guess * pivot) * inverse


class WarpTile(Tile):
    """A whole block, for the tensor cores. Rows and columns past its ends repeat the last."""

    def __init__(self, front: Front, block: Block) -> None:
        super().__init__(front, block)
        self.rows, self.terms, self.places = float_mma.layout(front.warp.lane)

    def start(self, ref: Ref) -> Scalar:
        def read(i: jax.Array, j: jax.Array) -> Scalar:
            i, j = jnp.minimum(top + i, bottom - 1), jnp.minimum(left + j, right - 1)
            return ref[self.front.tables.origin[j] + jnp.maximum(i, j)]

        top, bottom, left, right = self.block
        return [read(*place) for place in self.places]

    def less_products(
        self, totals: T, start: Integer, stop: Integer, left: Operand, right: Operand
    ) -> T:
        def subtract(first: jax.Array, totals: Scalar) -> Scalar:
            terms = [(first + k < stop, jnp.minimum(first + k, stop - 1)) for k in self.terms]
            lefts = [left(row, k) for row in rows for _, k in terms]
            rights = [
                select(is_own, right(row, k), nothing) for row in columns for is_own, k in terms
            ]
            return _numbers(_fragment(totals) - _fragment(lefts) * _fragment(rights))

        block, nothing = self.block, jax.tree.map(jnp.zeros_like, totals[0])  # type: ignore[index]
        rows = [Row(jnp.minimum(block.top + i, block.bottom - 1)) for i in self.rows]
        columns = [Row(jnp.minimum(block.left + j, block.right - 1)) for j in self.rows]
        return stride(start, stop, float_mma.TERMS, subtract, totals)

    def finish(self, ref: Ref, totals: Scalar) -> None:
        top, bottom, left, right = self.block
        origins = [
            self.front.tables.origin[jnp.minimum(left + j, right - 1)] for _, j in self.places
        ]
        for (i, j), origin, x in zip(self.places, origins, totals, strict=True):
            is_inside = (left + j < right) & (left + j <= top + i) & (top + i < bottom)
            when(is_inside)(functools.partial(setitem, ref, origin + top + i, x))


class LaneFront(Front):
    def parallel_tiles(self, block: Block, body: Callable[[Tile], None]) -> None:
        self.warp.sync()
        body(WarpTile(self, block))
        self.warp.sync()

    def factor_square(self, storage: Ref, start: jax.Array, guard: Guard | None) -> jax.Array:
        def is_stable(j: jax.Array, row: Any) -> jax.Array:
            if guard is None:
                return j < self.border
            is_unstable = guard.is_unstable(warp.from_lane(row[0], j - self.first), row[0])
            votes = (is_unstable & (j < i) & (i < self.border)).astype(jnp.int32)
            return (warp.reduce("max", votes) == 0) & (j < self.border)

        def eliminate(state: Carry) -> Carry:
            j, row, _ = state
            pivot = warp.from_lane(row[0], j - self.first)
            pivot = pivot if guard is None else guard.pivot(pivot)
            quotient = _divided(row[0], real(pivot))
            self._write(storage, i, self.border, j, select(i == j, pivot, quotient))
            row = self._moved_up(row, j, quotient, row[0])
            return j + 1, row, is_stable(j + 1, row)

        def write_back() -> None:
            for k, x in enumerate(row):
                self._write(storage, i, self.border, stop + k, x)

        warp, i = self.warp, self.first + self.warp.lane
        warp.sync()
        row = [self._read(storage, i, self.border, start + k) for k in range(WARP)]
        stop, row, _ = lax.while_loop(
            lambda state: state[2], eliminate, (start, row, is_stable(start, row))
        )
        if guard is not None:
            when(stop < self.border)(write_back)
        warp.sync()
        return stop

    def factor_rows(self, top: jax.Array, bottom: jax.Array, storage: Ref) -> None:
        def in_square(j: jax.Array) -> Scalar:
            return self._read(storage, self.first + warp.lane, self.border, j)

        def eliminate(j: jax.Array, state: Carry) -> Carry:
            (row, column), ahead = state, in_square(j + 1)
            pivot = real(warp.from_lane(column, j - self.first))
            self._write(storage, i, bottom, j, _divided(row[0], pivot))
            return self._moved_up(row, j, row[0], column), ahead

        warp, i = self.warp, top + self.warp.lane
        warp.sync()
        row = [self._read(storage, i, bottom, self.first + k) for k in range(WARP)]
        stride(self.first, self.border, 1, eliminate, (row, in_square(self.first)))
        warp.sync()

    def _read(self, storage: Ref, i: Integer, bottom: Integer, j: Integer) -> Scalar:
        return storage[self.column(jnp.minimum(j, self.border - 1)) + jnp.minimum(i, bottom - 1)]

    def _write(self, storage: Ref, i: Integer, bottom: Integer, j: Integer, x: Scalar) -> None:
        when((j <= i) & (i < bottom))(lambda: setitem(storage, self.column(j) + i, x))

    def _moved_up(self, row: list[Any], j: jax.Array, own: Scalar, column: Scalar) -> list[Scalar]:
        """A lane's row after column j, less `own` times the lanes' entries of that column.

        The next column is then in the first register, so that the loop needs no unrolling.
        """
        rest = row[1:]
        for group in (range(k, min(k + SHUFFLES, WARP - 1)) for k in range(0, WARP, SHUFFLES)):
            others = [self.warp.from_lane(column, j - self.first + 1 + k) for k in group]
            self.warp.sync()  # or each shuffle would wait for the sum before it
            for k, other in zip(group, others, strict=True):
                rest[k] -= own * other.conj()
        return [*rest, jax.tree.map(jnp.zeros_like, own)]

    def multiply(self, block: Block, x: Ref, side: Side, entry: Matrix, place: Vector) -> None:
        """A quad of lanes shares four rows, so that reads coalesce along rows and columns alike."""
        warp, (top, bottom, left, right) = self.warp, block
        quad, member = divide(lane := jnp.int32(warp.lane), QUAD)
        rows = [jnp.minimum(top + quad + k, bottom - 1) for k in range(0, WARP, WARP // QUAD)]
        columns = [jnp.minimum(left + member + k, right - 1) for k in range(0, WARP, QUAD)]
        i = top + quad + WARP // QUAD * member
        warp.sync()
        entries = [[entry(row, j) for j in columns] for row in rows]
        places, read_side = [place(j) for j in columns], side(jnp.minimum(i, bottom - 1))
        self.wait()
        factors = [x[k] for k in places]
        own = read_side()
        warp.sync()  # so that these reads all wait for memory together
        factors = [
            select(left + member + QUAD * k < right, y, zero(x)) for k, y in enumerate(factors)
        ]
        sums = [functools.reduce(operator.add, map(operator.mul, row, factors)) for row in entries]
        # Each lane trades half of its sums for a partner's, until it has the whole of one.
        for bit in 1, 2:
            pairs = zip(sums[::2], sums[1::2], strict=True)
            halves = (select(member & bit == 0, (a, b), (b, a)) for a, b in pairs)
            sums = [kept + warp.from_lane(given, lane ^ bit) for kept, given in halves]
        when(i < bottom)(lambda: setitem(x, i, own - sums[0]))
        warp.sync()

    def substitute(self, x: Ref, side: Side, entry: Matrix, turns: Turns, upper: bool) -> None:
        def rotate(turn: Any, own: Scalar) -> Scalar:
            first, second = turn.of(*(warp.from_lane(own, j - self.first) for j in turn[:2]))
            return select(i == turn.x, first, select(i == turn.y, second, own))

        def read(columns: range) -> list[Scalar]:
            return [entry(i, jnp.minimum(self.first + k, last)) for k in columns]

        def eliminate(columns: range, entries: list[Scalar], own: Scalar) -> Scalar:
            for k, entry in sorted(zip(columns, entries, strict=True), reverse=upper):
                j = self.first + k
                is_wanted = (i < j) & (j <= last) if upper else i > j
                own = select(is_wanted, own - entry * warp.from_lane(own, jnp.int32(k)), own)
            return own

        def eliminate_rest(own: Scalar) -> Scalar:
            return lax.cond(is_wide, lambda: eliminate(rest, of_rest, own), lambda: own)

        warp, last = self.warp, self.border - 1
        i, is_wide = jnp.minimum(self.first + warp.lane, last), self.first + NARROW <= last
        # The triangle has nothing in its first column, or else in its last.
        head, rest = range(upper, NARROW), range(NARROW, WARP - 1 + upper)
        warp.sync()
        of_head = read(head)
        of_rest = lax.cond(is_wide, lambda: read(rest), lambda: [zero(x)] * len(rest))
        read_side = side(i)
        self.wait()
        if upper:
            own = turns(rotate, eliminate(head, of_head, eliminate_rest(read_side())))
        else:
            own = eliminate_rest(eliminate(head, of_head, turns(rotate, read_side())))
        self.parallel_for(self.first, self.border, lambda i: setitem(x, i, own))
