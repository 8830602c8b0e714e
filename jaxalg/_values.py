"""How our values answer `==`, `bool` and NumPy's functions: rightly, or with an error."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxalg._checks import integers, require_x64
from jaxalg._types import Carry, Tree

# NumPy's functions that mean the same in any field. The first kind keep an array whole, or use its
# own attributes and methods. The second move, select or count entries.
KEEP_WHOLE = frozenset(
    [
        "shape",
        "ndim",
        "size",
        "transpose",
        "moveaxis",
        "rollaxis",
        "flip",
        "copy",
        "array_equal",
        "array_equiv",
        "array2string",
        "array_str",
        "array_repr",
        "save",
        "savez",
        "savez_compressed",
        "savetxt",
        "may_share_memory",
        "shares_memory",
        "iscomplexobj",
        "isrealobj",
    ]
)
MOVE_ENTRIES = frozenset(
    [
        "reshape",
        "ravel",
        "squeeze",
        "expand_dims",
        "swapaxes",
        "matrix_transpose",
        "atleast_1d",
        "atleast_2d",
        "atleast_3d",
        "broadcast_to",
        "broadcast_arrays",
        "resize",
        "tile",
        "repeat",
        "roll",
        "fliplr",
        "flipud",
        "rot90",
        "fftshift",
        "ifftshift",
        "concatenate",
        "stack",
        "unstack",
        "hstack",
        "vstack",
        "dstack",
        "column_stack",
        "block",
        "append",
        "insert",
        "delete",
        "pad",
        "split",
        "array_split",
        "hsplit",
        "vsplit",
        "dsplit",
        "sliding_window_view",
        "meshgrid",
        "take",
        "take_along_axis",
        "compress",
        "extract",
        "choose",
        "select",
        "where",
        "diag",
        "diagflat",
        "diagonal",
        "tril",
        "triu",
        "trim_zeros",
        "nonzero",
        "flatnonzero",
        "argwhere",
        "count_nonzero",
        "sort",
        "argsort",
        "lexsort",
        "argmax",
        "argmin",
        "partition",
        "argpartition",
        "unique",
        "unique_all",
        "unique_counts",
        "unique_inverse",
        "unique_values",
        "isin",
        "intersect1d",
        "union1d",
        "setdiff1d",
        "setxor1d",
        "zeros_like",
        "ones_like",
        "empty_like",
        "full_like",
        "copyto",
        "apply_along_axis",
    ]
)
COMPARE_ENTRIES = frozenset(
    ["array_equal", "array_equiv", "isin", "intersect1d", "union1d", "setdiff1d", "setxor1d"]
)


class Operand:
    """A value that stands for numbers. It defines `_equals`, for its own kind and for numbers."""

    __slots__ = ()
    __array_ufunc__ = None  # so that NumPy's operators leave mixed arithmetic to us

    def _equals(self, other: Any) -> Any:
        raise NotImplementedError

    def __eq__(self, other: object) -> Any:
        is_kin = isinstance(other, Operand) and type(other)._equals is type(self)._equals
        return self._equals(other) if is_kin or may_hold_numbers(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else ~equal

    def __bool__(self) -> bool:
        """Whether it is not zero. As for an array, a batch has no one answer."""
        return not self._equals(0)


def may_hold_numbers(x: Any) -> bool:
    if isinstance(x, Operand | str | bytes):
        return False
    is_array = hasattr(x, "__array__") or hasattr(x, "todense")
    return is_array or isinstance(x, numbers.Number | Sequence | jax.Array)


def is_zero(x: Any) -> bool:
    """Whether x is the integer 0, with which Python's `sum` starts."""
    return isinstance(x, int | np.integer) and bool(x == 0)


def in_field(modulus: int, name: str, args: Any, kwargs: Any) -> tuple[Any, ...]:
    """The arguments of a function that moves or compares entries, so that it agrees with `==`."""
    if name == "pad":
        mode = args[2] if len(args) > 2 else kwargs.get("mode")
        if mode in ("mean", "median", "linear_ramp") or kwargs.get("reflect_type") == "odd":
            raise TypeError("this mode of numpy.pad does not compute in the field")
    if name not in COMPARE_ENTRIES:
        return args

    def reduced(x: Any) -> Any:
        if isinstance(x, Operand):
            return x
        try:
            entries = np.asarray(integers("x", x))
        except TypeError:
            return x
        if entries.size and not 0 <= int(entries.min()) <= int(entries.max()) < modulus:
            entries = entries.astype(object) % modulus
        return np.array(entries, np.uint64)

    return *map(reduced, args[:2]), *args[2:]


def call_numpy(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """One of NumPy's functions, as it is without `__array_function__`."""
    return np.empty(0).__array_function__(function, (), args, kwargs)


def with_entries(kind: type, entries: Callable[[Any], Any], arguments: Any) -> Any:
    """The arguments, with each value of this kind replaced by its entries."""

    def is_leaf(x: Any) -> bool:
        return not isinstance(x, tuple | list | dict)

    return jax.tree.map(
        lambda x: entries(x) if isinstance(x, kind) else x, arguments, is_leaf=is_leaf
    )


class Record:
    """A pytree that equals another of the same structure and bits, such as its own pickle."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return self is other or _contents(self) == _contents(other)

    def __hash__(self) -> int:
        return hash(jax.tree.structure(self))


def _contents(tree: Tree) -> Any:
    leaves, structure = jax.tree.flatten(tree)
    return structure, [(x.shape, x.dtype, x.tobytes()) for x in map(np.asarray, leaves)]


def restore_wide(value: Any, state: Carry) -> None:
    """`__setstate__` for a value of 64-bit arrays, which JAX truncates as it unpickles them."""
    require_x64(f"Loading a {type(value).__name__}")
    restore(value, state)


def restore(value: Any, state: Carry) -> None:
    """What pickle does with a state: a dict of attributes, or that and one of slots."""
    for attributes in state if isinstance(state, tuple) else [state]:
        for name, x in (attributes or {}).items():
            object.__setattr__(value, name, x)
