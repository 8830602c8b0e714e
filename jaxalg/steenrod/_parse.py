"""Elements from text."""

import re

from jaxalg._checks import require_type
from jaxalg.steenrod._basis import checked_degree
from jaxalg.steenrod._core import WrittenTerm, checked_prime, evaluate, read_terms, vectors_at
from jaxalg.steenrod._element import Element, from_integer


def parse(text: str, degree: int | None = None, *, prime: int = 2) -> Element:
    """An element from text. This is a host step.

    Args:
        text: sums and differences of products, all of one degree. Factors are `P(r1, r2, ...)`;
            `P3`, `P^3` or `P^{3}`; at 2 the same with `Sq`; `P^s_t`; `Q1`, `Q_1` or `Q(1)`; `b` for
            Q_0; and integers.
        degree: checks that of the text, or places a bare "0".
        prime: from 2 to 31.

    Returns:
        The element.

    Raises:
        ValueError: if the text cannot be read, or its degrees differ or are past the last.

    Examples:
        >>> parse("Sq2 Sq1 + Sq^1 * Sq^2")
        Sq(0, 1)
        >>> parse("P1 b - b P1", prime=3)
        Q_1
    """
    require_type("text", text, str, 'write it as in "Sq2 Sq1 + Sq(3)"')
    prime = checked_prime(prime)
    terms = read_terms(text, prime)
    unread = [repr(term.rest) for term in terms if term.rest]
    if unread or re.search(r"(^|[-+*])\s*($|\+)|[-*]\s*-", text):
        example = "Sq3 or Sq(0, 1)" if prime == 2 else "P3 or Q_1"
        raise ValueError(
            f"expected a factor such as {example}, but found {[*unread, 'nothing'][0]}"
        )
    return sum_of([term for term in terms if term.coefficient or term.word], degree, prime)


def sum_of(terms: list[WrittenTerm], degree: int | None, prime: int = 2) -> Element:
    degrees, vectors = {term.degree(prime) for term in terms}, vectors_at(prime)
    if degree is not None:
        degrees.add(checked_degree(degree, prime))
    if len(degrees) > 1:
        raise ValueError(f"the terms of a sum need one degree, not {sorted(degrees)}")
    degree = checked_degree(max(degrees, default=0), prime, "the degree of a product")
    products = evaluate([term.word for term in terms], prime)
    multiples = (vectors.scale(x.bits, t.coefficient) for x, t in zip(products, terms, strict=True))
    return from_integer(vectors.total(multiples), degree, prime)
