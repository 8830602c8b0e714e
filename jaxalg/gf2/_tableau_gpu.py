"""The reduced basis of some rows, which one block finds up to 32 pivots at a time."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, divide, loop
from jaxalg._backend.cuda import CUDA, WARP, ptx, when
from jaxalg._bits import WORD, bit_at
from jaxalg.gf2 import _rows_gpu as block
from jaxalg.gf2._rows_gpu import Row

UNROLL = 4  # pivots between two tests of a loop
ONES = 2**WORD - 1


class _Exchange(NamedTuple):
    """A lane's part of a row, while its warp eliminates within one word."""

    waiting: jax.Array  # a bit for each lane that could still become a source
    lead: jax.Array  # that word of the row
    own: jax.Array  # and the word that this warp keeps up
    taken: jax.Array  # the columns of that word that have pivots
    pivot: jax.Array  # the bit of the row's own, or zero


class Tableau:
    """A row for each thread: first that of each column's pivot, or zero, and then candidates.

    As in an inversion in place, a column that has a pivot gives its bit over to the transform: it
    says whether that column's source is in the row. The other columns are *live*.
    """

    def __init__(self, rows: Ref, origins: Ref, ballots: Ref, news: Ref) -> None:
        self.rows, self.origins, self.ballots, self.news = rows, origins, ballots, news
        self.threads, self.width = rows.shape
        self.size, self.thread = WORD * self.width, ptx.thread_index()

    @staticmethod
    def shapes(threads: int, width: int) -> list[jax.ShapeDtypeStruct]:
        numbers = jax.ShapeDtypeStruct((threads,), jnp.int32)
        rows, news = (jax.ShapeDtypeStruct(x, jnp.uint32) for x in ((threads, width), (2,)))
        return [rows, numbers, numbers, news]

    def span(
        self, panel: Ref, count: jax.Array, candidate: Callable[[jax.Array], jax.Array]
    ) -> tuple[jax.Array, jax.Array, Row]:
        """Take in row `candidate(k)` for each k.

        It gives whether all columns have pivots, and this thread's source and row of the transform.
        """

        def is_complete(known: Row) -> jax.Array:
            return functools.reduce(jnp.bitwise_and, known) == jnp.uint32(ONES)

        def one_pass(state: tuple[jax.Array, Row]) -> tuple[jax.Array, Row]:
            start, known = state
            when(self.thread >= self.size)(
                lambda: self._load(panel, candidate(start + self.thread - self.size), known)
            )
            _, known = lax.while_loop(
                lambda state: state[0] != 0, lambda x: self._round(x[1]), (jnp.uint32(1), known)
            )
            return start + self.threads - self.size, known

        zeros = [jnp.uint32(0)] * self.width
        self._store(zeros)
        self.origins[self.thread] = jnp.int32(-1)
        ptx.barrier()
        _, known = lax.while_loop(
            lambda x: (x[0] < count) & ~is_complete(x[1]), one_pass, (jnp.int32(0), zeros)
        )
        transform = [x & y for x, y in zip(self._row(self.thread), known, strict=True)]
        return is_complete(known), self.origins[self.thread], transform

    def _row(self, index: jax.Array) -> Row:
        return CUDA.load(self.rows, (index, 0), self.width)

    def _store(self, row: Row) -> None:
        CUDA.store(self.rows, (self.thread, 0), row)

    def _load(self, panel: Ref, index: jax.Array, known: Row) -> None:
        """A new candidate, reduced by the basis so far."""

        def reduce(word: jax.Array, row: Row) -> Row:
            return self._add_basis(row, word, self.rows[self.thread, word] & _at(known, word))

        self.origins[self.thread] = index
        self._store(row := block.load_row(panel, index))
        self._store(loop(self.width, reduce, _live(row, known)))

    def _add_basis(self, row: Row, word: jax.Array, bits: jax.Array) -> Row:
        """Add the rows of these columns of a word. Others may be read too, but count as zero."""

        def add_several(state: tuple[jax.Array, Row]) -> tuple[jax.Array, Row]:
            wanted, row = state
            first = block.lowest_bit(wanted) & -UNROLL
            own = bits >> first.astype(jnp.uint32)
            for k in range(UNROLL):
                mask = _mask(own & (1 << k) != 0)
                other = self._row(WORD * word + first + k)
                row = [ptx.xor_masked(x, y, mask) for x, y in zip(row, other, strict=True)]
            return wanted & ~(jnp.uint32(2**UNROLL - 1) << first.astype(jnp.uint32)), row

        start = ptx.warp_reduce("or.b32", bits), row
        return lax.while_loop(lambda state: state[0] != 0, add_several, start)[1]

    def _round(self, known: Row) -> tuple[jax.Array, Row]:
        """Find pivots in the first word that is live in a candidate. It gives their bits too."""
        first = jnp.int32(self.width)
        for k, x in reversed(list(enumerate(_live(self._row(self.thread), known)))):
            first = jnp.where(x != 0, k, first)
        self.ballots[self.thread] = first * block.MOST_ROWS + self.thread
        ptx.barrier()
        when(self.thread < self.size)(lambda: self._find_pivots(known))
        ptx.barrier()
        word, new = self.news[0].astype(jnp.int32), self.news[1]
        own_word, own_bit = divide(self.thread, WORD)
        is_new = (own_word == word) & (bit_at(new, own_bit.astype(jnp.uint32)) == 1)
        bits = jnp.where(is_new, 0, self.rows[self.thread, word] & new)
        self._store(self._add_basis(_toggled(self._row(self.thread), word, bits), word, bits))
        return new, _toggled(known, word, new)

    def _find_pivots(self, known: Row) -> None:
        """Each lane takes one candidate. Every warp does the same to them, in a word of its own."""

        def with_votes(state: _Exchange) -> _Exchange:
            return state._replace(
                waiting=ptx.votes((state.lead & ~state.taken != 0) & (state.pivot == 0))
            )

        def exchange_several(state: _Exchange) -> _Exchange:
            waiting, lead, own, taken, pivot = state
            first = block.lowest_bit(waiting) & -UNROLL
            for source in (first + k for k in range(UNROLL)):
                its_lead, its_own = (ptx.from_lane(x, source) for x in (lead, own))
                live = its_lead & ~taken
                bit = live ^ block.without_lowest_bit(live)
                mask = _mask((lead & bit != 0) & (lane != source))
                lead = ptx.xor_masked(lead, its_lead ^ bit, mask)
                own = ptx.xor_masked(own, its_own, mask)
                taken, pivot = taken | bit, jnp.where(lane == source, bit, pivot)
            return with_votes(_Exchange(waiting, lead, own, taken, pivot))

        warp, lane = divide(self.thread, WARP)
        offers = ptx.gather(self.ballots.at[lane], range(self.size, self.threads, WARP))
        own_word, place = block.outcome(ballot := functools.reduce(jnp.minimum, offers))
        word, _ = block.outcome(ptx.warp_reduce("min.s32", ballot))
        word = jnp.minimum(word, self.width - 1)
        lead, own = (jnp.where(own_word == word, self.rows[place, k], 0) for k in (word, warp))
        before, zero = _at(known, word), jnp.uint32(0)
        start = with_votes(_Exchange(zero, lead, own, before, zero))
        end = lax.while_loop(lambda state: state.waiting != 0, exchange_several, start)
        self.news[0], self.news[1] = word.astype(jnp.uint32), end.taken ^ before

        @when(end.pivot != 0)
        def _() -> None:
            column = WORD * word + block.lowest_bit(end.pivot)
            self.rows[column, warp] = jnp.where(warp == word, end.lead, end.own)
            self.origins[column] = self.origins[place]


def _mask(condition: jax.Array) -> jax.Array:
    return lax.select(condition, jnp.uint32(ONES), jnp.uint32(0))


def _live(row: Row, known: Row) -> Row:
    return [x & ~y for x, y in zip(row, known, strict=True)]


def _at(row: Row, word: jax.Array) -> jax.Array:
    return functools.reduce(lambda x, k: lax.select(word == k, row[k], x), range(len(row)), row[0])


def _toggled(row: Row, word: jax.Array, bits: jax.Array) -> Row:
    return [lax.select(word == k, x ^ bits, x) for k, x in enumerate(row)]
