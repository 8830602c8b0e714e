"""Gram-Schmidt data of a large basis, to the full precision of a float64.

Rounding errors grow with the inverse of 1 + mu, which is exponential in n even for a reduced basis.
But a row may lose any multiples of earlier ones. Integer multiples come first, which round nothing
and leave that inverse small. Real ones then make the rows orthogonal, in double-doubles.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import vary_like
from jaxalg._types import Carry, Integer
from jaxalg.lattice._blocked.gram_schmidt import factor
from jaxalg.lattice._blocked.product import doubled_product, product
from jaxalg.lattice._blocked.shorten import seysen
from jaxalg.lattice._doubled import Doubled, largest_term
from jaxalg.lattice._exact import divided, times

MOST_ROUNDS = 8  # of either kind
SMALL_MULTIPLE = 4.0  # rows that need none larger are about as short as they get
SMALL_COSINE = 2.0**-45  # which one more round squares


class Rows(NamedTuple):
    values: Doubled
    noise: jax.Array  # the error of an entry is under about 2**-104 times its own

    @classmethod
    def exactly(cls, rows: jax.Array) -> Self:
        return cls(Doubled(rows, jnp.zeros_like(rows)), jnp.zeros_like(rows))

    def combined(self, multiples: jax.Array, stops: Integer) -> "Rows":
        """multiples @ self, where row i of the multiples is zero from `stops[i]` on."""
        sizes = abs(self.values.high)
        is_exact = times(abs(multiples).max(), sizes.max()) < largest_term(len(multiples))
        for x in multiples, *self.values:
            is_exact &= (x == jnp.floor(x)).all()
        return Rows(
            doubled_product(multiples, self.values, 0, stops),
            product(abs(multiples), self.noise + jnp.where(is_exact, 0, sizes), 0, stops),
        )

    def embedded(self, metric: jax.Array | None) -> "Rows":
        """In a space with the usual inner product."""
        if metric is None:
            return self
        noise = product(self.noise + abs(self.values.high), abs(metric), 0, len(metric))
        return Rows(doubled_product(self.values, metric, 0, len(metric)), noise)


class Orthogonal(NamedTuple):
    """The Gram-Schmidt vectors of some rows."""

    stars: Doubled
    weights: jax.Array  # their squared lengths
    growth: jax.Array  # relative errors are under about 2**-104 times this, which may be NaN

    def coordinates(self, vectors: jax.Array | Doubled) -> jax.Array:
        return divided(_inner_products(vectors, self.stars), self.weights[None])


def shortened(basis: jax.Array, metric: jax.Array | None) -> tuple[Rows, jax.Array]:
    """Embedded rows with the same Gram-Schmidt vectors, and roughly the inverse of their 1 + mu."""
    n = len(basis)

    def one_round(state: Carry) -> Carry:
        rows, _, _, rounds = state
        _, multiples, inverse = seysen(factor(rows.embedded(metric).values.high)[0])
        largest = abs(multiples).max()
        return rows.combined(multiples, jnp.arange(1, n + 1)), inverse, largest, rounds + 1

    start = Rows.exactly(basis), jnp.eye(n), jnp.float64(jnp.inf), jnp.int32(0)
    rows, inverse, _, _ = lax.while_loop(
        lambda state: (state[2] > SMALL_MULTIPLE) & (state[3] < MOST_ROUNDS),
        one_round,
        vary_like(start, (basis, metric)),
    )
    return rows.embedded(metric), inverse


def orthogonalize(rows: Rows, inverse: jax.Array) -> Orthogonal:
    """Rounds of classical Gram-Schmidt mend what a rough inverse of 1 + mu leaves."""
    n, stops = len(inverse), jnp.arange(1, len(inverse) + 1)

    def one_round(state: Carry) -> Carry:
        stars, _, _, rounds = state
        products = _inner_products(stars, stars)
        weights = products.diagonal()
        mu, lengths = jnp.tril(divided(products, weights[None]), -1), jnp.sqrt(weights)
        cosine = divided(times(abs(mu), lengths[None]), lengths[:, None]).max()
        return doubled_product(jnp.eye(n) - mu, stars, 0, stops), weights, cosine, rounds + 1

    stars, noise = rows.combined(inverse, stops)
    stars, weights, cosine, _ = lax.while_loop(
        lambda state: (state[2] > SMALL_COSINE) & (state[3] < MOST_ROUNDS),
        one_round,
        vary_like((stars, jnp.ones(n), jnp.float64(1), jnp.int32(0)), stars),
    )
    growth = divided(noise.max(axis=1), jnp.sqrt(weights)).max()
    return Orthogonal(stars, weights, jnp.where(cosine <= SMALL_COSINE, growth, jnp.inf))


def _inner_products(a: jax.Array | Doubled, b: Doubled) -> jax.Array:
    return doubled_product(a, Doubled(b.high.T, b.low.T), 0, b.high.shape[1]).high
