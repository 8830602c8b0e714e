"""The two kinds of field array."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._checks import require_x64
from jaxalg.stark._field.arithmetic import CUBIC, Cubic, Planes
from jaxalg.stark._field.array import FieldArray, cubic_of, residues, wrap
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
            # Each has its own memory, since a buffer can be donated only once.
            zeros = (jnp.zeros_like(x._planes[0]) for _ in range(3 - len(x._planes)))
            self._planes = (*x._planes, *zeros)
            cubic_of(self, x)  # refuses to move an element to another field
            return
        values = residues("x", x)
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


def wrap_base(canonical: jax.Array) -> Goldilocks:
    return wrap(Goldilocks, (canonical,), CUBIC)


def from_planes(planes: Planes, cubic: Cubic) -> Goldilocks | Ext3:
    return wrap_base(*planes) if len(planes) == 1 else wrap(Ext3, planes, cubic)


def as_field(name: str, x: Any) -> FieldArray:
    """A field array as it is, and integers as base elements."""
    require_x64("jaxalg.stark")
    return x if isinstance(x, FieldArray) else wrap_base(residues(name, x))
