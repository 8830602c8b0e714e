"""LLL reduction, by FLINT."""

from typing import Any, NamedTuple

import numpy as np

from jaxalg._checks import integers
from jaxalg.lattice._basis.input import basis_and_metric, check_basis_shape, exact_numbers


class Reduction(NamedTuple):
    """The result of `lll`. Integers are int64, or Python's where that is too small.

    Attributes:
        basis: `transform @ basis`, in integers or rounded once to float64.
        transform: a unimodular matrix of shape (n, n).

    Examples:
        >>> basis, transform = lll([[1, 0], [1000, 2]])
        >>> np.array_equal(transform @ [[1, 0], [1000, 2]], basis)
        True
    """

    basis: np.ndarray
    transform: np.ndarray


def lll(
    basis: Any = None, *, gram: Any = None, covariance: Any = None, delta: float = 0.99
) -> Reduction:
    """Reduce a basis to short and nearly orthogonal rows, by FLINT. This is a host step.

    Args:
        basis: as for `prepare`, but integers may have any size.
        gram: as for `prepare`.
        covariance: as for `prepare`.
        delta: Lovász's parameter, from 0.27 to under 1. A higher one reduces further.

    Returns:
        A basis of the same lattice, and the transform that gives it.

    Raises:
        ImportError: without python-flint, which the extra `jaxalg[lll]` brings.
        ValueError: if the rows are dependent, or `delta` is out of range.

    Examples:
        >>> np.abs(lll([[1, 0], [1000, 2]]).basis).tolist()
        [[1, 0], [0, 2]]

    References:
        A. K. Lenstra, H. W. Lenstra and L. Lovász, Factoring polynomials with rational
        coefficients, Mathematische Annalen 261 (1982).
    """
    try:
        from flint import fmpz_mat
    except ModuleNotFoundError:
        raise ImportError("lll needs python-flint: pip install 'jaxalg[lll]'") from None
    if not 0.27 <= delta < 1:  # FLINT needs it above the square of its eta, 0.51
        raise ValueError(f"delta must be at least 0.27 and under 1, not {delta}")
    basis, metric = basis_and_metric(basis, gram, covariance)
    numbers = exact_numbers("basis", basis)
    check_basis_shape(numbers.shape)
    numerators, denominator = _over_one_denominator(numbers)
    rows = embedded = fmpz_mat(numerators)
    if metric is not None:
        embedded = rows * fmpz_mat(_over_one_denominator(metric)[0])
    if (rank := rows.rank()) < len(numbers):
        raise ValueError(f"the {len(numbers)} rows of basis are dependent: their rank is {rank}")
    transform = embedded.lll(True, float(delta))[1]
    reduced = np.asarray(integers("basis", (transform * rows).tolist()))
    if numbers.dtype.kind == "f":
        reduced = (reduced.astype(object) / denominator).astype(np.float64)
    return Reduction(reduced, np.asarray(integers("transform", transform.tolist())))


def _over_one_denominator(x: np.ndarray) -> tuple[list[list[int]], int]:
    """Floats are exactly integers over a power of two."""
    ratios = [[entry.as_integer_ratio() for entry in row] for row in x.tolist()]
    denominator = max(below for row in ratios for _, below in row)
    return [[above * denominator // below for above, below in row] for row in ratios], denominator
