"""Elements from text."""

import functools
import operator
import re
from collections.abc import Container
from typing import NamedTuple

from jaxalg._checks import require_type, static_int
from jaxalg.steenrod._basis import MAX_DEGREE, XI, Exponents, degree_of
from jaxalg.steenrod._element import Element, from_integer
from jaxalg.steenrod._host import evaluate

NUMBER = r"(?:\d{1,9}(?!\d)|\{\s*\d{1,9}\s*\})"
FACTOR = re.compile(
    rf"""(?:
        (?P<milnor>  (?:Sq|P) \s* \( \s* (?: \d{{1,9}} \s* (?:,\s*|(?=\))) )* \) )
      | (?P<pst>     P \^ {NUMBER} _ {NUMBER} )
      | (?P<square>  (?:Sq|P) \s* (?:\^\s*)? {NUMBER} )
      | (?P<q>       Q _? {NUMBER} )
      | (?P<beta>    b \b )
      | (?P<scalar>  \d{{1,9}} \b )
    ) \s* (?:\*\s*)?""",
    re.IGNORECASE | re.VERBOSE,
)


class Term(NamedTuple):
    """A product of basis elements, and the text that follows it."""

    is_odd: bool
    word: tuple[Exponents, ...]
    rest: str

    @property
    def degree(self) -> int:
        return sum(map(degree_of, self.word))


def read_term(text: str, names: Container[str] = ()) -> Term:
    """Read factors until there is none, or what is left is one of the names."""
    text, is_odd, word = text.strip(), True, []
    while text not in names and (match := FACTOR.match(text)):
        numbers = [int(x) for x in re.findall(r"\d+", match[0])]
        if match.lastgroup == "scalar":
            is_odd &= numbers[0] % 2 == 1
        else:
            word.append(_exponents(match, numbers))
        text = text[match.end() :]
    return Term(is_odd, tuple(word), text)


def _exponents(match: re.Match[str], numbers: list[int]) -> Exponents:
    if match.lastgroup in ("milnor", "square"):
        while numbers[-1:] == [0]:
            numbers.pop()
    else:
        s, t = numbers if match.lastgroup == "pst" else (0, sum(numbers) + 1)
        if t == 0:
            raise ValueError(f"in {match[0].strip(' *')}, the lower index starts from 1")
        numbers = [0] * min(t - 1, len(XI)) + [2 ** min(s, len(XI))]
    if degree_of(numbers) > MAX_DEGREE:
        raise ValueError(f"the degree of {match[0].strip(' *')} is over {MAX_DEGREE}")
    return tuple(numbers)


def parse(text: str, degree: int | None = None) -> Element:
    """A sum of products, all of one degree. This is a host step.

    Factors are `Sq(r1, r2, ...)`; `Sq3`, `Sq^3` or `Sq^{3}`; the same with `P`; `P^s_t`; `Q1` or
    `Q_1`; `b` for Sq(1); and integers. Give the `degree` to check it, or to place a bare "0".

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


def sum_of(terms: list[Term], degree: int | None) -> Element:
    degrees = {term.degree for term in terms}
    if degree is not None:
        degrees.add(static_int("degree", degree, 0, MAX_DEGREE))
    if len(degrees) > 1:
        raise ValueError(f"the terms of a sum need one degree, not {sorted(degrees)}")
    degree = static_int("the degree of a product", max(degrees, default=0), 0, MAX_DEGREE)
    products = evaluate([term.word for term in terms if term.is_odd])
    return from_integer(functools.reduce(operator.xor, (x.bits for x in products), 0), degree)
