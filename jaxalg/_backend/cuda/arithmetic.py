"""`Arithmetic` and `Limbs` as inline PTX."""

import itertools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from jaxalg._backend.cuda import ptx
from jaxalg._backend.launch.arithmetic import Arithmetic
from jaxalg._backend.launch.limbs import Formula, Limb, Limbs, Number


class PtxArithmetic(Arithmetic):
    def in_limbs(self, formula: Formula, words: Sequence[jax.Array]) -> list[jax.Array]:
        text, results = assemble(formula, len(words), words[0].dtype.itemsize // 4)
        return ptx.asm(text, [words[0].dtype] * results, *words)

    def dot(self, a: Sequence[jax.Array], b: Sequence[jax.Array], total: jax.Array) -> jax.Array:
        steps = [f"fma.rn.f64 sum, ${2 + k}, ${2 + len(a) + k}, sum;" for k in range(len(a))]
        text = f"{{ .reg .f64 sum; mov.f64 sum, $1; {' '.join(steps)} mov.f64 $0, sum; }}"
        return ptx.asm(text, [jnp.float64], total, *a, *b)[0]

    def product_error(self, a: jax.Array, b: jax.Array, rounded: jax.Array) -> jax.Array:
        return ptx.asm("fma.rn.f64 $0, $1, $2, $3;", [jnp.float64], a, b, -rounded)[0]

    def sqrt(self, x: jax.Array) -> jax.Array:
        return jnp.where(x > 0, ptx.asm("sqrt.rn.f64 $0, $1;", [jnp.float64], x)[0], 0.0)

    def log2(self, x: jax.Array) -> jax.Array:
        return ptx.asm("lg2.approx.ftz.f32 $0, $1;", [jnp.float32], x)[0]

    def exp2(self, x: jax.Array) -> jax.Array:
        return ptx.asm("ex2.approx.ftz.f32 $0, $1;", [jnp.float32], x)[0]

    def pick_bytes(self, low: jax.Array, high: jax.Array, picks: jax.Array) -> jax.Array:
        return ptx.asm("prmt.b32 $0, $1, $2, $3;", [jnp.int32], low, high, picks)[0]

    def subtract_byte(self, x: jax.Array, word: jax.Array, k: int) -> jax.Array:
        return ptx.asm(f"dp4a.s32.s32 $0, $1, {0xFF << (8 * k):#x}, $2;", [jnp.int32], word, x)[0]

    def dot_bytes(self, a: jax.Array, b: jax.Array, total: jax.Array) -> jax.Array:
        return ptx.asm("dp4a.u32.u32 $0, $1, $2, $3;", [jnp.uint32], a, b, total)[0]

    def add_wide_product(
        self, total: Sequence[jax.Array], a: jax.Array, b: jax.Array
    ) -> list[jax.Array]:
        text = """{
            .reg .u32 a<2>, b<2>, x<8>;
            mov.b64 {x0, x1}, $4; mov.b64 {x2, x3}, $5; mov.b64 {x4, x5}, $6; mov.b64 {x6, x7}, $7;
            mov.b64 {a0, a1}, $8; mov.b64 {b0, b1}, $9;
            mad.lo.cc.u32 x0, a0, b0, x0; madc.hi.cc.u32 x1, a0, b0, x1;
            madc.lo.cc.u32 x2, a1, b1, x2; madc.hi.cc.u32 x3, a1, b1, x3; addc.u32 x7, x7, 0;
            mad.lo.cc.u32 x4, a0, b1, x4; madc.hi.cc.u32 x5, a0, b1, x5; addc.u32 x6, x6, 0;
            mad.lo.cc.u32 x4, a1, b0, x4; madc.hi.cc.u32 x5, a1, b0, x5; addc.u32 x6, x6, 0;
            mov.b64 $0, {x0, x1}; mov.b64 $1, {x2, x3}; mov.b64 $2, {x4, x5}; mov.b64 $3, {x6, x7};
        }"""
        return ptx.asm(text, [jnp.uint64] * 4, *total, a, b)


class PtxLimbs(Limbs):
    """Its limbs are names of registers."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def _emit(self, operation: str, *operands: Limb) -> Limb:
        register = f"limb{len(self.lines)}"
        self.lines.append(
            f".reg .u32 {register}; {operation} {register}, {', '.join(map(str, operands))};"
        )
        return register

    def _chain(self, steps: Sequence[tuple[str, Sequence[Limb]]]) -> Number:
        """All steps but the first take a carry, and all but the last give one."""
        results = []
        for k, (name, operands) in enumerate(steps):
            takes, gives = "c" if k > 0 else "", ".cc" if k < len(steps) - 1 else ""
            results.append(self._emit(f"{name.format(takes)}{gives}.u32", *operands))
        return results

    def add(self, a: Number, b: Number) -> Number:
        return self._chain([("add{}", pair) for pair in zip(a, b, strict=True)])

    def subtract(self, a: Number, b: Number) -> Number:
        return self._chain([("sub{}", pair) for pair in zip(a, b, strict=True)])

    def add_product(self, a: Number, x: Limb, y: Limb) -> Number:
        halves = zip(("mad{}.lo", "mad{}.hi"), ((x, y, limb) for limb in a), strict=False)
        return self._chain([*halves, *(("add{}", (limb, 0)) for limb in a[2:])])

    def high_product(self, x: Limb, y: Limb) -> Limb:
        return self._emit("mul.hi.u32", x, y)

    def minimum(self, x: Limb, y: Limb) -> Limb:
        return self._emit("min.u32", x, y)

    def shift_left(self, a: Number, bits: int) -> Number:
        upper = (self._emit("shf.l.wrap.b32", y, x, bits) for y, x in itertools.pairwise(a))
        return [self._emit("shl.b32", a[0], bits), *upper]  # which either of two units can do

    def bitwise(self, f: Callable[..., Limb], a: Number, b: Number, c: Number) -> Number:
        truth_table = f(0xF0, 0xCC, 0xAA)  # their bits run through all eight inputs
        return [self._emit("lop3.b32", *x, truth_table) for x in zip(a, b, c, strict=True)]


def assemble(formula: Formula, count: int, size: int) -> tuple[str, int]:
    """`limbs.evaluate` on `count` words as inline PTX, and how many results it has."""

    def whole(word: Number) -> str:
        return word[0] if size == 1 else f"{{{word[0]}, {word[1]}}}"

    limbs, words = PtxLimbs(), [(f"low{k}", f"high{k}")[:size] for k in range(count)]
    results, move = formula(limbs, list(words)), f"mov.b{32 * size}"
    unpack = [
        f".reg .u32 {', '.join(word)}; {move} {whole(word)}, ${len(results) + k};"
        for k, word in enumerate(words)
    ]
    pack = [f"{move} ${k}, {whole(word)};" for k, word in enumerate(results)]
    return "\n".join(["{", *unpack, *limbs.lines, *pack, "}"]), len(results)
