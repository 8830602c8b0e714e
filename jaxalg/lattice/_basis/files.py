"""Bases as text, in the form of fplll."""

import itertools
import os
import re
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxalg._checks import integers
from jaxalg._files import replacing
from jaxalg._types import ArrayLike
from jaxalg.lattice._basis.input import exact_numbers, host_floats, host_matrix

MAX_DIGITS = 100_000  # of an entry, since converting it takes quadratic time

_INTEGER = re.compile(r"[-+]?[0-9]+")
_REAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # but not a spreadsheet's error, such as #REF!
_QUOTED = re.compile(r'"([^",;\s]*)"')  # a cell of CSV. One with a comma in it stays an error
_GAP = re.compile(r"(?<=[0-9.])[\s,;]+(?=[-+.0-9])")
_ROWS = re.compile(r"(?:\[n*\])*")
_CHALLENGE = re.compile(r"n*(\[n+\]\[(\[n+\])+\]|\[(\[n+\])+\]\[n+\])")
_TOKEN = re.compile(r"[][]|[^][\s,;]+")


class _Row(NamedTuple):
    line: int
    words: list[str]
    text: str = ""


def read_basis(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a matrix from text such as `[[1 0] [2 3]]`, which is the form of fplll.

    Outer brackets are optional, and without any brackets each line is a row. Commas may part the
    entries, `#` starts a comment, and a header is skipped. A file of one vector gives one row.

    Args:
        path: a UTF-8 file.

    Returns:
        int64, Python's integers where that is too small, or float64 if there are decimals.

    Raises:
        ValueError: if it is not one matrix. The message names the line.
        OSError: if it cannot be read.

    Examples:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = Path(folder, "basis.txt").write_text("[[1 0] [2 3]]")
        ...     read_basis(Path(folder, "basis.txt")).tolist()
        [[1, 0], [2, 3]]
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        texts = (_QUOTED.sub(r"\1", _COMMENT.sub("", line)) for line in text.splitlines())
        lines = [_Row(number, _TOKEN.findall(x), x) for number, x in enumerate(texts, 1)]
        return _as_array(_split_rows(_body([line for line in lines if line.words])))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as that") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def write_basis(path: str | os.PathLike[str], basis: ArrayLike) -> None:
    """Write a matrix as fplll does, so that `read_basis` gives it back exactly.

    Args:
        path: the file, which is replaced once the new one is whole.
        basis: integers of any size, or finite floats.

    Raises:
        ValueError: if it is no matrix, is empty, or holds Fractions.
        OSError: if the file cannot be written.

    Examples:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_basis(Path(folder, "basis.txt"), [[1, 0], [2, 3]])
        ...     Path(folder, "basis.txt").read_text().splitlines()
        ['[[1 0]', '[2 3]', ']']
    """
    rows = exact_numbers("basis", host_matrix("basis", basis))
    if rows.ndim != 2 or not rows.size:
        raise ValueError(f"basis must be a matrix with at least one entry, not {rows.shape}")
    if isinstance(rows.flat[0], Fraction):
        raise ValueError("the format has no fractions: multiply the basis by their denominator")
    # Unlike str, Decimal writes integers of over 4300 digits.
    entry = repr if rows.dtype.kind == "f" else lambda x: str(Decimal(x))
    lines = (f"[{' '.join(map(entry, row))}]\n" for row in rows.tolist())
    with replacing(Path(path)) as file:
        file.write(f"[{''.join(lines)}]\n".encode())


def _body(lines: list[_Row]) -> list[_Row]:
    """Without a header: lines of mostly words, and before brackets also lone numbers."""
    bracketed = any(line.words[0] == "[" for line in lines)

    def is_header(line: _Row) -> bool:
        numeric = [bool(re.match(r"(?i)\W?([0-9]|nan$|inf$)", x)) for x in line.words]
        if "[" in line.words:
            return False
        return 2 * sum(numeric) < len(numeric) or (bracketed and sum(numeric) == 1)

    body = list(itertools.dropwhile(is_header, lines))
    if not body:
        raise ValueError("there are no rows of numbers")
    for number, _, text in body:
        gaps = {"".join(gap.split()) for gap in _GAP.findall(text)}
        if len(gaps) > 1 or any(len(gap) > 1 for gap in gaps):
            raise ValueError(
                f"line {number} mixes separators or leaves out an entry: part all entries in one "
                "way, put each row in its own brackets, and write no commas inside numbers"
            )
    return body


def _split_rows(lines: list[_Row]) -> list[_Row]:
    numbers = [line.line for line in lines for _ in line.words]
    words = [word for line in lines for word in line.words]
    shape = "".join(word if word in ("[", "]") else "n" for word in words)
    if not shape.strip("n"):
        return lines
    outer = shape.startswith("[[")
    inner = _ROWS.match(shape, outer)
    assert inner
    if (rest := shape[inner.end() :]) != "]" * outer:
        if re.fullmatch(r"(\[n*)?", rest):
            raise ValueError("a bracket is never closed, so the file may be cut short")
        place = inner.end() + (outer and rest[0] == "]")
        message = (
            f"line {numbers[place]}: from {words[place][:40]!r} on, this is not one matrix "
            "with each row in brackets"
        )
        if _CHALLENGE.fullmatch(shape):
            message += (
                ". It holds two arrays, a vector and a matrix, as a Darmstadt LWE challenge does. "
                "Save each in a file of its own, and make the lattice with qary_basis"
            )
        raise ValueError(message)
    spans = (row.span(1) for row in re.finditer(r"\[(n*)\]", shape))
    return [_Row(numbers[first], words[first:end]) for first, end in spans]


def _as_array(rows: list[_Row]) -> np.ndarray:
    for number, words, _ in rows:
        for word in words:
            if len(word) > MAX_DIGITS:
                raise ValueError(f"line {number}: an entry has more than {MAX_DIGITS} digits")
            if not _REAL.fullmatch(word):
                raise ValueError(f"line {number}: {word[:40]!r} is not a number")
        if not words:
            raise ValueError(f"line {number}: a row is empty")
        if len(words) != len(rows[0].words):
            raise ValueError(
                f"line {number} has a row of {len(words)} entries, "
                f"but line {rows[0].line} has one of {len(rows[0].words)}"
            )
    if all(_INTEGER.fullmatch(word) for row in rows for word in row.words):
        return np.asarray(
            integers("the matrix", [[int(Decimal(x)) for x in r.words] for r in rows])
        )
    for number, words, _ in rows:
        if rounded := [x for x in words if _INTEGER.fullmatch(x) and Decimal(x) != float(x)]:
            raise ValueError(
                f"line {number}: float64 cannot hold {rounded[0][:40]}, and other entries have "
                "decimals: write them all as integers"
            )
    return host_floats("the matrix", [list(map(float, row.words)) for row in rows])
