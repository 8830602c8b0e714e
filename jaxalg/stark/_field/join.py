"""Field arrays made of the entries of others."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._checks import integers
from jaxalg.stark._field.fields import as_field, in_field
from jaxalg.stark._field.operands import field_of
from jaxalg.stark._field.symbols import tape_of
from jaxalg.stark._types import AnyFieldArray, FieldLike


def stack(arrays: Iterable[Any], axis: int = 0) -> AnyFieldArray:
    """`numpy.stack` for field arrays.

    Args:
        arrays: field arrays or integers, all of one shape.
        axis: the place of the new axis.

    Returns:
        An array over the largest of their fields, or over `Goldilocks` if all are integers.

    Raises:
        ValueError: if there are none, or their shapes or fields differ.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> stack([Goldilocks(1), 2])
        Goldilocks([1, 2])
    """
    return _rearranged(lambda xp, *x: xp.stack(x, axis), arrays)


def concatenate(arrays: Iterable[Any], axis: int = 0) -> AnyFieldArray:
    """`numpy.concatenate` for field arrays.

    Args:
        arrays: field arrays or integers, whose shapes differ only along `axis`.
        axis: along which to join them.

    Returns:
        An array over the largest of their fields, or over `Goldilocks` if all are integers.

    Raises:
        ValueError: if there are none, or their fields differ.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> concatenate([Goldilocks([1, 2]), [3]])
        Goldilocks([1, 2, 3])
    """
    return _rearranged(lambda xp, *x: xp.concatenate(x, axis), arrays)


def roll(x: FieldLike, shift: Any, axis: Any = None) -> AnyFieldArray:
    """`numpy.roll` for a field array.

    Args:
        x: a field array.
        shift: how many places its entries move towards the end. It may be traced.
        axis: by default, that of `ravel`.

    Returns:
        An array of the same field and shape.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> roll(Goldilocks([1, 2, 3]), -1)
        Goldilocks([2, 3, 1])
    """
    shift = integers("shift", shift)
    return _rearranged(lambda xp, x: xp.roll(x, shift, axis), [x])


def where(condition: Any, x: FieldLike, y: FieldLike) -> AnyFieldArray:
    """`numpy.where` for field arrays.

    Args:
        condition: booleans.
        x: a field array or integers, for where it holds.
        y: the same, for the other places.

    Returns:
        The broadcast shape, over the larger field.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> where([True, False], Goldilocks([1, 2]), 7)
        Goldilocks([1, 7])
    """
    condition = integers("condition", condition)
    return _rearranged(lambda xp, *sides: xp.where(*xp.broadcast_arrays(condition, *sides)), [x, y])


def _rearranged(f: Callable[..., Any], arrays: Iterable[Any]) -> AnyFieldArray:
    """`f(xp, *arrays)` on each plane, or on the terms in an AIR."""
    if not (parts := list(arrays)):
        raise ValueError("arrays must hold at least one array")
    if tape := tape_of(*parts):
        return tape.value(f(np, *map(tape.entries, parts)))
    field = field_of(*parts)
    parts = [in_field(as_field("each of the arrays", x, field.base), field) for x in parts]
    return jax.tree.map(lambda *planes: f(jnp, *planes), *parts)
