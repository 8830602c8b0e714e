"""Arrays of field elements, with operators."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import as_whole, indexed, jit
from jaxalg._checks import broadcast_batches, integers, is_concrete, require_x64, static_int
from jaxalg.stark import _arithmetic, _power
from jaxalg.stark._arithmetic import CUBIC, Cubic, P, Planes
from jaxalg.stark._cubic import checked_cubic

F = TypeVar("F", bound="FieldArray")


class FieldArray:
    """What `Goldilocks` and `Ext3` share: canonical uint64 planes, all of the array's shape."""

    __slots__ = ("_cubic", "_planes")
    __array_ufunc__ = None  # so that NumPy arrays leave mixed arithmetic to us

    _planes: Planes
    _cubic: Cubic

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(
            cls,
            lambda x: (x._planes, x._cubic),
            lambda cubic, planes: _wrap(cls, tuple(planes), cubic),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch axes. Those of an `Ext3` leave out the trailing 3."""
        return self._planes[0].shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Self:
        return self.transpose()

    def transpose(self, *axes: Any) -> Self:
        return jax.tree.map(lambda x: x.transpose(*axes), self)

    def reshape(self, *shape: Any) -> Self:
        return jax.tree.map(lambda x: x.reshape(*shape, **as_whole(x)), self)

    def ravel(self) -> Self:
        return self.reshape(-1)

    def sum(self, axis: int | Sequence[int] | None = None) -> Self:
        """The sum over some axes, or over all."""
        axes = tuple(axis) if isinstance(axis, Sequence) else axis
        return self._with(tuple(_sum(x, axes) for x in planes_of("x", self)))

    def to_jax(self) -> jax.Array:
        """The canonical values as uint64, with a trailing axis of 3 for an `Ext3`."""
        return self._planes[0] if len(self._planes) == 1 else jnp.stack(self._planes, axis=-1)

    def to_numpy(self) -> np.ndarray:
        """`to_jax`, copied to the host."""
        return np.array(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.to_jax(), dtype)

    def to_bytes(self) -> jax.Array:
        """Each element as it is hashed: a trailing axis of 8 big-endian uint8 a coordinate."""
        planes = planes_of("x", self)
        return jnp.concatenate(
            [lax.bitcast_convert_type(x, jnp.uint8)[..., ::-1] for x in planes], -1
        )

    def inverse(self) -> Self:
        """1 / x for each element, and 0 for 0. Elements share their inversions."""
        return self._with(_power.inverse(planes_of("x", self), self._cubic))

    def _with(self, planes: Planes) -> Self:
        return _wrap(type(self), planes, self._cubic)

    def __pow__(self, exponent: Any) -> Self:
        if isinstance(exponent, jax.Array | np.ndarray | list):
            return self._powers(integers("the exponents", exponent))
        exponent = static_int("the exponent", exponent, None)
        order = P ** len(self._planes) - 1
        base = self.inverse() if exponent < 0 else self
        reduced = (abs(exponent) - 1) % order + 1 if exponent else 0  # so that 0**order stays 0
        return self._with(_power.power(planes_of("x", base), reduced, self._cubic))

    def _powers(self, exponents: Any) -> Self:
        shape = broadcast_batches(base=self.shape, exponents=exponents.shape)
        planes = planes_of("x", self)
        if exponents.dtype == object:
            if not all(0 <= e < 2**64 for e in exponents.flat):
                raise ValueError("an array of exponents must fit int64 or uint64: pass one integer")
            exponents = exponents.astype(np.uint64)
        exponents = jnp.broadcast_to(exponents, shape)
        if jnp.issubdtype(exponents.dtype, jnp.signedinteger):
            planes = jax.tree.map(
                functools.partial(jnp.where, exponents < 0),
                *_broadcast((self.inverse()._planes, planes), shape),
            )
        magnitudes = abs(exponents).astype(f"uint{8 * exponents.dtype.itemsize}")
        return self._with(_power.powers(_broadcast(planes, shape), magnitudes, self._cubic))

    def __add__(self, other: Any) -> Any:
        return _combine(_arithmetic.plus, self, other)

    def __sub__(self, other: Any) -> Any:
        return _combine(_arithmetic.minus, self, other)

    def __mul__(self, other: Any) -> Any:
        return _combine(_arithmetic.times, self, other)

    def __truediv__(self, other: Any) -> Any:
        return self * as_field("the divisor", other).inverse()

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> Any:
        return _combine(_arithmetic.minus, other, self)

    def __rtruediv__(self, other: Any) -> Any:
        return self.inverse() * other

    def __neg__(self) -> Self:
        return 0 - self

    def __eq__(self, other: object) -> Any:
        """Element by element, like an array."""
        if not isinstance(other, FieldArray | int | np.integer | np.ndarray | jax.Array | list):
            return NotImplemented
        return ~jnp.stack((self - other)._planes).any(axis=0)

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else ~equal

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __getitem__(self, index: Any) -> Self:
        index = np.array(index) if isinstance(index, list) else index
        return jax.tree.map(lambda x: indexed(x, index), self)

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


class Goldilocks(FieldArray):
    """An array over the field of p = 2**64 - 2**32 + 1 elements.

    It takes integers of any size and sign, and reduces them modulo p. Operators broadcast, and
    accept integers and `Ext3`.

    >>> Goldilocks([2**64, -1]) * 2
    Goldilocks([          8589934590, 18446744069414584319])
    """

    __slots__ = ()

    def __init__(self, x: Any) -> None:
        self._planes = x._planes if isinstance(x, Goldilocks) else (_residues("x", x),)
        self._cubic = CUBIC


class Ext3(FieldArray):
    """An array over a cubic extension of `Goldilocks`.

    Args:
        x: integers with a trailing axis [a0, a1, a2] for a0 + a1 w + a2 w**2, or a `Goldilocks`
            array, which is embedded.
        cubic: (c0, c1) for w**3 = c0 + c1 w. By default w**3 = 2.

    >>> Ext3([1, 2, 3]) * Ext3([0, 1, 0])
    Ext3([6, 1, 2])
    >>> Ext3([0, 1, 0], cubic=(1, 1)) ** 3
    Ext3([1, 1, 0], cubic=(1, 1))
    """

    __slots__ = ()

    def __init__(self, x: Any, cubic: Sequence[int] | None = None) -> None:
        self._cubic = cubic_of(x) if cubic is None else checked_cubic(cubic)
        if isinstance(x, FieldArray):
            self._planes = x._planes + (jnp.zeros_like(x._planes[0]),) * (3 - len(x._planes))
            cubic_of(self, x)  # refuses to move an element to another field
            return
        values = _residues("x", x)
        if values.shape[-1:] != (3,):
            raise ValueError(
                f"x needs a trailing axis of 3, not shape {values.shape}: "
                "to embed base elements, use Ext3(Goldilocks(x))"
            )
        self._planes = jnp.unstack(values, axis=-1)

    @property
    def cubic(self) -> Cubic:
        """(c0, c1), where w**3 = c0 + c1 w."""
        return self._cubic


def stack(arrays: Iterable[Any], axis: int = 0) -> Any:
    """`numpy.stack` for field arrays and integers. It gives an `Ext3` if it is given any.

    >>> stack([Goldilocks(1), 2])
    Goldilocks([1, 2])
    """
    return _join(jnp.stack, arrays, axis)


def concatenate(arrays: Iterable[Any], axis: int = 0) -> Any:
    """`numpy.concatenate` for field arrays and integers. It gives an `Ext3` if it is given any.

    >>> concatenate([Goldilocks([1, 2]), [3]])
    Goldilocks([1, 2, 3])
    """
    return _join(jnp.concatenate, arrays, axis)


def _join(join: Callable[..., jax.Array], arrays: Iterable[Any], axis: int) -> FieldArray:
    parts = [as_field("each of the arrays", x) for x in arrays]
    if not parts:
        raise ValueError("arrays must hold at least one array")
    if any(isinstance(x, Ext3) for x in parts):
        parts = [Ext3(x, cubic_of(*parts)) for x in parts]
    return jax.tree.map(lambda *planes: join(planes, axis), *parts)


def _wrap(cls: type[F], planes: Planes, cubic: Cubic) -> F:
    x = object.__new__(cls)
    x._planes, x._cubic = planes, cubic
    return x


def wrap_base(canonical: jax.Array) -> Goldilocks:
    return _wrap(Goldilocks, (canonical,), CUBIC)


def from_planes(planes: Planes, cubic: Cubic) -> Goldilocks | Ext3:
    return wrap_base(*planes) if len(planes) == 1 else _wrap(Ext3, planes, cubic)


def as_field(name: str, x: Any) -> FieldArray:
    """A field array as it is, and integers as base elements."""
    require_x64("jaxalg.stark")
    return x if isinstance(x, FieldArray) else wrap_base(_residues(name, x))


def planes_of(name: str, x: Any) -> Planes:
    return as_field(name, x)._planes


def require_field(name: str, x: Any) -> None:
    """Columns must be wrapped, since a trailing axis of 3 could mean either field."""
    require_x64("jaxalg.stark")
    if not isinstance(x, FieldArray):
        raise TypeError(
            f"{name} must be a Goldilocks or an Ext3, not {type(x).__name__}: wrap it in one"
        )
    if not x.shape:
        raise ValueError(f"{name} needs an axis of values: give it shape (..., n)")


def cubic_of(*operands: Any) -> Cubic:
    """The cubic that the `Ext3` among the operands share."""
    cubics = sorted({x.cubic for x in operands if isinstance(x, Ext3)})
    if len(cubics) > 1:
        raise ValueError(f"these lie in different fields, with cubics {cubics[0]} and {cubics[1]}")
    return cubics[0] if cubics else CUBIC


def _residues(name: str, x: Any) -> jax.Array:
    require_x64("jaxalg.stark")
    if isinstance(x, FieldArray):
        raise TypeError(
            f"{name} is an Ext3, which is not in the base field: take a plane of .to_jax()"
        )
    if isinstance(x, list | tuple) and any(isinstance(item, FieldArray) for item in x):
        raise TypeError(f"{name} is a list of field arrays: join them with stark.stack")
    array = integers(name, x)
    return _reduce(np.array(array % P, np.uint64) if array.dtype == object else array)


@jax.jit  # element by element, so a sharded table stays sharded
def _reduce(x: Any) -> jax.Array:
    if not jnp.issubdtype(x.dtype, jnp.signedinteger):
        return _arithmetic.canonical(x.astype(jnp.uint64))
    bits = x.astype(jnp.int64).astype(jnp.uint64)
    return jnp.where(x < 0, bits - _arithmetic.EPSILON, bits)


@jit("axis")
def _sum(x: jax.Array, axis: int | tuple[int, ...] | None) -> jax.Array:
    sums = _arithmetic.total(x, axis)
    if x.size > sums.size * 2**32:
        raise ValueError("a sum takes at most 2**32 terms: sum over one axis at a time")
    return sums


def _broadcast(tree: Any, shape: tuple[int, ...]) -> Any:
    return jax.tree.map(lambda x: jnp.broadcast_to(x, shape), tree)


def _combine(f: Callable[..., Planes], left: Any, right: Any) -> Goldilocks | Ext3:
    a, b = planes_of("the left operand", left), planes_of("the right operand", right)
    shape, cubic = broadcast_batches(left=a[0].shape, right=b[0].shape), cubic_of(left, right)
    return from_planes(_apply(f, shape, cubic, a, b), cubic)


@functools.partial(jax.jit, static_argnames=("f", "shape", "cubic"))  # as for `_reduce`
def _apply(
    f: Callable[..., Planes], shape: tuple[int, ...], cubic: Cubic, a: Planes, b: Planes
) -> Planes:
    return f(*_broadcast((a, b), shape), cubic)
