"""A matrix in any of the formats that `analyze` takes, read on the host."""

from typing import Any, Literal, NamedTuple, get_args

import jax
import numpy as np
import scipy  # which loads `scipy.sparse` only once it is used

from jaxalg._checks import owned
from jaxalg._types import Array, ArrayLike, MatrixLike, SciPyMatrix
from jaxalg.sparse._maps.input import View, checked_rows, index_array
from jaxalg.sparse._symbolic.runs import owners_of

AnyView = Literal[View, "general"]

MAX_ROWS = 2**28  # an analysis takes hundreds of bytes for each, even with no entries
ROUNDINGS = 100  # by which mirrored entries may differ, as those of a product B'DB do
USE_LU = "such a matrix needs sparse.analyze(a, view='general') and sparse.lu"


class HostMatrix(NamedTuple):
    """The place of each stored value. Those that the view does not read lie at (n, n)."""

    n: int
    rows: np.ndarray
    columns: np.ndarray
    values: Array
    view: AnyView
    upper: Array  # of a full view: the rows and columns again, for the values of the upper half


def read_matrix(a: MatrixLike, view: AnyView | None) -> HostMatrix:
    if view is not None and view not in get_args(AnyView):
        raise ValueError(f"view must be 'lower', 'upper', 'full' or 'general', not {view!r}")
    if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(a)):
        raise TypeError("analyze is a host step: call it outside jit, and pass its result in")
    n, rows, columns, values = stored_places(a)
    values = None if values is None else _values(values, len(rows))
    padding = (rows == n) | (columns == n)
    if view == "general":
        return HostMatrix(
            n, np.where(padding, n, rows), np.where(padding, n, columns), values, view, None
        )
    below, above = (rows > columns) & ~padding, (rows < columns) & ~padding
    if view is None:
        view = "lower" if not above.any() else "full" if below.any() else "upper"
    outside = below if view == "upper" else above
    if view == "full":
        _require_mirrored(n, rows[~padding], columns[~padding])
        if values is not None:
            require_symmetry(n, rows[~padding], columns[~padding], values[~padding])
    elif outside.any():
        k = outside.argmax()
        raise ValueError(
            f"view is {view!r}, but a has the entry ({rows[k]}, {columns[k]}) in the other "
            "triangle: leave view out to have it inferred"
        )
    ignored = padding | outside
    upper = [np.where(above, x, n) for x in (rows, columns)] if view == "full" else None
    return HostMatrix(
        n, np.where(ignored, n, rows), np.where(ignored, n, columns), values, view, upper
    )


def are_triplets(a: MatrixLike) -> bool:
    """Whether it is `(data, (rows, columns))`."""
    if not isinstance(a, tuple | list) or len(a) != 2:
        return False
    if not isinstance(a[1], tuple | list):
        return np.ndim(a[1]) == 2
    return len(a[1]) == 2 and all(isinstance(x, tuple | list | range) or np.ndim(x) for x in a[1])


def triplet_indices(a: MatrixLike, bound: int) -> tuple[Array, Array]:
    if len(a[1]) != 2 or len(a[1][0]) != len(a[1][1]):
        raise ValueError("triplets are (data, (rows, columns)), with as many rows as columns")
    return index_array("rows", a[1][0], bound), index_array("columns", a[1][1], bound)


def has_fixed_order(a: MatrixLike) -> bool:
    """SciPy sorts a matrix in place for `sum`, `abs`, `spsolve` and more, unless it is sorted."""
    if not scipy.sparse.issparse(a):
        return True
    entries = (a if a.format in ("coo", "csc") else a.tocsr()).tocoo(copy=False)
    major, minor = map(np.diff, entries.coords[:: -1 if a.format == "csc" else 1])
    return bool(((major > 0) | ((major == 0) & (minor >= 0))).all())


