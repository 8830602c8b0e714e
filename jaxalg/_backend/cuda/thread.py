"""A thread's accesses to memory on a GPU: in vectors, and atomic."""

import math
from collections.abc import Callable, Sequence

import jax
from jax import lax
from jax.experimental import pallas as pl

from jaxalg._backend.cuda import ptx
from jaxalg._backend.cuda.arithmetic import PtxArithmetic
from jaxalg._backend.launch.scalars import Index, Ref
from jaxalg._backend.launch.thread import Thread


class CudaThread(Thread):
    arithmetic = PtxArithmetic()

    def load(self, ref: Ref, index: Index, count: int) -> list[jax.Array]:
        return ptx.load(ref.at[index], count, _alignment(ref, count))

    def store(self, ref: Ref, index: Index, values: Sequence[jax.Array]) -> None:
        ptx.store(ref.at[index], values, _alignment(ref, len(values)))

    def gather(self, ref: Ref, index: Index, offsets: Sequence[int]) -> list[jax.Array]:
        return ptx.gather(ref.at[index], offsets) if offsets else []

    def gather_ahead(self, ref: Ref, index: Index, offsets: Sequence[int]) -> list[jax.Array]:
        return ptx.gather_ahead(ref.at[index], offsets)

    def scatter(
        self, ref: Ref, index: Index, offsets: Sequence[int], values: Sequence[jax.Array]
    ) -> None:
        ptx.scatter(ref.at[index], offsets, values)

    def copy_later(self, source: Ref, first: Index, target: Ref, to: Index, count: int = 1) -> None:
        ptx.copy_later(source.at[first], target.at[to], count)

    def await_copies(self) -> None:
        ptx.await_copies()

    def look_up(self, ref: Ref, places: Ref, first: jax.Array, count: int) -> list[jax.Array]:
        if places.dtype.itemsize > 2:
            return super().look_up(ref, places, first, count)
        return ptx.look_up(ref, places.at[first], count)

    def xor_into(self, ref: Ref, index: Index, bits: jax.Array) -> None:
        pl.when(bits != 0)(lambda: ptx.atomically("xor.b32", ref.at[index], bits))

    def add_to(self, ref: Ref, index: Index, change: jax.Array) -> None:
        ptx.atomically("add.u32", ref.at[index], change)

    def update(self, ref: Ref, index: Index, f: Callable[[jax.Array], jax.Array]) -> None:
        def attempt(seen: jax.Array) -> tuple[jax.Array, jax.Array]:
            return seen, ptx.fetch_atomically("cas.b32", ref.at[index], seen, f(seen))

        guess = ref[index]
        lax.while_loop(lambda x: x[0] != x[1], lambda x: attempt(x[1]), (~guess, guess))

    def add_into(self, ref: Ref, index: jax.Array, change: jax.Array) -> None:
        if ref.dtype.itemsize == 4:
            ptx.atomic_add(ref.at[index], change)
            return
        # Add to the word that holds it, and take back what its low half carries into its high.
        word, change = ref.at[index & -2], (change & 0xFFFF) << (16 * (index & 1))
        carry = ((ptx.atomic_add(word, change) & 0xFFFF) + (change & 0xFFFF)) & 2**16
        ptx.atomic_add(word, -carry)

    def lower_to(self, ref: Ref, index: int, bound: jax.Array) -> None:
        ptx.atomically("min.u64", ref.at[index], bound)

    def latest(self, ref: Ref, index: int) -> jax.Array:
        return ptx.load_latest(ref.at[index])

    def count_ones(self, word: jax.Array) -> jax.Array:
        return ptx.count_ones(word)

    def add_mod_4(self, ref: Ref, index: jax.Array, ones: jax.Array, twos: jax.Array) -> None:
        # In whatever order the threads come, every second one to toggle a bit carries.
        before = ptx.fetch_atomically("xor.b32", ref.at[index], ones)
        self.xor_into(ref, (index + 1,), twos ^ (before & ones))


def _alignment(ref: Ref, count: int) -> int:
    """In bytes, of `count` entries that start at a multiple of `count` in any row."""
    return math.gcd(16, math.gcd(count, ref.shape[-1]) * ref.dtype.itemsize)
