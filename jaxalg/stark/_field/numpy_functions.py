"""NumPy's functions on field arrays. Those that would compute modulo 2**64 are refused."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxalg._values import KEEP_WHOLE, MOVE_ENTRIES, call_numpy, in_field, with_entries
from jaxalg.stark._field.arithmetic import P

# An element of the extension as one entry, so that no function takes its coordinates for an axis.
TRIPLE = np.dtype([("a0", np.uint64), ("a1", np.uint64), ("a2", np.uint64)])


def call_on_field_arrays(kind: type, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    name = function.__name__
    args = in_field(P, name, args, kwargs)
    if name in KEEP_WHOLE:
        return call_numpy(function, args, kwargs)
    if name not in MOVE_ENTRIES:
        raise TypeError(
            f"numpy.{name} does not compute in the field: use the operators and methods of "
            "Goldilocks and Ext3, or take plain integers with .to_numpy()"
        )
    args, kwargs = with_entries(kind, _entries, (args, kwargs))
    return jax.tree.map(_coordinates, function(*args, **kwargs))


def _entries(x: Any) -> np.ndarray:
    values = x.to_numpy()
    return values if values.shape == x.shape else np.ascontiguousarray(values).view(TRIPLE)[..., 0]


def _coordinates(result: Any) -> Any:
    dtype = getattr(result, "dtype", None)
    if dtype is not None and dtype.kind in "fc":
        raise TypeError(
            "NumPy made floats of field elements and signed integers: "
            "use stark.concatenate or stark.stack"
        )
    if dtype is None or dtype != TRIPLE:
        return result
    return np.stack([result[name] for name in ("a0", "a1", "a2")], axis=-1)
