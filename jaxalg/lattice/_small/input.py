"""Traced bases and inner products, whose shapes alone can be checked."""

from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._checks import as_array, reals
from jaxalg._types import ArrayLike
from jaxalg.lattice._exact import as_float64
from jaxalg.lattice._small.metric import metric_of

Matrices: TypeAlias = tuple[Any, ...]  # a basis, a Gram matrix and a covariance, or None for each


def is_traced(*values: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def without_slips(name: str, x: ArrayLike) -> ArrayLike:
    """x itself, unless it is one of the usual slips."""
    if hasattr(x, "transform"):
        raise TypeError(f"{name} is the result of lll: pass its .basis")
    if np.dtype(getattr(x, "dtype", float)).kind == "c":
        raise TypeError(f"{name} must hold real numbers: from_complex turns a channel into those")
    if getattr(x, "ndim", 2) > 2:
        raise ValueError(
            f"{name} must have shape (n, d), not {x.shape}: map over a batch with vmap"
        )
    return x


def checked_matrices(
    basis: ArrayLike, gram: ArrayLike, covariance: ArrayLike, most: int
) -> Matrices:
    """As arrays, where they are not None. A basis of integers keeps its type."""
    if gram is not None and covariance is not None:
        raise TypeError("give gram or covariance, not both")
    given = {"basis": basis, "gram": gram, "covariance": covariance}
    arrays = {
        name: reals(name, without_slips(name, x)) for name, x in given.items() if x is not None
    }
    shape = next(iter(arrays.values())).shape
    if len(shape) != 2 or not 0 < shape[0] <= shape[1] <= most:
        raise ValueError(
            f"under jit or vmap, {next(iter(arrays))} must have shape (n, d) with 1 <= n <= d <= "
            f"{most}, not {shape}. A larger basis takes a "
            "host step: do that outside, and pass its result in"
        )
    for name in arrays.keys() - {"basis"}:
        if arrays[name].shape != (shape[1],) * 2:
            raise ValueError(f"{name} must be square, of size {shape[1]}, not {arrays[name].shape}")
    if basis is not None and (own := as_array(basis)).dtype.kind in "biu":
        arrays["basis"] = own
    return arrays.get("basis"), arrays.get("gram"), arrays.get("covariance")


def basis_and_metric(
    basis: ArrayLike, gram: ArrayLike, covariance: ArrayLike
) -> tuple[jax.Array, jax.Array | None]:
    """An int64 or float64 basis, by default that of Z**d, and any factor of the inner product."""
    matrix = gram if covariance is None else covariance
    metric = None if matrix is None else metric_of(as_float64(matrix), covariance is not None)
    if basis is None:
        return jnp.eye(len(matrix), dtype=jnp.int64), metric
    if basis.dtype == jnp.uint64:
        basis = jnp.minimum(basis, 2**62)  # still too large, where it would wrap
    return basis.astype(jnp.int64) if basis.dtype.kind in "biu" else as_float64(basis), metric
