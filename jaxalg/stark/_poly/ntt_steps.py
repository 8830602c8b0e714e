"""The steps of a pass of `ntt_gpu`: their twiddles, and their arithmetic in registers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax import lax

from jaxalg._backend import Limbs, Number, Ref, Threads, divide
from jaxalg._bits import round_up
from jaxalg._types import Array
from jaxalg.stark._poly import butterflies
from jaxalg.stark._poly.domain import Coset

LARGEST_CONSTANT = 2**16  # twiddles of a table, past which the device makes it
MANY_ROWS = 16  # from which such a table costs little beside them
LONG_STEP = 2**8  # bytes of a thread's values
LANES = 32  # threads, whose twiddles are neighbours in a table


class RadixStep(NamedTuple):
    """Transforms of `radix` values, of which value r is first multiplied by factor * bases[k]**r.

    Attributes:
        untwiddled: how many of the first values are spared that product, as their twiddle is 1.
        is_tabled: whether its table has every twiddle. If not, threads compute their own.
        done, near: k is column + done * above, and a warp takes `near` columns at a time.
    """

    bases: Coset
    radix: int
    omega: int
    factor: int
    untwiddled: int
    is_tabled: bool
    done: int
    near: int

    def table(self) -> Array:
        """The twiddles in the order that threads take them, or else two factors of the bases."""
        if not self.is_tabled:
            return np.concatenate(self.bases.factors())
        if self.bases.size * self.radix <= LARGEST_CONSTANT:
            powers = self._powers(self.bases.table(), self.factor)
        else:
            coarse, fine = map(self._powers, self.bases.factors(), (self.factor, 1))
            factors = lax.optimization_barrier((coarse[:, :, None], fine[:, None]))
            powers = self.bases.base.multiply(*factors)
        in_turn = powers.reshape(self.radix, -1, self.done // self.near, self.near).swapaxes(1, 2)
        padding = (0, 0), (0, round_up(self.bases.size, LANES) - self.bases.size)
        padded = in_turn.__array_namespace__().pad(in_turn.reshape(self.radix, -1), padding)
        return padded.reshape(self.radix, -1, LANES).swapaxes(0, 1).ravel()

    def _powers(self, bases: np.ndarray, factor: int) -> np.ndarray:
        powers, exact = [np.full(len(bases), factor, object)], bases.astype(object)
        while len(powers) < self.radix:
            powers.append(powers[-1] * exact % self.bases.base.p)
        return np.array(powers, bases.dtype)

    def places(self, column: jax.Array, above: jax.Array) -> list[jax.Array]:
        """Where its table has what a thread needs: the first twiddle, or both factors."""
        if not self.is_tabled:
            coarse, fine = map(len, self.bases.factors())
            high, low = divide(column + self.done * above, fine)
            return [high, coarse + low]
        far, own = divide(column, self.near)
        turn = (far * (self.bases.size // self.done) + above) * self.near + own
        warp, lane = divide(turn, LANES)
        return [warp * self.radix * LANES + lane]

    def take(
        self, threads: Threads, table: Ref, places: Sequence[jax.Array], values: Sequence[jax.Array]
    ) -> list[jax.Array]:
        offsets = range(self.untwiddled * LANES, self.radix * LANES, LANES)
        if self.is_tabled:
            entries = threads.gather(table, tuple(places), offsets)
        else:
            entries = [table[place] for place in places]
        return threads.arithmetic.in_limbs(self._formula, [*values, *entries])

    def _formula(self, limbs: Limbs, words: list[Number]) -> list[Number]:
        registers = self.bases.base.registers(limbs)
        entered = list(map(registers.enter, words))
        values, twiddles = entered[: self.radix], entered[self.radix :]
        if not self.is_tabled:
            ratio = registers.multiply(*twiddles)
            twiddles = [ratio if self.untwiddled else registers.constant(self.factor)]
            while len(twiddles) < self.radix - self.untwiddled:
                twiddles.append(registers.multiply(twiddles[-1], ratio))
        xs = [*values[: self.untwiddled], *map(registers.term, values[self.untwiddled :], twiddles)]
        return list(map(registers.leave, butterflies.transform(registers, xs, self.omega)))


def can_share_code(target: Coset, done: int, radices: Sequence[int], rows: int) -> bool:
    """Whether a pass had better loop over its steps, for which they must all have tables.

    One long step all but fills an SM's cache of instructions, and two take a third longer each.
    """
    is_long = len(radices) > 1 and radices[-1] * target.base.dtype.itemsize >= LONG_STEP
    starts_untwiddled = (done, target.offset) == (1, 1)
    affords_tables = rows >= MANY_ROWS or done * math.prod(radices) <= LARGEST_CONSTANT
    return is_long and len(set(radices)) == 1 and affords_tables and not starts_untwiddled


def steps_of(
    target: Coset, factor: int, done: int, radices: Sequence[int], near: int, share_code: bool
) -> list[RadixStep]:
    """Those of a pass, whose last one also multiplies by the factor."""
    steps = []
    for s, radix in enumerate(radices):
        size, own_factor = done * math.prod(radices[:s]), factor if s == len(radices) - 1 else 1
        bases = target.power(target.size // (size * radix), size)
        if share_code:
            untwiddled = int(factor == 1)
        elif (size, bases.offset, own_factor) == (1, 1, 1):
            untwiddled = radix
        else:
            untwiddled = int(own_factor == 1)
        is_tabled = share_code or size * radix <= LARGEST_CONSTANT
        omega = pow(target.omega, target.size // radix, target.base.p)
        steps.append(RadixStep(bases, radix, omega, own_factor, untwiddled, is_tabled, done, near))
    return steps
