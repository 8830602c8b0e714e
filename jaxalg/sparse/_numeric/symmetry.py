"""Whether values are those of a symmetric or Hermitian matrix, as `cholesky` and `ldl` assume."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg._checks import is_concrete
from jaxalg.sparse._numeric.panels import at_or_zero
from jaxalg.sparse._numeric.values import coordinates, require_analysis, stored_order, values_for
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.matrix import ROUNDINGS, require_symmetry


def is_symmetric(analysis: Analysis, values: Any) -> jax.Array:
    """Whether values are symmetric, or if complex Hermitian, within the tolerance of `analyze`.

    This is the check of `cholesky` and `ldl`, for values that are traced or on a device.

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
    own, upper = values_for(analysis, values), None
    if analysis.view == "full" and hasattr(values, "todense"):
        rows, columns, data = coordinates(analysis, values)
        upper, _ = stored_order(analysis, columns, rows, data)
    return _is_symmetric(analysis, own, upper)


@jit()
def _is_symmetric(analysis: Analysis, values: jax.Array, upper: Any) -> jax.Array:
    """`upper` has the upper half in the places of the lower, unless the values have it too."""
    stored, values = analysis._stored, jax.lax.stop_gradient(values)
    lower, sizes = stored.summed(values), stored.summed(abs(values))
    on_diagonal = stored.rows == stored.columns
    if upper is None and stored.mirrors is not None:
        upper = jnp.zeros_like(values).at[stored.mirrors].add(values)
    mirrored = jnp.where(on_diagonal, lower.conj(), lower if upper is None else upper.conj())
    diagonal = jnp.zeros_like(sizes, shape=analysis.n + 1)
    scales = jnp.sqrt(diagonal.at[stored.rows].max(jnp.where(on_diagonal, sizes, 0)))
    sizes += at_or_zero(scales, stored.rows) * at_or_zero(scales, stored.columns)
    is_close = abs(lower - mirrored) <= ROUNDINGS * float(jnp.finfo(values.dtype).eps) * sizes
    return (is_close | (stored.rows == analysis.n)).all()


def require_upper_half(analysis: Analysis) -> None:
    if analysis.view == "full" and analysis._stored.mirrors is None:
        raise ValueError(
            "this analysis was pickled by a release that did not keep the upper half of a "
            "pattern: analyse the matrix again"
        )


def symmetric_values(analysis: Analysis, values: Any, check: bool) -> Any:
    """`values_for`, checked if they are on the host."""
    require_analysis(analysis, general=False)
    own = values_for(analysis, values)
    if check and isinstance(own, np.ndarray) and (analysis.view == "full" or np.iscomplexobj(own)):
        if hasattr(values, "todense"):
            _require_symmetry(analysis, *coordinates(analysis, values))
        elif is_concrete(analysis.perm):
            _check_array(analysis, own)
    return own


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
