"""What every family shares: which implementation runs, and how kernels are launched.

Families import the names below. Kernels that only a GPU can run also import `cuda`.
"""

from jaxalg._backend import eager
from jaxalg._backend.cache import keep_programs
from jaxalg._backend.choice import (
    choose,
    choose_threads,
    implementation,
    kernels_in,
    place_for_warps,
)
from jaxalg._backend.derivatives import linear_map, with_derivative, without_derivative
from jaxalg._backend.devices import default_device, host_device, require_float64, target
from jaxalg._backend.launch.arithmetic import Arithmetic, wide_product
from jaxalg._backend.launch.limbs import Limbs, Number
from jaxalg._backend.launch.scalars import Body, Output, Ref, divide, literal, loop, stride, when
from jaxalg._backend.launch.teams import Team
from jaxalg._backend.launch.threads import SERIAL, Threads, compiled_whole
from jaxalg._backend.launch.tiles import SIDE, Tile, Tiles, as_factors
from jaxalg._backend.launch.warps import Warp
from jaxalg._backend.meshes import ALONE, Peers, as_whole, device_count, on_mesh
from jaxalg._backend.transforms import (
    in_any_member,
    jit,
    merge_batches,
    on_own_shard,
    outside_tracing,
    unfused_on_cpu,
    vary_like,
    vectorize,
    with_batch,
)

__all__ = [
    "ALONE",
    "SERIAL",
    "SIDE",
    "Arithmetic",
    "Body",
    "Limbs",
    "Number",
    "Output",
    "Peers",
    "Ref",
    "Team",
    "Threads",
    "Tile",
    "Tiles",
    "Warp",
    "as_factors",
    "as_whole",
    "choose",
    "choose_threads",
    "compiled_whole",
    "default_device",
    "device_count",
    "divide",
    "eager",
    "host_device",
    "implementation",
    "in_any_member",
    "jit",
    "keep_programs",
    "kernels_in",
    "linear_map",
    "literal",
    "loop",
    "merge_batches",
    "on_mesh",
    "on_own_shard",
    "outside_tracing",
    "place_for_warps",
    "require_float64",
    "stride",
    "target",
    "unfused_on_cpu",
    "vary_like",
    "vectorize",
    "when",
    "wide_product",
    "with_batch",
    "with_derivative",
    "without_derivative",
]
