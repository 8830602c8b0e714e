"""Hopper's one-bit tensor core instruction, which Pallas does not expose."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.mosaic import gpu as mgpu
from jax.experimental.mosaic.gpu import mma_utils
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, llvm, vector

from jaxalg._backend.cuda import ptx
from jaxalg._backend.cuda.warps import WARP, WARPGROUP
from jaxalg._backend.launch.scalars import Int, Ref, divide, loop
from jaxalg._bits import word_of

ROWS, COLUMNS, WORDS = 64, 256, 8  # one instruction's tile, and its depth in uint32
WARPGROUPS = 2  # that multiply in a block. Each has its own rows of a; one more copies operands
BLOCK_ROWS = WARPGROUPS * ROWS
CLUSTER = 2  # blocks that share a tile of b
STAGES = 4
COPYING_REGISTERS, MULTIPLYING_REGISTERS = 40, 232  # of each thread, which fill an SM together
_COUNTS = plgpu.ShapeDtypeStruct((ROWS, COLUMNS), jnp.int32, layout=plgpu.Layout.WGMMA)


def _swizzled(words: int) -> tuple[Any, ...]:
    """The layout in shared memory of an operand that is 8, 16 or 32 words deep."""
    return plgpu.TilingTransform((8, words)), plgpu.SwizzleTransform(4 * words)  # type: ignore[abstract]


def _zero_counts() -> jax.Array:
    return plgpu.layout_cast(jnp.zeros((ROWS, COLUMNS), jnp.int32), plgpu.Layout.WGMMA)


def _registers(counts: mgpu.FragmentedArray) -> list[ir.Value]:
    return [vector.extract(pair, [], [k]) for pair in counts.registers.flat for k in range(2)]


def _add_popcounts(counts: jax.Array, a: Ref, b: Ref) -> jax.Array:
    """counts[i, j] + popcount(a[i] & b[j]), for _swizzled tiles in shared memory."""
    words = a.shape[1]
    tile = plgpu.RefType(_swizzled(words))

    @plgpu.inline_mgpu(arg_types=(plgpu.Layout.WGMMA, tile, tile), return_type=_COUNTS)
    def splice(_: object, counts: Any, a: ir.Value, b: ir.Value) -> mgpu.FragmentedArray:
        i32, i64 = ir.IntegerType.get_signless(32), ir.IntegerType.get_signless(64)
        n, steps = COLUMNS // 2, range(words // WORDS)
        bases = [mma_utils.encode_descriptor(x, 16, 32 * words, 4 * words) for x in (a, b)]
        # Descriptors count 16-byte units, and a step is 32 bytes deep.
        descriptors = [arith.addi(base, mgpu.c(2 * k, i64)) for k in steps for base in bases]
        accumulator = ",".join(f"${k}" for k in range(n))
        wgmma = f"wgmma.mma_async.sync.aligned.m64n{COLUMNS}k256.s32.b1.b1.and.popc"
        lines = [
            "wgmma.fence.sync.aligned;",
            *(f"{wgmma} {{{accumulator}}}, ${2 * (n + k)}, ${2 * (n + k) + 1}, 1;" for k in steps),
            "wgmma.commit_group.sync.aligned;",
            "wgmma.wait_group.sync.aligned 0;",
        ]
        result = llvm.inline_asm(
            llvm.StructType.get_literal([i32] * n),
            _registers(counts) + descriptors,
            "\n".join(lines),
            ",".join(["=r"] * n + [str(k) for k in range(n)] + ["l"] * len(descriptors)),
            has_side_effects=True,
        )
        pairs = np.empty_like(counts.registers)
        for j in range(pairs.size):
            pair = [llvm.extractvalue(i32, result, [2 * j + k]) for k in range(2)]
            pairs.flat[j] = vector.from_elements(ir.VectorType.get((2,), i32), pair)
        return mgpu.FragmentedArray(_registers=pairs, _layout=counts.layout, _is_signed=True)

    return splice(counts, a, b)


def row_of_column(word: jax.Array, bit: int) -> jax.Array:
    """The row of `b` in which to put a column of the result, so that `_parities` are whole words.

    Thread q of each four holds columns 8j + 2q and 8j + 2q + 1 of the counts, for every j.
    """
    pair, half = divide(word, 2)
    tile, q = divide(pair, 4)
    return tile * COLUMNS + 8 * (16 * half + bit // 2) + 2 * q + bit % 2


def _parities(counts: jax.Array) -> list[tuple[jax.Array, jax.Array, list[jax.Array]]]:
    """This thread's part of the tile modulo 2: twice (row, first word, two packed words)."""
    dtypes = [jnp.uint32] * 4

    @plgpu.inline_mgpu(arg_types=(plgpu.Layout.WGMMA,), return_type=ptx.scalar_types(dtypes))
    def pack(_: object, counts: Any) -> list[mgpu.FragmentedArray]:
        i32 = ir.IntegerType.get_signless(32)
        registers, words = _registers(counts), []
        for lower, half in np.ndindex(2, 2):
            word = mgpu.c(0, i32)
            for j, k in np.ndindex(16, 2):
                count = registers[4 * (16 * half + j) + 2 * lower + k]
                # A funnel shift: the word moves down, and takes the count's lowest bit on top.
                word = llvm.inline_asm(
                    i32, [word, count], "shf.r.wrap.b32 $0, $1, $2, 1;", "=r,r,r"
                )
            words.append(word)
        return ptx.as_scalars(words, dtypes)

    words = pack(counts)
    warp, lane = divide(ptx.thread_index() & (WARPGROUP - 1), WARP)
    row, word = 16 * warp + (lane >> 2), 2 * (lane & 3)
    return [(row, word, words[:2]), (row + 8, word, words[2:])]


