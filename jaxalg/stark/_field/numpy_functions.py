"""NumPy's functions on field arrays. Those that would compute modulo 2**64 are refused."""

from collections.abc import Callable
from typing import Any, NoReturn

import jax
import numpy as np

from jaxalg._values import KEEP_WHOLE, MOVE_ENTRIES, call_numpy, in_field, with_entries
from jaxalg.stark._field.operands import Elements, field_of

# NumPy's functions and ufuncs that add or multiply. Its other sums and products call these.
ARITHMETIC = frozenset(
    [
        *("add", "subtract", "negative", "multiply", "square", "power", "divide", "reciprocal"),
        *("dot", "vdot", "inner", "outer", "matmul", "vecdot", "matvec", "vecmat", "tensordot"),
        *("einsum", "kron", "cross", "convolve", "correlate", "polyval", "polymul", "mean"),
        *("cumsum", "cumprod", "trace", "average"),
    ]
)


def call_on_field_arrays(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    name, arrays = function.__name__, list[Elements]()
    with_entries(Elements, arrays.append, (args, kwargs))
    args = in_field(field_of(*arrays).base.p, name, args, kwargs)
    if name in KEEP_WHOLE:
        return call_numpy(function, args, kwargs)
    if name not in MOVE_ENTRIES:
        _refuse(name)
    if name == "apply_along_axis":
        args, kwargs = with_entries(Elements, lambda x: _entries(x).view(_Guarded), (args, kwargs))
        return _coordinates(np.asarray(call_numpy(function, args, kwargs)))
    args, kwargs = with_entries(Elements, _entries, (args, kwargs))
    return jax.tree.map(_coordinates, function(*args, **kwargs))


def _refuse(name: str) -> NoReturn:
    raise TypeError(
        f"numpy.{name} does not compute in the field: use the operators and methods of "
        "field arrays, or take plain integers with .to_numpy()"
    )


class _Guarded(np.ndarray):
    """Entries for a caller's own function, which may move and compare them, but not compute."""

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if ufunc.__name__ in ARITHMETIC:
            _refuse(ufunc.__name__)
        args, kwargs = with_entries(_Guarded, np.asarray, (args, kwargs))
        return getattr(ufunc, method)(*args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ in ARITHMETIC:
            _refuse(function.__name__)
        return call_numpy(function, args, kwargs)

    def dot(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse("dot")


def _entries(x: Any) -> np.ndarray:
    """An element of an extension is one entry, so no function takes its coordinates for an axis."""
    if (values := x.to_numpy()).shape == x.shape:
        return values
    record = [(f"a{k}", values.dtype) for k in range(values.shape[-1])]
    return np.ascontiguousarray(values).view(record)[..., 0]


def _coordinates(result: Any) -> Any:
    dtype = getattr(result, "dtype", None)
    if dtype is not None and dtype.kind in "fc":
        raise TypeError(
            "NumPy made floats of field elements and signed integers: "
            "use stark.concatenate or stark.stack"
        )
    if dtype is None or not dtype.names:
        return result
    return np.stack([result[name] for name in dtype.names], axis=-1)
