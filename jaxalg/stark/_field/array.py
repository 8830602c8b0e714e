"""What arrays over both fields share: their operators, their shapes, and the way in and out."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import as_whole, eager
from jaxalg._checks import broadcast_batches, checked_index, integers, is_concrete, require_x64
from jaxalg._values import Operand, restore_wide
from jaxalg.stark._field import arithmetic
from jaxalg.stark._field.arithmetic import CUBIC, Cubic, P, Planes
from jaxalg.stark._field.numpy_functions import call_on_field_arrays
from jaxalg.stark._field.planes import combine, reduce_integers, sum_over
from jaxalg.stark._field.power import inverse, raised

F = TypeVar("F", bound="FieldArray")


class FieldArray(Operand):
    """What `Goldilocks` and `Ext3` share: canonical uint64 planes, all of the array's shape."""

    __slots__ = ("_cubic", "_planes")
    __setstate__ = restore_wide

    _planes: Planes
    _cubic: Cubic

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

    def to_bytes(self) -> jax.Array:
        """Each element as it is hashed.

        Returns:
            uint8 with a new last axis, which has 8 big-endian bytes for each coordinate.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks(258).to_bytes().tolist()
            [0, 0, 0, 0, 0, 0, 1, 2]
        """
        planes = planes_of("x", self)
        big_endian = [lax.bitcast_convert_type(x, jnp.uint8)[..., ::-1] for x in planes]
        return jnp.concatenate(big_endian, axis=-1)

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
        if isinstance(other, FieldArray):
            return self * other.inverse()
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
    return reduce_integers(np.array(array % P, np.uint64) if array.dtype == object else array)


def _combine(f: Callable[..., Planes], left: Any, right: Any) -> Any:
    """One operand is a field array. The result lies in the larger field."""
    a, b = planes_of("the left operand", left), planes_of("the right operand", right)
    shape, cubic = broadcast_batches(left=a[0].shape, right=b[0].shape), cubic_of(left, right)
    larger = right if _is_extension(right) or not isinstance(left, FieldArray) else left
    return wrap(type(larger), combine(f, shape, cubic, a, b), cubic)
