"""What arrays over both fields share: their operators, their shapes, and the way in and out."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.lib.array_utils import normalize_axis_tuple

from jaxalg._backend import as_whole, eager
from jaxalg._checks import broadcast_batches, checked_index, integers, is_concrete, require_x64
from jaxalg._values import Operand, restore_wide
from jaxalg.stark._field import arithmetic
from jaxalg.stark._field.arithmetic import CUBIC, Cubic, P, Planes
from jaxalg.stark._field.numpy_functions import call_on_field_arrays
from jaxalg.stark._field.planes import combine, reduce_integers, sum_over
from jaxalg.stark._field.power import inverse, raised
from jaxalg.stark._field.scan import scan
from jaxalg.stark._field.update import places_of, updated

F = TypeVar("F", bound="FieldArray")

MOST_FUSED = 24


class Symbolic:
    """A stand-in for field values. Our operators leave it to its own."""

    __slots__ = ()
    __array_ufunc__ = None


class FieldArray(Operand):
    """What `Goldilocks` and `Ext3` share: canonical uint64 planes, all of the array's shape."""

    __slots__ = ("_cubic", "_fused", "_planes")
    __setstate__ = restore_wide

    _planes: Planes
    _cubic: Cubic
    _fused: int  # the traced operators in a row that led here with no barrier

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(
            cls,
            lambda x: (x._planes, x._cubic),
            lambda cubic, planes: wrap(cls, tuple(planes), cubic),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch axes. Those of an `Ext3` leave out the trailing 3."""
        return self._planes[0].shape

    @property
    def ndim(self) -> int:
        """The number of axes in `shape`."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def T(self) -> Self:
        """With its axes reversed."""
        return self.transpose()

    def transpose(self, *axes: Any) -> Self:
        """Permute the axes.

        Args:
            *axes: as for `numpy.ndarray.transpose`. By default they are reversed.

        Returns:
            An array of the same field.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([[1, 2]]).transpose().shape
            (2, 1)
        """
        return jax.tree.map(lambda x: x.transpose(*axes), self)

    def reshape(self, *shape: Any) -> Self:
        """The same elements in another shape.

        Args:
            *shape: as for `numpy.ndarray.reshape`.

        Returns:
            An array of the same field.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([1, 2]).reshape(1, 2)
            Goldilocks([[1, 2]])
        """
        return jax.tree.map(lambda x: x.reshape(*shape, **as_whole(x)), self)

    def ravel(self) -> Self:
        """All elements along one axis.

        Returns:
            An array of the same field.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([[1, 2]]).ravel()
            Goldilocks([1, 2])
        """
        return self.reshape(-1)

    def sum(self, axis: int | Sequence[int] | None = None) -> Self:
        """The sum in the field.

        Args:
            axis: one or several. By default, all.

        Returns:
            An array without those axes.

        Raises:
            ValueError: if one sum has more than 2**32 terms.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([5, -2]).sum()
            Goldilocks(3)
        """
        axes = tuple(axis) if isinstance(axis, Sequence) else axis
        return self._with(tuple(sum_over(x, axes) for x in planes_of("x", self)))

    def prod(self, axis: int | Sequence[int] | None = None) -> Self:
        """The product in the field.

        Args:
            axis: one or several. By default, all.

        Returns:
            An array without those axes.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([5, 2]).prod()
            Goldilocks(10)
        """
        axes = normalize_axis_tuple(range(self.ndim) if axis is None else axis, self.ndim)
        kept = [k for k in range(self.ndim) if k not in axes]
        shape = *(self.shape[k] for k in kept), math.prod(self.shape[k] for k in axes)
        rows = planes_of("x", self.transpose([*kept, *axes]).reshape(shape))
        return self._with(scan(rows, arithmetic.times, self._cubic, only_total=True))

    def cumsum(self, axis: int | None = None) -> Self:
        """The running sums, each with its own entry.

        Args:
            axis: by default, that of `ravel`.

        Returns:
            An array of the same field and size.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([5, -2, 4]).cumsum()
            Goldilocks([5, 3, 7])
        """
        return self._scan(arithmetic.plus, axis)

    def cumprod(self, axis: int | None = None) -> Self:
        """The running products, each with its own entry.

        Args:
            axis: by default, that of `ravel`.

        Returns:
            An array of the same field and size.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([2, 3, 4]).cumprod()
            Goldilocks([ 2,  6, 24])
        """
        return self._scan(arithmetic.times, axis)

    def _scan(self, operation: Callable[..., Planes], axis: int | None) -> Self:
        x, axis = (self.ravel(), 0) if axis is None else (self, axis)
        rows = tuple(jnp.moveaxis(plane, axis, -1) for plane in planes_of("x", x))
        return self._with(tuple(jnp.moveaxis(y, -1, axis) for y in scan(rows, operation, x._cubic)))

    @property
    def at(self) -> "Entries":
        """As for a JAX array: `x.at[index]` has `set`, `add`, `subtract`, `multiply` and `get`.

        Where an index repeats, all its terms or factors count, and its last `set`.
        """
        return Entries(self)

    def to_jax(self) -> jax.Array:
        """The canonical values, from 0 to p - 1.

        Returns:
            uint64 of its shape, with a trailing axis of 3 for an `Ext3`.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([1, 2]).to_jax()
            Array([1, 2], dtype=uint64)
        """
        return self._planes[0] if len(self._planes) == 1 else jnp.stack(self._planes, axis=-1)

    def to_numpy(self) -> np.ndarray:
        """`to_jax`, copied to the host.

        Returns:
            A NumPy array of uint64.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([1, -1]).to_numpy().tolist()
            [1, 18446744069414584320]
        """
        return np.array(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.to_jax(), dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return call_on_field_arrays(FieldArray, function, args, kwargs)

    def to_bytes(self, byte_order: str = "big") -> jax.Array:
        """Each element as it is hashed.

        Args:
            byte_order: "big" or "little".

        Returns:
            uint8 with a new last axis, which has 8 bytes for each coordinate.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks(258).to_bytes().tolist()
            [0, 0, 0, 0, 0, 0, 1, 2]
        """
        planes, step = planes_of("x", self), -1 if is_big_endian(byte_order) else 1
        words = [lax.bitcast_convert_type(x, jnp.uint8)[..., ::step] for x in planes]
        return jnp.concatenate(words, axis=-1)

    def inverse(self) -> Self:
        """1 / x for each element. Elements share their inversions, by Montgomery's trick.

        Returns:
            The inverses, with 0 for 0.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([7, 0]).inverse() * 7
            Goldilocks([1, 0])

        References:
            P. L. Montgomery, Speeding the Pollard and elliptic curve methods of factorization,
            Mathematics of Computation 48 (1987).
        """
        return self._with(inverse(planes_of("x", self), self._cubic))

    def _with(self, planes: Planes) -> Self:
        return wrap(type(self), planes, self._cubic)

    def __pow__(self, exponent: Any) -> Self:
        return self._with(raised(planes_of("x", self), exponent, self._cubic))

    def __add__(self, other: Any) -> Any:
        return _combine(arithmetic.plus, self, other)

    def __sub__(self, other: Any) -> Any:
        return _combine(arithmetic.minus, self, other)

    def __mul__(self, other: Any) -> Any:
        return _combine(arithmetic.times, self, other)

    def __truediv__(self, other: Any) -> Any:
        if isinstance(other, FieldArray | Symbolic):
            return self * other.inverse()  # type: ignore[union-attr]
        return self * inverse(planes_of("the divisor", other), CUBIC)[0]

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> Any:
        return _combine(arithmetic.minus, other, self)

    def __rtruediv__(self, other: Any) -> Any:
        return self.inverse() * other

    def __neg__(self) -> Self:
        return 0 - self

    def _equals(self, other: Any) -> jax.Array:
        """Element by element, like an array."""
        if not isinstance(other, FieldArray):
            other = residues("what a field array is compared with", other)
            if _is_extension(self) and other.shape == (*self.shape, 3):
                raise TypeError(
                    "these integers could be coordinates or base elements: "
                    "compare with Ext3(them) or with Goldilocks(them)"
                )
        return ~jnp.stack((self - other)._planes).any(axis=0)

    def __getitem__(self, index: Any) -> Self:
        index = checked_index(index, self.shape)
        return jax.tree.map(lambda x: eager.indexed(x, index), self)

    def __len__(self) -> int:
        return len(self._planes[0])

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        name, cubic = type(self).__name__, f", cubic={self._cubic}" * (self._cubic != CUBIC)
        if not is_concrete(self._planes[0]):
            return f"{name}({self._planes[0]!r}{cubic})"
        values = np.array2string(self.to_numpy(), separator=", ", prefix=name + "(")
        return f"{name}({values}{cubic})"


class Entries:
    """Some entries of a field array, and the copies of that array in which they are changed."""

    def __init__(self, x: FieldArray, index: tuple[Any, ...] = ()) -> None:
        self._x, self._index = x, index

    def __getitem__(self, index: Any) -> "Entries":
        return Entries(self._x, checked_index(index, self._x.shape))

    def get(self) -> Any:
        return self._x[self._index]

    def set(self, values: Any) -> Any:
        return self._updated(None, values)

    def add(self, values: Any) -> Any:
        return self._updated(arithmetic.plus, values)

    def subtract(self, values: Any) -> Any:
        return -(-self._x).at[self._index].add(values)

    def multiply(self, values: Any) -> Any:
        return self._updated(arithmetic.times, values)

    def _updated(self, operation: Any, values: Any) -> Any:
        x, cubic = self._x, cubic_of(self._x, values)
        a, b, places = (
            x._planes,
            planes_of("values", values),
            places_of(x.shape, x.size, self._index),
        )
        if broadcast_batches(entries=places.shape, values=b[0].shape) != places.shape:
            raise ValueError(f"values of shape {b[0].shape} do not fit entries of {places.shape}")
        a, b = (embedded(planes, max(len(a), len(b))) for planes in (a, b))
        larger = values if _is_extension(values) else x
        return wrap(type(larger), updated(a, places, b, operation, cubic), cubic)


def embedded(planes: Planes, degree: int) -> Planes:
    """Each new plane has its own memory, since a buffer can be donated only once."""
    return *planes, *(jnp.zeros_like(planes[0]) for _ in range(degree - len(planes)))


def is_big_endian(byte_order: str) -> bool:
    if byte_order not in ("big", "little"):
        raise ValueError(f"byte_order must be 'big' or 'little', not {byte_order!r}")
    return byte_order == "big"


def wrap(cls: type[F], planes: Planes, cubic: Cubic) -> F:
    x = object.__new__(cls)
    x._planes, x._cubic = planes, cubic
    return x


def planes_of(name: str, x: Any) -> Planes:
    """Those of a field array, or of integers as base elements."""
    require_x64("jaxalg.stark")
    if isinstance(x, FieldArray):
        return x._planes
    if isinstance(x, Operand):
        raise TypeError(f"{name} is a {type(x).__name__}, which lies over another field")
    return (residues(name, x),)


def base_columns(table: FieldArray) -> jax.Array:
    """Each coordinate of each column as a row of uint64, in the order of hashing."""
    planes = jnp.stack(planes_of("columns", table), axis=-2)
    return planes.reshape(math.prod(planes.shape[:-1]), table.shape[-1])


def require_field(name: str, x: Any) -> None:
    """Columns must be wrapped, since a trailing axis of 3 could mean either field."""
    require_x64("jaxalg.stark")
    if not isinstance(x, FieldArray):
        raise TypeError(
            f"{name} must be a Goldilocks or an Ext3, not {type(x).__name__}: wrap it in one"
        )
    if not x.shape:
        raise ValueError(f"{name} needs an axis of values: give it shape (..., n)")


def _is_extension(x: Any) -> bool:
    return isinstance(x, FieldArray) and len(x._planes) == 3


def cubic_of(*operands: Any) -> Cubic:
    """The cubic that the `Ext3` among the operands share."""
    cubics = sorted({x._cubic for x in operands if _is_extension(x)})
    if len(cubics) > 1:
        raise ValueError(f"these lie in different fields, with cubics {cubics[0]} and {cubics[1]}")
    return cubics[0] if cubics else CUBIC


def residues(name: str, x: Any) -> jax.Array:
    require_x64("jaxalg.stark")
    if isinstance(x, FieldArray):
        raise TypeError(
            f"{name} is an Ext3, which is not in the base field: take a plane of .to_jax()"
        )
    if isinstance(x, list | tuple) and any(isinstance(item, FieldArray) for item in x):
        raise TypeError(f"{name} is a list of field arrays: join them with stark.stack")
    array = integers(name, x)
    if not array.size:  # XLA crashes on an empty constant that a `shard_map` closes over
        return jnp.zeros(array.shape, jnp.uint64)
    return reduce_integers(np.array(array % P, np.uint64) if array.dtype == object else array)


def _combine(f: Callable[..., Planes], left: Any, right: Any) -> Any:
    """One operand is a field array. The result lies in the larger field."""
    if isinstance(right, Symbolic):
        return NotImplemented
    a, b = planes_of("the left operand", left), planes_of("the right operand", right)
    shape, cubic = broadcast_batches(left=a[0].shape, right=b[0].shape), cubic_of(left, right)
    larger = right if _is_extension(right) or not isinstance(left, FieldArray) else left
    fused = 1 + max(getattr(x, "_fused", 0) for x in (left, right))
    cuts = fused > MOST_FUSED or (f is arithmetic.times and len(a) == len(b) > 1)
    result = wrap(type(larger), combine(f, shape, cubic, cuts, a, b), cubic)
    if not (cuts or is_concrete(result._planes[0])):
        result._fused = fused
    return result
