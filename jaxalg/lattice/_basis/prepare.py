"""The host step: Gram-Schmidt data, accurate and then rounded to the grids that keep sums exact."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import require_float64
from jaxalg._checks import require_type, static_int
from jaxalg._values import Record, restore_wide
from jaxalg.lattice._basis.gram_schmidt import accurate_product, orthogonalize
from jaxalg.lattice._basis.input import basis_and_metric, check_basis_shape, host_floats
from jaxalg.lattice._basis.planes import Planes
from jaxalg.lattice._exact import LARGEST, LIMBS, limb_bits, power_above, split

SMALLEST_ROW = 2.0**-100
BASIS_LIMBS, BASIS_BITS = 4, 16  # for a basis that is not integral


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class PreparedBasis(Record):
    """What `babai` needs to know of a basis. `prepare` makes one, and its fields are private.

    It is a pytree, so pass it to jitted functions as an argument.

    Examples:
        >>> prepare([[2, 0, 1], [1, 3, 0]]).shape
        (2, 3)
    """

    _basis: jax.Array  # [limbs, n, d]
    _projection: jax.Array  # [LIMBS, d, n]: a vector times this is its Gram-Schmidt coordinates
    _metric: jax.Array | None  # [LIMBS, d, d]: a vector times this has its length
    _mu: jax.Array  # [n, n]: the coordinates of the rows below the diagonal
    _lengths: jax.Array  # [n]: of the Gram-Schmidt vectors
    _spreads: jax.Array  # [n]: powers of two above the 1-norms of the columns of 1 + mu
    _largest_steps: jax.Array  # [n]: of coefficients that one pass finds, for the rows from each on
    _largest_coefficient: jax.Array  # whose product with the basis is exact
    _radius: jax.Array  # a power of two above the entries of any nearest-plane residual
    _sensitivity: jax.Array  # [n]: powers of two above the 1-norms of the projection's columns
    _defect: jax.Array  # the largest 1-norm of a column of basis @ projection - 1 - mu

    __setstate__ = restore_wide

    @property
    def shape(self) -> tuple[int, ...]:
        """(n, d): the number of basis vectors, and their length."""
        return self._basis.shape[-2:]

    def _last(self, k: int) -> Self:
        """The last k rows, with their own Gram-Schmidt vectors."""
        return dataclasses.replace(
            self,
            _basis=self._basis[:, -k:],
            _projection=self._projection[:, :, -k:],
            _mu=self._mu[-k:, -k:],
            _lengths=self._lengths[-k:],
            _spreads=self._spreads[-k:],
            _largest_steps=self._largest_steps[-k:],
            _sensitivity=self._sensitivity[-k:],
        )

    def _planes(self) -> Planes:
        """On the finest grid where no sum reaches 2**53."""
        step = self._largest_steps[0]
        return Planes(self._mu, self._lengths**2, step * self._spreads.max() / LARGEST, step)

    def __repr__(self) -> str:
        return f"PreparedBasis(shape={getattr(self._basis, 'shape', ())[-2:]})"


def prepare(basis: Any = None, *, gram: Any = None, covariance: Any = None) -> PreparedBasis:
    """Orthogonalize the rows of a basis. This is a host step.

    Reduce the basis first: the answer is only as near as the basis is good.

    Args:
        basis: integers or reals of shape (n, d), with n <= d <= 4096. It may be an fpylll matrix.
            With `gram` or `covariance` it is the identity by default.
        gram: a positive definite G of shape (d, d), which makes x @ G @ x the squared norm of x.
        covariance: the inverse of such a G.

    Returns:
        What `babai`, `project` and `search` take.

    Raises:
        ValueError: if the rows are dependent, too large or too skewed for float64; if the metric
            is not positive definite; or if JAX's 64-bit mode is off, or its device lacks float64.
        TypeError: if it is called on tracers, or with both `gram` and `covariance`.

    Examples:
        >>> prepare([[2, 0, 1], [1, 3, 0]])
        PreparedBasis(shape=(2, 3))
    """
    require_float64("jaxalg.lattice")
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
        _split_columns(projection),
        None if metric is None else _split_columns(metric),
        mu,
        lengths,
        spreads,
        _choose_steps(mu, spreads),
        largest_coefficient,
        power_above(np.abs(stars).sum(axis=1).max(), np),
        power_above(np.abs(projection).sum(axis=0), np),
        np.abs(defects).sum(axis=0).max(),
    )
    return PreparedBasis(*jax.tree.map(lambda x: jnp.asarray(x, jnp.float64), fields))


def profile(basis: Any = None, *, gram: Any = None, covariance: Any = None) -> np.ndarray:
    """The lengths of the Gram-Schmidt vectors. This is a host step.

    Babai's algorithm removes any error that is shorter than half the least of them.

    Args:
        basis: a `PreparedBasis`, or as for `prepare`.
        gram: as for `prepare`.
        covariance: as for `prepare`.

    Returns:
        float64[n].

    Raises:
        ValueError: as `prepare` does.

    Examples:
        >>> profile([[3, 4], [0, 5]]).round(9).tolist()
        [5.0, 3.0]
    """
    if isinstance(basis, PreparedBasis) and gram is None and covariance is None:
        return np.array(basis._lengths)
    basis, metric = basis_and_metric(basis, gram, covariance)
    return orthogonalize(_embedded(_exact_floats(basis), metric))[1].diagonal().copy()


def checked_last(prepared: PreparedBasis, last: Any) -> int | None:
    require_float64("jaxalg.lattice")
    require_type("prepared", prepared, PreparedBasis, "make one with lattice.prepare(basis)")
    if prepared._basis.ndim != 3:
        raise ValueError("prepared holds a batch of bases: map over it with vmap")
    return None if last is None else static_int("last", last, 1, prepared.shape[0])


def _exact_floats(basis: Any) -> np.ndarray:
    b = host_floats("basis", basis)
    check_basis_shape(b.shape)
    if np.abs(b).max() >= LARGEST:
        raise ValueError(
            "basis has entries of 2**52 or more, too large to be exact: reduce it first"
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


def _split_columns(x: np.ndarray) -> np.ndarray:
    bounds = power_above(np.abs(x).max(axis=0), np)
    return np.array(split(x, bounds, limb_bits(len(x)), LIMBS, np))


def _split_basis(b: np.ndarray) -> tuple[np.ndarray, float]:
    """Limbs of the basis, and how large coefficients may be for their products to be exact."""
    if np.array_equal(b, np.round(b)):
        return b[None], LARGEST / np.abs(b).sum(axis=0).max()
    bounds = power_above(np.abs(b).max(axis=0, initial=SMALLEST_ROW), np)
    return np.array(split(b, bounds, BASIS_BITS, BASIS_LIMBS, np)), LARGEST / 2**BASIS_BITS / len(b)


def _choose_steps(mu: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """For the rows from each one on, room for the coefficients of a target 16 cells away."""
    from scipy.linalg import solve_triangular

    inverse = solve_triangular(mu, np.eye(len(mu)), lower=True, unit_diagonal=True)
    growth = np.maximum.accumulate(np.abs(inverse).sum(axis=0)[::-1])[::-1]
    steps = np.maximum(16 * growth, 2**13)
    if not steps[0] * spreads.max() < 2.0**45:
        raise ValueError("basis is too skewed for exact float64 arithmetic: reduce it first")
    return 2.0 ** np.ceil(np.log2(steps))
