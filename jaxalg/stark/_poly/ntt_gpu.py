"""The transform as a few passes over memory, each of a few steps in registers.

With `done` the product of the radices so far, entry reverse(m) * done + k holds the polynomial of
coefficients m, m + M, m + 2 M, ... at x_k**M, where x_k is point k of the target and
M = size / done. So a blowup is a start from done = blowup, and an offset only changes the twiddles.
The first pass reverses the bits of m as it writes, which lets the others work in place.

A pass views its input as a matrix with a row for each value of its digits, one digit a step. A team
takes a tile of neighbouring columns, which it keeps in shared memory between steps.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Team, Threads, divide, loop
from jaxalg._bits import ceil_div
from jaxalg._types import Integer
from jaxalg.stark._poly.domain import Coset, reverse_bits, reverse_index
from jaxalg.stark._poly.ntt_steps import can_share_code, steps_of

Places = tuple[jax.Array, Sequence[int]]  # an index in a row, and offsets from it

PASS_BITS = 10
STEP_BITS = 5
TILE = 2**11  # values
SECTOR, BANKS = 32, 128  # bytes that global memory moves at once, and that shared memory does
STRIP = 2**6  # columns, which are done in every row while a large table of theirs is in the cache


class Transform(NamedTuple):
    """Evaluation on `target`, times a constant factor."""

    target: Coset
    factor: int = 1
    reversed_input: bool = False
    reversed_output: bool = False


def applies(x: jax.Array, transform: Transform) -> bool:
    """Places within a row are int32."""
    return x.shape[-1] > 1 and transform.target.size < 2**31


def _even_parts(bits: int, most: int) -> list[int]:
    count = ceil_div(bits, most)
    return [(bits + k) // count for k in reversed(range(count))]


def by_passes(threads: Threads, x: jax.Array, transform: Transform) -> jax.Array:
    *batch, n = x.shape
    x, done = x.reshape(math.prod(batch), n), transform.target.size // n
    passes = _even_parts(n.bit_length() - 1, PASS_BITS)
    for index, bits in enumerate(passes):
        is_last = index == len(passes) - 1
        own = transform if is_last else transform._replace(factor=1, reversed_output=False)
        radices = [2**b for b in _even_parts(bits, STEP_BITS)]
        x = _Pass(threads, own, len(x), done, radices, is_first=index == 0).run(x)
        done <<= bits
    return x.reshape(*batch, done)


def _digits(i: jax.Array, sizes: Sequence[int]) -> list[jax.Array]:
    """The digits of i in mixed radices that are powers of two, lowest first."""
    digits = []
    for size in sizes:
        digits.append(i & (size - 1))
        i >>= size.bit_length() - 1
    return digits


def _dot(digits: Sequence[jax.Array], strides: Sequence[int]) -> jax.Array:
    return sum((d * s for d, s in zip(digits, strides, strict=False)), jnp.int32(0))


def _reversed(places: Places, size: int) -> Places:
    start, offsets = places  # which share no bit
    return reverse_index(start, size), [reverse_bits(offset, size) for offset in offsets]


class _Column(NamedTuple):
    """Of a pass's matrix, for one row of the batch."""

    row: jax.Array
    m: jax.Array
    k: jax.Array  # as it was before the pass


