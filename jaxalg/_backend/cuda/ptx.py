"""Per-thread instructions that Pallas lacks, as functions of scalars and refs.

Under lane semantics a Mosaic GPU scalar is one register per thread. Once the thread index enters
a scalar, loads, stores, loops and branches act per thread. That is observed behaviour and no
documented promise, which is why it stays inside this package.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.mosaic import gpu as mgpu
from jax.experimental.mosaic.gpu import utils
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import gpu, llvm, vector

from jaxalg._backend.launch.scalars import Ref

SCALAR = plgpu.Layout.WG_SPLAT(())
_REGISTER = {
    "int32": "r",
    "uint32": "r",
    "int64": "l",
    "uint64": "l",
    "float32": "f",
    "float64": "d",
}
_WRITABLE = _READ_ONLY = plgpu.RefType()
if hasattr(_WRITABLE, "write"):  # a JAX that can tell refuses kernels that may write to an input
    _READ_ONLY = dataclasses.replace(_WRITABLE, write=False)  # type: ignore[call-arg, unused-ignore]


def scalar_types(dtypes: Sequence[Any]) -> list[plgpu.ShapeDtypeStruct]:
    return [plgpu.ShapeDtypeStruct((), dtype, layout=SCALAR) for dtype in dtypes]


def as_scalars(values: Sequence[ir.Value], dtypes: Sequence[Any]) -> list[mgpu.FragmentedArray]:
    return [
        mgpu.FragmentedArray.splat(value, (), is_signed=utils.is_signed(dtype))
        for value, dtype in zip(values, dtypes, strict=True)
    ]


def _emit(
    build: Callable[..., Sequence[ir.Value]],
    results: Sequence[Any],
    scalars: Sequence[jax.Array] = (),
    refs: Sequence[Ref] = (),
    ref_type: Any = _WRITABLE,
) -> list[jax.Array]:
    """Splice in the MLIR that `build` makes from the refs' pointers and the scalars' registers."""

    @plgpu.inline_mgpu(
        arg_types=([ref_type] * len(refs), [SCALAR] * len(scalars)),
        return_type=scalar_types(results),
    )
    def splice(_: object, refs: Any, scalars: Any) -> list[mgpu.FragmentedArray]:
        values = build(*map(utils.memref_ptr, refs), *(x.registers.item() for x in scalars))
        return as_scalars(values, results)

    return splice(list(refs), list(scalars))


def asm(
    text: str, results: Sequence[Any], *scalars: jax.Array, pure: bool = True
) -> list[jax.Array]:
    """Inline PTX, in which $0, $1, ... are the results and then the operands."""
    constraints = ["=" + _REGISTER[jnp.dtype(dtype).name] for dtype in results]
    constraints += [_REGISTER[x.dtype.name] for x in scalars]

    def build(*operands: ir.Value) -> list[ir.Value]:
        types = [utils.dtype_to_ir_type(dtype) for dtype in results]
        several = llvm.StructType.get_literal(types) if types else ir.Type.parse("!llvm.void")
        result_type = types[0] if len(types) == 1 else several
        result = llvm.inline_asm(
            result_type, operands, text, ",".join(constraints), has_side_effects=not pure
        )
        if len(types) == 1:
            return [result]
        return [llvm.extractvalue(type_, result, [k]) for k, type_ in enumerate(types)]

    return _emit(build, results, scalars)


def thread_index() -> jax.Array:
    """This thread's place in its block."""
    return _emit(lambda: [utils.thread_idx()], [jnp.int32])[0]


def barrier() -> None:
    """Wait for every thread of the block, and see what they wrote."""

    def build() -> list[ir.Value]:
        gpu.barrier()
        return []

    _emit(build, [])


