"""What every family shares: which implementation runs, and how kernels are launched.

`cuda`, `bit_mma` and `float_mma` import Pallas and are loaded only when a kernel is traced.
"""

from jaxalg._backend.choice import choose, implementation, kernels_in, place_for_warps, target
from jaxalg._backend.limbs import Limbs, Number
from jaxalg._backend.meshes import ALONE, Peers, as_whole, device_count, indexed, on_mesh
from jaxalg._backend.threads import (
    SERIAL,
    Ref,
    Threads,
    compiled_whole,
    divide,
    literal,
    loop,
    wide_product,
)
from jaxalg._backend.tiles import SIDE, Tile, Tiles, as_factors
from jaxalg._backend.transforms import (
    jit,
    merge_batches,
    on_own_shard,
    vary_like,
    vectorize,
    with_batch,
)
from jaxalg._backend.warps import Warp, stride, when

__all__ = [
    "ALONE",
    "SERIAL",
    "SIDE",
    "Limbs",
    "Number",
    "Peers",
    "Ref",
    "Threads",
    "Tile",
    "Tiles",
    "Warp",
    "as_factors",
    "as_whole",
    "choose",
    "compiled_whole",
    "device_count",
    "divide",
    "implementation",
    "indexed",
    "jit",
    "kernels_in",
    "literal",
    "loop",
    "merge_batches",
    "on_mesh",
    "on_own_shard",
    "place_for_warps",
    "stride",
    "target",
    "vary_like",
    "vectorize",
    "when",
    "wide_product",
    "with_batch",
]
