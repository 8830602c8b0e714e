"""Checks of host input, made before JAX can narrow it."""

import operator
from typing import Any

import jax
import numpy as np

from jaxalg._types import ArrayLike


def require_x64(what: str) -> None:
    if not jax.config.jax_enable_x64:
        raise ValueError(
            f"{what} needs 64-bit numbers, which JAX would silently truncate. Call "
            "jax.config.update('jax_enable_x64', True) at start-up, or set JAX_ENABLE_X64=1."
        )


def static_int(name: str, value: Any, low: int | None = 0, high: int | None = None) -> int:
    """An integer that is known at trace time, from `low` to `high` inclusive."""
    if isinstance(value, jax.core.Tracer):
        raise TypeError(f"{name} must be known at trace time: close over it, or make it static")
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if (low is not None and number < low) or (high is not None and number > high):
        one_sided = f"at least {low}" if high is None else f"at most {high}"
        limits = one_sided if None in (low, high) else f"from {low} to {high}"
        raise ValueError(f"{name} must be {limits}, not {number}")
    return number


def is_concrete(x: object) -> bool:
    """Whether x holds values. A pytree's leaves may also be tracers, shapes or axes."""
    return isinstance(x, jax.Array | np.ndarray) and not isinstance(x, jax.core.Tracer)


def is_on_host(x: object) -> bool:
    """Whether x, which may be nested lists, holds no JAX array."""
    return not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(x))


def owned(x: Any) -> Any:
    """The one door for host arrays: a copy of one, in native byte order. All else stays as it is.

    JAX reads a NumPy array only after the call has returned, and may go on sharing its memory. A
    compiled program also takes any bytes for native ones.
    """
    return np.array(x, x.dtype.newbyteorder("=")) if isinstance(x, np.ndarray) else x


def as_array(x: ArrayLike) -> jax.Array | np.ndarray:
    """A device array as it is, and host input as an array of our own."""
    return owned(np.asarray(x)) if is_on_host(x) else jax.numpy.asarray(jax.tree.map(owned, x))


def require_type(name: str, value: object, expected: type, advice: str) -> None:
    if not isinstance(value, expected):
        raise TypeError(
            f"{name} must be of type {expected.__name__}, not {type(value).__name__}: {advice}"
        )


def broadcast_batches(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = " and ".join(f"{shape} of {name}" for name, shape in shapes.items())
        raise ValueError(f"the batch shapes {listed} do not broadcast") from None


def integers(name: str, x: ArrayLike) -> jax.Array | np.ndarray:
    """Integers or booleans as an array, with no value changed and a device array left in place.

    Python integers come back as objects if no NumPy type holds them all.
    """
    if isinstance(x, jax.Array | np.ndarray | np.generic):
        array = x if isinstance(x, jax.Array) else as_array(x)
    elif any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(x)):
        array = as_array(x)
    else:
        array = np.array(x, object)  # NumPy itself would make floats of [-1, 2**63]
    if array.dtype == object:
        try:
            items = array.ravel().tolist()
            exact = [int(v) if isinstance(v, np.bool_) else operator.index(v) for v in items]
        except TypeError:
            raise TypeError(f"{name} must hold integers, in rows of equal length") from None
        if items and all(isinstance(v, bool | np.bool_) for v in items):
            return array.astype(bool)
        fits = all(-(2**63) <= v < 2**63 for v in exact)
        return np.array(exact, np.int64 if fits else object).reshape(array.shape)
    if array.dtype.kind not in "biu":
        raise TypeError(f"{name} must hold integers, not {array.dtype}: convert with .astype(int)")
    return array


def reals(name: str, x: ArrayLike, finite: bool = True) -> jax.Array | np.ndarray:
    """Real numbers: a device array as it is, and host input as float64, never NaN."""
    try:
        array = as_array(x)
    except ValueError:
        raise TypeError(f"{name} must hold real numbers, in rows of equal length") from None
    if array.dtype.kind in "cSUmM":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if isinstance(array, jax.Array):
        return array
    try:
        array = array.astype(np.float64, copy=False)
    except OverflowError:
        raise ValueError(
            f"{name} has entries too large for float64, let alone to be exact"
        ) from None
    if np.isnan(array).any():
        raise ValueError(f"{name} holds NaN")
    if finite and np.isinf(array).any():
        raise ValueError(f"{name} must be finite, but holds infinity")
    return array


def checked_index(index: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """An index of NumPy's kind. JAX would take the nearest entry for one that is out of range."""

    def as_key(key: Any) -> Any:
        is_plain = key is None or key is ... or isinstance(key, slice | bool | jax.Array)
        return key if is_plain else integers("an index", key)

    def axes_of(key: Any) -> int:
        if key is None or key is ... or isinstance(key, bool):
            return 0
        return key.ndim if getattr(key, "dtype", None) == np.bool_ else 1

    keys = [as_key(key) for key in (index if isinstance(index, tuple) else (index,))]
    if (spare := len(shape) - sum(map(axes_of, keys))) < 0:
        raise IndexError(f"{len(shape) - spare} indices are too many for {len(shape)} axes")
    if sum(key is ... for key in keys) > 1:
        raise IndexError("an index may have only one ellipsis")
    axis = 0
    for k, key in enumerate(keys):
        if isinstance(key, np.ndarray) and key.dtype != bool:
            require_in_range(key, shape[axis])
            keys[k] = key.astype(int) if key.ndim else int(key)
        axis += spare if key is ... else axes_of(key)
    return tuple(keys)


def require_in_range(indices: np.ndarray, size: int) -> None:
    if (strays := indices[(indices < -size) | (indices >= size)]).size:
        raise IndexError(f"index {strays[0]} is out of range for an axis of size {size}")