def stored_places(a: MatrixLike) -> tuple[int, np.ndarray, np.ndarray, ArrayLike]:
    """The size, the row and the column of each value, and the values, which may be traced."""
    if are_triplets(a):
        rows, columns = triplet_indices((None, _on_host(a[1])), MAX_ROWS)
        return int(max(rows.max(initial=-1), columns.max(initial=-1))) + 1, rows, columns, a[0]
    if isinstance(a, tuple | list) and len(a) in (2, 3):
        values, indices, indptr = a if len(a) == 3 else (None, a[1], a[0])
        return *_expanded(indptr, indices), values
    kind = format_of(a)
    if len(a.shape) != 2 or a.shape[0] != a.shape[1]:
        raise ValueError(f"a must be square, not of shape {a.shape}")
    if (n := a.shape[0]) > MAX_ROWS:
        raise ValueError(f"a must have at most 2**28 rows, not {n}")
    if getattr(a, "n_batch", 0) or getattr(a, "n_dense", 0):
        raise ValueError("a must have two sparse axes: convert it to n_batch=0 and n_dense=0")
    if kind in ("coo", "bcoo"):
        pair = _on_host(a.indices).T if kind == "bcoo" else _on_host((a.row, a.col))
        bound = n if scipy.sparse.issparse(a) else n + 1  # JAX pads with n
        rows, columns = (index_array("a's indices", np.asarray(x), bound) for x in pair)
    else:
        a = a if kind in ("csr", "csc", "bcsr") else a.tocsr()
        if len(a.indptr) != n + 1:
            raise ValueError(f"a.indptr must have {n + 1} entries, not {len(a.indptr)}")
        _, major, minor = _expanded(a.indptr, a.indices)
        rows, columns = (minor, major) if kind == "csc" else (major, minor)
    return n, rows, columns, a.data


def _on_host(indices: Any) -> Any:
    if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(indices)):
        raise TypeError(
            "the indices of a matrix must be known at trace time: close over them, and pass only "
            "its values to jit or vmap, as in (data, (rows, columns))"
        )
    return jax.device_get(indices)


def format_of(a: MatrixLike) -> str:
    if scipy.sparse.issparse(a):
        return a.format
    from jax.experimental import sparse as formats  # which takes half a second

    for name in ("COO", "CSR", "CSC", "BCOO", "BCSR"):
        if isinstance(a, getattr(formats, name)):
            return name.lower()
    raise TypeError(
        "a must be a sparse matrix of SciPy or JAX, triplets, or (indptr, indices), not "
        f"{type(a).__name__}: convert a dense one with scipy.sparse.csr_array"
    )


def _expanded(indptr: ArrayLike, indices: ArrayLike) -> tuple[int, np.ndarray, np.ndarray]:
    indptr, indices = checked_rows(*_on_host((indptr, indices)))
    rows = owners_of(np.diff(indptr, append=len(indices)))
    return len(indptr) - 1, rows.astype(np.int32), indices


def _values(values: ArrayLike, count: int) -> np.ndarray:
    if np.shape(values) != (count,):
        raise ValueError(f"a has {count} indices, but data of shape {np.shape(values)}")
    return owned(np.asarray(values))


def _require_mirrored(n: int, rows: np.ndarray, columns: np.ndarray) -> None:
    pattern = scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(n, n))
    if (lone := (pattern > pattern.T).tocoo()).nnz:
        i, j = lone.row[0], lone.col[0]
        raise ValueError(f"a is not symmetric: it stores ({i}, {j}) but not ({j}, {i}); {USE_LU}")


def require_symmetry(n: int, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    def summed(values: np.ndarray) -> SciPyMatrix:
        return scipy.sparse.csr_array((values, (rows, columns)), shape=(n, n))

    values = values if values.dtype.kind in "fc" else values.astype(float)
    a, sizes = summed(values), summed(abs(values))
    gaps, scales = (a - a.conj().T).tocoo(), np.sqrt(sizes.diagonal())
    if not gaps.nnz:
        return
    sizes = sizes[gaps.row, gaps.col] + scales[gaps.row] * scales[gaps.col]
    if (wide := abs(gaps.data) > ROUNDINGS * np.finfo(values.dtype).eps * sizes).any():
        i, j = gaps.row[wide][0], gaps.col[wide][0]
        kind = "Hermitian" if values.dtype.kind == "c" else "symmetric"
        other = "which is not real" if i == j else f"but a[{j}, {i}] is {a[j, i]}"
        raise ValueError(f"a is not {kind}: a[{i}, {j}] is {a[i, j]}, {other}; {USE_LU}")
