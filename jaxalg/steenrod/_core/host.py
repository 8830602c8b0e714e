"""Elements as Python integers, for the host steps that need many small products."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager, outside_tracing
from jaxalg._bits import ceil_div
from jaxalg._checks import static_int
from jaxalg._types import Array
from jaxalg.steenrod._core import matrices, milnor, odd_rows
from jaxalg.steenrod._core.basis import Exponents, degree_of, max_degree
from jaxalg.steenrod._core.odd_tables import degrees_for, odd_window, tables_at
from jaxalg.steenrod._core.vectors import to_integer, to_words, vectors_at
from jaxalg.steenrod._core.window import whole_basis

BATCH = 64
ODD_WORDS = 512  # which hold any element through degree 500, so that those share a program


def words_in(degree: int, prime: int = 2) -> int:
    """At least one, though an odd prime has degrees with no basis element."""
    return max(ceil_div(int(whole_basis(prime).dimensions[degree]), vectors_at(prime).per_word), 1)


def room_for(degrees: Iterable[int], prime: int, least: int = 8) -> int:
    """Words for an element of any of these degrees, so that many degrees share a program."""
    return eager.room_for(max(words_in(degree, prime) for degree in set(degrees)), least)


def multiply_rows(
    a: Array, b: Array, degrees: np.ndarray, highest: int, words: int, prime: int
) -> Array:
    """Row p is a[p] b[p] in so many words, for factors of `degrees[p]`."""
    args = a, b, jnp.asarray(degrees)
    if prime == 2:
        return milnor.multiply_rows(*args, matrices.tables(eager.room_for(highest + 1, 64)), words)
    size = degrees_for(highest)
    lookups = tables_at(prime, size), odd_window(whole_basis(prime), size)
    return odd_rows.multiply_rows(*args, lookups, words)


class OnHost(NamedTuple):
    """`bits` packs the coefficients, as `Vectors` does."""

    bits: int
    degree: int

    @classmethod
    def of(cls, r: Exponents, prime: int = 2) -> "OnHost":
        return cls(vectors_at(prime).unit(whole_basis(prime).place(r)), degree_of(r, prime))


def products_on_host(pairs: Sequence[tuple[OnHost, OnHost]], prime: int = 2) -> list[OnHost]:
    """`products` for host steps, in launches of one shape, so that they share a compilation."""
    results: list[OnHost] = []
    for start in range(0, len(pairs), BATCH):
        batch = pairs[start : start + BATCH]
        sums, degrees = [a.degree + b.degree for a, b in batch], np.zeros((BATCH, 2), np.int32)
        degrees[: len(batch)] = [(a.degree, b.degree) for a, b in batch]
        words = room_for([*degrees.flat, *sums], prime, 8 if prime == 2 else ODD_WORDS)
        factors = np.zeros((2, BATCH, words), np.uint32)
        for p, k in np.ndindex(len(batch), 2):
            factors[k, p] = to_words(batch[p][k].bits, words)
        with outside_tracing():
            bits = multiply_rows(factors[0], factors[1], degrees, max(sums), words, prime)
        results += map(OnHost, map(to_integer, np.asarray(bits)), sums)
    return results


def evaluate(words: Sequence[Sequence[Exponents]], prime: int = 2) -> list[OnHost]:
    """The product of each sequence of basis elements."""
    for word in words:
        degree = sum(degree_of(r, prime) for r in word)
        static_int("the degree of a product", degree, 0, max_degree(prime))
    results = [OnHost.of(word[-1] if word else (), prime) for word in words]
    for length in range(2, max(map(len, words), default=0) + 1):
        longer = [k for k, word in enumerate(words) if len(word) >= length]
        pairs = [(OnHost.of(words[k][-length], prime), results[k]) for k in longer]
        for k, product in zip(longer, products_on_host(pairs, prime), strict=True):
            results[k] = product
    return results


def evaluate_sum(words: Sequence[Sequence[Exponents]]) -> int:
    """At 2, the bits of a sum of distinct products of one length and degree, by Horner's rule."""
    tails = {tuple(word): OnHost.of(()) for word in words}  # all that follows each beginning
    while () not in tails:
        products = products_on_host([(OnHost.of(head[-1]), tail) for head, tail in tails.items()])
        heads, tails = [head[:-1] for head in tails], {}
        for head, (bits, degree) in zip(heads, products, strict=True):
            tails[head] = OnHost(bits ^ (tails[head].bits if head in tails else 0), degree)
    return tails[()].bits
