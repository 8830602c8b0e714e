"""Indexed updates of field arrays."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, loop
from jaxalg._checks import broadcast_batches, checked_index
from jaxalg.stark._field.extension import Field, Planes, plus, times
from jaxalg.stark._field.operands import embedded, field_of, operand_planes, planes_of, result_like
from jaxalg.stark._types import AnyFieldArray, FieldLike


class Selection:
    """Some entries of a field array, and the copies of that array in which they are changed."""

    def __init__(self, x: FieldLike, index: tuple[Any, ...] = ()) -> None:
        self._x, self._index = x, index

    def __getitem__(self, index: Any) -> "Selection":
        return Selection(self._x, checked_index(index, self._x.shape))

    def get(self) -> AnyFieldArray:
        return self._x[self._index]

    def set(self, values: FieldLike) -> AnyFieldArray:
        return self._updated(None, values)

    def add(self, values: FieldLike) -> AnyFieldArray:
        return self._updated(plus, values)

    def subtract(self, values: FieldLike) -> AnyFieldArray:
        return -(-self._x).at[self._index].add(values)

    def multiply(self, values: FieldLike) -> AnyFieldArray:
        return self._updated(times, values)

    def _updated(self, operation: Any, values: FieldLike) -> AnyFieldArray:
        x, field = self._x, field_of(self._x, values)
        a, b = planes_of(x), operand_planes("values", values, field.base)
        # An index that is out of range gives the place after the last.
        places = (
            jnp.arange(x.size).reshape(x.shape).at[self._index].get(mode="fill", fill_value=x.size)
        )
        if broadcast_batches(entries=places.shape, values=b[0].shape) != places.shape:
            raise ValueError(f"values of shape {b[0].shape} do not fit entries of {places.shape}")
        a, b = (embedded(planes, field.degree) for planes in (a, b))
        return result_like(_updated(a, places, b, operation, field), x, values)


@jit("operation", "field")
def _updated(a: Planes, places: jax.Array, b: Planes, operation: Any, field: Field) -> Planes:
    """Combine the entries at some flat places with those of b, or for None replace them."""
    shape, size = a[0].shape, a[0].size
    if not (size and places.size):
        return a
    places, b = places.ravel(), tuple(jnp.broadcast_to(x, places.shape).ravel() for x in b)
    a = tuple(x.ravel() for x in a)
    if operation is plus:
        zeros = jnp.zeros_like(b[0], jnp.uint64, size)
        sums = tuple(
            field.base.linear(lambda x: zeros.at[places].add(x, mode="drop"), y) for y in b
        )
        return tuple(x.reshape(shape) for x in plus(a, sums, field))
    if operation is times:
        places, b = _products_by_place(places, b, field)
    # Of several writes to one place the last counts, in all planes and on all devices.
    last = jnp.full(size, -1).at[places].max(jnp.arange(len(places)), mode="drop")
    new = tuple(x[last] for x in b)
    new = times(a, new, field) if operation is times else new
    return tuple(jnp.where(last < 0, x, y).reshape(shape) for x, y in zip(a, new, strict=True))


def _products_by_place(places: jax.Array, b: Planes, field: Field) -> tuple[jax.Array, Planes]:
    """The places in order, with the product of each run of equal ones at its end."""
    places, *factors = lax.sort((places, *b))

    def double_the_reach(k: jax.Array, x: Planes) -> Planes:
        earlier = jnp.arange(len(places)) - (1 << k.astype(int))
        in_run = (earlier >= 0) & (places[earlier] == places)
        products = times(x, tuple(plane[earlier] for plane in x), field)
        return tuple(jnp.where(in_run, *pair) for pair in zip(products, x, strict=True))

    return places, loop((len(places) - 1).bit_length(), double_the_reach, tuple(factors))
