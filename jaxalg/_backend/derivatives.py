"""Derivatives for results that come from kernels, through which JAX cannot see."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

T = TypeVar("T")


def _same(x: T, *_: object) -> T:
    return x


def linear_map(f: Callable[[Any], T], transposed: Callable[[T], Any], x: Any, like: T) -> T:
    """`f(x)`, of the type of `like`. Only x may carry derivatives, and not what f closes over.

    A linear solve is JAX's one way to give a transpose that also works under `vmap`. It must be
    square, so this one maps (x, 0) to (0, f(x)).
    """
    no_x, no_result = jax.tree.map(jnp.zeros_like, (x, like))
    results = lax.custom_linear_solve(
        _same,
        _tied((x, no_result)),
        lambda _, pair: (no_x, f(pair[0])),
        lambda _, pair: (transposed(pair[1]), no_result),
    )
    return _tied(results)[1]


def _tied(vectors: T) -> T:
    """Each as if it depended on all. JAX cannot differentiate only a part of a solve's side."""
    zero: Any = sum(x[:0].real.sum() for x in jax.tree.leaves(vectors))
    return jax.tree.map(lambda x: x + zero.astype(x.dtype), vectors)


def with_derivative(f: Callable[[Any], T], tangent: Callable[[Any, Any], T], x: Any) -> T:
    """`f(x)`, whose derivative is `tangent(x, dx)`.

    This is no `custom_jvp`, which `scan` drops after one derivative, taking the next for zero.
    """
    results, structure = jax.tree.flatten(f(lax.stop_gradient(x)))
    causes, cause_structure = jax.tree.flatten(x)

    def rule(*lists: Sequence[Any]) -> list[Any]:
        return jax.tree.leaves(tangent(*(jax.tree.unflatten(cause_structure, x) for x in lists)))

    results = _caused.bind(*results, *causes, count=len(results), rule=rule)
    return jax.tree.unflatten(structure, results)


def _results(*args: Any, count: int, rule: Any) -> list[Any]:
    return list(args[:count])


def _caused_jvp(args: Any, changes: Any, count: int, rule: Any) -> Any:
    tangents = rule(list(args[count:]), list(map(ad.instantiate_zeros, changes[count:])))
    return _caused.bind(*args, count=count, rule=rule), tangents


def _caused_batch(args: Any, axes: Any, count: int, rule: Any) -> Any:
    size = next(x.shape[axis] for x, axis in zip(args, axes, strict=True) if axis is not None)
    results = jax.vmap(_same, (list(axes[:count]),), axis_size=size)(list(args[:count]))
    rule = jax.vmap(rule, (list(axes[count:]),) * 2, axis_size=size)
    return _caused.bind(*results, *args[count:], count=count, rule=rule), [0] * count


# It hands on its first `count` arguments, whose tangents a `rule` finds from the others.
_caused = Primitive("jaxalg_caused")
_caused.multiple_results = True
_caused.def_impl(_results)
_caused.def_abstract_eval(_results)
mlir.register_lowering(_caused, mlir.lower_fun(_results))
ad.primitive_jvps[_caused] = _caused_jvp
batching.primitive_batchers[_caused] = _caused_batch


def without_derivative(limit: str, x: T) -> T:
    """x, such that asking for its derivative is an error."""

    def refuse(*_: object) -> NoReturn:
        raise NotImplementedError(f"{limit}: take differences of the last derivative")

    return with_derivative(_same, refuse, x)
