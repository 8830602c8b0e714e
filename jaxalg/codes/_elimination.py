"""Elimination of a sparse matrix's columns in an order, by one team for each shot.

The matrix stays as it is. The team keeps the transform that reduces it, column by column, so a
reduced column is the sum of a few of those. After them comes the reduced syndrome.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Team, Threads, choose_threads, divide, loop, stride, when
from jaxalg._bits import WORD, ceil_div, pack_bits, pad_to, pop_highest, unit, word_of
from jaxalg._types import Array, ArrayLike, Carry, Integer, Tree
from jaxalg.codes._matrices import Columns

MAX_CHECKS, MAX_SWEEP = 2**16, 2**12
MEMBERS, SWEEPING_MEMBERS = 256, 1024


class SharedArrays(NamedTuple):
    transform: Ref  # [m + 1, words], padded to an odd width, which meets every bank
    free: Ref  # the rows that have no pivot, as words
    reduced: Ref  # [ahead, words]: the next columns in the order
    changing: Ref  # [m + 1]: the syndrome and the pivots' rows. Other columns are units
    sources: Ref  # [m]: the column whose pivot is in each row
    costs: Ref  # [m]: its cost
    others: Ref  # [sweep]: the first columns that have no pivot


def solve_in_order(
    columns: Columns,
    syndromes: jax.Array,
    order: jax.Array,
    costs: ArrayLike,
    known: Any,
    sweep: int,
) -> Any:
    """The errors and int32 flags of some shots. `known` has them where the flag is 1 already.

    In float32, no cost may be negative or subnormal, and no sum of finite ones may overflow.
    """
    (shots, m), n = syndromes.shape, columns.length
    if not (m and n):
        return known[0], (~syndromes.any(axis=1)).astype(jnp.int32)
    words, costs = ceil_div(m, WORD), costs.astype(jnp.float32)
    members = min(SWEEPING_MEMBERS if sweep else MEMBERS, m)

    def kernel(threads: Threads, inputs: Tree, known: Any) -> Any:
        ahead = max(threads.team_size(members) // words, 1)
        sizes = (m + 1, words | 1), (words,), (ahead, words), (m + 1,), (m,), (m,), (max(sweep, 1),)
        kinds = *[jnp.uint32] * 3, jnp.int32, jnp.int32, jnp.float32, jnp.int32
        memory = list(map(jax.ShapeDtypeStruct, sizes, kinds))

        def codes_osd(shot: jax.Array, team: Team, *refs: Ref) -> None:
            starts, rows, syndromes, order, costs, errors, flags, *memory = refs
            own = (jnp.minimum(shot, x.shape[0] - 1) for x in (order, costs))
            order, costs = (x.at[k] for x, k in zip((order, costs), own, strict=True))
            work = _Elimination(
                team, Columns(starts, rows), order, costs, SharedArrays(*memory), sweep
            )
            when(
                flags[shot] == 0,
                lambda: work.solve(syndromes.at[shot], errors.at[shot], flags.at[shot]),
            )

        return tuple(threads.for_each_team(shots, codes_osd, inputs, known, members, memory))

    return choose_threads(
        kernel, [*columns, pack_bits(syndromes), order, pad_to(costs, n + 1)], known
    )


@dataclasses.dataclass
class _Elimination:
    """That of one shot."""

    team: Team
    columns: Columns
    order: Ref
    costs: Ref
    memory: SharedArrays
    sweep: int

    def __post_init__(self) -> None:
        self.m, self.n = self.memory.sources.shape[0], self.order.shape[0]
        self.ahead, self.words = self.memory.reduced.shape

    def solve(self, syndrome: Ref, error: Ref, flag: Ref) -> None:
        def is_unfinished(state: Carry) -> jax.Array:
            place, rank, is_spanned = state
            return (place < self.n) & (rank < self.m if self.sweep else ~is_spanned)

        self._start(syndrome)
        start = jnp.int32(0), jnp.int32(0), self._is_spanned()
        place, rank, is_spanned = lax.while_loop(is_unfinished, self._step, start)
        when(
            self._is_spanned() if self.sweep else is_spanned,
            lambda: self._answer(place, rank, error, flag),
        )

    def _column_at(self, place: jax.Array) -> jax.Array:
        """The empty column stands for one that is out of range."""
        column = self.order[jnp.minimum(place, self.n - 1)]
        return jnp.where((place < self.n) & (column >= 0), jnp.minimum(column, self.n), self.n)

    def _reduced(self, column: jax.Array, word: jax.Array) -> jax.Array:
        starts, rows = self.columns

        def add(k: jax.Array, total: jax.Array) -> jax.Array:
            return total ^ self.memory.transform[rows[k], word]

        return stride(starts[column], starts[column + 1], 1, add, jnp.uint32(0))

    def _start(self, syndrome: Ref) -> None:
        transform, free, _, changing, *_ = self.memory

        def start_column(row: jax.Array) -> None:
            def put(word: jax.Array, _: None) -> None:
                transform[row, word] = jnp.where(word == word_of(row), unit(row), 0)

            loop(self.words, put, None)

        def start_word(word: jax.Array) -> None:
            transform[self.m, word], free[word] = syndrome[word], ~jnp.uint32(0)
            changing[0] = jnp.int32(self.m)

        self.team.share(self.m, start_column)
        self.team.share(self.words, start_word)

    def _is_spanned(self) -> jax.Array:
        transform, free, *_ = self.memory
        return self.team.all(self.words, lambda word: transform[self.m, word] & free[word] == 0)

    def _step(self, state: Carry) -> Carry:
        """Look at the next few columns, and go past the first that has a pivot, or past all."""
        (place, rank, is_spanned), memory, bits = state, self.memory, WORD * self.words

        def reduce_word(i: jax.Array, first: jax.Array) -> jax.Array:
            k, word = divide(i, self.words)
            memory.reduced[k, word] = x = self._reduced(self._column_at(place + k), word)
            x &= memory.free[word]
            return jnp.where(x == 0, first, jnp.minimum(first, WORD * i + pop_highest(x | 1)[0]))

        none = jnp.int32(self.ahead * bits)
        first = self.team.by_lanes(self.ahead * self.words, reduce_word, none)
        skipped, row = divide(self.team.reduce("min", first), bits)
        found = (skipped < self.ahead).astype(jnp.int32)
        when(found == 1, lambda: self._pivot(self._column_at(place + skipped), skipped, row, rank))
        if self.sweep:
            self._note_others(place, rank, skipped)
        return (
            place + skipped + found,
            rank + found,
            is_spanned if self.sweep else self._is_spanned(),
        )

    def _note_others(self, place: jax.Array, rank: jax.Array, count: Integer) -> None:
        """So many columns from a place on have no pivot."""

        def note(k: jax.Array) -> None:
            self.memory.others[place - rank + k] = self._column_at(place + k)

        self.team.share(jnp.minimum(count, self.sweep - (place - rank)), note)

    def _pivot(self, column: jax.Array, k: jax.Array, row: jax.Array, rank: jax.Array) -> None:
        """Add the row to each other one in which reduced column k has a one."""
        transform, free, reduced, changing, sources, costs, _ = self.memory

        def note(_: jax.Array) -> None:
            reduced[k, word_of(row)] ^= unit(row)
            free[word_of(row)] ^= unit(row)
            changing[rank + 1], sources[row], costs[row] = row, column, self.costs[column]

        def update(i: jax.Array) -> None:
            j = changing[i]

            def add(word: jax.Array, _: None) -> None:
                transform[j, word] ^= reduced[k, word]

            loop(jnp.where(transform[j, word_of(row)] & unit(row) == 0, 0, self.words), add, None)

        self.team.share(1, note)
        self.team.share(rank + 2, update)

    def _rest(self, chosen: Array, word: jax.Array) -> jax.Array:
        """The pivots that an error needs beside some chosen columns."""
        words = (self._reduced(column, word) for column in chosen)
        return functools.reduce(jnp.bitwise_xor, words, self.memory.transform[self.m, word])

    def _answer(self, place: jax.Array, rank: jax.Array, error: Ref, flag: Ref) -> None:
        chosen = self._cheapest(place, rank) if self.sweep else ()

        def put(row: jax.Array) -> None:
            def flip() -> None:
                error[self.memory.sources[row]] = jnp.uint8(1)

            when(self._rest(chosen, word_of(row)) & unit(row) != 0, flip)

        def flip(column: jax.Array) -> None:
            error[column] ^= 1

        def finish(_: jax.Array) -> None:
            for column in chosen:
                when(column < self.n, functools.partial(flip, column))
            flag[...] = jnp.int32(1)

        self.team.share(self.m, put)
        self.team.share(1, finish)

    def _candidate(self, k: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The two columns of number k. A column that has a pivot only gives OSD-0 again."""
        i, j = divide(jnp.maximum(k - self.n, 0), self.sweep)
        first = jnp.where(k < self.n, self._column_at(k), self.memory.others[i])
        is_pair = (k >= self.n) & (i < j)
        return first, jnp.where(is_pair, self.memory.others[j], self.n)

    def _cost(self, chosen: Array, bound: jax.Array) -> jax.Array:
        """In one order on every device. It may stop once it has reached the bound."""

        def add_word(state: Carry) -> Carry:
            word, total = state

            def add_bit(state: Carry) -> Carry:
                bit, rest = pop_highest(state[0])
                return rest, state[1] + self.memory.costs[WORD * word + bit]

            start = self._rest(chosen, word), total
            return word + 1, lax.while_loop(lambda state: state[0] != 0, add_bit, start)[1]

        start = jnp.int32(0), sum((self.costs[column] for column in chosen), jnp.float32(0))
        return lax.while_loop(lambda s: (s[0] < self.words) & (s[1] < bound), add_word, start)[1]

    def _cheapest(self, place: jax.Array, rank: jax.Array) -> Any:
        def compare(k: jax.Array, best: Carry) -> Carry:
            cost = self._cost(self._candidate(k), best[0])
            return jnp.minimum(cost, best[0]), jnp.where(cost < best[0], k, best[1])

        self._note_others(place, rank, self.sweep)
        start = self._cost((), jnp.float32(jnp.inf)), jnp.int32(-1)
        cost, k = self.team.by_lanes(self.n + self.sweep * self.sweep, compare, start)
        key = lax.bitcast_convert_type(cost, jnp.int32)  # which orders floats of one sign
        k = self.team.reduce("min", jnp.where(key == self.team.reduce("min", key), k, 2**31 - 1))
        return [jnp.where(k < 0, self.n, x) for x in self._candidate(jnp.maximum(k, 0))]
