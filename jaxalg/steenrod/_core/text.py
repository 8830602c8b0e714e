"""Basis elements and their products, as people write them."""

import re
from collections.abc import Container
from typing import NamedTuple

from jaxalg.steenrod._core.basis import MAX_DEGREE, XI, Exponents, degree_of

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


class WrittenTerm(NamedTuple):
    """A product of basis elements, and the text that follows it."""

    is_odd: bool
    word: tuple[Exponents, ...]
    rest: str

    @property
    def degree(self) -> int:
        return sum(map(degree_of, self.word))


def read_term(text: str, names: Container[str] = ()) -> WrittenTerm:
    """Read factors until there is none, or what is left is one of the names."""
    text, is_odd, word = text.strip(), True, []
    while text not in names and (match := FACTOR.match(text)):
        numbers = [int(x) for x in re.findall(r"\d+", match[0])]
        if match.lastgroup == "scalar":
            is_odd &= numbers[0] % 2 == 1
        else:
            word.append(_exponents(match, numbers))
        text = text[match.end() :]
    return WrittenTerm(is_odd, tuple(word), text)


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


def written(r: Exponents, form: str = "Sq({})") -> str:
    return form.format(", ".join(map(str, r)))
