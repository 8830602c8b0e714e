"""Outside `jit`, small matrices are padded with zeros to a few squares, to share programs."""

from collections.abc import Hashable

import numpy as np

from jaxalg._backend import eager
from jaxalg._bits import WORD, ceil_div, pack_host_bits
from jaxalg.gf2._packed import Matrix, like

SIDES = 64, 512, 2048


def shared_side(operation: Hashable, *matrices: Matrix) -> int | None:
    """The side of the square to pad these to, or None if they are to have their own program."""
    shapes = [a.shape for a in matrices]
    side = next((x for x in SIDES if x >= max(map(max, shapes))), None)
    if any(len(shape) > 2 for shape in shapes) or set(shapes) == {(side, side)}:
        return None
    is_small = side and eager.is_small(*(a.words for a in matrices))
    return side if is_small and eager.is_rare(operation, *shapes) else None


def resized(a: Matrix, rows: int, columns: int) -> Matrix:
    """Its upper left corner, or itself with zeros below and to the right."""
    words = eager.resized_on_host(a.words, rows, ceil_div(columns, WORD))
    return like(a, eager.placed(words & pack_host_bits(np.ones(columns, bool)), a.words), columns)


def squared(a: Matrix, side: int) -> Matrix:
    return resized(a, side, side)
