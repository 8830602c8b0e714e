"""Multiplication by an element, as a matrix."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit
from jaxalg._bits import unit_rows
from jaxalg._checks import static_int
from jaxalg.gf2 import BitMatrix
from jaxalg.steenrod._basis import dimension
from jaxalg.steenrod._core import MAX_DEGREE, words_in
from jaxalg.steenrod._element import Element, check_at_two, multiply

ROWS = 1024  # at a time, since each product lists its terms


def left_matrix(a: Element, degree: int) -> BitMatrix:
    """Multiplication from the left, as a matrix. Batch axes are kept.

    Args:
        a: the left factor.
        degree: of the right factors.

    Returns:
        A matrix whose row i is `a * x`, for element i of `basis(degree)`.

    Raises:
        ValueError: if the degrees sum to over 511.

    Examples:
        >>> from jaxalg.steenrod import Sq
        >>> left_matrix(Sq(1), 3)
        BitMatrix(shape=(2, 2))
        00
        01
    """
    return _matrix(a, _checked(a, degree), on_left=True)


def right_matrix(a: Element, degree: int) -> BitMatrix:
    """Multiplication from the right, as a matrix. Batch axes are kept.

    Args:
        a: the right factor.
        degree: of the left factors.

    Returns:
        A matrix whose row i is `x * a`, for element i of `basis(degree)`.

    Raises:
        ValueError: if the degrees sum to over 511.

    Examples:
        >>> from jaxalg.steenrod import Sq
        >>> right_matrix(Sq(1), 3)
        BitMatrix(shape=(2, 2))
        01
        01
    """
    return _matrix(a, _checked(a, degree), on_left=False)


def _checked(a: Element, degree: int) -> int:
    check_at_two("a matrix of bits", a)
    return static_int(f"degree, beside that of a ({a.degree}),", degree, 0, MAX_DEGREE - a.degree)


@jit("degree", "on_left")
def _matrix(a: Element, degree: int, on_left: bool) -> BitMatrix:
    rows = dimension(degree)
    height = min(rows, ROWS)

    def some_rows(start: jax.Array) -> jax.Array:
        units = unit_rows(start + jnp.arange(height, dtype=jnp.int32), words_in(degree))
        factors = a[..., None], Element(units, degree)
        return jnp.moveaxis(multiply(*(factors if on_left else factors[::-1])).bits, -2, 0)

    parts = lax.map(some_rows, jnp.arange(0, rows, height, dtype=jnp.int32))
    words = jnp.moveaxis(lax.collapse(parts, 0, 2)[:rows], 0, -2)
    return BitMatrix(words, dimension(a.degree + degree))
