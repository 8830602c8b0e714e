"""The admissible basis: the words Sq^i1 Sq^i2 ... in which each i is at least twice the next."""

import bisect
import functools
from collections.abc import Iterable

import numpy as np

from jaxalg._bits import low_ones
from jaxalg._checks import static_int
from jaxalg.steenrod._basis import basis, dimension
from jaxalg.steenrod._core import (
    BATCH,
    MAX_DEGREE,
    WHOLE_BASIS,
    XI,
    Exponents,
    WrittenTerm,
    evaluate,
    evaluate_sum,
    padded,
    partition_counts,
    to_integer,
)
from jaxalg.steenrod._element import Element, check_at_two, check_single
from jaxalg.steenrod._parse import sum_of

Word = tuple[int, ...]


def _word_of(r: Exponents) -> Word:
    """The admissible word whose last Milnor term is Sq(r)."""
    return tuple(sum(x << j for j, x in enumerate(r[k:])) for k in range(len(r)))


def admissible_basis(degree: int) -> list[Word]:
    """The words Sq^i1 Sq^i2 ... of a degree in which each i is at least twice the next.

    Args:
        degree: from 0 to 511.

    Returns:
        The words, as tuples. The last Milnor term of word k is `basis(degree)[k]`.

    Raises:
        ValueError: for a degree out of range.

    Examples:
        >>> admissible_basis(7)
        [(7,), (6, 1), (5, 2), (4, 2, 1)]

    References:
        J.-P. Serre, Cohomologie modulo 2 des complexes d'Eilenberg-MacLane, Commentarii
        Mathematici Helvetici 27 (1953).
    """
    return [_word_of(r) for r in basis(degree)]


def from_admissible(words: Iterable[Iterable[int]], degree: int | None = None) -> Element:
    """The sum of some words in the Steenrod squares. This is a host step.

    Args:
        words: each is (i1, i2, ...) for Sq^i1 Sq^i2 ..., and need not be admissible.
        degree: checks that of the words, or places an empty sum.

    Returns:
        The sum, in the Milnor basis.

    Raises:
        ValueError: if the degrees differ, or are over 511.

    Examples:
        >>> from_admissible([(2, 1)])
        Sq(3) + Sq(0, 1)
    """
    terms = []
    for word in words:
        if not isinstance(word, Iterable):
            raise TypeError(f"words must be a list of words, such as [(2, 1)], but holds {word!r}")
        squares = tuple((static_int("a square in a word", i, 0, MAX_DEGREE),) for i in word)
        terms.append(WrittenTerm(1, squares, ""))
    return sum_of(terms, degree)


def to_admissible(a: Element) -> list[Word]:
    """An element in the admissible basis. This is a host step.

    Args:
        a: one element.

    Returns:
        The admissible words whose sum it is, in the order of `admissible_basis`.

    Raises:
        ValueError: for a batch.

    Examples:
        >>> from jaxalg.steenrod import Sq
        >>> to_admissible(Sq(2) * Sq(2))
        [(3, 1)]

    References:
        R. M. W. Wood, Problems in the Steenrod algebra, Bulletin of the London Mathematical
        Society 30 (1998), on stripping.
    """
    check_single("to_admissible", a)
    check_at_two("to_admissible", a)
    bits = to_integer(a.bits) & low_ones(dimension(a.degree))
    return [_word_of(r) for r in _last_terms(bits, a.degree)][::-1]


def _last_terms(bits: int, degree: int) -> list[Exponents]:
    """Those of the admissible words in an element, from the last to the first.

    A word of k squares has no Milnor term with more than k exponents. Its terms with k of them,
    less one in the last, are those of the word that is less by (2**(k - 1), ..., 2, 1). They end
    the basis, so a shift gives that element of lower degree, whose words we find first.
    """
    found: list[Exponents] = []
    while bits.bit_length() > BATCH:
        counts = partition_counts(XI)[:, degree].tolist()
        k = 1 + bisect.bisect_left(counts, bits.bit_length())
        lower = _last_terms(bits >> counts[k - 2], degree - XI[k - 1])
        longest = [(*r[: k - 1], r[k - 1] + 1) for r in map(padded, lower)]
        bits ^= evaluate_sum([[(i,) for i in _word_of(r)] for r in longest])
        found += longest
    while bits:
        r, word = _first_words(degree)[bits.bit_length() - 1]
        bits ^= word
        found.append(r)
    return found


@functools.cache
def _first_words(degree: int) -> list[tuple[Exponents, int]]:
    """The last term and the bits of each word that one launch can evaluate."""
    lasts = WHOLE_BASIS.at(degree, np.arange(min(BATCH, dimension(degree))))
    words = evaluate([[(i,) for i in _word_of(r)] for r in lasts])
    return [(r, word.bits) for r, word in zip(lasts, words, strict=True)]
