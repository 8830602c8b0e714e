"""What the algorithms know of a basis."""

import dataclasses
from types import ModuleType
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import require_float64, vary_like
from jaxalg._checks import require_type, static_int
from jaxalg._types import Array, Integer
from jaxalg._values import Record, restore_wide
from jaxalg.lattice import _exact
from jaxalg.lattice._basis.planes import Planes, choose_steps
from jaxalg.lattice._exact import LARGEST, SMALLEST_ROW, joined, power_above, split, split_columns

BASIS_LIMBS, BASIS_BITS = 4, 16  # for a basis that is not integral


class Plain(NamedTuple):
    """The fields of `PreparedBasis` that are not for exact sums, each as one float64 array."""

    basis: Array
    projection: Array
    metric: Array
    mu: Array
    lengths: Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class PreparedBasis(Record):
    """What `babai` and `closest` need of a basis. `prepare` makes one, and its fields are private.

    It is a pytree, so pass it to jitted functions as an argument.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> prepare([[2, 0, 1], [1, 3, 0]]).shape
        (2, 3)
    """

    _basis: jax.Array  # [limbs, n, d]
    _projection: jax.Array  # [LIMBS, d, n]: a vector times this is its Gram-Schmidt coordinates
    _metric: jax.Array | None  # [LIMBS, d, d]: a vector times this has its length
    _mu: jax.Array  # [n, n]: the coordinates of the rows below the diagonal
    _lengths: jax.Array  # [n]: of the Gram-Schmidt vectors, and zero for a bad basis
    # A traced `prepare` saves memory. It leaves one limb each above and None below, for `_whole`.
    _spreads: Array = None  # [n]: powers of two above the 1-norms of the columns of 1 + mu
    _largest_steps: Array = None  # [n]: of coefficients on the grid, for the rows from each on
    _largest_coefficient: Array = None  # whose product with the basis is exact
    _radius: Array = None  # a power of two above the entries of any nearest-plane residual
    _sensitivity: Array = None  # [n]: powers of two above the 1-norms of the projection's columns
    _defect: Array = None  # the largest 1-norm of a column of basis @ projection - 1 - mu

    __setstate__ = restore_wide

    @property
    def shape(self) -> tuple[int, ...]:
        """(n, d): the number of basis vectors, and their length."""
        return self._basis.shape[-2:]

    @property
    def _ok(self) -> jax.Array:
        return self._lengths[0] > 0

    @property
    def _is_integral(self) -> bool:
        return self._basis.dtype == jnp.int64 if self._spreads is None else len(self._basis) == 1

    def _plain(self, last: int | None = None) -> Plain:
        """For the last so many rows, by default all."""
        k, metric = last or self.shape[0], None if self._metric is None else joined(self._metric)
        basis, projection = joined(self._basis).astype(float), joined(self._projection)
        return Plain(basis[-k:], projection[:, -k:], metric, self._mu[-k:, -k:], self._lengths[-k:])

    def _whole(self, last: int | None = None) -> Self:
        """With every field, for the last so many rows and their own Gram-Schmidt vectors."""
        p, k = _completed(self) if self._spreads is None else self, last or self.shape[0]
        return dataclasses.replace(
            p,
            _basis=p._basis[:, -k:],
            _projection=p._projection[:, :, -k:],
            _mu=p._mu[-k:, -k:],
            _lengths=p._lengths[-k:],
            _spreads=p._spreads[-k:],
            _largest_steps=p._largest_steps[-k:],
            _sensitivity=p._sensitivity[-k:],
        )

    def _planes(self) -> Planes:
        """On the finest grid where no sum reaches 2**53."""
        step = self._largest_steps[0]
        return Planes(self._mu, self._lengths**2, step * self._spreads.max() / LARGEST, step)

    def __repr__(self) -> str:
        return f"PreparedBasis(shape={getattr(self._basis, 'shape', ())[-2:]})"


def checked_last(prepared: PreparedBasis, last: Integer) -> int | None:
    require_float64("jaxalg.lattice")
    require_type("prepared", prepared, PreparedBasis, "make one with lattice.prepare(basis)")
    if prepared._basis.ndim != 3:
        raise ValueError("prepared holds a batch of bases: map over it with vmap")
    return None if last is None else static_int("last", last, 1, prepared.shape[0])


def split_real_basis(b: Array, xp: ModuleType = jnp) -> tuple[Array, Array]:
    """Its limbs, and how large coefficients may be for their products to be exact."""
    bounds = power_above(xp.abs(b).max(axis=0, keepdims=True, initial=SMALLEST_ROW), xp)
    limbs = xp.stack(split(b, bounds, BASIS_BITS, BASIS_LIMBS, xp))
    return limbs, xp.float64(LARGEST / 2**BASIS_BITS / len(b))


def _completed(p: Any) -> Array:
    """Derive the other fields. The widths of ties depend on them, so all devices must agree."""
    basis, projection, metric, mu, lengths = p._plain()
    basis = jnp.where(p._ok, _exact.flushed(basis), jnp.eye(*p.shape))
    if p._is_integral:
        limbs, largest_coefficient = basis[None], LARGEST / _column_norms(basis).max()
    else:
        limbs, largest_coefficient = split_real_basis(basis)
    inverse = _inverse(mu)
    stars = _exact.matmul(inverse, split_columns(basis))
    spreads = power_above(1 + _column_norms(mu))
    return PreparedBasis(
        limbs,
        split_columns(projection),
        None if metric is None else split_columns(metric),
        mu,
        lengths,
        spreads,
        choose_steps(_column_norms(inverse), spreads, jnp),
        largest_coefficient,
        power_above(_column_norms(stars).max()),
        power_above(_column_norms(projection)),
        2.0**-50 * jnp.abs(basis).sum() * jnp.abs(projection).max(),  # from its rounding, at most
    )


def _column_norms(x: jax.Array) -> jax.Array:
    """Just above their 1-norms. Entries are rounded up to 40 bits, so that their sums are exact."""
    unit = power_above(_exact.largest(x.T).T) * 2.0**-40
    return (jnp.ceil(_exact.flushed(jnp.abs(x) * (1 / unit))) * unit).sum(axis=0)


def _inverse(mu: jax.Array) -> jax.Array:
    """Of 1 + mu, by substitution in a fixed order."""

    def eliminate(j: jax.Array, x: jax.Array) -> jax.Array:
        return _exact.flushed(x - _exact.times(mu[:, j, None], x[j][None]))

    return lax.fori_loop(0, len(mu), eliminate, vary_like(jnp.eye(len(mu)), mu))
