"""Reduction of the diagonal blocks of a basis's triangular form, by a team for each.

A block's *table* has its rows in the coordinates of an orthonormal frame, and then its transform.
In a *round*, every (depth + 1)th row looks at the `depth` rows before it, its *window*, and jumps
to the first place whose Gram-Schmidt vector it would shorten enough. Windows do not overlap, so all
jump at once. The next round's windows lie one row further on. For a depth of 1, that is LLL's swap.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Arithmetic, Ref, Team, Threads, choose_threads, divide, loop, when
from jaxalg._bits import ceil_div
from jaxalg._types import Carry, Integer
from jaxalg.lattice._exact import LARGEST, flushed, nearest_integer, times

WIDTH = 64  # rows of a block
MEMBERS = 1024
ROUNDS, MOST_SWEEPS = 16, 16  # before each sweep of size reduction, and of those in a pass


def block_of(row: Integer, n: int, shift: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The start and stop of a row's block. Every other pass shifts them by half a block."""
    start = divide(row + shift, WIDTH)[0] * WIDTH - shift
    return jnp.maximum(start, 0), jnp.minimum(start + WIDTH, n)


class _Memory(NamedTuple):
    table: Ref  # [width, 2 width + 1]
    multiples: Ref  # [width]: of each row, which the one that jumps over it loses
    cosines: Ref  # [width]: of the turns of columns j and j + 1 that keep the table triangular
    sines: Ref
    places: Ref  # int32[width]: where a window's last row goes
    is_spent: Ref  # int32[1]: whether the transform has reached its limit


