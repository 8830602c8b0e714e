"""The transform as a few passes over memory, each of a few steps in registers.

With `done` the product of the radices so far, entry reverse(m) * done + k holds the polynomial of
coefficients m, m + M, m + 2 M, ... at x_k**M, where x_k is point k of the target and
M = size / done. So a blowup is a start from done = blowup, and an offset only changes the twiddles.
The first pass reverses the bits of m as it writes, which lets the others work in place.

A pass views its input as a matrix with a row for each value of its digits, one digit a step. A team
takes a tile of neighbouring columns, which it keeps in shared memory between steps.
"""

import functools
import itertools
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
STRIP = 2**8  # columns, which are done in every row while their twiddles are in the cache


class Transform(NamedTuple):
    """Evaluation on `target`, times a constant factor."""

    target: Coset
    factor: int = 1
    reversed_input: bool = False
    reversed_output: bool = False


class _Share(NamedTuple):
    """What a thread takes in a step."""

    held: Places  # in shared memory
    row: jax.Array
    m: jax.Array
    k: jax.Array  # as it was before the pass
    above: jax.Array  # how many times `done` the earlier steps have added to k
    level: jax.Array  # the row of the pass's matrix where its first value lies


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
        x = _pass(threads, x, own, done, [2**b for b in _even_parts(bits, STEP_BITS)], index == 0)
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


def _pass(
    threads: Threads, x: jax.Array, transform: Transform, done: int, radices: list[int], first: bool
) -> jax.Array:
    size, height, last = transform.target.size, math.prod(radices), len(radices) - 1
    width, in_place = size // height, not (first or transform.reversed_output)
    columns, tile = len(x) * width, max(TILE // height, SECTOR // x.dtype.itemsize)
    tile = min(tile, width) if in_place else tile  # so that no column is taken twice
    strip = min(width, max(STRIP, tile))
    run = min(done, tile)  # columns of a tile whose results are neighbours
    # What one of each digit adds to a row of the input, to k // done, and to a place in shared
    # memory, where padding spreads the first digit over the banks.
    down = [math.prod(radices[s + 1 :]) for s in range(last + 1)]
    along = [math.prod(radices[:s]) for s in range(last + 1)]
    within = [
        tile * down[0] + run % (BANKS // x.dtype.itemsize),
        *(tile * rows for rows in down[1:]),
    ]
    share_code = can_share_code(transform.target, done, radices, len(x))
    steps = steps_of(transform.target, transform.factor, done, radices, run, share_code)
    tables = [step.table() for step in steps]
    table_starts = list(itertools.accumulate(map(len, tables), initial=0))

    def source(m: jax.Array, k: jax.Array, level: jax.Array) -> Places:
        levels = range(0, height, down[0])
        if not first:
            start = (m * height + reverse_index(level, height)) * done + k
            return start, [reverse_bits(i, height) * done for i in levels]
        places = level * (width // done) + m, [i * (width // done) for i in levels]
        return _reversed(places, size // done) if transform.reversed_input else places

    def destination(m: jax.Array, k: jax.Array) -> Places:
        start = (reverse_index(m, width // done) if first else m) * height * done + k
        places = start, range(0, height * done, along[last] * done)
        return _reversed(places, size) if transform.reversed_output else places

    def share_of(item: jax.Array, s: int, thread: jax.Array) -> _Share:
        # Neighbouring threads read neighbours in the first step, and write them in the last.
        if s == last:
            near, *digits, far = _digits(thread, [run, *radices[:last], tile // run])
            column = far * run + near
        else:
            column, *digits = _digits(thread, [tile, *radices[:s:-1], *radices[:s][::-1]])
            digits = [*digits[::-1][:s], jnp.int32(0), *digits[::-1][s:]]
        held = column + _dot(digits, within), [r * within[s] for r in range(radices[s])]
        # Past the end, threads repeat the last column.
        rest, column = divide(jnp.minimum(item * tile + column, columns - 1), strip)
        strips, row = divide(rest, len(x))
        m, k = divide(strips * strip + column, done)
        return _Share(held, row, m, k, _dot(digits[:s], along), _dot(digits, down))

    def ntt_pass(item: jax.Array, team: Team, table: Ref, *refs: Ref) -> None:
        x, out, shared = refs[0], refs[-2], refs[-1]

        def read(s: int, thread: jax.Array) -> tuple[list[jax.Array], list[jax.Array]]:
            own = share_of(item, s, thread)
            twiddles = [table_starts[s] + i for i in steps[s].places(own.k, own.above)]
            if s > 0:
                return twiddles, threads.gather(shared, own.held[:1], own.held[1])
            start, offsets = source(own.m, own.k, own.level)
            return twiddles, threads.gather_ahead(x, (own.row, start), offsets)

        def write(s: int, thread: jax.Array, values: list[jax.Array]) -> None:
            own = share_of(item, s, thread)
            if s < last:
                threads.scatter(shared, own.held[:1], own.held[1], values)
            else:
                start, offsets = destination(own.m, own.k + done * own.above)
                threads.scatter(out, (own.row, start), offsets, values)

        def take(group: Sequence[int], turn: Integer, _: None = None) -> None:
            """One of some steps that differ only in what they read and write."""

            def one_share(thread: jax.Array) -> None:
                reads, writes = ([functools.partial(f, s) for s in group] for f in (read, write))
                values = steps[group[0]].take(threads, table, *lax.switch(turn, reads, thread))
                lax.switch(turn, writes, thread, values)

            team.share(tile * height // radices[group[0]], one_share)

        if share_code:
            loop(len(steps), functools.partial(take, range(len(steps))), None)
        else:
            for s in range(len(steps)):
                take([s], 0)

    xp = np if all(isinstance(table, np.ndarray) for table in tables) else jnp
    inputs = [jnp.asarray(xp.concatenate(tables))] + [x] * (not in_place)
    output = x if in_place else jax.ShapeDtypeStruct((len(x), size), x.dtype)
    shared = jax.ShapeDtypeStruct((radices[0] * within[0] if last else 1,), x.dtype)
    teams, members = ceil_div(columns, tile), tile * height // radices[0]
    return threads.for_each_team(teams, ntt_pass, inputs, [output], members, [shared])[0]
