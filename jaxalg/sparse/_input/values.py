"""The values of a sparse matrix, put in the stored order of the one that was analysed."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy  # which loads `scipy.sparse` only once it is used

from jaxalg._backend import jit
from jaxalg._checks import is_concrete, require_type
from jaxalg._types import Array, MatrixLike
from jaxalg.sparse._input.numbers import checked_values
from jaxalg.sparse._maps.assembly import locate
from jaxalg.sparse._maps.input import index_array, owners
from jaxalg.sparse._maps.sort import sort_by
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.matrix import are_triplets, format_of, triplet_indices
from jaxalg.sparse._symbolic.runs import Runs, scattered


def require_analysis(analysis: Analysis, general: bool) -> None:
    require_type("analysis", analysis, Analysis, "make one with sparse.analyze")
    if general and analysis.view != "general":
        raise ValueError(
            "lu needs sparse.analyze(a, view='general') of the whole matrix, and this "
            f"analysis has the {analysis.view} view"
        )
    if not general and analysis.view == "general":
        raise ValueError(
            "an analysis in the general view is for sparse.lu: for this call, leave view out"
        )


def require_fixed_order(analysis: Analysis, other_cure: str = "") -> None:
    if not analysis._has_fixed_order:
        raise ValueError(
            "the SciPy matrix that was analysed was not sorted, and many of SciPy's operations "
            "sort one in place, so an array of values has no certain order. Call "
            "a.sum_duplicates() before analyze, or state your own order by analysing "
            f"(data, (rows, columns)){other_cure and ', or '}{other_cure}"
        )


def is_matrix(values: MatrixLike) -> bool:
    return hasattr(values, "todense") or are_triplets(values)


def values_for(analysis: Analysis, values: MatrixLike) -> Array:
    """Checked, from an array in that order or from a matrix in any."""
    if not is_matrix(values):
        require_fixed_order(analysis, "pass the matrix itself, and not an array of its values")
        return checked_values(values, analysis._stored.rows.shape[-1])
    rows, columns, data = coordinates(analysis, values)
    values, is_stray = stored_order(analysis, rows, columns, data)
    if is_concrete(is_stray) and (strays := np.flatnonzero(is_stray)).size:
        raise ValueError(
            f"values has the entry ({rows[strays[0]]}, {columns[strays[0]]}), which is not in the "
            f"{analysis.view} view of the pattern that was analysed: analyse this matrix"
        )
    return values


def coordinates(analysis: Analysis, a: MatrixLike) -> tuple[Array, Array, Array]:
    n = analysis.n
    if are_triplets(a):
        rows, columns = triplet_indices(a, n)
        return rows, columns, checked_values(a[0], len(rows))
    if a.shape != (n, n) or getattr(a, "n_batch", 0) or getattr(a, "n_dense", 0):
        raise ValueError(f"values must be a sparse matrix of shape ({n}, {n}), not {a!r}")
    rows, columns, data = _coordinates(a)
    return rows, columns, checked_values(data, len(rows))


def stored_order(
    analysis: Analysis, rows: Array, columns: Array, data: Array
) -> tuple[Array, Array]:
    """The values, and which entries have no place among them."""
    on_host = all(isinstance(x, np.ndarray) for x in (rows, columns, data))
    on_host &= is_concrete(analysis.perm)
    return (_on_host if on_host else _on_device)(analysis, rows, columns, data)


def _coordinates(a: MatrixLike) -> tuple[Array, Array, Array]:
    if scipy.sparse.issparse(a):
        a = a.tocoo()
        return a.row, a.col, a.data
    if (kind := format_of(a)) in ("coo", "bcoo"):
        pair = a.indices.T if kind == "bcoo" else (a.row, a.col)
    else:
        pair = owners(jnp.asarray(a.indptr), len(a.indices)), a.indices
    rows, columns = (index_array("indices", x) for x in (pair[::-1] if kind == "csc" else pair))
    return rows, columns, jnp.asarray(a.data)


def _on_host(analysis: Analysis, rows: Array, columns: Array, data: Array) -> tuple[Array, Array]:
    stored, n = jax.device_get(analysis._stored), analysis.n
    firsts = stored.by_entry.order[stored.by_entry.pointers[:-1]]
    shape, places = (n, n), (stored.rows[firsts], stored.columns[firsts])
    numbers = scipy.sparse.csr_array((firsts + 1, places), shape=shape)
    found = numbers[rows, columns] if len(rows) else np.zeros(0, int)
    values = np.zeros(len(stored.rows) + 1, data.dtype)
    np.add.at(values, found, data)
    is_read = (rows >= columns) | (analysis.view != "full")
    return values[1:], is_read & (found == 0) & (data != 0)


@jit()
def _on_device(analysis: Analysis, rows: Array, columns: Array, data: Array) -> tuple[Array, Array]:
    """With a stray entry all values are NaN, so that the factor is not ok."""
    stored, layout, n = analysis._stored, analysis.layout, analysis.n
    is_read = (rows < n) & (columns < n) & ((rows >= columns) | (analysis.view != "full"))
    count, places = len(stored.rows), jnp.full(len(rows), len(stored.rows), jnp.int32)
    if len(stored.entries):
        numbers, equations = (
            jnp.arange(n, dtype=jnp.int32),
            analysis._matching and analysis._matching.equations,
        )
        row_order = layout.perm if equations is None else equations[layout.perm]
        i, j = scattered(numbers, row_order)[rows], scattered(numbers, layout.perm)[columns]
        offsets, _ = locate(layout, owners(layout.column_ptr, n), i, j)
        entries = jnp.searchsorted(stored.entries, offsets)
        for firsts in stored.firsts()[entries], stored.firsts()[entries + 1]:  # or the other half
            is_there = (stored.rows[firsts] == rows) & (stored.columns[firsts] == columns)
            places = jnp.where(is_read & is_there, firsts, places)
    is_stray = is_read & (places == count) & (data != 0)
    ascending, order = sort_by(places, jnp.arange(len(rows), dtype=jnp.int32), count.bit_length())
    pointers = jnp.searchsorted(ascending, jnp.arange(count + 1, dtype=jnp.int32))
    values = Runs(order, pointers, len(rows)).sum(data)
    return jnp.where(is_stray.any(), jnp.nan, values), is_stray
