"""The one call of Mosaic GPU, through which every kernel is launched."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.mosaic.gpu import fragmented_array
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.sharding import AbstractDevice, get_abstract_mesh, use_abstract_mesh

from jaxalg._backend.cuda.ahead import compiled_ahead
from jaxalg._backend.devices import H100, default_device, target
from jaxalg._backend.launch.scalars import Body, Output, Ref
from jaxalg._types import Tree


@dataclasses.dataclass(frozen=True)
class _DeviceWithCapability(AbstractDevice):
    compute_capability: str


@functools.cache
def _ask_ptxas_once() -> None:
    """Mosaic starts ptxas to learn its version whenever a boolean becomes a number, as in a branch.

    That would be half the time of lowering a kernel.
    """
    with contextlib.suppress(AttributeError):
        library: Any = fragmented_array.mgpu_lib._mosaic_gpu_ext
        library._get_ptxas_isa_version = functools.cache(library._get_ptxas_isa_version)


def _naming_the_target() -> contextlib.AbstractContextManager[Any]:
    """Mosaic asks the default device for its capability, and takes a CPU for a Hopper.

    Another card would abort the process on such code. Mosaic asks the abstract mesh first.
    """
    capability, sm_count = target()
    if capability == H100.capability or default_device().platform == "gpu":
        return contextlib.nullcontext()
    device = _DeviceWithCapability("NVIDIA GPU", sm_count, "gpu", "{}.{}".format(*capability))
    return use_abstract_mesh(get_abstract_mesh().update(abstract_device=device))


def call(
    blocks: int,
    body: Body,
    inputs: Sequence[jax.Array],
    outputs: Sequence[Output],
    *,
    name: str,
    auto_barriers: bool = False,
    **options: Any,
) -> Sequence[jax.Array]:
    """Run `body(block, *inputs, *outputs, *scratch)` as a Mosaic GPU kernel."""
    _ask_ptxas_once()
    inputs = _whole(inputs)
    is_fresh = [isinstance(x, jax.ShapeDtypeStruct) for x in outputs]
    # An automatic barrier around each store would deadlock threads that have diverged.
    parameters = plgpu.CompilerParams(
        lowering_semantics=plgpu.LoweringSemantics.Lane,
        unsafe_no_auto_barriers=not auto_barriers,
    )

    def run(held: Sequence[Ref]) -> None:
        def kernel(*refs: Ref) -> None:
            rest = iter(refs[len(inputs) :])
            own = [next(rest) if fresh else ref for ref, fresh in zip(held, is_fresh, strict=True)]
            body(lax.axis_index("block"), *refs[: len(inputs)], *own, *rest)

        compiled = plgpu.kernel(
            kernel,
            out_type=list(compress(outputs, is_fresh)),
            grid=(blocks,),
            grid_names=("block",),
            compiler_params=parameters,
            kernel_name=f"jaxalg_{name}",
            **options,
        )
        with _naming_the_target():
            results = compiled(*inputs)
        for ref, result in zip(compress(held, is_fresh), results, strict=True):
            ref[...] = result

    starts = [
        jnp.zeros_like(x) if fresh else _whole(x)
        for x, fresh in zip(outputs, is_fresh, strict=True)
    ]
    # Unlike `jax.new_ref`, this leaves no effect, which custom derivatives would refuse.
    return _whole([compiled_ahead(x) for x in pl.run_state(run)(starts)])


def _whole(arrays: Tree) -> Tree:
    """Each in a buffer of its own.

    XLA would point a kernel at a slice of a larger array. It can then forget which outputs start
    with contents, and Mosaic refuses a slice that does not start at a multiple of 256 bytes.
    """
    return lax.optimization_barrier(arrays)
