"""Exponent sequences packed in two words, so that one subtraction compares them all.

Exponent k, counted from zero, has the 9 - k bits that degree 511 needs and a guard bit above
them. The first three share the low word, and the other six the high one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, divide
from jaxalg._bits import WORD
from jaxalg.steenrod._basis import MAX_DEGREE, XI

FIELDS = [divmod(k * (21 - k) // 2, 27) for k in range(len(XI))]  # a word, and a shift in it
GUARDS = 1 << 9 | 1 << 18 | 1 << 26, 1 << 6 | 1 << 12 | 1 << 17 | 1 << 21 | 1 << 24 | 1 << 26

Packed = list[jax.Array]


def pack_exponents(exponents: np.ndarray) -> np.ndarray:
    """[..., 9] exponents as [..., 2] words, on the host. They fit an int32."""
    places = np.zeros((len(XI), 2), np.int32)
    for k, (word, shift) in enumerate(FIELDS):
        places[k, word] = 1 << shift
    return exponents.astype(np.int32) @ places


def _field(k: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Whether exponent k lies in the low word, and its shift there or in the high one."""
    below = k * (21 - k) >> 1  # 10 + 9 + ... bits for the fields before it
    return k < 3, lax.select(k < 3, below, below - 27).astype(jnp.uint32)


def exponent(packed: Packed, k: jax.Array | int) -> jax.Array:
    if isinstance(k, int):
        word, place = FIELDS[k]
        return (packed[word] >> place & MAX_DEGREE >> k).astype(jnp.int32)
    is_low, shift = _field(k)
    return (lax.select(is_low, *packed) >> shift).astype(jnp.int32) & MAX_DEGREE >> k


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


def highest_bit(word: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The place of a nonzero word's highest bit, and the word without it."""
    place = WORD - 1 - lax.clz(word)
    return place.astype(jnp.int32), word ^ jnp.uint32(1) << place


class TermLists(NamedTuple):
    """Row p of `terms` begins with `counts[p]` pairs of words, and the rest is undefined."""

    terms: jax.Array
    counts: jax.Array


def unrank(dimensions: Ref, degree: jax.Array, index: jax.Array, steps: Ref = None) -> Packed:
    """A basis element, by taking its parts from the largest down, `steps[k]` at a time."""
    State = tuple[jax.Array, jax.Array, jax.Array, Packed]

    def take_part(state: State) -> State:
        k, index, degree, packed = state
        without = dimensions[k - 1, degree]
        taken = (index >= without).astype(jnp.int32)
        parts = taken if steps is None else taken * steps[k]
        degree -= parts * ((2 << k) - 1)
        return k - 1 + taken, index - taken * without, degree, add(packed, k, parts)

    start = jnp.int32(len(XI) - 1), index, degree, [jnp.uint32(0)] * 2
    _, _, ones, packed = lax.while_loop(lambda s: s[0] > 0, take_part, start)
    return add(packed, 0, ones)


def list_terms(
    threads: Threads, bits: jax.Array, degrees: jax.Array, dimensions: jax.Array
) -> TermLists:
    """The terms of each row of `bits`."""
    elements, words = bits.shape
    # Stray bits past the dimension would be unranked to negative degrees.
    valid = dimensions[-1, degrees][:, None] - WORD * jnp.arange(words, dtype=jnp.int32)[None]
    bits &= ~(jnp.uint32(2**WORD - 1) << jnp.clip(valid, 0, WORD).astype(jnp.uint32))
    ends = jnp.cumsum(lax.population_count(bits).astype(jnp.int32), axis=1, dtype=jnp.int32)

    def milnor_terms(
        item: jax.Array, bits: Ref, ends: Ref, degrees: Ref, dimensions: Ref, terms: Ref
    ) -> None:
        p, word = divide(item, words)

        def write_term(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            left, end = state
            bit, left = highest_bit(left)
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
