"""Elements as Python integers, for the host steps that need many small products."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxalg._checks import static_int
from jaxalg.steenrod._basis import MAX_DEGREE, Exponents, degree_of, index
from jaxalg.steenrod._element import to_integer, to_words, words_in
from jaxalg.steenrod._matrices import tables
from jaxalg.steenrod._multiply import bucket, multiply_rows

BATCH = 64


class OnHost(NamedTuple):
    """Bit i is the coefficient of basis element i."""

    bits: int
    degree: int

    @classmethod
    def of(cls, r: Exponents) -> "OnHost":
        return cls(1 << index(r), degree_of(r))


def products_on_host(pairs: Sequence[tuple[OnHost, OnHost]]) -> list[OnHost]:
    """`products` for host steps, in launches of one shape, so that they share a compilation."""
    results: list[OnHost] = []
    for start in range(0, len(pairs), BATCH):
        batch = pairs[start : start + BATCH]
        sums = [a.degree + b.degree for a, b in batch]
        words = bucket(words_in(max(sums)), 8)
        factors = np.zeros((2, BATCH, words), np.uint32)
        degrees = np.zeros((BATCH, 2), np.int32)
        for p, k in np.ndindex(len(batch), 2):
            factors[k, p], degrees[p, k] = to_words(batch[p][k].bits, words), batch[p][k].degree
        with jax.core.eval_context():
            lookups = tables(bucket(max(sums) + 1, 64))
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
