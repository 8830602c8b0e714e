"""The Milnor basis of each degree."""

from collections.abc import Sequence

import numpy as np

from jaxalg._checks import static_int
from jaxalg.steenrod._core import MAX_DEGREE, WHOLE_BASIS, Exponents, degree_of, exponents_at


def dimension(degree: int) -> int:
    """The number of basis elements of a degree.

    Args:
        degree: from 0 to 511.

    Returns:
        The length of `basis(degree)`.

    Raises:
        ValueError: for a degree out of range.

    Examples:
        >>> dimension(100)
        1189
    """
    return int(WHOLE_BASIS.dimensions[static_int("degree", degree, 0, MAX_DEGREE)])


def index(r: Sequence[int]) -> int:
    """The place of a basis element in the basis of its degree.

    Args:
        r: the exponents of Sq(r1, r2, ...).

    Returns:
        Its index in `basis`, which is also its bit in an `Element`.

    Raises:
        ValueError: for a negative exponent, or a degree over 511.

    Examples:
        >>> index((4, 2))
        2
    """
    exponents = [static_int("an exponent of Sq", e) for e in r]
    static_int("the degree of Sq", degree_of(exponents), 0, MAX_DEGREE)
    return WHOLE_BASIS.place(exponents)


def basis(degree: int) -> list[Exponents]:
    """The Milnor basis of a degree, in the order of an `Element`'s bits. This is a host step.

    The order is that of the `sseq` library, and the reverse of Sage's.

    Args:
        degree: from 0 to 511.

    Returns:
        The exponents of each element, without trailing zeros.

    Raises:
        ValueError: for a degree out of range.

    Examples:
        >>> basis(10)
        [(10,), (7, 1), (4, 2), (1, 3), (3, 0, 1), (0, 1, 1)]
    """
    degree = static_int("degree", degree, 0, MAX_DEGREE)
    return exponents_at(degree, np.arange(dimension(degree)))
