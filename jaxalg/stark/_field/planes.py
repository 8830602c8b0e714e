"""The jitted steps behind the operators of field arrays, on their bare planes."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, unfused_on_cpu
from jaxalg._types import Tree
from jaxalg.stark._field.extension import Field, Planes
from jaxalg.stark._field.ring import PrimeField


@functools.partial(jax.jit, static_argnames="base")  # by elements, so a table stays sharded
def reduce_integers(x: Any, base: PrimeField) -> jax.Array:
    if not jnp.issubdtype(x.dtype, jnp.signedinteger):
        return base.residue(x.astype(jnp.uint64))
    magnitudes = base.residue(abs(x.astype(jnp.int64)).astype(jnp.uint64))
    return jnp.where(x < 0, base.negative(magnitudes), magnitudes)


def long_residue(low: jax.Array, high: jax.Array, base: PrimeField) -> jax.Array:
    """Of low + 2**64 high, for any two uint64."""
    return base.add(base.residue(low), base.scale(base.residue(high), 2**64 % base.p))


@jit("axis", "base")
def sum_over(x: jax.Array, axis: int | tuple[int, ...] | None, base: PrimeField) -> jax.Array:
    sums = base.total(x, axis)
    if x.size > sums.size * 2**32:
        raise ValueError("a sum takes at most 2**32 terms: sum over one axis at a time")
    return sums


def broadcast(tree: Tree, shape: tuple[int, ...]) -> Any:
    return jax.tree.map(lambda x: jnp.broadcast_to(x, shape), tree)


@functools.partial(jax.jit, static_argnames=("f", "shape", "field", "cuts"))  # as above
def combine(
    f: Callable[..., Planes], shape: tuple[int, ...], field: Field, cuts: bool, a: Planes, b: Planes
) -> Planes:
    result = f(*broadcast((a, b), shape), field)
    # Barriers cut a chain of operations. A GPU's compiler takes more than linear time for one that
    # is fused, and a CPU would compute each link anew for each use.
    return lax.optimization_barrier(result) if cuts else unfused_on_cpu(result)
