"""The module files of Bruner's programs, which hold only numbers.

First come the number of cells and their degrees. Then `cell r k target_1 ... target_k` gives each
nonzero value of a square Sq^r, with cells counted from zero.
"""

import itertools
import re

from jaxalg._checks import static_int
from jaxalg.ext._modules.cells import Cells, cell_module
from jaxalg.ext._modules.module import Module
from jaxalg.ext._modules.text import MAX_GENERATORS


def is_in_format(text: str) -> bool:
    return re.match(r"\s*\d", text) is not None


def read(text: str) -> Module:
    words = iter(text.split())

    def take(what: str, count: int) -> list[int]:
        found = list(itertools.islice(words, count))
        if len(found) < count:
            raise ValueError(f"the file ends within {what}")
        return [_number(word) for word in found]

    count = static_int("the number of cells", _number(next(words)), 0, MAX_GENERATORS)
    cells = {f"x{k}": degree for k, degree in enumerate(take("the degrees", count))}
    actions, given = [], set()
    for word in words:
        cell = _number(word)
        r, size = take(f"an action on cell {cell}", 2)
        targets = take(f"Sq^{r} of cell {cell}", static_int("a number of targets", size))
        for k in cell, *targets:
            static_int(f"each cell in Sq^{r} of cell {cell}", k, 0, count - 1)
        if (cell, static_int("the degree of a square", r, 1)) in given:
            raise ValueError(f"Sq^{r} of cell {cell} is given twice")
        given.add((cell, r))
        actions.append(f"Sq{r} x{cell} = " + (" + ".join(f"x{k}" for k in targets) or "0"))
    module = cell_module(cells, actions)
    assert isinstance(module, Cells)
    _check_none_missing(module, given)
    return module


def _number(word: str) -> int:
    if not re.fullmatch(r"[+-]?\d{1,9}", word):
        raise ValueError(f"Bruner's format holds only whole numbers, and not {word[:20]!r}")
    return int(word)


def _check_none_missing(module: Cells, given: set[tuple[int, int]]) -> None:
    """In this format a square that is left out is zero, even if it is a product of others."""
    for low, high in itertools.combinations(module._cells, 2):
        rows = module._action_of((high - low,), low)
        for name, row in zip(module.basis(low), rows, strict=True):
            if row.any() and (int(name[1:]), high - low) not in given:
                raise ValueError(
                    f"Sq^{high - low} of cell {name[1:]} is left out, but the other squares "
                    "make it nonzero"
                )
