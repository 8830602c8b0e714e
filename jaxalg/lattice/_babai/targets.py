"""Targets and bounds, checked and flattened to rows of float64."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._checks import reals
from jaxalg.lattice._babai.step import Box
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._exact import LARGEST, as_float64, flushed, within


def checked_vectors(name: str, x: Any, d: int) -> jax.Array | np.ndarray:
    array = reals(name, x)
    if array.shape[-1:] != (d,):
        raise ValueError(
            f"{name} must have shape (..., {d}) like the basis rows, not {array.shape}"
        )
    return array


def checked_bounds(bounds: Any, shape: tuple[int, ...]) -> Box | None:
    """`shape` is that of the coefficients."""
    if bounds is None:
        return None
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise TypeError("bounds must be a pair (low, high), of which either may be None")
    sides = zip(bounds, (-np.inf, np.inf), strict=True)
    box = Box(*(reals("bounds", far if x is None else x, finite=False) for x, far in sides))
    for x in box:
        sizes = zip(x.shape[::-1], shape[::-1], strict=False)
        if x.ndim > len(shape) or any(own not in (1, size) for own, size in sizes):
            raise ValueError(f"bounds of shape {x.shape} do not fit coefficients of shape {shape}")
    if all(isinstance(x, np.ndarray) for x in box) and (np.ceil(box.low) > box.high).any():
        raise ValueError("bounds must be (low, high), with an integer from low to high")
    return box


def as_rows(x: jax.Array) -> jax.Array:
    return lax.collapse(as_float64(x), 0, x.ndim - 1)


def as_box(bounds: Box | None, shape: tuple[int, ...]) -> Box | None:
    """A row for each target, or one for all."""
    if bounds is None:
        return None
    own = shape if any(x.ndim > 1 for x in bounds) else shape[-1:]
    low, high = (flushed(as_rows(jnp.broadcast_to(lax.stop_gradient(x), own))) for x in bounds)
    return Box(*(jnp.clip(x, -2 * LARGEST, 2 * LARGEST) for x in (jnp.ceil(low), jnp.floor(high))))


def is_solvable(p: PreparedBasis, box: Box | None) -> jax.Array:
    """Whether the basis is good, and the box holds an integer."""
    return p._ok & (box.low <= box.high).all(axis=1) if box else p._ok


def is_usable(p: PreparedBasis, targets: jax.Array, box: Box | None) -> jax.Array:
    return within(targets, LARGEST)[:, 0] & is_solvable(p, box)
