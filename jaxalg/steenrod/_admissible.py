"""The admissible basis: the words Sq^i1 Sq^i2 ... in which each i is at least twice the next."""

from collections.abc import Iterable

import numpy as np

from jaxalg._checks import static_int
from jaxalg.steenrod._basis import MAX_DEGREE, Exponents, basis, dimension, exponents_at
from jaxalg.steenrod._element import Element, check_single, to_integer
from jaxalg.steenrod._host import BATCH, evaluate
from jaxalg.steenrod._parse import Term, sum_of

Word = tuple[int, ...]


def _word_of(r: Exponents) -> Word:
    """The admissible word whose last Milnor term is Sq(r)."""
    return tuple(sum(x << j for j, x in enumerate(r[k:])) for k in range(len(r)))


def admissible_basis(degree: int) -> list[Word]:
    """The admissible words of a degree. The last term of word i is `basis(degree)[i]`.

    >>> admissible_basis(7)
    [(7,), (6, 1), (5, 2), (4, 2, 1)]
    """
    return [_word_of(r) for r in basis(degree)]


def from_admissible(words: Iterable[Iterable[int]], degree: int | None = None) -> Element:
    """The sum of some words, which need not be admissible. This is a host step.

    Give the `degree` to check it, or to place an empty sum.

    >>> from_admissible([(2, 1)])
    Sq(3) + Sq(0, 1)
    """
    terms = []
    for word in words:
        if not isinstance(word, Iterable):
            raise TypeError(f"words must be a list of words, such as [(2, 1)], but holds {word!r}")
        squares = tuple((static_int("a square in a word", i, 0, MAX_DEGREE),) for i in word)
        terms.append(Term(True, squares, ""))
    return sum_of(terms, degree)


def to_admissible(a: Element) -> list[Word]:
    """The admissible words whose sum is `a`, in the order of their basis. This is a host step.

    >>> from jaxalg.steenrod import Sq
    >>> to_admissible(Sq(2) * Sq(2))
    [(3, 1)]
    """
    check_single("to_admissible", a)
    left, found = to_integer(a.bits) & (1 << dimension(a.degree)) - 1, []
    while left:
        indices = np.arange(left.bit_length())[: -BATCH - 1 : -1]
        words = [_word_of(r) for r in exponents_at(a.degree, indices)]
        products = evaluate([[(i,) for i in word] for word in words])
        for i, word, product in zip(indices.tolist(), words, products, strict=True):
            if left >> i:
                left ^= product.bits
                found.append(word)
    return found[::-1]
