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

from jaxalg._backend import Limbs, Number, Ref, Team, Threads, divide
from jaxalg._bits import ceil_div
from jaxalg.stark._poly import butterflies
from jaxalg.stark._poly.domain import Coset, reverse_bits, reverse_index

Places = tuple[jax.Array, Sequence[int]]  # an index in a row, and offsets from it

PASS_BITS = 10
STEP_BITS = 5
TILE = 2**11  # values
SECTOR, BANKS = 32, 128  # bytes that global memory moves at once, and that shared memory does
LARGEST_TABLE = 2**16  # twiddles of a step, past which threads compute their own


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
        x = _pass(threads, x, own, done, [2**b for b in _even_parts(bits, STEP_BITS)], index == 0)
        done <<= bits
    return x.reshape(*batch, done)


class _Step:
    """Transforms of `radix` values, of which value r is first multiplied by factor * x_k**(M r)."""

    def __init__(self, target: Coset, done: int, radix: int, factor: int) -> None:
        self.radix, self.factor, self.is_last = radix, factor, done * radix == target.size
        self.base, self.omega = target.base, pow(target.omega, target.size // radix, target.base.p)
        self.bases = target.power(target.size // (done * radix), done)
        self.is_tabled = done * radix <= LARGEST_TABLE
        trivial = radix if (done, self.bases.offset) == (1, 1) else 1
        self.untwiddled = trivial if factor == 1 else 0

    def table(self) -> np.ndarray:
        if not self.is_tabled:
            return np.concatenate(self.bases.factors())
        bases = np.array(self.bases.on_host(), object)
        powers = [np.full_like(bases, self.factor)]
        while len(powers) < self.radix:
            powers.append(powers[-1] * bases % self.base.p)
        return np.array(powers, self.base.dtype).ravel()

    def __call__(
        self, threads: Threads, table: Ref, k: jax.Array, values: Sequence[jax.Array]
    ) -> list[jax.Array]:
        if self.is_tabled:
            offsets = [r * self.bases.size for r in range(self.untwiddled, self.radix)]
            entries = threads.gather(table, (k,), offsets)
        else:
            coarse, fine = map(len, self.bases.factors())
            high, low = divide(k, fine)
            entries = [table[high], table[coarse + low]]
        return threads.arithmetic.in_limbs(self._formula, [*values, *entries])

    def _formula(self, limbs: Limbs, words: list[Number]) -> list[Number]:
        registers = self.base.registers(limbs)
        entered = list(map(registers.enter, words))
        values, twiddles = entered[: self.radix], entered[self.radix :]
        if not self.is_tabled:
            ratio = registers.multiply(*twiddles)
            twiddles = [ratio if self.factor == 1 else registers.constant(self.factor)]
            while len(twiddles) < self.radix - self.untwiddled:
                twiddles.append(registers.multiply(twiddles[-1], ratio))
        xs = [*values[: self.untwiddled], *map(registers.term, values[self.untwiddled :], twiddles)]
        results = butterflies.transform(registers, xs, self.omega)
        return [registers.leave(x, canonical=self.is_last) for x in results]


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
    run = min(done, tile)  # columns of a tile whose results are neighbours
    # What one of each digit adds to a row of the input, to k, and to a place in shared memory,
    # where padding spreads the first digit over the banks.
    down = [math.prod(radices[s + 1 :]) for s in range(last + 1)]
    along = [done * math.prod(radices[:s]) for s in range(last + 1)]
    within = [
        tile * down[0] + run % (BANKS // x.dtype.itemsize),
        *(tile * rows for rows in down[1:]),
    ]
    steps = [
        _Step(transform.target, along[s], radix, transform.factor if s == last else 1)
        for s, radix in enumerate(radices)
    ]

    def source(m: jax.Array, k: jax.Array, level: jax.Array) -> Places:
        levels = range(0, height, down[0])
        if not first:
            start = (m * height + reverse_index(level, height)) * done + k
            return start, [reverse_bits(i, height) * done for i in levels]
        places = level * (width // done) + m, [i * (width // done) for i in levels]
        return _reversed(places, size // done) if transform.reversed_input else places

    def destination(m: jax.Array, k: jax.Array) -> Places:
        start = (reverse_index(m, width // done) if first else m) * height * done + k
        places = start, range(0, height * done, along[last])
        return _reversed(places, size) if transform.reversed_output else places

    def ntt_pass(item: jax.Array, team: Team, *refs: Ref) -> None:
        tables, x, out, shared = refs, refs[len(steps)], refs[-2], refs[-1]

        def take_step(s: int, thread: jax.Array) -> None:
            # Neighbouring threads read neighbours in the first step, and write them in the last.
            if s == last:
                near, *digits, far = _digits(thread, [run, *radices[:last], tile // run])
                column = far * run + near
            else:
                column, *digits = _digits(thread, [tile, *radices[:s:-1], *radices[:s][::-1]])
                digits = [*digits[::-1][:s], jnp.int32(0), *digits[::-1][s:]]
            held = (column + _dot(digits, within),), [r * within[s] for r in range(radices[s])]
            # Past the end, threads repeat the last column.
            row, column = divide(jnp.minimum(item * tile + column, columns - 1), width)
            m, k = divide(column, done)
            k += _dot(digits[:s], along)
            if s == 0:
                start, offsets = source(m, k, _dot(digits, down))
                values = threads.gather(x, (row, start), offsets)
            else:
                values = threads.gather(shared, *held)
            values = steps[s](threads, tables[s], k, values)
            if s < last:
                threads.scatter(shared, *held, values)
            else:
                start, offsets = destination(m, k)
                threads.scatter(out, (row, start), offsets, values)

        for s, radix in enumerate(radices):
            team.share(tile * height // radix, functools.partial(take_step, s))

    inputs = [jnp.asarray(step.table()) for step in steps] + [x] * (not in_place)
    output = x if in_place else jax.ShapeDtypeStruct((len(x), size), x.dtype)
    shared = jax.ShapeDtypeStruct((radices[0] * within[0] if last else 1,), x.dtype)
    teams, members = ceil_div(columns, tile), tile * height // radices[0]
    return threads.for_each_team(teams, ntt_pass, inputs, [output], members, [shared])[0]
