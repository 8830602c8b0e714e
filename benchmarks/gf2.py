"""Products of random matrices, and row reduction at half rank."""

from collections.abc import Iterator

import numpy as np

from benchmarks.timer import BIT_OPS_PER_SECOND, Case
from jaxalg import gf2

PRODUCT_ANCHORS = {2**13: 0.163e-3, 2**14: 1.02e-3, 2**15: 7.33e-3}
RREF_ANCHORS = {2**13: 0.066, 2**15: 0.577, 2**16: 1.17, 2**17: 4.52}
ANCHOR = "sseq fp-cuda on an H200, by its author"


def _random_words(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return rng.integers(0, 2**32, (rows, columns // 32), np.uint32)


def _bits(words: np.ndarray) -> np.ndarray:
    return np.unpackbits(words.view(np.uint8), bitorder="little").astype(bool)


def _product(n: int, rng: np.random.Generator) -> Case:
    a, b = _random_words(rng, n, n), _random_words(rng, n, n)

    def is_right(c: gf2.BitMatrix) -> bool:
        """Freivalds' test, which one wrong bit fails with a chance of 1 - 2**-32."""
        for _ in range(32):
            rows = rng.random(n) < 0.5
            left, expected = np.bitwise_xor.reduce(a[rows]), np.bitwise_xor.reduce(c.words[rows])
            if not np.array_equal(np.bitwise_xor.reduce(b[_bits(left)]), expected):
                return False
        return True

    args = gf2.BitMatrix(a, n), gf2.BitMatrix(b, n)
    floor = 2 * n**3 / BIT_OPS_PER_SECOND
    return Case(
        f"gf2.matmul, n = {n}",
        gf2.matmul,
        args,
        is_right,
        2 * n**3,
        "bit ops",
        floor,
        PRODUCT_ANCHORS.get(n),
        ANCHOR,
    )


def _rref(n: int, rng: np.random.Generator) -> Case:
    top = _random_words(rng, n // 2, n)
    a = np.concatenate([top, top ^ np.roll(top, -1, axis=0)])

    def is_right(echelon: gf2.Echelon) -> bool:
        """Sampled rows are reduced, and random sums of the input's rows lie in their span."""
        rows, pivots = echelon.matrix.words[: n // 2], echelon.pivots[: n // 2]
        sums = (np.bitwise_xor.reduce(top[rng.random(n // 2) < 0.5]) for _ in range(16))
        return (
            echelon.rank == n // 2
            and not echelon.matrix.words[n // 2 :].any()
            and (np.diff(pivots) > 0).all()
            and all(_bits(rows[i]).argmax() == pivots[i] for i in rng.choice(n // 2, 256))
            and all(np.array_equal(np.bitwise_xor.reduce(rows[_bits(v)[pivots]]), v) for v in sums)
        )

    work = 0.75 * n**3  # n / 2 pivots, each added to n rows of 3n / 4 unfinished columns on average
    name = f"gf2.rref, half rank, n = {n}"
    return Case(
        name,
        gf2.rref,
        (gf2.BitMatrix(a, n),),
        is_right,
        work,
        "bit ops",
        work / BIT_OPS_PER_SECOND,
        RREF_ANCHORS.get(n),
        ANCHOR,
    )


def cases(full: bool) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    yield from (_product(n, rng) for n in (PRODUCT_ANCHORS if full else [2**12, 2**13]))
    yield from (_rref(n, rng) for n in (RREF_ANCHORS if full else [2**12, 2**13]))
