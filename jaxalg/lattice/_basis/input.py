"""Bases and inner products, as users hand them over."""

import numbers
from decimal import Decimal
from fractions import Fraction
from typing import Any

import jax
import numpy as np

from jaxalg._checks import integers, reals
from jaxalg._types import ArrayLike
from jaxalg.lattice._small.input import is_traced, without_slips
from jaxalg.lattice._small.metric import ASYMMETRY

MAX_DIMENSION = 4096


def host_matrix(name: str, x: ArrayLike) -> Any:
    """Nested lists or an array, also from the matrices of fpylll and python-flint."""
    if is_traced(x):
        raise TypeError(
            f"{name} goes to a host step: take that outside jit and vmap, and pass its result in"
        )
    if hasattr(x, "to_matrix"):
        return [list(row) for row in x]
    return x.tolist() if hasattr(x, "nrows") else x


def check_basis_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not 0 < shape[0] <= shape[1] <= MAX_DIMENSION:
        raise ValueError(
            f"basis must have shape (n, d) with 1 <= n <= d <= {MAX_DIMENSION}, not {shape}: "
            "rows are the basis vectors, and more than d of them are dependent"
        )


def basis_and_metric(
    basis: ArrayLike, gram: ArrayLike, covariance: ArrayLike
) -> tuple[Any, np.ndarray | None]:
    """The basis, by default that of Z**d, and any F for which the length of x is that of x @ F."""
    for name, x in ("basis", basis), ("gram", gram), ("covariance", covariance):
        shape = getattr(without_slips(name, x), "shape", ())
        if max(shape, default=0) > MAX_DIMENSION:  # before any entry is read
            raise ValueError(f"{name} has at most {MAX_DIMENSION} rows and columns, not {x.shape}")
    if gram is not None and covariance is not None:
        raise TypeError("give gram or covariance, not both")
    if gram is None and covariance is None:
        if basis is None:
            raise TypeError("give a basis, a gram matrix or a covariance matrix")
        return host_matrix("basis", basis), None
    name, matrix = ("gram", gram) if covariance is None else ("covariance", covariance)
    matrix = _symmetric(name, matrix)
    try:
        if covariance is None:
            metric = np.linalg.cholesky(matrix)
        else:
            from scipy.linalg import solve_triangular

            # Factor and then invert: the inverse of the covariance would lose twice the bits.
            upper = np.linalg.cholesky(matrix[::-1, ::-1])[::-1, ::-1]
            metric = solve_triangular(upper, np.eye(len(upper))).T
    except np.linalg.LinAlgError:
        raise ValueError(
            f"{name} must be positive definite, and is singular or worse: add to its diagonal"
        ) from None
    basis = np.eye(len(metric), dtype=np.int64) if basis is None else host_matrix("basis", basis)
    if np.shape(basis)[1:] != metric.shape[1:]:
        raise ValueError(f"{name} is {metric.shape}, but basis has shape {np.shape(basis)}")
    return basis, metric


def _symmetric(name: str, x: ArrayLike) -> np.ndarray:
    a = host_floats(name, host_matrix(name, x))
    if a.ndim != 2 or not 0 < a.shape[0] == a.shape[1] <= MAX_DIMENSION:
        raise ValueError(f"{name} must be square, of size 1 to {MAX_DIMENSION}, not {a.shape}")
    sizes = np.sqrt(np.abs(a.diagonal()))
    if (np.abs(a - a.T) > ASYMMETRY * np.outer(sizes, sizes)).any():
        raise ValueError(f"{name} must be symmetric, with both triangles filled in")
    return (a + a.T) / 2


def host_floats(name: str, x: ArrayLike) -> np.ndarray:
    """Finite float64 on the host, also from a device."""
    return np.asarray(reals(name, jax.device_get(x)))


def exact_numbers(name: str, x: ArrayLike) -> np.ndarray:
    """Integers of any size, finite float64, or Fractions: the first that holds every entry."""
    try:
        array = np.asarray(integers(name, x))
    except TypeError:
        given = None if hasattr(x, "dtype") and x.dtype != object else np.array(x, object)
        if given is None or all(map(_is_float, given.flat)):
            return host_floats(name, x)
        return np.array([_fraction(name, x) for x in given.flat]).reshape(given.shape)
    return array.astype(np.int64) if array.dtype == bool else array


def _is_float(x: ArrayLike) -> bool:
    """Or no number at all, which `host_floats` then refuses."""
    if isinstance(x, numbers.Integral):
        return abs(int(x)) <= 2**53
    return not (hasattr(x, "denominator") or isinstance(x, Decimal))


def _fraction(name: str, x: ArrayLike) -> Fraction:
    if hasattr(x, "denominator"):
        return Fraction(int(x.numerator), int(x.denominator))
    if isinstance(x, Decimal) and x.is_finite():
        return Fraction(x)
    raise TypeError(
        f"{name} mixes {x!r} with numbers that float64 would round: make each an int or a Fraction"
    )
