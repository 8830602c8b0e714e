"""The graph of a symmetric matrix, from the triangle that is stored."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import jit
from jaxalg._types import ArrayLike
from jaxalg.sparse._maps.input import View, checked_rows, entries, require_view
from jaxalg.sparse._maps.search import first_not_below
from jaxalg.sparse._maps.sort import sort_by


class Pattern(NamedTuple):
    """The result of `symmetric_pattern`, in compressed rows.

    Attributes:
        indptr: int32[n + 1].
        indices: int32[2 * stored entries], ascending in each row, and n after the last row.
        count: how many of them count.
        ok: False if the input was no pattern of a square matrix. The result is then empty.

    Examples:
        >>> pattern = symmetric_pattern([0, 2, 4, 7], [0, 2, 1, 0, 2, 1, 1], view="lower")
        >>> len(pattern.indices), int(pattern.count), bool(pattern.ok)
        (14, 4, True)
    """

    indptr: jax.Array
    indices: jax.Array
    count: jax.Array  # type: ignore[assignment]
    ok: jax.Array


def symmetric_pattern(indptr: ArrayLike, indices: ArrayLike, *, view: View) -> Pattern:
    """Each entry off the diagonal in both orientations, once, as orderings want them.

    Args:
        indptr: shape (n + 1,), where each row starts in `indices`.
        indices: the columns of the stored entries, in any order and with repeats.
        view: which triangle is stored. Entries outside it are ignored, and "full" reads the lower.

    Returns:
        The graph of the matrix, in compressed rows.

    Raises:
        ValueError: if indices or pointers on the host are unsound. On a device they make `ok`
            false.

    Examples:
        >>> pattern = symmetric_pattern([0, 2, 4, 7], [0, 2, 1, 0, 2, 1, 1], view="lower")
        >>> pattern.indptr.tolist(), pattern.indices[: pattern.count].tolist()
        ([0, 1, 3, 4], [1, 0, 2, 1])
    """
    require_view(view)
    return _pattern(*checked_rows(indptr, indices), view)


@jit("view")
def _pattern(indptr: jax.Array, indices: jax.Array, view: View) -> Pattern:
    n, (rows, columns, read, ok) = len(indptr) - 1, entries(indptr, indices, view)
    # Rows ascend already, so this sort brings repeats together. Row n collects what is dropped.
    columns, rows = sort_by(jnp.where(read & (rows != columns), columns, n), rows, n.bit_length())
    repeats = (columns[1:] == columns[:-1]) & (rows[1:] == rows[:-1])
    dropped = (columns == n).at[1:].max(repeats)
    pair = [jnp.where(dropped, n, x) for x in (rows, columns)]
    high, low = pair[::-1] if view == "upper" else pair
    # In each row the entries left of the diagonal come first, and both halves are in order.
    rows, columns = sort_by(jnp.hstack([high, low]), jnp.hstack([low, high]), n.bit_length())
    starts = first_not_below(rows, jnp.arange(n + 1, dtype=jnp.int32), 0, len(rows))
    return Pattern(starts, columns, starts[-1], ok)
