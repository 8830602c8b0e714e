"""Long integers as lists of 32-bit limbs, lowest first, with the carry chains that JAX lacks.

A function that computes only through a `Limbs` runs on any values that hold 64 bits, Python's
integers included. Given a `PtxLimbs`, it writes itself out as GPU assembly instead. A limb may also
be a constant. Results are as long as the first argument, and wrap around.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

Limb: TypeAlias = Any
Number: TypeAlias = Sequence[Limb]
Formula: TypeAlias = Callable[["Limbs", list[Number]], Sequence[Number]]

ONES = 2**32 - 1


class Limbs:
    def add(self, a: Number, b: Number) -> Number:
        return _carried([x + y for x, y in zip(a, b, strict=True)], 0)

    def subtract(self, a: Number, b: Number) -> Number:
        return _carried([x + (y ^ ONES) for x, y in zip(a, b, strict=True)], 1)

    def add_product(self, a: Number, x: Limb, y: Limb) -> Number:
        """a + x * y, for two limbs or more."""
        product = x * y
        return self.add(a, [product & ONES, product >> 32] + [0] * (len(a) - 2))

    def shift_left(self, a: Number, bits: int) -> Number:
        """a * 2**bits, for under 32 bits."""
        return [(x << bits | y >> 32 - bits) & ONES for x, y in zip(a, [0, *a], strict=False)]

    def sign(self, x: Limb) -> Limb:
        """The limb that extends a signed number whose top limb is x."""
        return (x >> 31) * ONES

    def bitwise(self, f: Callable[..., Limb], a: Number, b: Number, c: Number) -> Number:
        """Any function of three bits that gives 0 for zeros."""
        return list(map(f, a, b, c))


def _carried(sums: Number, carry: Limb) -> Number:
    limbs = []
    for x in sums:
        limbs.append(x + carry & ONES)
        carry = x + carry >> 32
    return limbs


def evaluate(formula: Formula, words: Sequence[Any]) -> list[Any]:
    """Apply a formula from and to 64-bit words, which it sees as numbers of two limbs."""
    results = formula(Limbs(), [(x & ONES, x >> 32) for x in words])
    return [low | high << 32 for low, high in results]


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
        return [
            self._emit(
                name.format("c" * (k > 0)) + ".cc" * (k < len(steps) - 1) + ".u32", *operands
            )
            for k, (name, operands) in enumerate(steps)
        ]

    def add(self, a: Number, b: Number) -> Number:
        return self._chain([("add{}", pair) for pair in zip(a, b, strict=True)])

    def subtract(self, a: Number, b: Number) -> Number:
        return self._chain([("sub{}", pair) for pair in zip(a, b, strict=True)])

    def add_product(self, a: Number, x: Limb, y: Limb) -> Number:
        halves = [("mad{}.lo", (x, y, a[0])), ("mad{}.hi", (x, y, a[1]))]
        return self._chain([*halves, *(("add{}", (limb, 0)) for limb in a[2:])])

    def shift_left(self, a: Number, bits: int) -> Number:
        return [self._emit("shf.l.wrap.b32", y, x, bits) for x, y in zip(a, [0, *a], strict=False)]

    def sign(self, x: Limb) -> Limb:
        return self._emit("shr.s32", x, 31)

    def bitwise(self, f: Callable[..., Limb], a: Number, b: Number, c: Number) -> Number:
        truth_table = f(0xF0, 0xCC, 0xAA)
        return [self._emit("lop3.b32", *x, truth_table) for x in zip(a, b, c, strict=True)]


def assemble(formula: Formula, count: int) -> tuple[str, int]:
    """`evaluate` on `count` words as inline PTX, and how many results it has."""
    limbs, words = PtxLimbs(), [(f"low{k}", f"high{k}") for k in range(count)]
    results = formula(limbs, list(words))
    unpack = [
        f".reg .u32 {low}, {high}; mov.b64 {{{low}, {high}}}, ${len(results) + k};"
        for k, (low, high) in enumerate(words)
    ]
    pack = [f"mov.b64 ${k}, {{{low}, {high}}};" for k, (low, high) in enumerate(results)]
    return "\n".join(["{", *unpack, *limbs.lines, *pack, "}"]), len(results)