def barrier_for_all(x: jax.Array) -> jax.Array:
    """`barrier`, which also gives 1 if no thread's int32 is zero, and else 0."""
    text = """{
        .reg .pred holds;
        setp.ne.s32 holds, $1, 0;
        barrier.red.and.pred holds, 0, holds;
        selp.s32 $0, 1, 0, holds;
    }"""

    def build(x: ir.Value) -> list[ir.Value]:
        return [llvm.inline_asm(x.type, [x], text, "=r,r,~{memory}", has_side_effects=True)]

    return _emit(build, [jnp.int32], [x])[0]


def warp_barrier() -> None:
    """The same for a warp."""
    _emit(lambda: _on_memory("bar.warp.sync 0xffffffff;"), [])


def _on_memory(text: str, *constraints: str, operands: Sequence[ir.Value] = ()) -> list[ir.Value]:
    """PTX with no result, past which the compiler moves no load or store."""
    void, constraint = ir.Type.parse("!llvm.void"), ",".join([*constraints, "~{memory}"])
    llvm.inline_asm(void, list(operands), text, constraint, has_side_effects=True)
    return []


def copy_later(source: Ref, target: Ref, count: int) -> None:
    """From global memory. Only a copy to shared memory can run in the background."""
    size, address = count * source.dtype.itemsize, _address(source, _READ_ONLY)

    def build(target: ir.Value, address: ir.Value) -> list[ir.Value]:
        if llvm.PointerType(target.type).address_space == 0:
            words = ir.VectorType.get((size // 4,), ir.IntegerType.get_signless(32))
            values = llvm.load(words, llvm.inttoptr(target.type, address), alignment=size)
            llvm.store(values, target, alignment=size)
            return []
        operands = llvm.ptrtoint(ir.IntegerType.get_signless(32), target), address
        return _on_memory(
            f"cp.async.ca.shared.global [$0], [$1], {size};", "r", "l", operands=operands
        )

    _emit(build, [], [address], [target])


def await_copies() -> None:
    _emit(lambda: _on_memory("cp.async.wait_all;"), [])


def warp_reduce(operation: str, x: jax.Array) -> jax.Array:
    """An operation such as "min.s32" over a warp, all of whose threads must call this."""
    return asm(f"redux.sync.{operation} $0, $1, 0xffffffff;", [x.dtype], x, pure=False)[0]


def votes(wanted: jax.Array) -> jax.Array:
    """A word with a bit for each thread of the warp. All of them must call this."""
    text = """{
        .reg .pred wanted;
        setp.ne.s32 wanted, $1, 0;
        vote.sync.ballot.b32 $0, wanted, 0xffffffff;
    }"""
    return asm(text, [jnp.uint32], lax.select(wanted, jnp.int32(1), jnp.int32(0)), pure=False)[0]


def from_lane(x: jax.Array, lane: jax.Array) -> jax.Array:
    """Another thread's x. All of the warp must call this."""
    narrow = "shfl.sync.idx.b32 $0, $1, $2, 31, 0xffffffff;"
    wide = """{
        .reg .b32 low, high;
        mov.b64 {low, high}, $1;
        shfl.sync.idx.b32 low, low, $2, 31, 0xffffffff;
        shfl.sync.idx.b32 high, high, $2, 31, 0xffffffff;
        mov.b64 $0, {low, high};
    }"""
    return asm(wide if x.dtype.itemsize == 8 else narrow, [x.dtype], x, lane, pure=False)[0]


def count_ones(word: jax.Array) -> jax.Array:
    return asm("popc.b32 $0, $1;", [jnp.uint32], word)[0]


def xor_masked(x: jax.Array, y: jax.Array, mask: jax.Array) -> jax.Array:
    """x ^ (y & mask), whose truth table is 0x78. The compiler would make it two instructions."""
    return asm("lop3.b32 $0, $1, $2, $3, 0x78;", [jnp.uint32], x, y, mask)[0]


def load(first: Ref, count: int, alignment: int) -> list[jax.Array]:
    """The scalar that `first` refers to and its neighbours, in loads as wide as are aligned."""

    def build(pointer: ir.Value) -> list[ir.Value]:
        type_ = ir.VectorType.get((count,), utils.dtype_to_ir_type(first.dtype))
        values = llvm.load(type_, pointer, alignment=alignment)
        return [vector.extract(values, [], [k]) for k in range(count)]

    return _emit(build, [first.dtype] * count, refs=[first], ref_type=_READ_ONLY)


def store(first: Ref, values: Sequence[jax.Array], alignment: int) -> None:
    """The converse of `load`."""

    def build(pointer: ir.Value, *registers: ir.Value) -> list[ir.Value]:
        type_ = ir.VectorType.get((len(registers),), registers[0].type)
        llvm.store(vector.from_elements(type_, registers), pointer, alignment=alignment)
        return []

    _emit(build, [], values, [first])


def gather(first: Ref, offsets: Sequence[int]) -> list[jax.Array]:
    """The scalars at constant offsets from `first`. One splice traces faster than many reads."""

    def build(pointer: ir.Value) -> list[ir.Value]:
        type_, size = utils.dtype_to_ir_type(first.dtype), first.dtype.itemsize
        return [llvm.load(type_, _advance(pointer, k, type_), alignment=size) for k in offsets]

    return _emit(build, [first.dtype] * len(offsets), refs=[first], ref_type=_READ_ONLY)


def gather_ahead(first: Ref, offsets: Sequence[int]) -> list[jax.Array]:
    """`gather` from global memory, which brings the whole line of each scalar into the L2 cache."""
    size, count = first.dtype.itemsize, len(offsets)
    loads = (
        f"add.s64 at, start, {k * size}; ld.global.L2::128B.b{8 * size} ${i}, [at];"
        for i, k in enumerate(offsets)
    )
    text = f"{{ .reg .u64 start, at; mov.u64 start, ${count}; {' '.join(loads)} }}"
    return asm(text, [first.dtype] * count, _address(first, _READ_ONLY), pure=False)


def scatter(first: Ref, offsets: Sequence[int], values: Sequence[jax.Array]) -> None:
    """The converse of `gather`."""

    def build(pointer: ir.Value, *registers: ir.Value) -> list[ir.Value]:
        for k, register in zip(offsets, registers, strict=True):
            llvm.store(
                register, _advance(pointer, k, register.type), alignment=first.dtype.itemsize
            )
        return []

    _emit(build, [], values, [first])


def look_up(ref: Ref, places: Ref, count: int) -> list[jax.Array]:
    """The entries of `ref` at so many uint16 places, which start aligned at `places`.

    A dot product turns each place into an address at once, and in the less busy of two units.
    """
    i32, size = functools.partial(ir.IntegerType.get_signless, 32), ref.dtype.itemsize

    def build(start: ir.Value, places: ir.Value) -> list[ir.Value]:
        type_, is_shared = (
            utils.dtype_to_ir_type(ref.dtype),
            llvm.PointerType(start.type).address_space != 0,
        )
        base = llvm.ptrtoint(i32(), start) if is_shared else utils.c(0, i32())
        pairs = llvm.load(
            ir.VectorType.get((count // 2,), i32()), _advance(places, 0, i32()), alignment=2 * count
        )

        def entry(k: int) -> ir.Value:
            text = f"dp2a.lo.u32.u32 $0, $1, {size << (8 * (k % 2))}, $2;"
            offset = llvm.inline_asm(
                i32(), [vector.extract(pairs, [], [k // 2]), base], text, "=r,r,r"
            )
            byte = ir.IntegerType.get_signless(8)
            pointer = (
                llvm.inttoptr(start.type, offset)
                if is_shared
                else utils.getelementptr(start, [offset], byte)
            )
            return llvm.load(type_, pointer, alignment=size)

        return list(map(entry, range(count)))

    return _emit(build, [ref.dtype] * count, refs=[ref, places], ref_type=_READ_ONLY)


def _advance(pointer: ir.Value, entries: int, type_: ir.Type) -> ir.Value:
    if llvm.PointerType(pointer.type).address_space == 0:  # or ptxas would not know it is global
        pointer = llvm.addrspacecast(llvm.PointerType.get(address_space=1), pointer)
    return utils.getelementptr(pointer, [utils.c(entries, ir.IntegerType.get_signless(64))], type_)


def _address(entry: Ref, ref_type: Any = _WRITABLE) -> jax.Array:
    def build(pointer: ir.Value) -> list[ir.Value]:
        return [llvm.ptrtoint(ir.IntegerType.get_signless(64), pointer)]

    return _emit(build, [jnp.uint64], refs=[entry], ref_type=ref_type)[0]


def load_latest(entry: Ref) -> jax.Array:
    """A uint64 of global memory, past any cache that could hold an old value."""
    return asm("ld.volatile.global.u64 $0, [$1];", [jnp.uint64], _address(entry), pure=False)[0]


def load_once(first: Ref, count: int) -> list[jax.Array]:
    """`load` for one or two 8-byte entries of global memory, which caches need not keep."""
    text = ["ld.global.cs.b64 $0, [$1];", "ld.global.cs.v2.b64 {$0, $1}, [$2];"][count - 1]
    return asm(text, [first.dtype] * count, _address(first, _READ_ONLY), pure=False)


def store_once(first: Ref, values: Sequence[jax.Array]) -> None:
    """The converse of `load_once`."""
    text = ["st.global.cs.b64 [$0], $1;", "st.global.cs.v2.b64 [$0], {$1, $2};"][len(values) - 1]
    asm(text, [], _address(first), *values, pure=False)


def atomically(operation: str, entry: Ref, x: jax.Array) -> None:
    """An atomic operation such as "xor.b32" on an entry of global memory."""
    asm(f"red.global.{operation} [$0], $1;", [], _address(entry), x, pure=False)


def fetch_atomically(operation: str, entry: Ref, *operands: jax.Array) -> jax.Array:
    """`atomically`, which gives what the entry was."""
    names = ", ".join(f"${2 + k}" for k in range(len(operands)))
    text = f"atom.global.{operation} $0, [$1], {names};"
    return asm(text, [entry.dtype], _address(entry), *operands, pure=False)[0]


def atomic_add(word: Ref, change: jax.Array) -> jax.Array:
    """Add to the 32 bits that start there, which a block shares, and give what they were."""

    def build(pointer: ir.Value, change: ir.Value) -> list[ir.Value]:
        relaxed = llvm.AtomicOrdering.monotonic
        return [llvm.atomicrmw(llvm.AtomicBinOp.add, pointer, change, relaxed, syncscope="block")]

    return _emit(build, [jnp.int32], [change], [word])[0]


def count_up(
    counter: Ref, change: jax.Array, wanted: jax.Array, order: str = "relaxed"
) -> jax.Array:
    """Add to an int32 in global memory, and give what it was. Zero where it is not `wanted`.

    With the order "acq_rel", the thread then sees all that those before it had seen.
    """
    text = f"""{{
        .reg .pred wanted;
        setp.ne.s32 wanted, $3, 0;
        mov.s32 $0, 0;
        @wanted atom.{order}.gpu.global.add.s32 $0, [$1], $2;
    }}"""
    operands = _address(counter), change, wanted.astype(jnp.int32)
    return asm(text, [jnp.int32], *operands, pure=False)[0]


def add_one(counter: Ref) -> None:
    """Whoever sees the sum also sees all that this thread has. A fence would empty the cache."""
    asm("red.release.gpu.global.add.s32 [$0], 1;", [], _address(counter), pure=False)


def wait_for(counter: Ref, count: jax.Array) -> None:
    """Until an int32 in global memory reaches a count. Only the last read empties the cache."""
    text = """{
        .reg .s32 seen;
        .reg .pred early;
    again:
        ld.relaxed.gpu.global.s32 seen, [$0];
        setp.lt.s32 early, seen, $1;
        @early nanosleep.u32 40;
        @early bra again;
        ld.acquire.gpu.global.s32 seen, [$0];
    }"""
    asm(text, [], _address(counter), count, pure=False)
