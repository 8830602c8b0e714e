"""The reduced basis of some rows, which one block finds up to 32 pivots at a time."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, divide, loop
from jaxalg._backend.cuda import CUDA, WARP, ptx, when
from jaxalg._bits import WORD, low_ones, lowest_bit, unit
from jaxalg.gf2 import _rows_gpu as block
from jaxalg.gf2._rows_gpu import Row

UNROLL = 4  # pivots between two votes
GROUP, SUBSETS = 4, 16  # columns whose sums are tabulated together, and their number


class _Exchange(NamedTuple):
    """A lane's part of a row, while its warp eliminates within one word."""

    waiting: jax.Array  # a bit for each lane that could still become a source
    lead: jax.Array  # that word of the row
    own: jax.Array  # and the word that this warp keeps up
    taken: jax.Array  # the columns of that word that have pivots
    pivot: jax.Array  # the bit of the row's own, or zero


class Tableau(NamedTuple):
    """A row for each thread: first that of each column's pivot, or zero, and then candidates.

    As in an inversion in place, a column that has a pivot gives its bit over to the transform: it
    says whether that column's source is in the row. The other columns are *live*. The warps that
    hold the pivots' rows also lead the search, each for its own word of the rows.
    """

    rows: Ref
    origins: Ref  # the number of each row in the panel
    known: Ref  # a bit for each column that has a pivot
    sums: Ref  # [word, 16 g + subset]: what a row gains for that subset of the columns in group g
    ballots: Ref
    news: Ref  # the word and the bits of the latest pivots

    @staticmethod
    def shapes(threads: int, width: int) -> list[jax.ShapeDtypeStruct]:
        numbers, words = (
            functools.partial(jax.ShapeDtypeStruct, dtype=x) for x in (jnp.int32, jnp.uint32)
        )
        rows, sums = words((threads, width)), words((width, SUBSETS * WORD // GROUP))
        return [rows, numbers((threads,)), words((width,)), sums, numbers((threads,)), words((2,))]

    @property
    def width(self) -> int:
        return self.rows.shape[1]

    @property
    def size(self) -> int:
        return WORD * self.width

    def span(
        self, panel: Ref, count: jax.Array, candidate: Callable[[jax.Array], jax.Array]
    ) -> tuple[jax.Array, jax.Array, Row]:
        """Take in row `candidate(k)` for each k.

        It gives whether all columns have pivots, and this thread's source and row of the transform.
        """

        def take_candidate(k: jax.Array) -> jax.Array:
            """This thread's next row that is not zero. It gives where to go on from."""

            def take(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
                self.origins[thread] = index = candidate(state[0])
                self._store(row := block.load_row(panel, index))
                k = state[0] + self.rows.shape[0] - self.size
                return k, (k < count) & (functools.reduce(jnp.bitwise_or, row) == 0)

            return lax.while_loop(lambda state: state[1], take, (k, thread >= self.size))[0]

        def is_complete() -> jax.Array:
            return functools.reduce(jnp.bitwise_and, self._known()) == jnp.uint32(low_ones(WORD))

        def one_pass(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            k = take_candidate(state[0])
            when(functools.reduce(jnp.bitwise_or, self._known()) != 0)(self._reduce_candidates)
            lax.while_loop(lambda new: new != 0, lambda _: self._round(), jnp.uint32(1))
            is_done = (thread < self.size) | (k >= count) | is_complete()
            return k, ptx.barrier_for_all(is_done.astype(jnp.int32))

        thread = ptx.thread_index()
        self._store([jnp.uint32(0)] * self.width)
        self.origins[thread] = jnp.int32(-1)
        self.known[divide(thread, self.width)[1]] = jnp.uint32(0)
        ptx.barrier()
        lax.while_loop(lambda state: state[1] == 0, one_pass, (thread - self.size, jnp.int32(0)))
        transform = [x & y for x, y in zip(self._own_row(), self._known(), strict=True)]
        return is_complete(), self.origins[thread], transform

    def _known(self) -> Row:
        return CUDA.load(self.known, (0,), self.width)

    def _own_row(self) -> Row:
        return CUDA.load(self.rows, (ptx.thread_index(), 0), self.width)

    def _store(self, row: Row) -> None:
        CUDA.store(self.rows, (ptx.thread_index(), 0), row)

    def _reduce_candidates(self) -> None:
        """By the basis so far. Their bits as they came say which of its rows to add."""

        def by_word(word: jax.Array, row: Row) -> Row:
            when(thread < self.size)(lambda: self._tabulate(word))
            ptx.barrier()
            bits = jnp.where(thread < self.size, 0, self.rows[thread, word] & self.known[word])
            row = self._with_sums(row, bits)
            ptx.barrier()
            return row

        thread = ptx.thread_index()
        self._store(loop(self.width, by_word, self._own_row()))

    def _round(self) -> jax.Array:
        """Find pivots in the first word that is live in a candidate, and give their bits."""

        def vote() -> None:
            first, pairs = jnp.int32(self.width), zip(self._own_row(), self._known(), strict=True)
            for k, (x, known) in reversed(list(enumerate(pairs))):
                first = jnp.where(x & ~known != 0, k, first)
            self.ballots[thread] = first * block.MOST_ROWS + thread

        warp, lane = divide(thread := ptx.thread_index(), WARP)
        when(thread >= self.size)(vote)
        known = self.known[jnp.minimum(lane, self.width - 1)]  # before any warp changes it
        ptx.barrier()
        when(thread < self.size)(lambda: self._find_pivots(known))
        ptx.barrier()
        word, new = self.news[0].astype(jnp.int32), self.news[1]
        is_new = (warp == word) & (new & unit(lane) != 0)
        bits = jnp.where(is_new, 0, self.rows[thread, word] & new)
        when(ptx.votes(bits != 0) != 0)(lambda: self._store(self._with_sums(self._own_row(), bits)))
        return new

    def _find_pivots(self, known: jax.Array) -> None:
        """Each lane takes one candidate. Every warp does the same to them, in a word of its own."""

        def with_votes(state: _Exchange) -> _Exchange:
            is_waiting = (state.lead & ~state.taken != 0) & (state.pivot == 0)
            return state._replace(waiting=ptx.votes(is_waiting))

        def exchange_several(state: _Exchange) -> _Exchange:
            waiting, lead, own, taken, pivot = state
            first = block.lowest_place(waiting) & -UNROLL
            for source in (first + k for k in range(UNROLL)):
                its_lead, its_own = (ptx.from_lane(x, source) for x in (lead, own))
                bit = lowest_bit(its_lead & ~taken)
                adds = jnp.where(lane == source, 0, lead) & bit != 0
                lead = jnp.where(adds, lead ^ its_lead ^ bit, lead)
                own = jnp.where(adds, own ^ its_own, own)
                taken, pivot = taken | bit, jnp.where(lane == source, bit, pivot)
            return with_votes(_Exchange(waiting, lead, own, taken, pivot))

        def keep() -> None:
            column = WORD * word + block.lowest_place(end.pivot)
            self.rows[column, warp] = jnp.where(warp == word, end.lead, end.own)
            self.origins[column] = self.origins[place]

        warp, lane = divide(ptx.thread_index(), WARP)
        offers = ptx.gather(self.ballots.at[lane], range(self.size, self.ballots.shape[0], WARP))
        own_word, place = block.outcome(ballot := functools.reduce(jnp.minimum, offers))
        word = jnp.minimum(block.outcome(ptx.warp_reduce("min.s32", ballot))[0], self.width - 1)
        lead, own = (jnp.where(own_word == word, self.rows[place, k], 0) for k in (word, warp))
        before, zero = ptx.from_lane(known, word), jnp.uint32(0)
        start = with_votes(_Exchange(zero, lead, own, before, zero))
        end = lax.while_loop(lambda state: state.waiting != 0, exchange_several, start)
        self.news[0], self.news[1] = word.astype(jnp.uint32), end.taken ^ before
        self.known[word] = end.taken
        when(end.pivot != 0)(keep)
        ptx.warp_barrier()
        self._tabulate(word)

    def _tabulate(self, word: jax.Array) -> None:
        """The Four Russians' sums of a word's rows, each of which also clears its own column."""
        warp, lane = divide(ptx.thread_index(), WARP)
        own = self.rows[WORD * word + lane, warp] ^ jnp.where(warp == word, unit(lane), 0)
        a, b, c, d = (ptx.from_lane(own, lane & -GROUP | k) for k in range(GROUP))
        high = jnp.where(lane & 1 != 0, c, 0) ^ jnp.where(lane & 2 != 0, d, 0)
        CUDA.store(self.sums, (warp, GROUP * lane), [high, high ^ a, high ^ b, high ^ a ^ b])

    def _with_sums(self, row: Row, bits: jax.Array) -> Row:
        """It skips the bytes that no lane needs."""

        def add_byte(state: tuple[jax.Array, Row]) -> tuple[jax.Array, Row]:
            wanted, row = state
            first = (block.lowest_place(wanted) & -8).astype(jnp.uint32)
            for shift in first, first + GROUP:
                place = SUBSETS // GROUP * shift + ((bits >> shift) & SUBSETS - 1)
                sums = ptx.gather(self.sums.at[0, place.astype(jnp.int32)], offsets)
                row = [x ^ y for x, y in zip(row, sums, strict=True)]
            return wanted & ~(jnp.uint32(0xFF) << first), row

        offsets = range(0, self.sums.size, self.sums.shape[1])
        start = ptx.warp_reduce("or.b32", bits), row
        return lax.while_loop(lambda state: state[0] != 0, add_byte, start)[1]
