"""What `jit`, `vmap` and `shard_map` need from us."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

P = ParamSpec("P")
T = TypeVar("T")


def jit(*static: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """`jax.jit` with the named arguments static, keeping the signature for type checkers."""
    return lambda f: cast(Callable[P, T], jax.jit(f, static_argnames=static))


def _varying_axes(x: Any) -> frozenset[Any]:
    return jax.typeof(x).manual_axis_type.varying


def vary_like(tree: T, others: Any) -> T:
    """Under `shard_map`, mark `tree` as varying over every mesh axis that `others` vary over."""
    axes = frozenset().union(*map(_varying_axes, jax.tree.leaves(others)))

    def vary(x: Any) -> Any:
        missing = tuple(axes - _varying_axes(x))
        return lax.pcast(x, missing, to="varying") if missing else x

    return jax.tree.map(vary, tree)


def merge_batches(f: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    """For `f` that maps over the first axis of its arrays: let `vmap` lengthen that axis."""
    merged = custom_vmap(f)

    @merged.def_vmap
    def _(size: int, batched: Sequence[bool], *args: jax.Array) -> tuple[jax.Array, bool]:
        full = [
            x if has_axis else jnp.broadcast_to(x, (size, *x.shape))
            for x, has_axis in zip(args, batched, strict=True)
        ]
        batch = full[0].shape[:2]
        result = merged(*(x.reshape(math.prod(batch), *x.shape[2:]) for x in full))
        return result.reshape(*batch, *result.shape[1:]), True

    return merged
