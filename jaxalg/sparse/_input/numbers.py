"""Checks of the values of a matrix, and of right sides."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxalg._checks import as_array, require_x64
from jaxalg._types import Array, ArrayLike

PRECISIONS = "float32", "float64", "complex64", "complex128"


def numbers(name: str, x: ArrayLike, finite: bool = True) -> Array:
    """An array of real or complex numbers, which are finite if they are on the host."""
    if hasattr(x, "todense"):
        raise TypeError(f"{name} must be a dense array: convert it with .todense()")
    try:
        array: Any = as_array(x)
    except ValueError:
        raise TypeError(f"{name} must hold numbers, in rows of equal length") from None
    if not (jnp.issubdtype(array.dtype, jnp.number) or array.dtype == bool):
        raise TypeError(f"{name} must hold real or complex numbers, not {array.dtype}")
    if finite and isinstance(array, np.ndarray) and not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, but holds NaN or infinity")
    return array.astype(float) if array.dtype.kind in "biu" else array


def checked_values(values: ArrayLike, count: int) -> Array:
    array = numbers("values", values)
    if array.shape != (count,):
        raise ValueError(
            f"values must have shape ({count},), like the data of the matrix that was analysed, "
            f"not {array.shape}: for a batch, use jax.vmap"
        )
    if array.dtype.name not in PRECISIONS:
        raise TypeError(f"values must be one of {', '.join(PRECISIONS)}, not {array.dtype}")
    if hasattr(values, "dtype") and values.dtype.name in ("float64", "complex128"):
        require_x64(f"A factor of {array.dtype} values")
    return array


def checked_regularization(regularization: ArrayLike, n: int) -> Array:
    if regularization is None:
        return None
    array = numbers("regularization", regularization)
    if jnp.iscomplexobj(array):
        raise TypeError(f"regularization must be real, not {array.dtype}")
    if array.shape not in ((), (n,)):
        raise ValueError(f"regularization must have shape () or ({n},), not {array.shape}")
    if isinstance(array, np.ndarray) and not array.ndim and array < 0:
        raise ValueError(f"regularization must be at least 0, or an array, not {array}")
    return array


def checked_sides(name: str, b: ArrayLike, n: int, finite: bool = True) -> Array:
    array = numbers(name, b, finite)
    if array.ndim not in (1, 2) or len(array) != n:
        raise ValueError(f"{name} must have shape ({n},) or ({n}, k), not {array.shape}")
    return array
