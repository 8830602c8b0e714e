"""The operator @ of field arrays."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend import jit, loop, vary_like
from jaxalg.stark._field.extension import Field, Planes, plus, times
from jaxalg.stark._field.operands import Symbolic, field_of, operand_planes, result_like
from jaxalg.stark._field.planes import broadcast
from jaxalg.stark._types import FieldLike


def matrix_product(left: FieldLike, right: FieldLike) -> Any:
    """With NumPy's rules for shapes. One operand is a field array."""
    if isinstance(right, Symbolic):
        return NotImplemented
    field = field_of(left, right)
    a = operand_planes("the left operand", left, field.base)
    b = operand_planes("the right operand", right, field.base)
    return result_like(_product(a, b, field), left, right)


@jit("field")
def _product(a: Planes, b: Planes, field: Field) -> Planes:
    shape = jax.eval_shape(jnp.matmul, a[0], b[0]).shape
    a, b = tuple(map(jnp.atleast_2d, a)), tuple(x if x.ndim > 1 else x[:, None] for x in b)
    whole = jax.eval_shape(jnp.matmul, a[0], b[0]).shape

    def add_term(k: jax.Array, total: Planes) -> Planes:
        column, row = tuple(x[..., k, None] for x in a), tuple(x[..., k, None, :] for x in b)
        return plus(total, times(broadcast(column, whole), broadcast(row, whole), field), field)

    total = vary_like((jnp.zeros(whole, field.base.dtype),) * field.degree, (a, b))
    if terms := a[0].shape[-1]:
        total = loop(terms, add_term, total)
    return tuple(x.reshape(shape) for x in total)
