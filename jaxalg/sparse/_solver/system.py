"""`solve`: a whole system in one call, which chooses the factorization and keeps the analysis."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy  # which loads `scipy.sparse` only once it is used

from jaxalg._backend import outside_tracing
from jaxalg._checks import is_concrete
from jaxalg._types import Array, ArrayLike, MatrixLike
from jaxalg.sparse._input.numbers import checked_sides, checked_values
from jaxalg.sparse._solver.factor import Factor
from jaxalg.sparse._solver.factorize import cholesky, ldl, lu
from jaxalg.sparse._symbolic.analysis import Analysis, analyze
from jaxalg.sparse._symbolic.matrix import ROUNDINGS, stored_places
from jaxalg.sparse._symbolic.runs import Runs, grouped, owners_of

KEPT_PATTERNS = 4  # of the latest, since an analysis may take hundreds of megabytes


def solve(a: MatrixLike, b: ArrayLike) -> jax.Array:
    """Solve A x = b, for any square sparse matrix as it stands. One triangle is triangular here.

    It takes `cholesky`, `ldl` or `lu`, as the values allow, and `lu` if they are traced. It works
    under `jit`, `vmap` and `grad` in the values and in b. It keeps the analyses of the last four
    patterns, so a loop over one pattern analyses once.

    Args:
        a: a sparse matrix of SciPy or JAX, or triplets `(data, (rows, columns))`. Repeated entries
            add up. Only its values may be traced, and not its indices.
        b: shape (n,) or (n, k).

    Returns:
        x, in the shape of b, and in the higher precision of the two. Where traced values are
        singular, it is NaN.

    Raises:
        numpy.linalg.LinAlgError: if the matrix is singular to working precision.
        ValueError: if the shapes do not fit, or a number on the host is not finite.
        TypeError: for a dense matrix, or traced indices.

    Examples:
        >>> import scipy.sparse
        >>> solve(scipy.sparse.csr_array([[0.0, 2.0], [1.0, 3.0]]), [2.0, 4.0]).tolist()
        [1.0, 1.0]
    """
    n, rows, columns, data = stored_places(a)
    pattern = _pattern(n, *(x.astype(np.int32, copy=False).tobytes() for x in (rows, columns)))
    data, sides = checked_values(data, len(rows)), checked_sides("b", b, n)
    if jnp.issubdtype(getattr(b, "dtype", int), jnp.inexact):
        data = data.astype(np.promote_types(data.dtype, jnp.finfo(sides.dtype).dtype), copy=False)
    if not is_concrete(data):
        return pattern.traced_factor(data).solve(sides)
    for factor in pattern.factors(np.asarray(data)):
        x = factor.solve(sides)
        if not (is_concrete(x) and np.isnan(x).any() and np.isfinite(sides).all()):
            return x
    raise np.linalg.LinAlgError("a is singular to working precision")


class _Pattern:
    """The distinct entries of a matrix, by rows, and the analyses that have served them."""

    def __init__(self, n: int, rows: np.ndarray, columns: np.ndarray) -> None:
        is_padding, shape = (rows == n) | (columns == n), (n, n)
        keys = np.where(is_padding, n * n, rows.astype(np.int64) * n + columns)
        distinct, entry_of = np.unique(np.append(keys, n * n), return_inverse=True)
        self.runs = Runs.of(*grouped(entry_of[:-1], len(distinct) - 1))
        places = np.divmod(distinct[:-1], max(n, 1))
        self.numbers = scipy.sparse.csr_array((np.arange(len(places[0])), places), shape=shape)
        mirrored = self.numbers.T.tocsr()
        is_symmetric = np.array_equal(mirrored.indptr, self.numbers.indptr) and np.array_equal(
            mirrored.indices, self.numbers.indices
        )
        self.mirrors = mirrored.data if is_symmetric else None
        self.diagonal = np.flatnonzero(
            owners_of(np.diff(self.numbers.indptr)) == self.numbers.indices
        )
        self.analyses: dict[Any, Analysis] = {}  # by their view, and at None one of no values

    def factors(self, data: np.ndarray) -> Iterator[Factor]:
        """Those that are ok, the cheapest first. An analysis of other values gets the first try."""
        values = self._summed(data)
        for view in ["full"] * self._is_hermitian(values) + ["general"]:
            for is_kept in [True] * (view in self.analyses) + [False]:
                if not is_kept:
                    self.analyses[view] = self._analysis(values, view)
                with outside_tracing():
                    factor = self._factor(self.analyses[view], values)
                    is_ok = bool(factor.ok)
                if is_ok:
                    yield factor

    def traced_factor(self, data: jax.Array) -> Factor:
        """By `lu`, in whose derivative each value stands for itself alone."""

        def by(view: str | None) -> Factor:
            # Without the barrier XLA would fold the tables, which is slow.
            analysis, runs = jax.lax.optimization_barrier((self.analyses[view], self.runs))
            return lu(analysis, runs.sum(data))

        if is_concrete(known := jax.lax.stop_gradient(data)):  # as under `grad` alone
            if "general" in self.analyses and (factor := by("general")).ok:
                return factor
            self.analyses["general"] = self._analysis(self._summed(np.asarray(known)), "general")
            return by("general")
        if None not in self.analyses:  # so that no earlier call's values decide what fails
            self.analyses[None] = self._analysis(np.ones(self.numbers.nnz), "general")
        return by(None)

    def _summed(self, data: np.ndarray) -> np.ndarray:
        values, starts = data[self.runs.order], self.runs.pointers[:-1]
        return np.add.reduceat(values, starts) if self.runs.longest > 1 else values

    def _is_hermitian(self, values: np.ndarray) -> bool:
        if self.mirrors is None:
            return False
        gaps = abs(values - values[self.mirrors].conj())
        return bool((gaps <= ROUNDINGS / 2 * np.finfo(values.dtype).eps * abs(values)).all())

    def _analysis(self, values: Array, view: Any) -> Analysis:
        return analyze((values, self.numbers.indices, self.numbers.indptr), view=view)

    def _factor(self, analysis: Analysis, values: np.ndarray) -> Factor:
        if analysis.view == "general":
            return lu(analysis, values)
        may_be_definite = np.count_nonzero(values[self.diagonal].real > 0) == analysis.n
        if may_be_definite and (factor := cholesky(analysis, values, check=False)).ok:
            return factor
        return ldl(analysis, values, check=False)


@functools.lru_cache(maxsize=KEPT_PATTERNS)
def _pattern(n: int, rows: bytes, columns: bytes) -> _Pattern:
    return _Pattern(n, np.frombuffer(rows, np.int32), np.frombuffer(columns, np.int32))
