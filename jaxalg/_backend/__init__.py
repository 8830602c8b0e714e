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
from jaxalg._backend.launch.limbs import Limb, Limbs, Number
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
