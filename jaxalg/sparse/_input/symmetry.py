"""Whether values are those of a symmetric or Hermitian matrix, as `cholesky` and `ldl` assume."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg._checks import is_concrete
from jaxalg._types import Array, MatrixLike
from jaxalg.sparse._input.values import (
    coordinates,
    is_matrix,
    require_analysis,
    stored_order,
    values_for,
)
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.matrix import ROUNDINGS, require_symmetry
from jaxalg.sparse._symbolic.runs import at_or_zero


def is_symmetric(analysis: Analysis, values: MatrixLike) -> jax.Array:
    """Whether values are symmetric, or if complex Hermitian, within the tolerance of `analyze`.

    It tells why a factor of traced values is not `ok`, or which factorization they need.

    Args:
        analysis: of the pattern, in any view but the general one.
        values: as for `cholesky`.

    Returns:
        A boolean scalar. One triangle can fail only by the imaginary part of its diagonal.

    Raises:
        ValueError: for the general view, or another number of values.

    Examples:
        >>> from jaxalg import sparse
        >>> analysis = sparse.analyze(([0, 2, 4], [0, 1, 0, 1]))
        >>> bool(jax.jit(sparse.is_symmetric)(analysis, jnp.array([2.0, 1.0, 0.5, 2.0])))
        False
    """
    require_analysis(analysis, general=False)
    require_upper_half(analysis)
    return _is_symmetric(analysis, values_for(analysis, values), _upper_half(analysis, values))


def _upper_half(analysis: Analysis, values: MatrixLike) -> Array:
    """That of a matrix, in the places of the lower. An array has its own among its values."""
    if analysis.view != "full" or not is_matrix(values):
        return None
    rows, columns, data = coordinates(analysis, values)
    return stored_order(analysis, columns, rows, data)[0]


@jit()
def _is_symmetric(analysis: Analysis, values: jax.Array, upper: Array) -> jax.Array:
    values, upper = jax.lax.stop_gradient((values, upper))
    columns = _unlike_columns(analysis, values, _in_lower_places(analysis, values, upper))
    return (columns == analysis.n).all()


def is_clearly_symmetric(analysis: Analysis, values: jax.Array) -> jax.Array:
    """One pass clears nearly all symmetric matrices with a whole diagonal and no entry twice."""
    stored = analysis._stored
    if stored.mirrors is None or not len(stored.rows) == 2 * len(stored.entries) - analysis.n > 0:
        return jnp.bool_(False)
    mirrored = jnp.where(stored.mirrors < len(values), at_or_zero(values, stored.mirrors), values)
    if jnp.iscomplexobj(values):
        # Those are the diagonal and the upper half, which lies at (n, n).
        mirrored = jnp.where(stored.rows == stored.columns, mirrored.conj(), mirrored)
    return _is_close(values, mirrored, abs(mirrored)).all()


def unsymmetric_column(analysis: Analysis, values: jax.Array, upper: Array = None) -> jax.Array:
    """The first that differs from its row, or else -1. An upper half of zeros is one left out."""
    stored, n = analysis._stored, analysis.n
    values, upper = jax.lax.stop_gradient((values, upper))
    own, on_diagonal = _in_lower_places(analysis, values, upper), stored.rows == stored.columns
    has_upper = (~on_diagonal & (own != 0)).any()
    first = _unlike_columns(analysis, values, own).min(initial=n, where=on_diagonal | has_upper)
    return jnp.where(first < n, first, -1)


@jit()
def nan_if_unsymmetric(analysis: Analysis, values: jax.Array, upper: Array = None) -> jax.Array:
    is_symmetric = unsymmetric_column(analysis, values, upper) < 0
    return values * jnp.where(is_symmetric, 1, jnp.nan).astype(values.dtype)


def _in_lower_places(analysis: Analysis, values: jax.Array, upper: Array) -> jax.Array:
    """The upper half, unless it is given so. A triangle stands for its own."""
    stored = analysis._stored
    if upper is not None:
        return upper
    if stored.mirrors is None:
        return stored.summed(values).conj()
    return jnp.zeros_like(values).at[stored.mirrors].add(values)


def _unlike_columns(analysis: Analysis, values: jax.Array, upper: jax.Array) -> jax.Array:
    """For each value, its column if it differs from its mirror image, and else n."""
    stored, n = analysis._stored, analysis.n
    rows, columns = stored.rows, stored.columns
    lower, sizes = stored.summed(values), stored.summed(abs(values))
    diagonal = jnp.zeros_like(sizes, shape=n).at[jnp.where(rows == columns, rows, n)].add(sizes)
    scales = jnp.sqrt(diagonal)
    sizes += at_or_zero(scales, rows) * at_or_zero(scales, columns)
    is_close = _is_close(lower, jnp.where(rows == columns, lower, upper).conj(), sizes)
    return jnp.where(is_close, n, columns)


def _is_close(x: jax.Array, y: jax.Array, sizes: jax.Array) -> jax.Array:
    return abs(x - y) <= ROUNDINGS * float(jnp.finfo(x.dtype).eps) * sizes


def require_upper_half(analysis: Analysis) -> None:
    if analysis.view == "full" and analysis._stored.mirrors is None:
        raise ValueError(
            "this analysis was pickled by a release that did not keep the upper half of a "
            "pattern: analyse the matrix again"
        )


def symmetric_values(analysis: Analysis, values: MatrixLike, check: bool) -> tuple[Array, bool]:
    """`values_for`, and whether the device has yet to check them."""
    require_analysis(analysis, general=False)
    own = values_for(analysis, values)
    if not check or not (analysis.view == "full" or jnp.iscomplexobj(own)):
        return own, False
    if is_matrix(values):
        if not isinstance(own, np.ndarray):
            return nan_if_unsymmetric(analysis, own, _upper_half(analysis, values)), False
        _require_symmetry(analysis, *coordinates(analysis, values))
    elif isinstance(own, np.ndarray) and is_concrete(analysis.perm):
        _check_array(analysis, own)
    else:
        return own, True
    return own, False


def _check_array(analysis: Analysis, values: np.ndarray) -> None:
    stored = analysis._stored
    rows, columns = np.array(stored.rows), np.array(stored.columns)
    if stored.mirrors is not None:
        mirrors = np.asarray(stored.mirrors)
        upper = np.flatnonzero(mirrors < len(mirrors))
        lower = mirrors[upper]
        is_plain = stored.by_entry.longest == 1 and len(upper) == np.count_nonzero(rows > columns)
        if (
            is_plain
            and not np.iscomplexobj(values)
            and np.array_equal(values[upper], values[lower])
        ):
            return  # as most are, which spares building a matrix
        rows[upper], columns[upper] = columns[lower], rows[lower]
    _require_symmetry(analysis, rows, columns, values)


def _require_symmetry(analysis: Analysis, rows: Array, columns: Array, values: np.ndarray) -> None:
    has_both = analysis.view == "full" and values[rows < columns].any()
    own = (rows < analysis.n) & (has_both | (rows == columns))
    require_symmetry(analysis.n, rows[own], columns[own], values[own])
