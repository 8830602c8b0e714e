"""What `jit`, `vmap` and `shard_map` need from us."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import jaxpr_as_fun

from jaxalg._backend.meshes import on_each_device
from jaxalg._backend.programs import keep_room

P = ParamSpec("P")
T = TypeVar("T")


def jit(*static: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """`jax.jit` with the named arguments static, keeping the signature for type checkers.

    The loops and kernels in `f` never meet a sharded array.
    """

    def decorate(f: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(f)
        def traced(*args: P.args, **kwargs: P.kwargs) -> T:
            keep_room()  # here, since importing jaxalg must leave JAX as it is
            return f(*args, **kwargs)

        return cast(Any, jax.jit(on_each_device(traced), static_argnames=static))

    return decorate


@contextlib.contextmanager
def outside_tracing() -> Iterator[None]:
    """For host steps: compute at once and on one device, whatever JAX has been told or is doing."""
    with jax.core.eval_context(), jax.set_mesh(None), jax.disable_jit(False):
        yield


def vectorize(f: Callable[..., Any], signature: str) -> Callable[..., Any]:
    """`jnp.vectorize`, whose batch axes broadcast also where the caller forbids rank promotion."""
    return jax.numpy_rank_promotion("allow")(jnp.vectorize(f, signature=signature))


def with_batch(batch: tuple[int, ...], rows: T) -> T:
    """Give batch axes back to arrays in which they were flattened to one."""
    return jax.tree.map(lambda x: x.reshape(batch + x.shape[1:]), rows)


def _varying_axes(x: Any) -> frozenset[Any]:
    return jax.typeof(x).manual_axis_type.varying


def vary_like(tree: T, others: Any) -> T:
    """Under `shard_map`, mark `tree` as varying over every mesh axis that `others` vary over."""
    axes = frozenset().union(*map(_varying_axes, jax.tree.leaves(others)))

    def vary(x: Any) -> Any:
        missing = tuple(axes - _varying_axes(x))
        return lax.pcast(x, missing, to="varying") if missing else x

    return jax.tree.map(vary, tree)


def on_own_shard(f: Callable[..., T], *args: Any, **static: Any) -> T:
    """`f(*args)` for `f` with no collectives, traced as if it were not under `shard_map`.

    Its loops then need not track which values vary over the mesh, which inside kernels they cannot.
    """
    leaves = jax.tree.leaves(args)
    f = functools.partial(f, **static) if static else f
    if not any(map(_varying_axes, leaves)):
        return f(*args)
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), args)
    jaxpr, result = jax.make_jaxpr(jax.jit(f), return_shape=True)(*shapes)
    results = jax.tree.unflatten(jax.tree.structure(result), jaxpr_as_fun(jaxpr)(*leaves))
    return vary_like(results, args)


@custom_vmap
def in_any_member(condition: jax.Array) -> jax.Array:
    """The condition, or under `vmap` whether any member has it, so that a branch stays a branch."""
    return condition


in_any_member.def_vmap(lambda _, __, conditions: (in_any_member(conditions.any()), False))


def merge_batches(f: Callable[..., T], takes_one_row: bool = False) -> Callable[..., T]:
    """Let `vmap` lengthen the first axis of the arrays that `f(shared, rows, *trees)` maps over.

    In the trees, an array of one row stands for all rows. If f `takes_one_row`, it stays one.
    """
    # JAX applies a rule several times to one call, and without `jit` each would trace f.
    merged = custom_vmap(jax.jit(f, inline=True))

    @merged.def_vmap
    def _(size: int, batched: Sequence[Any], shared: Any, rows: Any, *trees: Any) -> tuple[T, Any]:
        count = rows.shape[int(batched[1])]

        def lengthen(x: jax.Array, mapped: bool) -> jax.Array:
            full = jnp.broadcast_to(x, (size, count, *x.shape[1 + mapped :]))
            return lax.collapse(full, 0, 2)

        def unless_for_all(x: jax.Array, mapped: bool) -> jax.Array:
            return x if takes_one_row and not mapped and len(x) == 1 else lengthen(x, mapped)

        if any(jax.tree.leaves(batched[0])):
            axes = jax.tree.map(lambda mapped: 0 if mapped else None, tuple(batched))
            result = jax.vmap(f, axes)(shared, rows, *trees)
        else:
            trees = jax.tree.map(unless_for_all, trees, tuple(batched[2:]))
            result = with_batch((size, count), merged(shared, lengthen(rows, batched[1]), *trees))
        return result, jax.tree.map(lambda _: True, result)

    return merged


def unfused_on_cpu(arrays: T) -> T:
    """A barrier that a GPU, where it would cost a launch, does not see."""
    return lax.platform_dependent(arrays, cpu=lax.optimization_barrier, default=lambda x: x)


def as_one_cpu_kernel(f: Callable[[T], T], arrays: T) -> T:
    """`f(arrays)`, for scalar loops that return all their arguments, compiled whole on CPU.

    XLA does this by itself only for tiny loops. It runs larger ones an operation at a time, which
    is some twenty times slower. XLA aborts if such a call has an unused argument, so barriers stop
    it from folding constants in or dropping results.
    """

    def on_cpu(arrays: T) -> T:
        opaque = lax.optimization_barrier(arrays)
        results = jax.jit(lambda arrays: lax.optimization_barrier(f(arrays)))(opaque)
        tagged = set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")
        return lax.optimization_barrier(tagged)

    return lax.platform_dependent(arrays, cpu=on_cpu, default=f)
