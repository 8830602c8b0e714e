"""Exponent sequences packed in two words, so that one subtraction compares them all.

Exponent k, counted from zero, is at most 511 // (2**(k + 1) - 1), which takes 9 - k bits. Above
each stands a guard bit, which catches the borrow when a subtraction goes negative. So the fields
are 10, 9, ..., 2 bits wide, 54 in all, and the first three fill exactly half of that:

    low word    guard r3 | guard r2 | guard r1                 from bits 19, 10 and 0
    high word   guard r9 | guard r8 | ... | guard r4           from bits 25, 22, 18, 13, 7 and 0
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, divide
from jaxalg._bits import WORD, low_ones, pop_highest
from jaxalg.steenrod._core.basis import MAX_DEGREE, XI

BITS_USED = 27  # of each word
LOW_FIELDS = 3  # in the low word


def _bits_before(k: Any) -> Any:
    """10 + 9 + ... for k fields."""
    return (k * (21 - k)) >> 1


def _largest(k: Any) -> Any:
    """The 9 - k ones that cover exponent k."""
    return MAX_DEGREE >> k


FIELDS = [divmod(_bits_before(k), BITS_USED) for k in range(len(XI))]  # a word, and a shift in it
GUARDS = tuple(
    sum((_largest(k) + 1) << shift for k, (word, shift) in enumerate(FIELDS) if word == half)
    for half in range(2)
)

Packed = list[jax.Array]


def pack_exponents(exponents: np.ndarray) -> np.ndarray:
    """[..., 9] exponents as [..., 2] words, on the host. They fit an int32."""
    places = np.zeros((len(XI), 2), np.int32)
    for k, (word, shift) in enumerate(FIELDS):
        places[k, word] = 1 << shift
    return exponents.astype(np.int32) @ places


def _field(k: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Whether exponent k lies in the low word, and its shift there or in the high one."""
    is_low, before = k < LOW_FIELDS, _bits_before(k)
    return is_low, lax.select(is_low, before, before - BITS_USED).astype(jnp.uint32)


def exponent(packed: Packed, k: jax.Array | int) -> jax.Array:
    """Exponent k, counted from zero."""
    if isinstance(k, int):
        word, place = FIELDS[k]
        return ((packed[word] >> place) & _largest(k)).astype(jnp.int32)
    is_low, shift = _field(k)
    return (lax.select(is_low, *packed) >> shift).astype(jnp.int32) & _largest(k)


def add(packed: Packed, k: jax.Array | int, count: jax.Array) -> Packed:
    """Raise exponent k by `count`."""
    if isinstance(k, int):
        word, place = FIELDS[k]
        return [
            x + (count.astype(jnp.uint32) << place) if i == word else x
            for i, x in enumerate(packed)
        ]
    is_low, shift = _field(k)
    step = count.astype(jnp.uint32) << shift
    low_step = step * is_low.astype(jnp.uint32)
    return [packed[0] + low_step, packed[1] + (step - low_step)]


def rank(counts: Ref, r: Packed, degree: Any, exponents: range, first: jax.Array) -> jax.Array:
    """`first` plus the place of a basis element, as `Window.indices` finds it on the host.

    `counts` is the window's unbounded table. Only the given exponents are looked at: the higher
    ones must be zero, and the first never matters.
    """
    index = first
    for k in reversed(exponents):
        rest = degree - exponent(r, k) * XI[k]
        index, degree = index + counts[k, degree] - counts[k, rest], rest
    return index


def unrank(dimensions: Ref, degree: jax.Array, index: jax.Array, steps: Ref = None) -> Packed:
    """A basis element, by taking its parts from the largest down, `steps[k]` at a time."""
    State = tuple[jax.Array, jax.Array, jax.Array, Packed]

    def take_part(state: State) -> State:
        k, index, degree, packed = state
        without = dimensions[k - 1, degree]
        taken = (index >= without).astype(jnp.int32)
        parts = taken if steps is None else taken * steps[k]
        degree -= parts * ((2 << k) - 1)  # XI[k]
        return k - 1 + taken, index - taken * without, degree, add(packed, k, parts)

    start = jnp.int32(len(XI) - 1), index, degree, [jnp.uint32(0)] * 2
    _, _, ones, packed = lax.while_loop(lambda s: s[0] > 0, take_part, start)
    return add(packed, 0, ones)


class TermLists(NamedTuple):
    """Row p of `terms` begins with `counts[p]` pairs of words, and the rest is undefined."""

    terms: jax.Array
    counts: jax.Array


def list_terms(
    threads: Threads, bits: jax.Array, degrees: jax.Array, dimensions: jax.Array
) -> TermLists:
    """The terms of each row of `bits`."""
    elements, words = bits.shape
    # Stray bits past the dimension would be unranked to negative degrees.
    valid = dimensions[-1, degrees][:, None] - WORD * jnp.arange(words, dtype=jnp.int32)[None]
    bits &= ~(jnp.uint32(low_ones(WORD)) << jnp.clip(valid, 0, WORD).astype(jnp.uint32))
    ends = jnp.cumsum(lax.population_count(bits).astype(jnp.int32), axis=1, dtype=jnp.int32)

    def milnor_terms(
        item: jax.Array, bits: Ref, ends: Ref, degrees: Ref, dimensions: Ref, terms: Ref
    ) -> None:
        p, word = divide(item, words)

        def write_term(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            left, end = state
            bit, left = pop_highest(left)
            threads.store(
                terms, (p, 2 * end - 2), unrank(dimensions, degrees[p], WORD * word + bit)
            )
            return left, end - 1

        lax.while_loop(lambda s: s[0] != 0, write_term, (bits[p, word], ends[p, word]))

    shape = jax.ShapeDtypeStruct((elements, 2 * WORD * words), jnp.uint32)
    (terms,) = threads.for_each(
        elements * words, milnor_terms, [bits, ends, degrees, dimensions], [shape]
    )
    return TermLists(terms, ends[:, -1])
