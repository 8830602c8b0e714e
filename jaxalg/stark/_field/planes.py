"""The jitted steps behind the operators of field arrays, on their bare planes."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit
from jaxalg.stark._field import arithmetic
from jaxalg.stark._field.arithmetic import Cubic, Planes


@jax.jit  # element by element, so a sharded table stays sharded
def reduce_integers(x: Any) -> jax.Array:
    if not jnp.issubdtype(x.dtype, jnp.signedinteger):
        return arithmetic.canonical(x.astype(jnp.uint64))
    bits = x.astype(jnp.int64).astype(jnp.uint64)
    # A negative x has the bits of x + 2**64, and P is EPSILON less than that power.
    return jnp.where(x < 0, bits - arithmetic.EPSILON, bits)


@jit("axis")
def sum_over(x: jax.Array, axis: int | tuple[int, ...] | None) -> jax.Array:
    sums = arithmetic.total(x, axis)
    if x.size > sums.size * 2**32:
        raise ValueError("a sum takes at most 2**32 terms: sum over one axis at a time")
    return sums


def broadcast(tree: Any, shape: tuple[int, ...]) -> Any:
    return jax.tree.map(lambda x: jnp.broadcast_to(x, shape), tree)


@functools.partial(jax.jit, static_argnames=("f", "shape", "cubic", "cuts"))  # as above
def combine(
    f: Callable[..., Planes], shape: tuple[int, ...], cubic: Cubic, cuts: bool, a: Planes, b: Planes
) -> Planes:
    result = f(*broadcast((a, b), shape), cubic)
    # Barriers cut a chain of operations. A GPU's compiler takes more than linear time for one that
    # is fused, and a CPU would compute each link anew for each use.
    if cuts:
        return lax.optimization_barrier(result)
    return lax.platform_dependent(result, cpu=lax.optimization_barrier, default=lambda x: x)
