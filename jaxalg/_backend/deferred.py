"""A call that is traced only if a program comes to hold it.

Tracing cannot see where a program will run, so it must offer a version for each device. But only
one is lowered, and the others would cost as much to trace.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jaxalg._types import Tree

T = TypeVar("T")
Flat: TypeAlias = Callable[..., list[jax.Array]]


def deferred(f: Callable[..., T], twin: jax.stages.Wrapped, *args: Tree) -> T:
    """`f(*args)`, which has the types of `twin(*args)`. `f` may close over no traced value."""
    (leaves, structure), traced = jax.tree.flatten(args), twin.trace(*args)
    results: Any = jax.tree.structure(traced.out_info)
    settings = _settings()

    def flat(*leaves: jax.Array) -> list[jax.Array]:
        with contextlib.ExitStack() as stack:
            for setting, value in settings:
                stack.enter_context(setting(value))
            return results.flatten_up_to(f(*jax.tree.unflatten(structure, leaves)))

    return results.unflatten(_deferred.bind(*leaves, f=flat, types=tuple(traced.jaxpr.out_avals)))


def _settings() -> list[tuple[Any, Any]]:
    """Those that tracing depends on. A program may be lowered after their `with` has ended."""
    names = "enable_x64", "numpy_dtype_promotion", "numpy_rank_promotion"
    return [(getattr(jax, name), getattr(jax.config, f"jax_{name}")) for name in names]


def _call(*args: jax.Array, f: Flat, types: Sequence[Any]) -> list[jax.Array]:
    results = f(*args)
    assert [(x.shape, x.dtype) for x in results] == [(x.shape, x.dtype) for x in types]
    return results


def _batch(args: Any, axes: Any, f: Flat, types: Sequence[Any]) -> Any:
    member = next(k for k, axis in enumerate(axes) if axis is not None)
    size, spec = args[member].shape[axes[member]], jax.typeof(args[member]).sharding.spec

    def widened(x: Any) -> Any:
        sharding = x.sharding.update(spec=jax.P(spec[axes[member]], *x.sharding.spec))
        return x.update(shape=(size, *x.shape), sharding=sharding)

    results = _deferred.bind(*args, f=jax.vmap(f, tuple(axes)), types=tuple(map(widened, types)))
    return results, [0] * len(results)


def _jvp(args: Any, changes: Any, f: Flat, types: Sequence[Any]) -> Any:
    return jax.jvp(f, tuple(args), tuple(map(ad.instantiate_zeros, changes)))


_deferred = Primitive("jaxalg_deferred")
_deferred.multiple_results = True
_deferred.def_impl(_call)
_deferred.def_abstract_eval(lambda *_, f, types: types)
mlir.register_lowering(_deferred, mlir.lower_fun(_call))
ad.primitive_jvps[_deferred] = _jvp
batching.primitive_batchers[_deferred] = _batch
