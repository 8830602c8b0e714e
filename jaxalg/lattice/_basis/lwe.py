"""What an LWE instance needs before a search: its lattice, and a threshold."""

import numpy as np

from jaxalg._checks import integers, static_int
from jaxalg._types import ArrayLike
from jaxalg.lattice._basis.input import MAX_DIMENSION, host_matrix


def qary_basis(a: ArrayLike, q: int, scale: int = 1) -> np.ndarray:
    """The lattice of an instance of learning with errors. This is a host step.

    If b = s @ a + e modulo q, then the target (b, 0) lies (e, scale * s) from this lattice.

    Args:
        a: integers of shape (n, m), with n + m <= 4096.
        q: the modulus.
        scale: choose it so that e and scale * s have entries of like size.

    Returns:
        The rows [[q I, 0], [a, -scale I]], as int64 or as Python's integers.

    Raises:
        ValueError: if `a` has another shape, or `q` or `scale` is not positive.

    Examples:
        >>> qary_basis([[3, -1]], q=7, scale=2).tolist()
        [[7, 0, 0], [0, 7, 0], [3, 6, -2]]
    """
    q, scale = static_int("q", q, 1), static_int("scale", scale, 1)
    a = np.asarray(integers("a", host_matrix("a", a)))
    if a.ndim != 2 or sum(a.shape) > MAX_DIMENSION:
        raise ValueError(f"a must have shape (n, m) with n + m <= {MAX_DIMENSION}, not {a.shape}")
    n, m = a.shape
    basis = np.diag(np.array([q] * m + [-scale] * n, np.int64 if max(q, scale) < 2**63 else object))
    basis[m:, :m] = a.astype(object) % q
    return basis


def chi_square_threshold(k: int, sigma: float, probability: float = 0.999) -> float:
    """A bound on the squared norm of normal noise, for the `threshold` of a search.

    Args:
        k: the number of coordinates.
        sigma: the standard deviation of each.
        probability: with which the noise is to stay under the bound.

    Returns:
        That quantile of the chi-square distribution, times sigma**2.

    Raises:
        ValueError: if an argument is out of range.

    Examples:
        >>> round(chi_square_threshold(40, sigma=1.0), 2)
        73.4
    """
    from scipy.special import gammaincinv

    if not 0 < probability < 1:
        raise ValueError(f"probability must lie between 0 and 1, not {probability}")
    if not 0 <= sigma < np.inf:
        raise ValueError(f"sigma must be finite and at least 0, not {sigma}")
    return 2 * float(sigma) ** 2 * float(gammaincinv(static_int("k", k, 1) / 2, probability))
