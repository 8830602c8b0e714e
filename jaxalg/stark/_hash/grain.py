"""The generator of round constants in the papers on Poseidon and Poseidon2."""

import functools
import itertools
from collections.abc import Iterator

REGISTER, TAPS, WARM_UP = 80, (0, 13, 23, 38, 51, 62), 160


def _bits(seed: str) -> Iterator[int]:
    """Grain's shift register. Of each pair of its bits, the first says if the second counts."""

    def raw() -> Iterator[int]:
        register = list(map(int, seed.ljust(REGISTER, "1")))
        while True:
            register = [*register[1:], sum(register[k] for k in TAPS) % 2]
            yield register[-1]

    stream = itertools.islice(raw(), WARM_UP, None)
    return (bit for counts, bit in zip(stream, stream, strict=True) if counts)


@functools.cache
def round_constants(p: int, width: int, full_rounds: int, partial_rounds: int) -> tuple[int, ...]:
    """In the order of their use. The seed starts with the codes of a prime field and of a power."""
    size = p.bit_length()
    bits = _bits(f"01{0:04b}{size:012b}{width:012b}{full_rounds:010b}{partial_rounds:010b}")
    numbers = (int("".join(map(str, itertools.islice(bits, size))), 2) for _ in itertools.count())
    count = full_rounds * width + partial_rounds
    return tuple(itertools.islice((x for x in numbers if x < p), count))
