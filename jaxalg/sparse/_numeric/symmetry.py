"""Whether values are those of a symmetric or Hermitian matrix, as `cholesky` and `ldl` assume."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg._checks import is_concrete
from jaxalg.sparse._numeric.panels import at_or_zero
from jaxalg.sparse._numeric.values import (
    coordinates,
    is_matrix,
    require_analysis,
    stored_order,
    values_for,
)
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.matrix import ROUNDINGS, require_symmetry


def is_symmetric(analysis: Analysis, values: Any) -> jax.Array:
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


def _upper_half(analysis: Analysis, values: Any) -> Any:
    """That of a matrix, in the places of the lower. An array has its own among its values."""
    if analysis.view != "full" or not is_matrix(values):
        return None
    rows, columns, data = coordinates(analysis, values)
    return stored_order(analysis, columns, rows, data)[0]


@jit()
def _is_symmetric(analysis: Analysis, values: jax.Array, upper: Any) -> jax.Array:
    return ~_unlike_mirrors(analysis, values, upper, may_leave_out=False).any()


@jit()
def nan_where_unsymmetric(analysis: Analysis, values: jax.Array, upper: Any = None) -> jax.Array:
    """So that a factor fails there, with no wait for the device."""
    is_unlike = _unlike_mirrors(analysis, values, upper, may_leave_out=True)
    return values + jnp.where(is_unlike, jnp.nan, -0.0).astype(values.dtype)


def _unlike_mirrors(
    analysis: Analysis, values: jax.Array, upper: Any, may_leave_out: bool
) -> jax.Array:
    """Which differ from their mirror images. An upper half of zeros may count as left out."""
    stored, (values, upper) = analysis._stored, jax.lax.stop_gradient((values, upper))
    lower, sizes = stored.summed(values), stored.summed(abs(values))
    on_diagonal = stored.rows == stored.columns
    if upper is None and stored.mirrors is not None:
        upper = jnp.zeros_like(values).at[stored.mirrors].add(values)
    if upper is not None and may_leave_out:
        upper = jnp.where(((upper != 0) & ~on_diagonal).any(), upper, lower.conj())
    mirrored = jnp.where(on_diagonal, lower.conj(), lower if upper is None else upper.conj())
    diagonal = jnp.zeros_like(sizes, shape=analysis.n + 1)
    scales = jnp.sqrt(diagonal.at[stored.rows].max(jnp.where(on_diagonal, sizes, 0)))
    sizes += at_or_zero(scales, stored.rows) * at_or_zero(scales, stored.columns)
    is_close = abs(lower - mirrored) <= ROUNDINGS * float(jnp.finfo(values.dtype).eps) * sizes
    return ~is_close & (stored.rows < analysis.n)


def require_upper_half(analysis: Analysis) -> None:
    if analysis.view == "full" and analysis._stored.mirrors is None:
        raise ValueError(
            "this analysis was pickled by a release that did not keep the upper half of a "
            "pattern: analyse the matrix again"
        )


def symmetric_values(analysis: Analysis, values: Any, check: bool) -> tuple[Any, bool]:
    """`values_for`, and whether `nan_where_unsymmetric` has yet to check them."""
    require_analysis(analysis, general=False)
    own = values_for(analysis, values)
    if not check or not (analysis.view == "full" or jnp.iscomplexobj(own)):
        return own, False
    if is_matrix(values):
        if not isinstance(own, np.ndarray):
            return nan_where_unsymmetric(analysis, own, _upper_half(analysis, values)), False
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


def _require_symmetry(analysis: Analysis, rows: Any, columns: Any, values: np.ndarray) -> None:
    has_both = analysis.view == "full" and values[rows < columns].any()
    own = (rows < analysis.n) & (has_both | (rows == columns))
    require_symmetry(analysis.n, rows[own], columns[own], values[own])
