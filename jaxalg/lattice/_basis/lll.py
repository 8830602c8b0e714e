"""LLL reduction: by FLINT or fpylll on the host, and by a kernel where it is traced."""

import importlib
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxalg._backend import jit, require_float64
from jaxalg._checks import integers
from jaxalg.lattice._basis.input import MAX_DIMENSION, basis_and_metric, exact_numbers
from jaxalg.lattice._small import input as small
from jaxalg.lattice._small.lll import reduce


class Reduction(NamedTuple):
    """The result of `lll`. Integers are int64, or on the host Python's where that is too small.

    Attributes:
        basis: `transform @ basis`, in integers or rounded once to float64.
        transform: a unimodular matrix of shape (n, n). For n dependent rows of rank r it has r
            rows, and so has `basis`.

    Examples:
        >>> basis, transform = lll([[1, 0], [1000, 2]])
        >>> np.array_equal(transform @ [[1, 0], [1000, 2]], basis)
        True
    """

    basis: Any
    transform: Any


def lll(
    basis: Any = None,
    *,
    gram: Any = None,
    covariance: Any = None,
    delta: float = 0.99,
    method: Literal["flint", "fpylll"] = "flint",
) -> Reduction:
    """Reduce a basis to short and nearly orthogonal rows.

    This is a host step, unless `jit` or `vmap` traces an argument. Then the limits are those of
    `prepare`, and the result may be another reduced basis than the host's. A bad basis, such as one
    of dependent rows, then gives zeros.

    Args:
        basis: as for `prepare`. On the host, integers may have any size, and rows may be dependent.
        gram: as for `prepare`.
        covariance: as for `prepare`.
        delta: Lovász's parameter, from 0.27 to under 1. A higher one reduces further.
        method: the library that works on the host. "fpylll" is faster for a large basis.

    Returns:
        A basis of the same lattice, and the transform that gives it.

    Raises:
        ImportError: on the host, without python-flint, which the extra `jaxalg[lll]` brings, or
            without fpylll where that is asked for.
        ValueError: if all rows are zero, or `delta` is out of range.

    Examples:
        >>> np.abs(lll([[1, 0], [1000, 2]]).basis).tolist()
        [[1, 0], [0, 2]]
        >>> np.abs(lll([[12], [18], [27]]).basis).tolist()
        [[3]]

    References:
        A. K. Lenstra, H. W. Lenstra and L. Lovász, Factoring polynomials with rational
        coefficients, Mathematische Annalen 261 (1982).
    """
    if small.is_traced(delta):
        raise TypeError("delta must be known at trace time: close over it, or make it static")
    if not 0.27 <= delta < 1:  # FLINT needs it above the square of its eta, 0.51
        raise ValueError(f"delta must be at least 0.27 and under 1, not {delta}")
    if method not in ("flint", "fpylll"):
        raise ValueError(f"method must be 'flint' or 'fpylll', not {method!r}")
    if small.is_traced(basis, gram, covariance):
        require_float64("jaxalg.lattice")
        return _lll_small(*small.checked_matrices(basis, gram, covariance), np.float64(delta))
    return _on_host(*basis_and_metric(basis, gram, covariance), float(delta), method)


@jit()
def _lll_small(basis: Any, gram: Any, covariance: Any, delta: Any) -> Reduction:
    reduced, transform = reduce(*small.basis_and_metric(basis, gram, covariance), delta)
    return Reduction(transform if basis is None else reduced, transform)


def _on_host(basis: Any, metric: np.ndarray | None, delta: float, method: str) -> Reduction:
    matrix = _library("flint", "python-flint: pip install 'jaxalg[lll]'").fmpz_mat
    numbers = exact_numbers("basis", basis)
    if numbers.ndim != 2 or not 0 < min(numbers.shape) <= max(numbers.shape) <= MAX_DIMENSION:
        raise ValueError(
            f"basis must have shape (n, d), each from 1 to {MAX_DIMENSION}, not {numbers.shape}"
        )
    numerators, denominator = _over_one_denominator(numbers)
    rows = embedded = matrix(numerators)
    if metric is not None:
        embedded = rows * matrix(_over_one_denominator(metric)[0])
    if method == "flint":
        transform = embedded.lll(True, delta)[1]
    else:
        transform = matrix(_by_fpylll(embedded.tolist(), delta))
    pairs = zip((transform * rows).tolist(), transform.tolist(), strict=True)
    if not (kept := [pair for pair in pairs if any(pair[0])]):  # a relation leaves a row of zeros
        raise ValueError("all rows of basis are zero, so their lattice has no basis")
    reduced, transform = (np.asarray(integers("basis", x)) for x in zip(*kept, strict=True))
    if numbers.dtype.kind == "f":
        reduced = (reduced.astype(object) / denominator).astype(np.float64)
    return Reduction(reduced, transform)


def _by_fpylll(rows: list[list[Any]], delta: float) -> list[list[int]]:
    """The transform."""
    fpylll = _library("fpylll", "fpylll for this method: pip install fpylll cysignals")
    basis = fpylll.IntegerMatrix.from_matrix([list(map(int, row)) for row in rows])
    transform = fpylll.IntegerMatrix.identity(len(rows))
    fpylll.LLL.reduction(basis, transform, delta)
    return [list(row) for row in transform]


def _library(name: str, advice: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise ImportError(f"lll needs {advice}") from None


def _over_one_denominator(x: np.ndarray) -> tuple[list[list[int]], int]:
    """Floats are exactly integers over a power of two."""
    ratios = [[entry.as_integer_ratio() for entry in row] for row in x.tolist()]
    denominator = max(below for row in ratios for _, below in row)
    return [[above * denominator // below for above, below in row] for row in ratios], denominator
