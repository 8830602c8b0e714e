"""The launchers on a GPU, and the only code that touches Pallas, MLIR or PTX.

Importing this loads Pallas, which is slow, so it happens only when a kernel is traced.
"""

from jax.experimental.pallas import when

from jaxalg._backend.cuda import bit_mma, float_mma, ptx, warp_mma
from jaxalg._backend.cuda.launch import CUDA, for_each_block
from jaxalg._backend.cuda.warps import WARP, WARPGROUP, block_min
