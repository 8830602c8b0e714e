"""Whether a reduced row of a real basis may be nothing but the rounding of the given ones."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxalg._types import ArrayLike

DOUBTFUL = 3 / 4  # the power of epsilon, within which a row may be, as a share of its terms


def epsilon_of(dtype: DTypeLike) -> float:
    """Of floats that were rounded to this type, and then to float64."""
    return max(float(jnp.finfo(dtype).eps) if jnp.issubdtype(dtype, jnp.floating) else 0, 2.0**-52)


def rounded_columns(basis: ArrayLike, epsilon: float) -> Any:
    """One of integers is exact, as those of an identity matrix are beside some large reals."""
    return ((basis != basis.round()) | (abs(basis) > 1 / epsilon)).any(axis=0)


def may_hold_noise(
    reduced: jax.Array, transform: jax.Array, basis: jax.Array, epsilon: float
) -> jax.Array:
    """It takes the largest term for their sum, which devices would add in different orders."""
    terms = (abs(transform).astype(float) * abs(basis).max(axis=1)[None]).max(axis=1)
    bounds = jnp.where(rounded_columns(basis, epsilon)[None], epsilon**DOUBTFUL * terms[:, None], 0)
    return (abs(reduced) <= bounds).all(axis=1).any()
