"""The two kinds of field array."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit
from jaxalg._checks import integers, require_x64, static_int
from jaxalg.stark._field.arithmetic import CUBIC, Cubic, P, Planes, fold
from jaxalg.stark._field.array import FieldArray, cubic_of, embedded, is_big_endian, residues, wrap
from jaxalg.stark._field.cubic import checked_cubic


class Goldilocks(FieldArray):
    """An array over the field of p = 2**64 - 2**32 + 1 elements.

    It has `+`, `-`, `*`, `/`, `**`, `==` and indexing. Operators broadcast, and accept integers and
    `Ext3`.

    Args:
        x: integers of any size and sign, which are reduced modulo p.

    Raises:
        TypeError: for floats, or for an `Ext3`.
        ValueError: if JAX's 64-bit mode is off.

    Examples:
        >>> Goldilocks([2**64, -1]) * 2
        Goldilocks([          8589934590, 18446744069414584319])
    """

    __slots__ = ()

    def __init__(self, x: Any) -> None:
        self._planes = x._planes if isinstance(x, Goldilocks) else (residues("x", x),)
        self._cubic = CUBIC

    @staticmethod
    def from_bytes(data: Any, byte_order: str = "big") -> "Goldilocks":
        """The converse of `to_bytes`.

        Args:
            data: uint8 of shape (..., 8), or `bytes` that hold a row of elements.
            byte_order: "big" or "little".

        Returns:
            The elements. On a device, a number of p or more is reduced.

        Raises:
            ValueError: if the length does not fit, or a number on the host is p or more.

        Examples:
            >>> Goldilocks.from_bytes(bytes([1, 1, 0, 0, 0, 0, 0, 0]), "little")
            Goldilocks([257])
        """
        return Goldilocks(_words(data, 1, byte_order)[..., 0])

    @staticmethod
    def random(key: jax.Array, shape: int | Sequence[int] = ()) -> "Goldilocks":
        """Uniform elements, each the residue of 128 bits from JAX's generator. That is no secret.

        Args:
            key: from `jax.random.key`.
            shape: of the result.

        Returns:
            The same elements on every device.

        Examples:
            >>> Goldilocks.random(jax.random.key(0), (2, 4)).shape
            (2, 4)
        """
        require_x64("jaxalg.stark")
        return wrap_base(_random(key, as_shape(shape)))


class Ext3(FieldArray):
    """An array over a cubic extension of `Goldilocks`, with the same operators.

    Args:
        x: integers with a trailing axis [a0, a1, a2] for a0 + a1 w + a2 w**2, or a `Goldilocks`
            array, which is embedded.
        cubic: (c0, c1) for w**3 = c0 + c1 w. By default w**3 = 2.

    Raises:
        ValueError: if `x` lacks that axis, or the cubic has a root and so gives no field.

    Examples:
        >>> Ext3([1, 2, 3]) * Ext3([0, 1, 0])
        Ext3([6, 1, 2])
        >>> Ext3([0, 1, 0], cubic=(1, 1)) ** 3
        Ext3([1, 1, 0], cubic=(1, 1))
    """

    __slots__ = ()

    def __init__(self, x: Any, cubic: Sequence[int] | None = None) -> None:
        self._cubic = cubic_of(x) if cubic is None else checked_cubic(cubic)
        if isinstance(x, FieldArray):
            self._planes = embedded(x._planes, 3)
            cubic_of(self, x)  # refuses to move an element to another field
            return
        values = residues("x", x)
        if values.shape[-1:] != (3,):
            raise ValueError(
                f"x needs a trailing axis of 3, not shape {values.shape}: "
                "to embed base elements, use Ext3(Goldilocks(x))"
            )
        self._planes = jnp.unstack(values, axis=-1)

    @staticmethod
    def from_bytes(
        data: Any, byte_order: str = "big", cubic: Sequence[int] | None = None
    ) -> "Ext3":
        """The converse of `to_bytes`.

        Args:
            data: uint8 of shape (..., 24), or `bytes` that hold a row of elements.
            byte_order: of each coordinate, "big" or "little".
            cubic: as for `Ext3`.

        Returns:
            The elements. On a device, a coordinate of p or more is reduced.

        Raises:
            ValueError: if the length does not fit, or a coordinate on the host is p or more.

        Examples:
            >>> Ext3.from_bytes(Ext3([1, 2, 3]).to_bytes())
            Ext3([1, 2, 3])
        """
        return Ext3(_words(data, 3, byte_order), cubic)

    @staticmethod
    def random(
        key: jax.Array, shape: int | Sequence[int] = (), cubic: Sequence[int] | None = None
    ) -> "Ext3":
        """Uniform elements, whose coordinates come from `Goldilocks.random`.

        Args:
            key: from `jax.random.key`.
            shape: of the result.
            cubic: as for `Ext3`.

        Returns:
            The same elements on every device.

        Examples:
            >>> Ext3.random(jax.random.key(0), 4).shape
            (4,)
        """
        return Ext3(Goldilocks.random(key, (*as_shape(shape), 3)).to_jax(), cubic)

    @property
    def cubic(self) -> Cubic:
        """(c0, c1), where w**3 = c0 + c1 w."""
        return self._cubic


def wrap_base(canonical: jax.Array) -> Goldilocks:
    return wrap(Goldilocks, (canonical,), CUBIC)


def from_planes(planes: Planes, cubic: Cubic) -> Goldilocks | Ext3:
    return wrap_base(*planes) if len(planes) == 1 else wrap(Ext3, planes, cubic)


def as_field(name: str, x: Any) -> FieldArray:
    """A field array as it is, and integers as base elements."""
    require_x64("jaxalg.stark")
    return x if isinstance(x, FieldArray) else wrap_base(residues(name, x))


def as_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(
        static_int("shape", n) for n in (shape if isinstance(shape, Sequence) else [shape])
    )


def as_bytes(name: str, x: Any) -> jax.Array | np.ndarray:
    """Bytes, or integers from 0 to 255 on the host, as uint8 with at least one axis."""
    require_x64("jaxalg.stark")
    if isinstance(x, str):
        raise TypeError(f"{name} must hold bytes, not text: encode it, or use bytes.fromhex")
    array = (
        np.frombuffer(bytes(x), np.uint8) if isinstance(x, bytes | bytearray) else integers(name, x)
    )
    if not array.size:  # as in `residues`
        return jnp.zeros(array.shape, jnp.uint8)
    if not array.ndim:
        raise ValueError(f"{name} needs an axis of bytes")
    if array.dtype == np.uint8:
        return array
    if isinstance(array, jax.Array):
        raise TypeError(f"{name} must hold uint8, not {array.dtype}")
    if ((array < 0) | (array > 255)).any():
        raise ValueError(f"{name} must hold bytes, from 0 to 255")
    return array.astype(np.uint8)


@jit("shape")
def _random(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return fold(*(jax.random.bits(own, shape, jnp.uint64) for own in jax.random.split(key)))


def _words(data: Any, degree: int, byte_order: str) -> jax.Array | np.ndarray:
    """The coordinates of each element, along a last axis."""
    array, size = as_bytes("data", data), 8 * degree
    if isinstance(data, bytes | bytearray) and len(data) % size == 0:
        array = array.reshape(-1, size)
    if array.shape[-1] != size:
        raise ValueError(f"an element has {size} bytes, which does not fit shape {array.shape}")
    array = array.reshape(*array.shape[:-1], degree, 8)[
        ..., :: -1 if is_big_endian(byte_order) else 1
    ]
    if isinstance(array, jax.Array):
        return lax.bitcast_convert_type(array, jnp.uint64)
    if ((words := np.ascontiguousarray(array).view("<u8")[..., 0]) >= P).any():
        raise ValueError("data holds a number of p or more, which no element has for its bytes")
    return words
