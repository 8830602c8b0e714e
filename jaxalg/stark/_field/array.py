"""What arrays over all fields share: their operators, their shapes, and the way in and out."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.lib.array_utils import normalize_axis_tuple

from jaxalg._backend import as_whole, eager, jit
from jaxalg._checks import (
    checked_index,
    is_concrete,
    require_x64,
    static_int,
)
from jaxalg._types import ArrayLike
from jaxalg.stark._field.bytes import is_big_endian, words_in
from jaxalg.stark._field.extension import Field, Planes, minus, plus, times
from jaxalg.stark._field.matmul import matrix_product
from jaxalg.stark._field.numpy_functions import call_on_field_arrays
from jaxalg.stark._field.operands import Elements, Symbolic, combined, planes_of, residues, wrap
from jaxalg.stark._field.planes import long_residue, sum_over
from jaxalg.stark._field.power import checked_divisor, inverse, raised
from jaxalg.stark._field.scan import scan
from jaxalg.stark._field.update import Selection
from jaxalg.stark._types import AnyFieldArray, FieldLike


class FieldArray(Elements):
    """What the arrays over all fields share."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(
            cls,
            lambda x: (x._planes, x._field),
            lambda field, planes: wrap(cls, tuple(planes), field),
        )

    @classmethod
    def _field_for(cls, *args: Any, **options: Any) -> Field:
        """Given the options of the class."""
        raise NotImplementedError

    def _option(self) -> str:
        """That which gives its field, as it stands in a call."""
        return ""

    @classmethod
    def from_bytes(cls, data: ArrayLike, byte_order: str = "big", **options: Any) -> Self:
        """The converse of `to_bytes`.

        Args:
            data: uint8 with an element's bytes along its last axis, or `bytes` that hold a row.
            byte_order: of each coordinate, "big" or "little".
            **options: which extension, as for the class itself.

        Returns:
            The elements. On a device, a number of p or more is reduced.

        Raises:
            ValueError: if the length does not fit, or a number on the host is p or more.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks.from_bytes(bytes([1, 1, 0, 0, 0, 0, 0, 0]), "little")
            Goldilocks([257])
        """
        field = cls._field_for(**options)
        words = residues("data", words_in(data, field, byte_order), field.base)
        return wrap(cls, jnp.unstack(words, axis=-1), field)

    @classmethod
    def random(cls, key: jax.Array, shape: int | Sequence[int] = (), **options: Any) -> Self:
        """Uniform elements, from 128 bits of JAX's generator for each coordinate. It is no secret.

        Args:
            key: from `jax.random.key`.
            shape: of the result.
            **options: which extension, as for the class itself.

        Returns:
            The same elements on every device.

        Examples:
            >>> from jaxalg.stark import Ext4, KoalaBear
            >>> Ext4.random(jax.random.key(0), (2, 3), base=KoalaBear).shape
            (2, 3)
        """
        require_x64("jaxalg.stark")
        field = cls._field_for(**options)
        return wrap(cls, _random(key, as_shape(shape), field), field)

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch axes. Those of an extension leave out that of the coordinates."""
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
        return self._with(tuple(sum_over(x, axes, self._field.base) for x in planes_of(self)))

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
        rows = planes_of(self.transpose([*kept, *axes]).reshape(shape))
        return self._with(scan(rows, times, self._field, only_total=True))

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
        return self._scan(plus, axis)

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
        return self._scan(times, axis)

    def _scan(self, operation: Callable[..., Planes], axis: int | None) -> Self:
        x, axis = (self.ravel(), 0) if axis is None else (self, axis)
        rows = tuple(jnp.moveaxis(plane, axis, -1) for plane in planes_of(x))
        return self._with(tuple(jnp.moveaxis(y, -1, axis) for y in scan(rows, operation, x._field)))

    @property
    def at(self) -> Selection:
        """As for a JAX array: `x.at[index]` has `set`, `add`, `subtract`, `multiply` and `get`.

        Where an index repeats, all its terms or factors count, and its last `set`.
        """
        return Selection(self)

    def to_jax(self) -> jax.Array:
        """The canonical values, from 0 to p - 1.

        Returns:
            Its shape, and for an extension a trailing axis of coordinates. They are uint64 over
            `Goldilocks`, and uint32 over the other fields.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([1, 2]).to_jax()
            Array([1, 2], dtype=uint64)
        """
        return self._planes[0] if len(self._planes) == 1 else jnp.stack(self._planes, axis=-1)

    def to_numpy(self) -> np.ndarray:
        """`to_jax`, copied to the host.

        Returns:
            A NumPy array.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks([1, -1]).to_numpy().tolist()
            [1, 18446744069414584320]
        """
        return np.array(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.to_jax(), dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return call_on_field_arrays(function, args, kwargs)

    def to_bytes(self, byte_order: str = "big") -> jax.Array:
        """Each element as it is hashed.

        Args:
            byte_order: "big" or "little".

        Returns:
            uint8 with a new last axis, which has 8 bytes for each coordinate over `Goldilocks`, and
            otherwise 4.

        Examples:
            >>> from jaxalg.stark import Goldilocks
            >>> Goldilocks(258).to_bytes().tolist()
            [0, 0, 0, 0, 0, 0, 1, 2]
        """
        planes, step = planes_of(self), -1 if is_big_endian(byte_order) else 1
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
        return self._with(inverse(checked_divisor(planes_of(self)), self._field))

    def _with(self, planes: Planes) -> Self:
        return wrap(type(self), planes, self._field)

    def __pow__(self, exponent: Any) -> Self:
        return self._with(raised(planes_of(self), exponent, self._field))

    def __add__(self, other: FieldLike) -> AnyFieldArray:
        return combined(plus, self, other)

    def __sub__(self, other: FieldLike) -> AnyFieldArray:
        return combined(minus, self, other)

    def __mul__(self, other: FieldLike) -> AnyFieldArray:
        return combined(times, self, other)

    def __matmul__(self, other: FieldLike) -> AnyFieldArray:
        return matrix_product(self, other)

    def __rmatmul__(self, other: FieldLike) -> AnyFieldArray:
        return matrix_product(other, self)

    def __truediv__(self, other: FieldLike) -> AnyFieldArray:
        if isinstance(other, FieldArray | Symbolic):
            return self * other.inverse()  # type: ignore[union-attr]
        base = self._field.base
        divisor = checked_divisor((residues("the divisor", other, base),))
        return self * inverse(divisor, Field(base))[0]

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: FieldLike) -> AnyFieldArray:
        return combined(minus, other, self)

    def __rtruediv__(self, other: FieldLike) -> AnyFieldArray:
        return self.inverse() * other

    def __neg__(self) -> Self:
        return 0 - self

    def _equals(self, other: FieldLike) -> jax.Array:
        """Element by element, like an array."""
        if not isinstance(other, FieldArray):
            other = residues("what a field array is compared with", other, self._field.base)
            if self._field.degree > 1 and other.shape == (*self.shape, self._field.degree):
                raise TypeError(
                    "these integers could be coordinates or base elements: "
                    f"compare with {type(self).__name__}(them) or with {self._field.base}(them)"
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
        name, option = type(self).__name__, self._option()
        if not is_concrete(self._planes[0]):
            return f"{name}({self._planes[0]!r}{option})"
        values = np.array2string(self.to_numpy(), separator=", ", prefix=name + "(")
        return f"{name}({values}{option})"


def base_columns(table: FieldArray) -> jax.Array:
    """Each coordinate of each column as a row of words, in the order of hashing."""
    planes = jnp.stack(planes_of(table), axis=-2)
    return planes.reshape(math.prod(planes.shape[:-1]), table.shape[-1])


def require_field(name: str, x: FieldLike) -> None:
    """Columns must be wrapped, since integers could stand for any field."""
    require_x64("jaxalg.stark")
    if not isinstance(x, FieldArray):
        raise TypeError(
            f"{name} must be a field array, such as a Goldilocks or an Ext3, not "
            f"{type(x).__name__}: wrap it in one"
        )
    if not x.shape:
        raise ValueError(f"{name} needs an axis of values: give it shape (..., n)")


def as_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(
        static_int("shape", n) for n in (shape if isinstance(shape, Sequence) else [shape])
    )


@jit("shape", "field")
def _random(key: jax.Array, shape: tuple[int, ...], field: Field) -> Planes:
    keys, shape = jax.random.split(key), (*shape, field.degree)
    low, high = (jax.random.bits(own, shape, jnp.uint64) for own in keys)
    return jnp.unstack(long_residue(low, high, field.base), axis=-1)
