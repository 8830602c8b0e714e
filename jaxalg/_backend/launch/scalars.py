"""What a body is written with: its types, loops and integer operations on scalars."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike

T = TypeVar("T")
Int: TypeAlias = jax.Array | int
Ref: TypeAlias = Any  # Pallas hands out several types, with no public name in common
Index: TypeAlias = tuple[Int, ...]
Body: TypeAlias = Callable[..., None]
Output: TypeAlias = jax.Array | jax.ShapeDtypeStruct


def divide(x: jax.Array, y: jax.Array | int) -> tuple[jax.Array, jax.Array]:
    """`divmod` for x >= 0 and y > 0, without the instructions that correct signs."""
    divisor = jnp.asarray(y, x.dtype)
    quotient = lax.div(x, divisor)
    return quotient, x - quotient * divisor


def literal(value: int, dtype: DTypeLike) -> jax.Array:
    """Kernels refuse uint64 literals of 2**63 or more, and a bitcast int64 would stay signed."""
    if value < 2**63:
        return jnp.asarray(value, dtype)
    return (jnp.uint64(value >> 1) << 1) | (value & 1)


def loop(stop: jax.Array | int, body: Callable[[jax.Array, T], T], state: T) -> T:
    """`lax.fori_loop` from zero, with an int32 index whether or not 64-bit mode is on."""
    return lax.fori_loop(jnp.int32(0), jnp.int32(stop), body, state)


def stride(start: Int, stop: Int, step: Int, body: Callable[[jax.Array, T], T], state: T) -> T:
    """`lax.fori_loop` over `range(start, stop, step)`."""
    return lax.while_loop(
        lambda s: s[0] < stop, lambda s: (s[0] + step, body(*s)), (jnp.int32(start), state)
    )[1]


def when(condition: jax.Array, body: Callable[[], None]) -> None:
    """A branch, written as a loop, through which XLA updates arrays in place on CPU."""
    stride(0, condition.astype(jnp.int32), 1, lambda *_: body(), None)
