"""Gram-Schmidt data, accurate and then rounded to the grids that keep sums exact."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit, require_float64
from jaxalg._types import ArrayLike
from jaxalg.lattice._basis.gram_schmidt import accurate_product, orthogonalize
from jaxalg.lattice._basis.input import basis_and_metric, check_basis_shape, host_floats
from jaxalg.lattice._basis.planes import choose_steps
from jaxalg.lattice._basis.prepared import PreparedBasis, split_real_basis
from jaxalg.lattice._basis.traced import gram_schmidt
from jaxalg.lattice._exact import LARGEST, SMALLEST_ROW, power_above, split_columns
from jaxalg.lattice._small import input as small

MAX_TRACED = 1024  # columns


def prepare(
    basis: ArrayLike = None, *, gram: ArrayLike = None, covariance: ArrayLike = None
) -> PreparedBasis:
    """Orthogonalize the rows of a basis.

    Reduce the basis first: Babai's answer is only as near as the basis is good, and `closest` only
    as fast. This is a host step, unless `jit` or `vmap` traces an argument. Then d is at most 1024,
    and a bad basis cannot raise, but makes `ok` false in all that follows. A traced basis
    counts as an integer one only if its type is, and results may differ from the host's in the
    last bit.

    Args:
        basis: integers or reals of shape (n, d), with n <= d <= 4096. It may be an fpylll matrix.
            With `gram` or `covariance` it is the identity by default.
        gram: a positive definite G of shape (d, d), which makes x @ G @ x the squared norm of x.
        covariance: the inverse of such a G.

    Returns:
        What `babai`, `closest`, `beam`, `project` and `search` take.

    Raises:
        ValueError: if the rows are dependent, too large or too skewed for float64; if the metric
            is not positive definite; or if JAX's 64-bit mode is off, or its device lacks float64.
        TypeError: if it is called with both `gram` and `covariance`.

    Examples:
        >>> prepare([[2, 0, 1], [1, 3, 0]])
        PreparedBasis(shape=(2, 3))
        >>> profile(jax.vmap(prepare)(np.array([[[3, 4]], [[0, 0]]]))).tolist()
        [[5.0], [0.0]]
    """
    require_float64("jaxalg.lattice")
    if small.is_traced(basis, gram, covariance):
        return _prepare_traced(*small.checked_matrices(basis, gram, covariance, MAX_TRACED))
    basis, metric = basis_and_metric(basis, gram, covariance)
    limbs, largest_coefficient = _split_basis(_exact_floats(basis))
    q, lower = orthogonalize(_embedded(limbs.sum(axis=0), metric))
    lengths = np.diag(lower)
    mu, projection, stars = np.tril(lower / lengths, -1), q / lengths, q * lengths
    if metric is not None:
        projection, stars = accurate_product(metric, projection), np.linalg.solve(metric.T, stars)
    spreads = power_above(1 + np.abs(mu).sum(axis=0), np)
    defects = accurate_product(limbs.sum(axis=0), projection) - np.eye(len(mu)) - mu
    fields = (
        limbs,
        split_columns(projection, np),
        None if metric is None else split_columns(metric, np),
        mu,
        lengths,
        spreads,
        choose_steps(_growth(mu), spreads, np),
        largest_coefficient,
        power_above(np.abs(stars).sum(axis=1).max(), np),
        power_above(np.abs(projection).sum(axis=0), np),
        np.abs(defects).sum(axis=0).max(),
    )
    return PreparedBasis(*jax.tree.map(lambda x: jnp.asarray(x, jnp.float64), fields))


@jit()
def _prepare_traced(basis: ArrayLike, gram: ArrayLike, covariance: ArrayLike) -> PreparedBasis:
    basis, metric = small.basis_and_metric(basis, gram, covariance)
    projection, mu, lengths = gram_schmidt(basis, metric)
    one_limb = None if metric is None else metric[None]
    return PreparedBasis(basis[None], projection[None], one_limb, mu, lengths)


def profile(
    basis: ArrayLike = None, *, gram: ArrayLike = None, covariance: ArrayLike = None
) -> Any:
    """The lengths of the Gram-Schmidt vectors. As `prepare`, this is a host step unless traced.

    Babai's algorithm removes any error that is shorter than half the least of them.

    Args:
        basis: a `PreparedBasis`, or as for `prepare`.
        gram: as for `prepare`.
        covariance: as for `prepare`.

    Returns:
        float64[n], which is zero for a bad basis that was traced.

    Raises:
        ValueError: as `prepare` does.

    Examples:
        >>> profile([[3, 4], [0, 5]]).round(9).tolist()
        [5.0, 3.0]
    """
    if isinstance(basis, PreparedBasis) and gram is None and covariance is None:
        return basis._lengths if small.is_traced(basis) else np.array(basis._lengths)
    if small.is_traced(basis, gram, covariance):
        return prepare(basis, gram=gram, covariance=covariance)._lengths
    basis, metric = basis_and_metric(basis, gram, covariance)
    return orthogonalize(_embedded(_exact_floats(basis), metric))[1].diagonal().copy()


def _exact_floats(basis: ArrayLike) -> np.ndarray:
    b = host_floats("basis", basis)
    check_basis_shape(b.shape)
    if np.abs(b).max() >= LARGEST:
        raise ValueError(
            "basis has entries of 2**52 or more, too large to be exact. If lll cannot shorten "
            "them, divide the basis and the targets by a power of two, and accept their rounding"
        )
    return _checked_sizes(b)


def _embedded(b: np.ndarray, metric: np.ndarray | None) -> np.ndarray:
    """The rows in a space with the usual inner product."""
    return b if metric is None else _checked_sizes(accurate_product(b, metric))


def _checked_sizes(b: np.ndarray) -> np.ndarray:
    sizes = np.abs(b).max(axis=1)
    if sizes.min() < SMALLEST_ROW:
        raise ValueError(
            f"row {sizes.argmin()} of basis is zero or under 2**-100, so the rows are dependent"
        )
    if sizes.max() > 1 / SMALLEST_ROW:
        raise ValueError(f"row {sizes.argmax()} of basis is longer than 2**100: scale the norm")
    return b


def _split_basis(b: np.ndarray) -> tuple[np.ndarray, float]:
    """Limbs of the basis, and how large coefficients may be for their products to be exact."""
    if np.array_equal(b, np.round(b)):
        return b[None], LARGEST / np.abs(b).sum(axis=0).max()
    return split_real_basis(b, np)


def _growth(mu: np.ndarray) -> np.ndarray:
    from scipy.linalg import solve_triangular

    inverse = solve_triangular(mu, np.eye(len(mu)), lower=True, unit_diagonal=True)
    return np.nan_to_num(np.abs(inverse), nan=LARGEST).clip(max=LARGEST).sum(axis=0)
