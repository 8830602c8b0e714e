"""Elements from text."""

import functools
import operator

from jaxalg._checks import require_type, static_int
from jaxalg.steenrod._core import MAX_DEGREE, WrittenTerm, evaluate, read_term
from jaxalg.steenrod._element import Element, from_integer


def parse(text: str, degree: int | None = None) -> Element:
    """An element from text. This is a host step.

    Args:
        text: a sum of products, all of one degree. Factors are `Sq(r1, r2, ...)`; `Sq3`, `Sq^3` or
            `Sq^{3}`; the same with `P`; `P^s_t`; `Q1` or `Q_1`; `b` for Sq(1); and integers.
        degree: checks that of the text, or places a bare "0".

    Returns:
        The element.

    Raises:
        ValueError: if the text cannot be read, or its degrees differ or are over 511.

    Examples:
        >>> parse("Sq2 Sq1 + Sq^1 * Sq^2")
        Sq(0, 1)
    """
    require_type("text", text, str, 'write it as in "Sq2 Sq1 + Sq(3)"')
    terms = []
    for part in map(str.strip, text.split("+")):
        term = read_term(part)
        if term.rest or not part or part.endswith("*"):
            found = repr(term.rest) if term.rest else "nothing"
            raise ValueError(f"expected a factor such as Sq3 or Sq(0, 1), but found {found}")
        terms += [term] if term.is_odd or term.word else []
    return sum_of(terms, degree)


def sum_of(terms: list[WrittenTerm], degree: int | None) -> Element:
    degrees = {term.degree for term in terms}
    if degree is not None:
        degrees.add(static_int("degree", degree, 0, MAX_DEGREE))
    if len(degrees) > 1:
        raise ValueError(f"the terms of a sum need one degree, not {sorted(degrees)}")
    degree = static_int("the degree of a product", max(degrees, default=0), 0, MAX_DEGREE)
    products = evaluate([term.word for term in terms if term.is_odd])
    return from_integer(functools.reduce(operator.xor, (x.bits for x in products), 0), degree)
