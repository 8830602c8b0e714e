"""Gram-Schmidt data of a traced basis: by which method, and with which derivative."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg.lattice._blocked.accurate import Rows, orthogonalize, shortened
from jaxalg.lattice._doubled import MOST_GROWTH
from jaxalg.lattice._exact import LARGEST, SMALLEST_ROW, divided, flushed, times, with_derivative_of
from jaxalg.lattice._small.gram_schmidt import on_one_warp

FEW_ROWS = 64  # for which one warp's bound on the noise serves, which sees no cancellation


def gram_schmidt(basis: jax.Array, metric: jax.Array | None) -> tuple[jax.Array, ...]:
    """The projection, mu and lengths that a `PreparedBasis` holds. All are zero for a bad basis."""
    method = on_one_warp if len(basis) <= FEW_ROWS else _by_products
    exact = method(*lax.stop_gradient((basis, metric)))
    (n, d), ok = basis.shape, exact[2][0] > 0
    rows = basis.astype(float) if metric is None else basis.astype(float) @ metric
    rows = jnp.where(ok, rows, jnp.eye(n, d))
    lower = jnp.linalg.cholesky(rows @ rows.T)
    lengths = lower.diagonal()
    stars = jax.scipy.linalg.solve_triangular(lower, rows, lower=True).T / lengths[None]
    smooth = stars if metric is None else metric @ stars, jnp.tril(lower / lengths[None], -1)
    return tuple(map(with_derivative_of, exact, (*smooth, lengths)))


def _by_products(basis: jax.Array, metric: jax.Array | None) -> tuple[jax.Array, ...]:
    basis = flushed(basis.astype(float))
    found = orthogonalize(*shortened(basis, metric))
    rows, lengths = Rows.exactly(basis).embedded(metric).values, jnp.sqrt(found.weights)
    sizes = abs(rows.high).max(axis=1)
    is_fair = (sizes >= SMALLEST_ROW) & (sizes <= 1 / SMALLEST_ROW)
    stands_out = sizes < times(MOST_GROWTH, lengths)
    ok = (abs(basis) < LARGEST).all() & (is_fair & stands_out).all() & (found.growth < MOST_GROWTH)
    if metric is None:
        projection = divided(found.stars.high.T, found.weights[None])
    else:
        projection = found.coordinates(metric)
    mu = jnp.tril(found.coordinates(rows), -1)
    return tuple(jnp.where(ok, x, 0) for x in (projection, mu, lengths))