# What a kernel that calls `multiply_tiles` must pass to `for_each_block`.
LAUNCH: dict[str, Any] = {
    "warpgroups": WARPGROUPS + 1,
    "cluster": (CLUSTER,),
    "cluster_names": ("cta",),
    "auto_barriers": True,
}
Write = Callable[[jax.Array, jax.Array, jax.Array], None]
Corner = Callable[[jax.Array], tuple[jax.Array, jax.Array]]


def multiply_tiles(a: Ref, bt: Ref, step: int, count: Int, corner: Corner, write: Write) -> None:
    """A cluster computes tiles of a @ b, of which `corner(turn)` gives the first row and column.

    Each thread calls `write(row, word, bits)` on its words. `bt` is the transpose of b, with its
    rows in the order of `row_of_column`. Operands stream through buffers `step` words at a time.
    Pallas's own pipeline would run dry after each tile, which costs a shallow product a third.
    """
    steps, warpgroup = a.shape[1] // step, lax.axis_index("warpgroup")
    own_rows = lax.axis_index("cta") * BLOCK_ROWS

    def run(lefts: Ref, rights: Ref, filled: Ref, emptied: Ref) -> None:
        def await_room(stage: jax.Array) -> None:
            pl.when(stage >= STAGES)(lambda: plgpu.barrier_wait(emptied.at[stage & STAGES - 1]))

        def copy_tile(turn: jax.Array, _: None) -> None:
            def copy(k: jax.Array, _: None) -> None:
                await_room(stage := turn * steps + k)
                slot, words = stage & STAGES - 1, pl.ds(k * step, step)
                rows, columns = pl.ds(top + own_rows, BLOCK_ROWS), pl.ds(left, COLUMNS)
                plgpu.copy_gmem_to_smem(a.at[rows, words], lefts.at[slot], filled.at[slot])
                plgpu.copy_gmem_to_smem(
                    bt.at[columns, words], rights.at[slot], filled.at[slot], collective_axes="cta"
                )

            top, left = corner(turn)
            loop(steps, copy, None)

        def multiply_tile(turn: jax.Array, _: None) -> None:
            def add_step(k: jax.Array, counts: jax.Array) -> jax.Array:
                slot = (turn * steps + k) & STAGES - 1
                plgpu.barrier_wait(filled.at[slot])
                left = lefts.at[slot, pl.ds(warpgroup * ROWS, ROWS)]
                counts = _add_popcounts(counts, left, rights.at[slot])
                plgpu.barrier_arrive(emptied.at[slot])
                return counts

            top, left = corner(turn)
            for row, word, pair in _parities(loop(steps, add_step, _zero_counts())):
                for k, bits in enumerate(pair):
                    write(top + own_rows + warpgroup * ROWS + row, word_of(left) + word + k, bits)

        def copy_all() -> None:
            plgpu.set_max_registers(COPYING_REGISTERS, action="decrease")
            loop(count, copy_tile, None)
            # No block may leave while the other can still arrive at its barriers.
            loop(STAGES, lambda k, _: await_room(count * steps + k), None)

        def multiply_all() -> None:
            plgpu.set_max_registers(MULTIPLYING_REGISTERS, action="increase")
            loop(count, multiply_tile, None)

        lax.cond(warpgroup < WARPGROUPS, multiply_all, copy_all)

    pl.run_scoped(
        run,
        plgpu.SMEM((STAGES, BLOCK_ROWS, step), a.dtype, transforms=_swizzled(step)),
        plgpu.SMEM((STAGES, COLUMNS, step), a.dtype, transforms=_swizzled(step)),
        plgpu.Barrier(num_arrivals=2, num_barriers=STAGES),
        plgpu.ClusterBarrier(
            collective_axes=("cta",), num_arrivals=WARPGROUPS, num_barriers=STAGES
        ),
        collective_axes="warpgroup",
    )
