"""Long integers as lists of 32-bit limbs, lowest first, with the carry chains that JAX lacks.

A function that computes only through a `Limbs` runs on any values that hold 64 bits, Python's
integers included. Given the subclass in `cuda`, it writes itself out as GPU assembly. A limb may
also be a constant. Results are as long as the first argument, and wrap around.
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
        """In two's complement, -b is b with its bits inverted, plus one."""
        return _carried([x + (y ^ ONES) for x, y in zip(a, b, strict=True)], 1)

    def add_product(self, a: Number, x: Limb, y: Limb) -> Number:
        """a + x * y."""
        product = x * y
        return self.add(a, [product & ONES, product >> 32, *[0] * len(a)][: len(a)])

    def high_product(self, x: Limb, y: Limb) -> Limb:
        return (x * y) >> 32

    def minimum(self, x: Limb, y: Limb) -> Limb:
        return y ^ ((x ^ y) & ((x - y) >> 32))

    def shift_left(self, a: Number, bits: int) -> Number:
        """a * 2**bits, for under 32 bits."""
        return [((x << bits) | (y >> (32 - bits))) & ONES for x, y in zip(a, [0, *a], strict=False)]

    def bitwise(self, f: Callable[..., Limb], a: Number, b: Number, c: Number) -> Number:
        """Any function of three bits that gives 0 for zeros."""
        return list(map(f, a, b, c))


def _carried(sums: Number, carry: Limb) -> Number:
    limbs = []
    for x in sums:
        limbs.append((x + carry) & ONES)
        carry = (x + carry) >> 32
    return limbs


def evaluate(formula: Formula, words: Sequence[Any], size: int = 2) -> list[Any]:
    """Apply a formula from and to words, which it sees as numbers of one limb or of two."""
    results = formula(Limbs(), [(x & ONES, x >> 32)[:size] for x in words])
    return [x[0] if size == 1 else x[0] | (x[1] << 32) for x in results]
