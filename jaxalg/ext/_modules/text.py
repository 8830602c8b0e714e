"""The generators of a module, and sums of operations on them, as people write them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from jaxalg._checks import static_int
from jaxalg.ext._modules.module import FARTHEST, Module
from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import (
    Exponents,
    WrittenTerm,
    degree_of,
    max_degree,
    read_terms,
    window_of,
    written,
)

MOST_NAMES = 2**12  # that are searched, since a module may go on for ever
MAX_GENERATORS = 1024


def widest_at(prime: int) -> int:
    """The degrees from the lowest generator to the highest generator or relation."""
    return 128 * (prime - 1)


def check_within(algebra: Subalgebra, r: Exponents, what: str = "") -> None:
    if not window_of(algebra).contains(r):
        raise ValueError(f"{what}{written(r, algebra.prime)} does not lie in {algebra}")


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


def read_generators(generators: Any, widest: int) -> dict[str, int]:
    """Names with their degrees, in the order of degree and then the one given."""
    if not isinstance(generators, Mapping):
        raise TypeError('the generators must map names to degrees, as in {"x0": 0}')
    static_int("the number of generators", len(generators), 0, MAX_GENERATORS)
    degrees: dict[str, int] = {}
    for name, degree in generators.items():
        if not isinstance(name, str) or name.strip() in ("", "0") or {"+", "="} & set(name):
            raise ValueError(
                f"{name!r} cannot name a generator: use text other than 0, without + or ="
            )
        if name.strip() in degrees:
            raise ValueError(f"the generator {name.strip()!r} is given twice")
        degrees[name.strip()] = whole_number(f"the degree of {name!r}", degree)
    check_width(max(degrees.values(), default=0) - min(degrees.values(), default=0), widest)
    return dict(sorted(degrees.items(), key=lambda item: item[1]))


def check_width(width: int, widest: int) -> None:
    if width > widest:
        raise ValueError(f"generators and relations may span {widest} degrees, not {width}")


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


def _terms_of(text: str, degrees: Mapping[str, int], prime: int) -> list[WrittenTerm]:
    """A bare 0 is no term."""
    parts = (part for part in text.split("+") if part.strip() != "0")
    return [term for part in parts for term in read_terms(part, prime, degrees)]


def read_sum(text: str, degrees: Mapping[str, int], prime: int) -> list[WrittenTerm]:
    """The terms, each of which ends in a generator."""
    terms = _terms_of(text, degrees, prime)
    for term in terms:
        if term.rest not in degrees:
            found = f"unknown generator or operation {term.rest!r}"
            raise ValueError(found if term.rest else "a term lacks its generator")
    return terms


def _names_through(module: Module, text: str) -> dict[str, int]:
    """The degrees of the basis elements, from the bottom up to the last that a sum names."""
    degrees: dict[str, int] = {}
    for d in range(module.bottom, module.bottom + max_degree(module.prime) + 1):
        if len(degrees) > MOST_NAMES or d > module._last_named:
            break
        if names := module.basis(d):
            degrees |= dict.fromkeys(names, d)
            if all(term.rest in degrees for term in _terms_of(text, degrees, module.prime)):
                break
    return degrees


def read_element(module: Module, text: Any) -> tuple[int | None, np.ndarray]:
    """The degree and the coefficients of a sum of operations on basis elements. 0 has neither."""
    if not isinstance(text, str):
        raise TypeError(f"an element must be a text such as 'Sq2 x + y', not {text!r}")
    degrees, vectors = _names_through(module, text), module._vectors
    totals: dict[int, np.ndarray] = {}
    for coefficient, word, name in read_sum(text, degrees, module.prime):
        degree = degrees[name]
        vector = np.array([coefficient * (x == name) for x in module.basis(degree)], np.uint8)
        for r in reversed(word):
            check_within(module.algebra, r)
            vector = vectors.matmul(vector, module._action_of(r, degree))
            degree += degree_of(r, module.prime)
        totals[degree] = vectors.reduced(totals.get(degree, 0) + vector)
    if len(totals) > 1:
        raise ValueError(f"its terms need one degree, not {sorted(totals)}")
    return totals.popitem() if totals else (None, np.zeros(0, np.uint8))


def read_element_in(module: Module, text: Any, degree: int) -> np.ndarray:
    """`read_element`, for one that must have a given degree."""
    found, vector = read_element(module, text)
    if found not in (None, degree):
        raise ValueError(f"{text!r} has degree {found}, not {degree}")
    return np.zeros(module.dimension(degree), np.uint8) if found is None else vector
