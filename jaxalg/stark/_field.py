"""Arrays of field elements, with operators."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg._checks import broadcast_batches, integers, is_concrete, require_x64, static_int
from jaxalg.stark import _arithmetic, _power
from jaxalg.stark._arithmetic import P, Planes

F = TypeVar("F", bound="FieldArray")


class FieldArray:
    """What `Goldilocks` and `Ext3` share: canonical uint64 planes, all of the array's shape."""

    __slots__ = ("_planes",)
    __array_ufunc__ = None  # so that NumPy arrays leave mixed arithmetic to us

    _planes: Planes

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(
            cls, lambda x: (x._planes, None), lambda _, planes: _wrap(cls, tuple(planes))
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch axes. Those of an `Ext3` leave out the trailing 3."""
        return self._planes[0].shape

    def to_jax(self) -> jax.Array:
        """The canonical values as uint64, with a trailing axis of 3 for an `Ext3`."""
        return self._planes[0] if len(self._planes) == 1 else jnp.stack(self._planes, axis=-1)

    def to_numpy(self) -> np.ndarray:
        """`to_jax`, copied to the host."""
        return np.array(self.to_jax())

    def inverse(self) -> Self:
        """1 / x for each element, and 0 for 0."""
        return _wrap(type(self), _power.inverse(planes_of("x", self)))

    def __pow__(self, exponent: int) -> Self:
        exponent = static_int("the exponent", exponent, None)
        order = P ** len(self._planes) - 1
        base = self.inverse() if exponent < 0 else self
        reduced = (abs(exponent) - 1) % order + 1 if exponent else 0  # so that 0**order stays 0
        return _wrap(type(self), _power.power(planes_of("x", base), reduced))

    def __add__(self, other: Any) -> Any:
        return _combine(_add, self, other)

    def __sub__(self, other: Any) -> Any:
        return _combine(_subtract, self, other)

    def __mul__(self, other: Any) -> Any:
        return _combine(_arithmetic.times, self, other)

    def __truediv__(self, other: Any) -> Any:
        return self * from_planes(planes_of("the divisor", other)).inverse()

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> Any:
        return _combine(_subtract, other, self)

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
        return _wrap(type(self), tuple(x[index] for x in self._planes))

    def __len__(self) -> int:
        return len(self._planes[0])

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        name = type(self).__name__
        if not is_concrete(self._planes[0]):
            return f"{name}({self._planes[0]!r})"
        return f"{name}({np.array2string(self.to_numpy(), separator=', ', prefix=name + '(')})"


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


class Ext3(FieldArray):
    """An array over the cubic extension of `Goldilocks` in which w**3 = 2.

    It takes integers with a trailing axis [a0, a1, a2] for a0 + a1 w + a2 w**2, or a `Goldilocks`
    array, which it embeds.

    >>> Ext3([1, 2, 3]) * Ext3([0, 1, 0])
    Ext3([6, 1, 2])
    """

    __slots__ = ()

    def __init__(self, x: Any) -> None:
        if isinstance(x, FieldArray):
            self._planes = x._planes + (jnp.zeros_like(x._planes[0]),) * (3 - len(x._planes))
            return
        values = _residues("x", x)
        if values.shape[-1:] != (3,):
            raise ValueError(
                f"x needs a trailing axis of 3, not shape {values.shape}: "
                "to embed base elements, use Ext3(Goldilocks(x))"
            )
        self._planes = jnp.unstack(values, axis=-1)


def _wrap(cls: type[F], planes: Planes) -> F:
    x = object.__new__(cls)
    x._planes = planes
    return x


def from_planes(planes: Planes) -> Goldilocks | Ext3:
    return _wrap(Goldilocks, planes) if len(planes) == 1 else _wrap(Ext3, planes)


def planes_of(name: str, x: Any) -> Planes:
    """The planes of a field array, or of integers read as base elements."""
    require_x64("jaxalg.stark")
    return x._planes if isinstance(x, FieldArray) else (_residues(name, x),)


def _residues(name: str, x: Any) -> jax.Array:
    require_x64("jaxalg.stark")
    if isinstance(x, FieldArray):
        raise TypeError(
            f"{name} is an Ext3, which is not in the base field: take a plane of .to_jax()"
        )
    array = integers(name, x)
    return _reduce(np.array(array % P, np.uint64) if array.dtype == object else array)


@jit()
def _reduce(x: Any) -> jax.Array:
    if not jnp.issubdtype(x.dtype, jnp.signedinteger):
        return _arithmetic.canonical(x.astype(jnp.uint64))
    bits = x.astype(jnp.int64).astype(jnp.uint64)
    return jnp.where(x < 0, bits - _arithmetic.EPSILON, bits)


def _planewise(f: Callable[[jax.Array, jax.Array], jax.Array], a: Planes, b: Planes) -> Planes:
    return tuple(itertools.starmap(f, itertools.zip_longest(a, b, fillvalue=jnp.zeros_like(a[0]))))


def _add(a: Planes, b: Planes) -> Planes:
    return _planewise(_arithmetic.add, a, b)


def _subtract(a: Planes, b: Planes) -> Planes:
    return _planewise(_arithmetic.subtract, a, b)


def _combine(f: Callable[[Planes, Planes], Planes], left: Any, right: Any) -> Goldilocks | Ext3:
    a, b = planes_of("the left operand", left), planes_of("the right operand", right)
    return from_planes(_apply(f, broadcast_batches(left=a[0].shape, right=b[0].shape), a, b))


@jit("f", "shape")
def _apply(
    f: Callable[[Planes, Planes], Planes], shape: tuple[int, ...], a: Planes, b: Planes
) -> Planes:
    return f(*jax.tree.map(lambda x: jnp.broadcast_to(x, shape), (a, b)))
