"""The host step: Gram-Schmidt data, accurate and then rounded to the grids that keep sums exact."""

import dataclasses
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._checks import reals, require_x64
from jaxalg.lattice._exact import LIMBS, limb_bits, power_above, split

MAX_DIMENSION = 4096
LARGEST = 2.0**52  # integers up to here, and their differences, are exact
SMALLEST_ROW = 2.0**-100
BASIS_LIMBS, BASIS_BITS = 4, 16  # for a basis that is not integral


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class PreparedBasis:
    """What `babai` needs to know of a basis. `prepare` makes one, and its fields are private."""

    _basis: jax.Array  # [limbs, n, d]
    _projection: jax.Array  # [LIMBS, d, n]: a vector times this is its Gram-Schmidt coordinates
    _mu: jax.Array  # [n, n]: the coordinates of the rows below the diagonal, on a grid
    _grid: jax.Array
    _largest_step: jax.Array  # of the coefficients that one pass finds exactly
    _largest_coefficient: jax.Array  # whose lattice vector is exact
    _radius: jax.Array  # a power of two above the entries of any nearest-plane residual
    _sensitivity: jax.Array  # [n]: powers of two above the 1-norms of the projection's columns

    @property
    def shape(self) -> tuple[int, ...]:
        """(n, d): the number of basis vectors, and their length."""
        return self._basis.shape[-2:]

    def __repr__(self) -> str:
        return f"PreparedBasis(shape={getattr(self._basis, 'shape', ())[-2:]})"


def prepare(basis: Any) -> PreparedBasis:
    """Orthogonalize the rows of an integer or real basis of shape (n, d), with n <= d <= 4096.

    This is a host step. Reduce the basis first: the answer is only as near as the basis is good.

    >>> prepare([[2, 0, 1], [1, 3, 0]])
    PreparedBasis(shape=(2, 3))
    """
    require_x64("jaxalg.lattice")
    limbs, largest_coefficient = _split_basis(_as_basis(basis))
    b = limbs.sum(axis=0)
    q, lower = _orthogonalize(b)
    lengths = np.diag(lower)
    projection, mu = q / lengths, np.tril(lower / lengths, -1)
    largest_step, grid = _choose_grid(mu)
    bounds = power_above(np.abs(projection).max(axis=0), np)
    fields = (
        limbs,
        split(projection, bounds, limb_bits(b.shape[1]), LIMBS, np),
        np.round(mu / grid) * grid,
        grid,
        largest_step,
        largest_coefficient,
        power_above(np.abs(q * lengths).sum(axis=1).max(), np),
        power_above(np.abs(projection).sum(axis=0), np),
    )
    return PreparedBasis(*(jnp.asarray(np.asarray(x, np.float64)) for x in fields))


def _as_basis(basis: Any) -> np.ndarray:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(basis)):
        raise TypeError(
            "prepare is a host step: call it outside jit and vmap, and pass its result in"
        )
    b = np.asarray(reals("basis", basis), np.float64)
    if b.ndim != 2 or not 0 < b.shape[0] <= b.shape[1] <= MAX_DIMENSION:
        raise ValueError(
            f"basis must have shape (n, d) with 1 <= n <= d <= {MAX_DIMENSION}, not {b.shape}: "
            "rows are the basis vectors, and more than d of them are dependent"
        )
    sizes = np.abs(reals("basis", b)).max(axis=1)
    if sizes.max() >= LARGEST:
        raise ValueError(
            "basis has entries of 2**52 or more, too large to be exact: reduce it first"
        )
    if sizes.min() < SMALLEST_ROW:
        raise ValueError(
            f"row {sizes.argmin()} of basis is zero or under 2**-100, so the rows are dependent"
        )
    return b


def _split_basis(b: np.ndarray) -> tuple[np.ndarray, float]:
    """Limbs of the basis, and how large coefficients may be for their products to be exact."""
    if np.array_equal(b, np.round(b)):
        return b[None], LARGEST / np.abs(b).sum(axis=0).max()
    bounds = power_above(np.abs(b).max(axis=0, initial=SMALLEST_ROW), np)
    return np.array(split(b, bounds, BASIS_BITS, BASIS_LIMBS, np)), LARGEST / 2**BASIS_BITS / len(b)


def _accurate_product(b: np.ndarray, q: np.ndarray) -> np.ndarray:
    """b @ q for |q| <= 1, accurate also where nearly everything cancels."""
    bits, limbs = limb_bits(len(q)), LIMBS + 1
    left = split(b, power_above(np.abs(b).max(axis=1, keepdims=True), np), bits, limbs, np)
    right = split(q, 2.0, bits, limbs, np)
    pairs = sorted(itertools.product(range(limbs), repeat=2), key=sum)
    terms = (left[i] @ right[j] for i, j in pairs if i + j <= limbs and left[i].any())
    return sum(terms, np.zeros((len(b), q.shape[1])))


def _orthogonalize(b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal columns q and a lower triangular b @ q.

    A QR factorization loses as many bits as the basis is ill-conditioned, and even reduced bases
    are. Newton's method wins them back: it turns q by what is left above the diagonal.
    """
    n, d = b.shape
    q, upper = np.linalg.qr(b.T, mode="complete")
    independence = np.abs(np.diag(upper)) / np.linalg.norm(b, axis=1)
    if independence.min() < 2.0**-44:
        row = np.argmax(independence < 2.0**-44)
        raise ValueError(
            "the rows of basis are dependent, or too nearly so: "
            f"row {row} lies in the span of earlier ones"
        )
    for _ in range(6):
        product = _accurate_product(b, q)
        turn = np.zeros((d, d))
        turn[:n] = np.triu(np.linalg.solve(np.tril(product[:, :n]), np.triu(product, 1)), 1)
        error = np.abs(turn).max()
        if not error < 0.25:
            break
        step = turn.T - turn + (np.eye(d) - q.T @ q) / 2
        q = q + q @ step
        if error < 2.0**-40:
            return q[:, :n], np.tril(product + product @ step)[:, :n]
    raise ValueError(
        "the rows of basis are dependent, or too ill-conditioned for float64: reduce it first"
    )


def _choose_grid(mu: np.ndarray) -> tuple[float, float]:
    """The largest step and the finest grid for which no sum of a pass reaches 2**53 units.

    The step leaves room for the coefficients that a target inside the first cell can need.
    """
    growth = np.abs(np.linalg.inv(mu + np.eye(len(mu)))).sum(axis=0).max()
    weight = 1 + np.abs(mu).sum(axis=0).max()
    if not 16 * growth * weight < 2.0**44:
        raise ValueError("basis is too skewed for exact float64 arithmetic: reduce it first")
    largest_step = 2.0 ** math.ceil(math.log2(max(16 * growth, 2**13)))
    return largest_step, min(0.25, 2.0 ** math.ceil(math.log2(largest_step * weight) - 52))
