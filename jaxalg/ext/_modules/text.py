"""The generators of a module, and sums of operations on them, as people write them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from jaxalg._checks import static_int
from jaxalg.ext._modules.module import FARTHEST
from jaxalg.steenrod._core import Term, read_term

WIDEST = 128  # degrees between the lowest generator and the highest generator or relation
MAX_GENERATORS = 1024


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Say where an error arose."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{place}: {error}") from None


def whole_number(name: str, value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return static_int(name, value, -FARTHEST, FARTHEST)


def read_generators(generators: Any) -> dict[str, int]:
    """Names with their degrees, in the order of degree and then the one given."""
    if not isinstance(generators, Mapping) or not generators:
        raise TypeError('the generators must map names to degrees, as in {"x0": 0}')
    static_int("the number of generators", len(generators), 1, MAX_GENERATORS)
    degrees: dict[str, int] = {}
    for name, degree in generators.items():
        if not isinstance(name, str) or name.strip() in ("", "0") or {"+", "="} & set(name):
            raise ValueError(
                f"{name!r} cannot name a generator: use text other than 0, without + or ="
            )
        if name.strip() in degrees:
            raise ValueError(f"the generator {name.strip()!r} is given twice")
        degrees[name.strip()] = whole_number(f"the degree of {name!r}", degree)
    check_width(max(degrees.values()) - min(degrees.values()))
    return dict(sorted(degrees.items(), key=lambda item: item[1]))


def check_width(width: int) -> None:
    if width > WIDEST:
        raise ValueError(f"generators and relations may span {WIDEST} degrees, not {width}")


def lines_of(name: str, lines: Any) -> list[str]:
    """Those that are not blank, from a list or from one text."""
    if isinstance(lines, str):
        lines = lines.splitlines()
    if not isinstance(lines, Iterable) or isinstance(lines, Mapping):
        raise TypeError(f"{name} must be a list of texts, not {lines!r}")
    lines = list(lines)
    if wrong := [line for line in lines if not isinstance(line, str)]:
        raise TypeError(f"{name} must be a list of texts, but holds {wrong[0]!r}")
    return [line for line in lines if line.strip()]


def read_sum(text: str, degrees: Mapping[str, int]) -> list[Term]:
    """The terms, each of which ends in a generator. A bare 0 is no term."""
    terms = [read_term(part, degrees) for part in text.split("+") if part.strip() != "0"]
    for term in terms:
        if term.rest not in degrees:
            found = f"unknown generator or operation {term.rest!r}"
            raise ValueError(found if term.rest else "a term lacks its generator")
    return terms
