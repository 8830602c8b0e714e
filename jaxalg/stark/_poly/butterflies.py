"""Transforms of up to 64 values in a thread's registers."""

from collections.abc import Sequence

from jaxalg.stark._field.ring import Registers
from jaxalg.stark._types import Residue


def transform(registers: Registers, xs: Sequence[Residue], omega: int) -> list[Residue]:
    """The sum over r of xs[r] * omega**(r q), for each q."""
    if len(xs) == 1:
        return list(xs)
    p = registers.p
    even, odd = (transform(registers, xs[parity::2], omega * omega % p) for parity in (0, 1))
    pairs = []
    for q, (a, b) in enumerate(zip(even, odd, strict=True)):
        is_negative, factor = registers.signed(pow(omega, q, p))
        b = registers.scale(b, factor)
        difference, total = registers.subtract(a, b), registers.add(a, b)
        pairs.append((difference, total) if is_negative else (total, difference))
    return [pair[half] for half in (0, 1) for pair in pairs]
