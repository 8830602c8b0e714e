"""The operands of field arithmetic: which field they share, and their planes in it."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._checks import broadcast_batches, integers, is_concrete, require_x64
from jaxalg._values import Operand, restore_wide
from jaxalg.stark._field.extension import Field, Planes, times
from jaxalg.stark._field.goldilocks import GOLDILOCKS
from jaxalg.stark._field.planes import combine, reduce_integers
from jaxalg.stark._field.ring import PrimeField
from jaxalg.stark._types import AnyFieldArray, FieldLike

MOST_FUSED = 24  # traced operators in a row with no barrier

F = TypeVar("F", bound="Elements")


class Symbolic:
    """A stand-in for field values. Our operators leave it to its own."""

    __slots__ = ()
    __array_ufunc__ = None


class Elements(Operand):
    """What a field array holds: a plane of canonical words for each coordinate."""

    __slots__ = ("_field", "_fused", "_planes")

    _planes: Planes
    _field: Field
    _fused: int  # the operators since the last barrier, if it is a traced result of one

    def __setstate__(self, state: Any) -> None:
        slots = state[1] if isinstance(state, tuple) else state
        if cubic := slots.pop("_cubic", None):  # in the first pickles, Goldilocks was the only base
            is_base = len(slots["_planes"]) == 1
            slots["_field"] = Field(GOLDILOCKS) if is_base else Field(GOLDILOCKS, 3, cubic)
        restore_wide(self, state)


def wrap(cls: type[F], planes: Planes, field: Field) -> F:
    x = object.__new__(cls)
    x._planes, x._field = planes, field
    return x


def field_of(*operands: Any) -> Field:
    """The largest among those of some arrays and some fields. With none, it is Goldilocks."""
    fields = (x._field if isinstance(x, Elements) else x for x in operands)
    distinct = dict.fromkeys(x for x in fields if isinstance(x, Field))
    largest = max(distinct, key=lambda x: x.degree, default=Field(GOLDILOCKS))
    if others := [x for x in distinct if x not in (largest, Field(largest.base))]:
        raise ValueError(f"these lie in different fields: {largest}, and {others[0]}")
    return largest


def planes_of(x: Elements) -> Planes:
    require_x64("jaxalg.stark")
    return x._planes


def operand_planes(name: str, x: FieldLike, base: PrimeField) -> Planes:
    """Those of a field array, or of integers as base elements."""
    return planes_of(x) if isinstance(x, Elements) else (residues(name, x, base),)


def residues(name: str, x: FieldLike, base: PrimeField) -> jax.Array:
    require_x64("jaxalg.stark")
    if isinstance(x, Elements):
        raise TypeError(
            f"{name} lies in {x._field}, and so not in the base field {base}: "
            "take its integers with .to_jax()"
        )
    if isinstance(x, Operand):
        raise TypeError(f"{name} is a {type(x).__name__}, which lies over another field")
    if isinstance(x, list | tuple) and any(isinstance(item, Elements) for item in x):
        raise TypeError(f"{name} is a list of field arrays: join them with stark.stack")
    array = integers(name, x)
    if not array.size:  # XLA crashes on an empty constant that a `shard_map` closes over
        return jnp.zeros(array.shape, base.dtype)
    array = np.array(array % base.p, np.uint64) if array.dtype == object else array
    return reduce_integers(array, base)


def embedded(planes: Planes, degree: int) -> Planes:
    """Each new plane has its own memory, since a buffer can be donated only once."""
    return *planes, *(jnp.zeros_like(planes[0]) for _ in range(degree - len(planes)))


def result_like(planes: Planes, *operands: Any) -> AnyFieldArray:
    """An array of the kind of that operand whose field is the largest."""
    arrays = (x for x in operands if isinstance(x, Elements))
    larger = max(arrays, key=lambda x: x._field.degree)
    return wrap(type(larger), planes, larger._field)


def combined(f: Callable[..., Planes], left: FieldLike, right: FieldLike) -> Any:
    """One operand is a field array."""
    if isinstance(right, Symbolic):
        return NotImplemented
    field = field_of(left, right)
    a = operand_planes("the left operand", left, field.base)
    b = operand_planes("the right operand", right, field.base)
    shape = broadcast_batches(left=a[0].shape, right=b[0].shape)
    fused = 1 + max(getattr(x, "_fused", 0) for x in (left, right))
    cuts = fused > MOST_FUSED or (f is times and len(a) == len(b) > 1)
    result = result_like(combine(f, shape, field, cuts, a, b), left, right)
    if not (cuts or is_concrete(result._planes[0])):
        result._fused = fused
    return result


def base_of(*operands: Any) -> PrimeField:
    """That which some arrays and fields share, though they may lie in different extensions."""
    return field_of(
        *(Field(field_of(x).base) for x in operands if isinstance(x, Elements | Field))
    ).base
