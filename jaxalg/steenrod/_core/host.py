"""Elements as Python integers, for the host steps that need many small products."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxalg._backend import eager, outside_tracing
from jaxalg._bits import WORD, ceil_div
from jaxalg._checks import static_int
from jaxalg.steenrod._core.basis import MAX_DEGREE, Exponents, degree_of
from jaxalg.steenrod._core.matrices import tables
from jaxalg.steenrod._core.milnor import multiply_rows
from jaxalg.steenrod._core.window import WHOLE_BASIS

BATCH = 64


def words_in(degree: int) -> int:
    return ceil_div(int(WHOLE_BASIS.dimensions[degree]), WORD)


def to_words(integer: int, words: int) -> np.ndarray:
    return np.frombuffer(integer.to_bytes(4 * words, "little"), "<u4")


def to_integer(words: jax.Array | np.ndarray) -> int:
    return int.from_bytes(np.asarray(words, "<u4").tobytes(), "little")


class OnHost(NamedTuple):
    """Bit i is the coefficient of basis element i."""

    bits: int
    degree: int

    @classmethod
    def of(cls, r: Exponents) -> "OnHost":
        return cls(1 << WHOLE_BASIS.place(r), degree_of(r))


def products_on_host(pairs: Sequence[tuple[OnHost, OnHost]]) -> list[OnHost]:
    """`products` for host steps, in launches of one shape, so that they share a compilation."""
    results: list[OnHost] = []
    for start in range(0, len(pairs), BATCH):
        batch = pairs[start : start + BATCH]
        sums = [a.degree + b.degree for a, b in batch]
        words = eager.room_for(words_in(max(sums)), 8)
        factors = np.zeros((2, BATCH, words), np.uint32)
        degrees = np.zeros((BATCH, 2), np.int32)
        for p, k in np.ndindex(len(batch), 2):
            factors[k, p], degrees[p, k] = to_words(batch[p][k].bits, words), batch[p][k].degree
        with outside_tracing():
            lookups = tables(eager.room_for(max(sums) + 1, 64))
            bits = multiply_rows(factors[0], factors[1], jax.device_put(degrees), lookups, words)
        results += map(OnHost, map(to_integer, np.asarray(bits)), sums)
    return results


def evaluate(words: Sequence[Sequence[Exponents]]) -> list[OnHost]:
    """The product of each sequence of basis elements."""
    for word in words:
        static_int("the degree of a product", sum(map(degree_of, word)), 0, MAX_DEGREE)
    results = [OnHost.of(word[-1] if word else ()) for word in words]
    for length in range(2, max(map(len, words), default=0) + 1):
        longer = [k for k, word in enumerate(words) if len(word) >= length]
        pairs = [(OnHost.of(words[k][-length]), results[k]) for k in longer]
        for k, product in zip(longer, products_on_host(pairs), strict=True):
            results[k] = product
    return results


def evaluate_sum(words: Sequence[Sequence[Exponents]]) -> int:
    """The bits of a sum of distinct products of one length and degree, by Horner's rule."""
    tails = {tuple(word): OnHost.of(()) for word in words}  # all that follows each beginning
    while () not in tails:
        products = products_on_host([(OnHost.of(head[-1]), tail) for head, tail in tails.items()])
        heads, tails = [head[:-1] for head in tails], {}
        for head, (bits, degree) in zip(heads, products, strict=True):
            tails[head] = OnHost(bits ^ (tails[head].bits if head in tails else 0), degree)
    return tails[()].bits