def reduce_blocks(
    lower: jax.Array, shift: jax.Array, depth: jax.Array, delta: jax.Array, limit: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The transform, which is undefined outside the blocks, and whether any row has moved.

    A block stops once its transform has an entry over the `limit`, which those of `lower` must stay
    far below. An entry that reaches 2**52 is not finite.
    """
    n, width = len(lower), min(len(lower), WIDTH)
    blocks = ceil_div(n + WIDTH // 2, WIDTH) if n > WIDTH else 1

    def kernel(threads: Threads, *inputs: jax.Array) -> Any:
        def lattice_blocks(block: jax.Array, team: Team, lower: Ref, *refs: Ref) -> None:
            settings, reals, transform, moved, *memory = refs
            start, stop = block_of(block * WIDTH, n, settings[0])
            rows = jnp.maximum(stop - start, 0)
            work = _Block(
                team, threads.arithmetic, _Memory(*memory), rows, settings[1], reals[0], reals[1]
            )
            work.read(lower, start)
            moved[block] = work.reduce()
            work.write(transform, start)

        def shapes(dtype: Any, *sizes: tuple[int, ...]) -> list[jax.ShapeDtypeStruct]:
            return [jax.ShapeDtypeStruct(x, dtype) for x in sizes]

        outputs = shapes(float, (n, n)) + shapes(jnp.int32, (blocks,))
        memory = shapes(float, (width, 2 * width + 1), *[(width,)] * 3) + shapes(
            jnp.int32, (width,), (1,)
        )
        members = min(width * width // 4, MEMBERS)
        return tuple(
            threads.for_each_team(blocks, lattice_blocks, inputs, outputs, members, memory)
        )

    transform, moved = choose_threads(
        kernel, lower, jnp.stack([shift, depth]), jnp.stack([delta, limit])
    )
    return transform, moved.any()


def _less(row: jax.Array, multiple: jax.Array, other: jax.Array) -> jax.Array:
    """Integers stay exact, or else turn infinite for good."""
    rest = flushed(row - times(multiple, other))
    return jnp.where(jnp.abs(rest) < LARGEST, rest, jnp.inf)


@dataclasses.dataclass
class _Block:
    team: Team
    arithmetic: Arithmetic
    memory: _Memory
    rows: jax.Array
    depth: jax.Array
    delta: jax.Array
    limit: jax.Array

    def __post_init__(self) -> None:
        self.table, self.width = self.memory.table, self.memory.table.shape[0]

    def read(self, lower: Ref, start: jax.Array) -> None:
        def copy(place: jax.Array) -> None:
            i, j = divide(place, 2 * self.width + 1)
            entry = lower[tuple(jnp.minimum(start + x, lower.shape[0] - 1) for x in (i, j))]
            unit = jnp.where(j == self.width + i, jnp.float64(1), 0.0)
            self.table[i, j] = jnp.where((j <= i) & (i < self.rows), entry, unit)

        self.memory.is_spent[0] = jnp.int32(0)
        self.team.share(self.table.size, copy)

    def write(self, transform: Ref, start: jax.Array) -> None:
        def copy(place: jax.Array) -> None:
            i, j = divide(place, self.rows)
            transform[start + i, start + j] = self.table[i, self.width + j]

        self.team.share(self.rows * self.rows, copy)

    def reduce(self) -> jax.Array:
        """Gives 1 if a row has moved, and else 0."""

        def goes_on(state: Carry) -> jax.Array:
            turn, idle, is_spent = state
            return (turn < ROUNDS * MOST_SWEEPS) & (idle <= self.depth) & (is_spent == 0)

        def one_round(state: Carry) -> Carry:
            turn, idle, _ = state
            has_moved = self._jump(divide(turn, self.depth + 1)[1])
            return turn + 1, jnp.where(has_moved, 0, idle + 1), self.memory.is_spent[0]

        def rounds_and_sweep(state: Carry) -> Carry:
            end = state[0] + ROUNDS
            state = lax.while_loop(
                lambda state: goes_on(state) & (state[0] < end), one_round, state
            )
            when(state[1] < state[0], self._size_reduce)
            return state

        turn, idle, _ = lax.while_loop(goes_on, rounds_and_sweep, (jnp.int32(0),) * 3)
        return (idle < turn).astype(jnp.int32)

    def _jump(self, offset: jax.Array) -> jax.Array:
        """One round. Says whether a row has moved."""
        team, span, places = self.team, self.depth + 1, self.memory.places
        windows = divide(jnp.maximum(self.rows - 1 - offset + self.depth, 0), span)[0]

        def last_of(window: jax.Array) -> jax.Array:
            return 1 + offset + window * span

        def stays(window: jax.Array) -> jax.Array:
            places[last_of(window)] = place = self._plan(last_of(window))
            return place >= last_of(window)

        def move(step: Any, count: Integer) -> None:
            def if_wanted(window: jax.Array, entries: Any) -> None:
                k = last_of(window)
                when(places[k] < k, lambda: step(k, places[k], entries))

            team.share_rows(windows, count, if_wanted)

        def move_all() -> None:
            move(self._move_row, 2 * self.width)
            move(self._turn_columns, self.width)

        has_moved = ~team.all(windows, stays)
        when(has_moved, move_all)
        return has_moved

    def _reach(self, k: jax.Array) -> jax.Array:
        """How many rows there are in the window before row k."""
        return jnp.minimum(k, self.depth)

    def _plan(self, k: jax.Array) -> jax.Array:
        """Where row k belongs, once it is size-reduced against its window."""
        table, (_, multiples, cosines, sines, *_) = self.table, self.memory

        def one_place(step: jax.Array, state: Carry) -> Carry:
            def subtract(back: jax.Array, entry: jax.Array) -> jax.Array:
                return entry - times(multiples[k - 1 - back], table[k - 1 - back, j])

            (length, place), j = state, k - 1 - step
            entry, pivot = loop(step, subtract, table[k, j]), table[j, j]
            multiples[j] = multiple = nearest_integer(flushed(entry / pivot))
            entry -= times(multiple, pivot)
            weight = times(entry, entry) + times(length, length)
            longer = self.arithmetic.sqrt(weight)
            cosines[j], sines[j] = flushed(entry / longer), flushed(length / longer)
            return longer, jnp.where(weight < times(self.delta, times(pivot, pivot)), j, place)

        return loop(self._reach(k), one_place, (table[k, k], k))[1]

    def _move_row(self, k: jax.Array, place: jax.Array, columns: Any) -> None:
        table = self.table

        def subtract(back: jax.Array, row: jax.Array) -> jax.Array:
            j = k - 1 - back
            return _less(row, self.memory.multiples[j], table[j, columns])

        def make_room(back: jax.Array, _: None) -> None:
            self.team.put((table, (k - back, columns), table[k - back - 1, columns]))

        def stop() -> None:
            self.memory.is_spent[0] = jnp.int32(1)

        row = loop(self._reach(k), subtract, table[k, columns])
        loop(k - place, make_room, None)
        table[place, columns] = row
        is_large = jnp.abs(row) > self.limit
        when(is_large.any() if is_large.ndim else is_large, stop)

    def _turn_columns(self, k: jax.Array, place: jax.Array, rows: Any) -> None:
        """What rounding leaves above the diagonal stays there, and does no harm."""
        table = self.table

        def turn(back: jax.Array, second: jax.Array) -> jax.Array:
            j = k - 1 - back
            first, cosine, sine = table[rows, j], self.memory.cosines[j], self.memory.sines[j]
            turned = (
                times(cosine, first) + times(sine, second),
                times(sine, first) - times(cosine, second),
            )
            first, second = self.team.kept(tuple(map(flushed, turned)))
            table[rows, j + 1] = second
            return first

        table[rows, place] = loop(k - place, turn, table[rows, k])

    def _size_reduce(self) -> None:
        table, multiples = self.table, self.memory.multiples

        def one_column(below: jax.Array, _: None) -> None:
            def find(i: jax.Array) -> None:
                multiples[j + 1 + i] = nearest_integer(flushed(table[j + 1 + i, j] / table[j, j]))

            def subtract(i: jax.Array, columns: Any) -> None:
                def once() -> None:
                    rest = _less(table[k, columns], multiples[k], table[j, columns])
                    self.team.put((table, (k, columns), rest))

                k = j + 1 + i
                when(multiples[k] != 0, once)

            j = self.rows - 2 - below
            self.team.share(below + 1, find)
            self.team.share_rows(below + 1, 2 * self.width, subtract)

        loop(self.rows - 1, one_column, None)
