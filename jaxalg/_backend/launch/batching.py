"""How every launch meets `vmap`: a batch adds items to the one launch."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from jaxalg._backend.launch.scalars import Body, Output, Ref, divide
from jaxalg._backend.transforms import on_own_shard
from jaxalg._types import Tree

MAX_ITEMS = 2**31 - 2**10  # item numbers are int32, and the last block may run past the end


def launch(
    run: Callable[..., Sequence[jax.Array]],
    count: int,
    body: Body,
    inputs: Sequence[jax.Array],
    outputs: Sequence[Output],
    batch: tuple[int, ...] = (),
) -> Sequence[jax.Array]:
    """Call `run(count, body, inputs, outputs)`, once also under `vmap`, with more items.

    `batch` holds the sizes of the `vmap`s met so far. Each array has one leading axis for each,
    of length 1 where it is not mapped, so that shared inputs are never copied.
    """
    shapes = [
        x.shape if isinstance(x, jax.ShapeDtypeStruct) else x.shape[len(batch) :] for x in outputs
    ]
    specs = [x if isinstance(x, jax.ShapeDtypeStruct) else None for x in outputs]
    members = math.prod(batch)
    if members * count > MAX_ITEMS:
        raise ValueError(
            f"one call holds at most {MAX_ITEMS} items, not {members * count}: split the batch"
        )

    # `held` has the outputs that start with contents, and None for those that are only shapes.
    def with_specs(held: Sequence[Any]) -> list[Any]:
        return [spec if x is None else x for spec, x in zip(specs, held, strict=True)]

    def all_members(inputs: Sequence[jax.Array], held: Sequence[Any]) -> Sequence[jax.Array]:
        leading = [x.shape[: len(batch)] for x in inputs] + [batch] * len(outputs)

        @functools.wraps(body)
        def member_body(item: jax.Array, *refs: Ref) -> None:
            member, item = divide(item, count)
            views = [
                ref.at[_place(member, batch, own)] for ref, own in zip(refs, leading, strict=False)
            ]
            body(item, *views, *refs[len(views) :])

        flat_inputs = [lax.collapse(x, 0, len(batch)) for x in inputs]
        flat_outputs = [
            jax.ShapeDtypeStruct((members, *shape), spec.dtype)
            if spec is not None
            else jnp.broadcast_to(x, batch + shape).reshape(members, *shape)
            for spec, x, shape in zip(specs, held, shapes, strict=True)
        ]
        results = run(members * count, member_body, flat_inputs, flat_outputs)
        return [x.reshape(batch + shape) for x, shape in zip(results, shapes, strict=True)]

    def once(inputs: Sequence[jax.Array], held: Sequence[Any]) -> Sequence[jax.Array]:
        if members * count == 0:
            return [
                jnp.broadcast_to(jnp.zeros((), spec.dtype) if x is None else x, batch + shape)
                for x, spec, shape in zip(held, outputs, shapes, strict=True)
            ]
        if batch:
            return all_members(inputs, held)
        return run(count, body, inputs, with_specs(held))

    @custom_vmap
    def call(inputs: Sequence[jax.Array], held: Sequence[Any]) -> Sequence[jax.Array]:
        return list(on_own_shard(once, inputs, held))

    # JAX applies a rule several times to one call, and without `jit` each would trace the body.
    @functools.partial(jax.jit, static_argnums=0, inline=True)
    def in_larger_batch(size: int, inputs: Tree, held: Any) -> Sequence[jax.Array]:
        return launch(run, count, body, inputs, with_specs(held), (size, *batch))

    @call.def_vmap
    def _(size: int, batched: Any, *arrays: Any) -> tuple[Sequence[jax.Array], list[bool]]:
        inputs, held = jax.tree.map(
            lambda x, mapped: x if mapped else x[None], list(arrays), batched
        )
        results = in_larger_batch(size, inputs, held)
        return results, [True] * len(results)

    return call(list(inputs), [None if isinstance(x, jax.ShapeDtypeStruct) else x for x in outputs])


def _place(member: jax.Array, batch: tuple[int, ...], own: tuple[int, ...]) -> jax.Array | int:
    """Where a member of `batch` lies in an array that is broadcast along some of its axes."""
    if own == batch:
        return member
    place: jax.Array | int = 0
    stride = 1
    for size, own_size in zip(reversed(batch), reversed(own), strict=True):
        member, index = divide(member, size)
        if own_size > 1:
            place, stride = place + index * stride, stride * size
    return place
