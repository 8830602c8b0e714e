"""LLL reduction: by FLINT on the host, and by a kernel where it is traced."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit, require_float64
from jaxalg._checks import integers
from jaxalg._types import Array, ArrayLike
from jaxalg.lattice._basis.input import MAX_DIMENSION, basis_and_metric, exact_numbers
from jaxalg.lattice._basis.relations import Generators, as_matrix, entries_of
from jaxalg.lattice._small import input as small
from jaxalg.lattice._small.lll import reduce
from jaxalg.lattice._small.noise import epsilon_of, may_hold_noise

UNCLEAR = (
    "the rows of basis are so nearly dependent that rounding decides their lattice: give them as "
    "integers or as Fractions, which are exact"
)


class Reduction(NamedTuple):
    """The result of `lll`. Integers are int64, or on the host Python's where that is too small.

    Attributes:
        basis: `transform @ basis`, in integers, in Fractions, or rounded once to float64.
        transform: a unimodular matrix of shape (n, n). For n dependent rows of rank r it has r
            rows, and so has `basis`.

    Examples:
        >>> basis, transform = lll([[1, 0], [1000, 2]])
        >>> np.array_equal(transform @ [[1, 0], [1000, 2]], basis)
        True
    """

    basis: Array
    transform: Array


def lll(
    basis: ArrayLike = None,
    *,
    gram: ArrayLike = None,
    covariance: ArrayLike = None,
    delta: float = 0.99,
) -> Reduction:
    """Reduce a basis to short and nearly orthogonal rows.

    This is a host step, unless `jit` or `vmap` traces an argument. Then the limits are those of
    `prepare`, and the result may be another reduced basis than the host's. A bad basis, such as one
    of dependent rows, then gives zeros.

    Args:
        basis: as for `prepare`. On the host, integers may have any size, Fractions and Decimals
            are exact, and rows may be dependent, in floats also up to their rounding.
        gram: as for `prepare`.
        covariance: as for `prepare`.
        delta: Lovász's parameter, from 0.27 to under 1. A higher one reduces further.

    Returns:
        A basis of the same lattice, and the transform that gives it.

    Raises:
        ImportError: on the host, without python-flint, which the extra `jaxalg[lll]` brings.
        ValueError: if all rows are zero, `delta` is out of range, or rounding leaves it unclear
            what lattice rows of floats generate.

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
    if small.is_traced(basis, gram, covariance):
        require_float64("jaxalg.lattice")
        return _lll_small(*small.checked_matrices(basis, gram, covariance), np.float64(delta))
    return _on_host(*basis_and_metric(basis, gram, covariance), float(delta))


@jit()
def _lll_small(basis: ArrayLike, gram: ArrayLike, covariance: ArrayLike, delta: Any) -> Reduction:
    rows, metric = small.basis_and_metric(basis, gram, covariance)
    reduced, transform = reduce(rows, metric, delta)
    if rows.dtype.kind == "f":
        is_bad = may_hold_noise(reduced, transform, rows, epsilon_of(basis.dtype))
        reduced, transform = (jnp.where(is_bad, 0, x) for x in (reduced, transform))
    return Reduction(transform if basis is None else reduced, transform)


def _on_host(basis: ArrayLike, metric: np.ndarray | None, delta: float) -> Reduction:
    numbers = exact_numbers("basis", basis)
    if numbers.ndim != 2 or not 0 < min(numbers.shape) <= max(numbers.shape) <= MAX_DIMENSION:
        raise ValueError(
            f"basis must have shape (n, d), each from 1 to {MAX_DIMENSION}, not {numbers.shape}"
        )
    rows, denominator = _over_one_denominator(numbers)
    if rows.is_zero():
        raise ValueError("all rows of basis are zero, so their lattice has no basis")
    transform = _transform(rows, metric, delta)
    if numbers.dtype.kind == "f":
        generators = Generators(rows, numbers, epsilon_of(np.asarray(basis).dtype))
        if generators.may_give_noise(transform):
            transform = generators.without_relations()
            transform = _transform(transform * rows, metric, delta) * transform
            if generators.may_give_noise(transform):
                raise ValueError(UNCLEAR)
    reduced: Any = entries_of(transform * rows)
    if numbers.dtype.kind == "f":
        reduced = (reduced / denominator).astype(np.float64)
    elif isinstance(numbers.flat[0], Fraction):
        reduced = reduced * Fraction(1, denominator)
    else:
        reduced = integers("basis", reduced)
    return Reduction(reduced, integers("transform", entries_of(transform)))


def _transform(rows: Any, metric: np.ndarray | None, delta: float) -> Any:
    """Without the exact relations, which leave rows of zeros."""
    embedded = rows if metric is None else rows * _over_one_denominator(metric)[0]
    reduced, transform = embedded.lll(True, delta)
    pairs = zip(transform.tolist(), reduced.tolist(), strict=True)
    return as_matrix([combination for combination, row in pairs if any(row)])


def _over_one_denominator(x: np.ndarray) -> tuple[Any, int]:
    """Floats are fractions too."""
    ratios = [[entry.as_integer_ratio() for entry in row] for row in x.tolist()]
    denominator = math.lcm(*{below for row in ratios for _, below in row})
    rows = ([above * (denominator // below) for above, below in row] for row in ratios)
    return as_matrix(rows), denominator
