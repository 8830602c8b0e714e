"""Field arrays from several."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg.stark._field.array import FieldArray, cubic_of
from jaxalg.stark._field.fields import Ext3, as_field


def stack(arrays: Iterable[Any], axis: int = 0) -> Any:
    """`numpy.stack` for field arrays.

    Args:
        arrays: field arrays or integers, all of one shape.
        axis: the place of the new axis.

    Returns:
        An `Ext3` if one of them is, and otherwise a `Goldilocks`.

    Raises:
        ValueError: if there are none, or their shapes or cubics differ.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> stack([Goldilocks(1), 2])
        Goldilocks([1, 2])
    """
    return _join(jnp.stack, arrays, axis)


def concatenate(arrays: Iterable[Any], axis: int = 0) -> Any:
    """`numpy.concatenate` for field arrays.

    Args:
        arrays: field arrays or integers, whose shapes differ only along `axis`.
        axis: along which to join them.

    Returns:
        An `Ext3` if one of them is, and otherwise a `Goldilocks`.

    Raises:
        ValueError: if there are none, or their cubics differ.

    Examples:
        >>> from jaxalg.stark import Goldilocks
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
