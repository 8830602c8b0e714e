"""Keeping arrays whole in a program for several devices, whose mesh tracing cannot see.

`jit` reads its `in_shardings` and `out_shardings` only after tracing. So this is a primitive,
which learns the number of devices when it is lowered, and leaves no trace where that is one.
"""

from typing import Any, TypeVar

import jax
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec

T = TypeVar("T")


def replicated(tree: T) -> T:
    return jax.tree.map(lambda x: _replicate.bind(x) if isinstance(x, jax.Array) else x, tree)


def _lower(context: mlir.LoweringRuleContext, x: Any) -> Any:
    program = context.module_context.axis_context
    if not isinstance(program, mlir.ShardingContext) or program.num_devices == 1:
        return [x]
    whole = NamedSharding(AbstractMesh((program.num_devices,), ("devices",)), PartitionSpec())
    return mlir.lower_fun(lambda x: [lax.with_sharding_constraint(x, whole)])(context, x)


_replicate = Primitive("jaxalg_replicate")
_replicate.def_impl(lambda x: x)
_replicate.def_abstract_eval(lambda x: x)
ad.deflinear2(_replicate, lambda cotangent, _: [_replicate.bind(cotangent)])
batching.defvectorized(_replicate)
mlir.register_lowering(_replicate, _lower)
