"""Products of dense elements, in which half of all terms are present, and of sparse ones.

A pair is one admissible matrix of a left term with one right term, as the anchor counts them.
"""

import collections
from collections.abc import Iterator

import numpy as np

from benchmarks.timer import INT32_OPS_PER_SECOND, Case
from jaxalg import gf2, steenrod
from tests.oracles import as_integer, milnor_basis, milnor_coefficient

ANCHOR_RATE = 1.37e10
OPS_PER_PAIR = 6  # to test pairs one by one, on two words


def _admissible_counts(degree: int) -> dict[int, int]:
    """Admissible matrices per Sq(R): each bit of an antidiagonal belongs to one row or none."""
    counts = collections.Counter({(0, 0): 1})
    for k, bit in np.ndindex(degree.bit_length() + 1, degree.bit_length()):
        for (d, r), count in list(counts.items()):
            for i in range(1, k + 1):
                weight = 1 << (bit + k - i)
                if (total := d + weight * (2**i - 1)) <= degree:
                    counts[total, r + (weight << (10 * (i - 1)))] += count
    return {r: count for (d, r), count in counts.items() if d == degree}


def _products(left: int, right: int, a: np.ndarray, b: np.ndarray, kind: str) -> Case:
    """The rows of a and b say which terms are present."""
    keys = [np.array([as_integer(r) for r in milnor_basis(d)], object) for d in (left, right)]
    counts, batch, rng = _admissible_counts(left), len(a), np.random.default_rng(1)
    pairs = int((a @ np.array([counts[r] for r in keys[0]], float)) @ b.sum(axis=1))

    def is_right(product: steenrod.Element) -> bool:
        basis = milnor_basis(left + right)
        for p, i in zip(rng.choice(batch, 512), rng.choice(len(basis), 512), strict=True):
            expected = milnor_coefficient(set(keys[0][a[p]]), set(keys[1][b[p]]), basis[i])
            if ((product.bits[p, i // 32] >> (i % 32)) & 1) != expected:
                return False
        return True

    args = steenrod.Element(gf2.pack(a).words, left), steenrod.Element(gf2.pack(b).words, right)
    name = f"`multiply`, {left} x {right}, {kind}, batch {batch}"
    floor = pairs * OPS_PER_PAIR / INT32_OPS_PER_SECOND
    return Case(name, steenrod.multiply, args, is_right, pairs, "pairs", floor)


def _dense(left: int, right: int, batch: int, rng: np.random.Generator) -> Case:
    a, b = (rng.random((batch, len(milnor_basis(d)))) < 0.5 for d in (left, right))
    return _products(left, right, a, b, "dense")


def _sparse(left: int, right: int, batch: int, rng: np.random.Generator) -> Case:
    """The anchor's shape: one term with about 20,000 admissible matrices, times five terms."""
    counts = _admissible_counts(left)
    matrices = np.array([counts[as_integer(r)] for r in milnor_basis(left)])
    a, b = np.zeros((batch, len(matrices)), bool), np.zeros((batch, len(milnor_basis(right))), bool)
    a[np.arange(batch), rng.choice(np.flatnonzero(abs(matrices - 20_000) < 3000), batch)] = True
    b[:, :5] = True
    return _products(left, right, a, rng.permuted(b, axis=1), "1 x 5 terms")


def cases(full: bool) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    shapes = [(130, 70, 1), (130, 70, 64), (40, 30, 4096)] if full else [(100, 50, 1), (40, 30, 64)]
    for shape in shapes:
        yield _dense(*shape, rng)
    case = _sparse(150, 70, 24_000 if full else 256, rng)
    anchor = "`sseq` on an H200" if full else None
    yield case._replace(anchor=anchor, anchor_seconds=case.work / ANCHOR_RATE)
