"""The rounds of Poseidon2, on a batch in portable code and on a thread's registers."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, loop
from jaxalg._types import Carry, Integer
from jaxalg.stark._field import PrimeField
from jaxalg.stark._field.ring import Registers, Ring
from jaxalg.stark._hash.sponge import Hash, Words
from jaxalg.stark._types import Residue

Round = Callable[[jax.Array, Any], Any]


@dataclasses.dataclass(frozen=True)
class Poseidon2Hash(Hash):
    """An instance, with Plonky3's sponge and duplex. A message overwrites the rate."""

    base: PrimeField
    sbox: int
    m4: tuple[tuple[int, ...], ...]
    diagonal: tuple[int, ...]
    full: tuple[int, ...]  # the constants of those rounds
    partial: tuple[int, ...]
    narrow: "Poseidon2Hash | None" = None  # for the nodes of a tree, if not this one

    is_algebraic = True

    @property
    def width(self) -> int:
        return len(self.diagonal)

    @property
    def of_nodes(self) -> "Poseidon2Hash":
        return self.narrow or self

    @property
    def digest(self) -> int:
        return self.of_nodes.width // 2

    @property
    def rate(self) -> int:
        return self.width - self.digest

    @property
    def squeezed(self) -> int:
        return self.rate

    def blocks(self, length: Integer) -> Integer:
        return (length + self.rate - 1) // self.rate

    def absorbed(self, old: jax.Array, new: jax.Array, k: Integer, left: jax.Array) -> jax.Array:
        return jnp.where(k < left, new, old)

    def closed(self, word: jax.Array, k: Integer, end: jax.Array) -> jax.Array:
        """Zeros fill the block, and the word after it adds the block's length."""
        is_stale = (end > 0) & (end <= k) & (k < self.rate)
        length = jnp.where(k == self.rate, end, 0).astype(word.dtype)
        return self.base.add(jnp.where(is_stale, jnp.zeros_like(word), word), length)

    def constants(self) -> np.ndarray:
        """Whole rows, so that a thread can load a round's at once."""
        spare = -len(self.partial) % self.width
        return np.array([*self.full, *self.partial, *[0] * spare], self.base.dtype)

    def _rounds(self, full: Round, partial: Round, state: Carry) -> Any:
        """Each takes the place of its first constant. Written so, each is compiled once."""
        half, first_partial = len(self.full) // (2 * self.width), len(self.full)

        def one_half(h: jax.Array, state: Carry) -> Carry:
            state = loop(half, lambda r, x: full((h * half + r) * self.width, x), state)
            count = (1 - h) * len(self.partial)
            return loop(count, lambda r, x: partial(first_partial + r, x), state)

        return loop(2, one_half, state)

    def permuted(self, states: jax.Array) -> jax.Array:
        # The barriers stop XLA from computing a value again for each use.
        base, barrier = self.base, lax.optimization_barrier
        constants = jnp.asarray(self.constants())
        m4, diagonal = np.array(self.m4, np.uint64), np.array(self.diagonal, base.dtype)

        def external(x: jax.Array) -> jax.Array:
            fours = x.reshape(-1, 4, 1, x.shape[1])
            mixed = barrier(_sum(fours[:, j] * m4[None, :, j, None] for j in range(4)))
            return (mixed + _sum(mixed)[None]).reshape(x.shape)

        def full(place: jax.Array, x: jax.Array) -> jax.Array:
            own = barrier(lax.dynamic_slice_in_dim(constants, place, self.width))
            x = base.add(x, jnp.broadcast_to(own[:, None], x.shape))
            return base.linear(external, barrier(_power(base, x, self.sbox)))

        def partial(place: jax.Array, x: jax.Array) -> jax.Array:
            x = barrier(x.at[0].set(_power(base, base.add(x[0], constants[place]), self.sbox)))
            total = barrier(base.linear(_sum, x))
            return base.add(base.multiply(x, diagonal[:, None]), total[None])

        return self._rounds(full, partial, base.linear(external, states))

    def permute(self, threads: Threads, constants: Ref, state: Words) -> Words:
        width, run = self.width, functools.partial(self.base.in_registers, threads)

        def raised(registers: Registers, x: Residue, constant: Residue) -> Residue:
            x = registers.enter(registers.loose(registers.add(x, constant)))
            return registers.term(_power(registers, x, self.sbox - 1), x)

        def external(registers: Registers, x: Sequence[Residue]) -> list[Residue]:
            mixed = [_times_m4(registers, self.m4, x[k : k + 4]) for k in range(0, width, 4)]
            sums = [functools.reduce(registers.add, own) for own in zip(*mixed, strict=True)]
            return [y for four in mixed for y in map(registers.add, four, sums)]

        def full(registers: Registers, x: Sequence[Residue]) -> list[Residue]:
            own = functools.partial(raised, registers)
            return external(registers, list(map(own, x[:width], x[width:])))

        def partial(registers: Registers, x: Sequence[Residue]) -> list[Residue]:
            x = [raised(registers, x[0], x[width]), *x[1:width]]
            total = functools.reduce(registers.add, x[::-1])  # the first is the last to be ready
            return list(map(functools.partial(registers.add_multiple, total), x, self.diagonal))

        state = self._rounds(
            lambda place, x: run(full, [*x, *threads.load(constants, (place,), width)]),
            lambda place, x: run(partial, [*x, constants[place]]),
            run(external, state),
        )
        return list(map(self.base.canonical, state))


def _sum(rows: Any) -> jax.Array:
    """Term by term, so that it fuses with what surrounds it."""
    return functools.reduce(operator.add, rows)


def _power(ring: Ring, x: Residue, exponent: int) -> Residue:
    if exponent == 1:
        return x
    root = _power(ring, x, exponent // 2)
    square = ring.multiply(root, root)
    return ring.multiply(square, x) if exponent % 2 else square


def _times_m4(ring: Ring, m4: Sequence[Sequence[int]], x: Sequence[Residue]) -> list[Residue]:
    """By sums alone. As in Paar's method, the next is that of the pair which the rows need most."""
    values, needed = list(x), list(np.array(m4).T)  # how often each row needs each value

    def uses(pair: tuple[int, int]) -> np.ndarray:
        i, j = pair
        return needed[i] // 2 if i == j else np.minimum(needed[i], needed[j])

    while np.sum(needed) > len(m4):
        pairs = itertools.combinations_with_replacement(range(len(values)), 2)
        i, j = max(pairs, key=lambda pair: uses(pair).sum())
        values.append(ring.add(values[i], values[j]))
        needed.append(uses((i, j)))
        needed[i] -= needed[-1]
        needed[j] -= needed[-1]
    return [values[k] for k in np.argmax(needed, axis=0)]