class _Pass:
    def __init__(
        self,
        threads: Threads,
        transform: Transform,
        rows: int,
        done: int,
        radices: list[int],
        is_first: bool,
    ) -> None:
        self.threads, self.transform, self.is_first = threads, transform, is_first
        self.rows, self.done, self.radices, self.last = rows, done, radices, len(radices) - 1
        target, itemsize = transform.target, transform.target.base.dtype.itemsize
        self.height = math.prod(radices)
        self.width = target.size // self.height
        self.in_place = not (is_first or transform.reversed_output)
        self.reorders = transform.reversed_output and self.last > 0
        tile = max(TILE // self.height, SECTOR // itemsize)
        self.tile = min(tile, self.width) if self.in_place else tile  # or a column is taken twice
        self.near = min(done, self.tile)  # columns of a tile whose results are neighbours
        # What one of each digit adds to a row of the matrix, to k // done, and to a place in shared
        # memory, where padding spreads the first digit over the banks.
        self.down = [math.prod(radices[s + 1 :]) for s in range(len(radices))]
        self.along = [math.prod(radices[:s]) for s in range(len(radices))]
        self.within = [self.tile * below for below in self.down]
        self.within[0] += self.near % (BANKS // itemsize)

        self.share_code = can_share_code(target, done, radices, rows)
        self.steps = steps_of(target, transform.factor, done, radices, self.near, self.share_code)
        self.tables = [step.table() for step in self.steps]
        self.is_on_host = all(isinstance(table, np.ndarray) for table in self.tables)
        self.strip = self.width if self.is_on_host else min(self.width, max(STRIP, self.tile))

    def run(self, x: jax.Array) -> jax.Array:
        def ntt_pass(item: jax.Array, team: Team, table: Ref, *refs: Ref) -> None:
            source, out, shared = refs[0], refs[-2], refs[-1]

            def take(group: Sequence[int], turn: Integer, _: None = None) -> None:
                """One of some steps that differ only in what they read and write."""
                reads = [functools.partial(self._read, item, s, source, shared) for s in group]
                writes = [functools.partial(self._write, item, s, out, shared) for s in group]
                step = self.steps[group[0]]

                def one_transform(thread: jax.Array) -> None:
                    values = step.take(self.threads, table, *lax.switch(turn, reads, thread))
                    lax.switch(turn, writes, thread, values)

                team.share(self.tile * self.height // step.radix, one_transform)

            every = range(len(self.steps))
            if self.share_code:
                loop(len(every), functools.partial(take, every), None)
            else:
                for s in every:
                    take([s], 0)
            if self.reorders:
                reorder = functools.partial(self._reorder, item, out, shared)
                team.each(self.tile * self.radices[-1], reorder)

        table = jnp.asarray((np if self.is_on_host else jnp).concatenate(self.tables))
        inputs = [table] if self.in_place else [table, x]
        fresh = jax.ShapeDtypeStruct((self.rows, self.transform.target.size), x.dtype)
        words = self.radices[0] * self.within[0] if self.last else 1
        return self.threads.for_each_team(
            ceil_div(self.rows * self.width, self.tile),
            ntt_pass,
            inputs,
            [x if self.in_place else fresh],
            members=self.tile * self.height // self.radices[0],
            shared=[jax.ShapeDtypeStruct((words,), x.dtype)],
        )[0]

    def _column(self, item: jax.Array, in_tile: jax.Array) -> _Column:
        """Past the end, threads repeat the last one."""
        turn = jnp.minimum(item * self.tile + in_tile, self.rows * self.width - 1)
        rest, in_strip = divide(turn, self.strip)
        strips, row = divide(rest, self.rows)
        return _Column(row, *divide(strips * self.strip + in_strip, self.done))

    def _share(self, s: int, thread: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        """A thread's column of the tile in a step, and the digits of its first value.

        Neighbouring threads read neighbours in the first step, and write them in the last.
        """
        radices = self.radices
        if s == self.last:
            near, *digits, far = _digits(thread, [self.near, *radices[:s], self.tile // self.near])
            return far * self.near + near, digits
        in_tile, *digits = _digits(thread, [self.tile, *radices[:s:-1], *radices[:s][::-1]])
        return in_tile, [*digits[::-1][:s], jnp.int32(0), *digits[::-1][s:]]

    def _held(self, s: int, thread: jax.Array) -> tuple[tuple[jax.Array], range]:
        """The places of its values in shared memory."""
        (in_tile, digits), stride = self._share(s, thread), self.within[s]
        return (in_tile + _dot(digits, self.within),), range(0, self.radices[s] * stride, stride)

    def _read(
        self, item: jax.Array, s: int, x: Ref, shared: Ref, thread: jax.Array
    ) -> tuple[list[jax.Array], list[jax.Array]]:
        """The places of its twiddles, and its values."""
        in_tile, digits = self._share(s, thread)
        column, before = self._column(item, in_tile), sum(map(len, self.tables[:s]))
        above = _dot(digits[:s], self.along)
        twiddles = [before + place for place in self.steps[s].places(column.k, above)]
        if s > 0:
            return twiddles, self.threads.gather(shared, *self._held(s, thread))
        start, offsets = self._sources(column, _dot(digits, self.down))
        return twiddles, self.threads.gather_ahead(x, (column.row, start), offsets)

    def _write(
        self,
        item: jax.Array,
        s: int,
        out: Ref,
        shared: Ref,
        thread: jax.Array,
        values: list[jax.Array],
    ) -> None:
        if s < self.last or self.reorders:
            self.threads.scatter(shared, *self._held(s, thread), values)
            return
        in_tile, digits = self._share(s, thread)
        column, aboves = self._column(item, in_tile), range(0, self.height, self.along[s])
        start, offsets = self._destinations(column, _dot(digits, self.along), aboves)
        self.threads.scatter(out, (column.row, start), offsets, values)

    def _reorder(self, item: jax.Array, out: Ref, shared: Ref, thread: jax.Array) -> None:
        """In reversed order the last digit tells neighbours apart, so here it counts threads."""
        turn, in_tile = _digits(thread, [self.radices[-1], self.tile])
        digit, aboves = reverse_index(turn, self.radices[-1]), range(self.along[-1])
        others = list(zip(self.along, self.radices, self.within, strict=True))[:-1]
        held = [sum(i // unit % radix * stride for unit, radix, stride in others) for i in aboves]
        values = self.threads.gather(shared, (in_tile + digit * self.within[-1],), held)
        column = self._column(item, in_tile)
        start, offsets = self._destinations(column, digit * self.along[-1], aboves)
        self.threads.scatter(out, (column.row, start), offsets, values)

    def _sources(self, column: _Column, level: jax.Array) -> Places:
        """Those of the first step, for a thread whose first value is in this row of the matrix."""
        done, height, (_, m, k) = self.done, self.height, column
        levels, stride = range(0, height, self.down[0]), self.width // done
        if not self.is_first:
            start = (m * height + reverse_index(level, height)) * done + k
            return start, [reverse_bits(i, height) * done for i in levels]
        places = level * stride + m, [i * stride for i in levels]
        return _reversed(places, height * stride) if self.transform.reversed_input else places

    def _destinations(self, column: _Column, above: jax.Array, further: range) -> Places:
        """Those of the results at the points k + done * (above + i), for each i of `further`."""
        done, (_, m, k) = self.done, column
        block = reverse_index(m, self.width // done) if self.is_first else m
        places = (block * self.height + above) * done + k, [i * done for i in further]
        size = self.transform.target.size
        return _reversed(places, size) if self.transform.reversed_output else places
