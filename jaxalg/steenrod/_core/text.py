"""Basis elements, their products and sums of those, as people write them."""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from jaxalg.steenrod._core.basis import (
    XI,
    Exponents,
    degree_of,
    joined,
    max_degree,
    q_exponents,
    spelled,
)

MOST_HYPHENS = 64  # in a name
NUMBER = r"(?:\d{1,9}(?!\d)|\{\s*\d{1,9}\s*\})"
LIST = r"\s* \( \s* (?: \d{1,9} \s* (?:,\s*|(?=\))) )* \)"
FACTOR = re.compile(
    rf"""(?:
        (?P<milnor>  (?:Sq|P) {LIST} )
      | (?P<pst>     P \^ {NUMBER} _ {NUMBER} )
      | (?P<square>  (?:Sq|P) \s* (?:\^\s*)? {NUMBER} )
      | (?P<q>       Q (?: _? {NUMBER} | {LIST} ) )
      | (?P<beta>    (?:b|β|beta) \b )
      | (?P<scalar>  \d{{1,9}} \b )
    ) \s* (?:\*\s*)?""",
    re.IGNORECASE | re.VERBOSE,
)


class WrittenTerm(NamedTuple):
    """A multiple of a product of basis elements, and the text that follows it."""

    coefficient: int
    word: tuple[Exponents, ...]
    rest: str

    def degree(self, prime: int) -> int:
        return sum(degree_of(r, prime) for r in self.word)


def read_terms(text: str, prime: int, names: Container[str] = ("",)) -> list[WrittenTerm]:
    """Those of a sum. Each should end in one of the names, which may hold minus signs too."""
    terms = []
    for part in text.split("+"):
        pieces, sign = part.split("-"), 1
        if len(pieces) > 1 and not pieces[0].strip() and part.strip() not in names:
            pieces, sign = pieces[1:], -1
        while pieces:
            lengths = range(min(len(pieces), MOST_HYPHENS), 0, -1)
            readings = {n: _read_term("-".join(pieces[:n]), sign, prime, names) for n in lengths}
            length = next((n for n in lengths if readings[n].rest in names), 1)
            terms.append(readings[length])
            pieces, sign = pieces[length:], -1
    return terms


def _read_term(text: str, coefficient: int, prime: int, names: Container[str]) -> WrittenTerm:
    """Read factors until there is none, or what is left is one of the names."""
    text, word = text.strip(), list[Exponents]()
    while text not in names and (match := FACTOR.match(text)):
        numbers = [int(x) for x in re.findall(r"\d+", match[0])]
        if match.lastgroup == "scalar":
            coefficient *= numbers[0]
        elif match.lastgroup in ("q", "beta"):
            word += [q_exponents(k, prime) for k in (numbers if match["q"] else [0])]
        else:
            word.append(_exponents(match, numbers, prime))
        text = text[match.end() :]
    return WrittenTerm(coefficient % prime, tuple(word), text)


def _exponents(match: re.Match[str], numbers: list[int], prime: int) -> Exponents:
    factor = match[0].strip(" *")
    if prime > 2 and factor[0] in "Ss":
        raise ValueError(f"{factor} is for the prime 2: at {prime}, write P and Q, or b for Q_0")
    if match.lastgroup == "pst":
        s, t = numbers
        if t == 0:
            raise ValueError(f"in {factor}, the lower index starts from 1")
        numbers = [0] * min(t - 1, len(XI)) + [prime ** min(s, len(XI))]
    if degree_of(exponents := joined((), numbers, prime), prime) > max_degree(prime):
        raise ValueError(f"the degree of {factor} is over {max_degree(prime)}")
    return exponents


def written(r: Exponents, prime: int = 2, letter: str = "Sq") -> str:
    """At 2, the letter stands before the exponents."""
    if prime == 2:
        return f"{letter}({', '.join(map(str, r))})"
    qs, powers = spelled(r, prime)
    factors = [f"Q_{k}" for k in qs]
    return " ".join(factors + [written(powers, letter="P")] * bool(powers or not qs))


def written_sum(terms: Iterable[tuple[str, int]]) -> str:
    """Of texts with their coefficients."""
    return " + ".join(f"{c} " * (c != 1) + text for text, c in terms) or "0"
