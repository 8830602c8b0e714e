"""Sums of products of named classes, as people write them."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from typing import NoReturn

from jaxalg.ext._names.monomials import evaluate, operators
from jaxalg.ext._names.standard import standard_names
from jaxalg.ext._state import Cocycle, State

SPACE = re.compile(r"(?:[\s*·$]|\\cdot|\\[,;! ])*")
SCALAR = re.compile(r"\d{1,9}(?!\d)")
POWER = re.compile(r"(?:\^|\*\*)(\d{1,4}(?!\d)|\{\s*\d{1,4}\s*\})")


def _tidied(text: str) -> str:
    """With TeX's scripts in place of Unicode's, and a subscript before a superscript."""
    for mark, digits in ("^", "⁰¹²³⁴⁵⁶⁷⁸⁹"), ("_", "₀₁₂₃₄₅₆₇₈₉"):
        for script in sorted(re.findall(f"[{digits}]+", text), key=len, reverse=True):
            text = text.replace(script, f"{mark}{{{unicodedata.normalize('NFKC', script)}}}")
    return re.sub(
        r"(\^(?:\d|\{\d+\}))(_(?:\d|\{\d+\}))", r"\2\1", text.replace("\N{MINUS SIGN}", "-")
    )


def _spelling(standard: str) -> str:
    """A pattern for the ways to write it, such as P^2h1, P^{2} h_1 and P2h_{1}."""

    def part(match: re.Match[str]) -> str:
        if match["digit"] is None:
            return r"P\s*"
        digit = rf"(?:{match['digit']}|\{{{match['digit']}\}})"
        return rf"\^?{digit}\s*" if match["raised"] else rf"_?{digit}"

    return re.sub(r"(?P<raised>\^)?(?P<digit>\d)|^P(?=[a-z])", part, standard)


def lookup(state: State, text: str) -> Cocycle:
    if text.strip() in state.names:
        return evaluate(state, [text.strip()])
    first, *others = (evaluate(state, own).scaled(c) for c, own in _terms(state, _tidied(text)))
    for x in others:
        if (x.stem, x.s) != (first.stem, first.s):
            places = f"({first.stem}, {first.s}) and ({x.stem}, {x.s})"
            raise ValueError(f"the terms of a sum need one bidegree, not {places}")
        first = first.plus(x)
    return first


def _terms(state: State, text: str) -> Iterator[tuple[int, list[str]]]:
    """Each coefficient with its factors. At each place the longest name counts, or the user's."""
    patterns = {name: re.escape(_tidied(name)) for name in state.names}
    for standard in *standard_names(state), *operators(state):
        patterns.setdefault(standard, _spelling(standard))
    coefficient, factors, is_empty, end = 1, list[str](), True, 0
    while (start := _after_space(text, end)) < len(text):
        rest, is_joined = text[start:], start == end and not is_empty
        found = {name: match[0] for name, x in patterns.items() if (match := re.match(x, rest))}
        name = max(found, key=lambda name: len(found[name]), default=None)
        # Letters in a row are more likely a word, such as "nu", than a product.
        if name and not (is_joined and (text[start - 1] + found[name]).isalpha()):
            power = POWER.match(text, end := start + len(found[name]))
            factors += [name] * (int(power[1].strip("{ }")) if power else 1)
            is_empty, end = False, power.end() if power else end
        elif (scalar := SCALAR.match(rest)) and not is_joined:
            coefficient, is_empty, end = coefficient * int(scalar[0]), False, start + scalar.end()
        elif rest[0] in "+-" and (not is_empty or end == 0):
            yield from [(coefficient, factors)] * (not is_empty)
            coefficient, factors, is_empty, end = -1 if rest[0] == "-" else 1, [], True, start + 1
        else:
            _refuse(state, re.split(r"[\s*+-]", text[:start])[-1] + rest.split()[0])
    if is_empty:
        _refuse(state, text)
    yield coefficient, factors


def _after_space(text: str, start: int) -> int:
    match = SPACE.match(text, start)
    return match.end() if match else start


def _refuse(state: State, word: str) -> NoReturn:
    known = [*dict.fromkeys([*state.names, *standard_names(state)])]

    def likeness(name: str) -> float:
        return difflib.SequenceMatcher(None, name.lower(), word.lower().replace("_", "")).ratio()

    near = ", ".join(sorted(known, key=likeness, reverse=True)[:5])
    advice = f"The nearest names are: {near}" if near else "Give names with .name(x, text)"
    raise ValueError(f"no class has the name {word!r}. {advice}")
