"""Products, transposition, and row reduction of matrices of several shapes and structures."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import m4ri
from benchmarks.timer import BIT_OPS_PER_SECOND, BYTES_PER_SECOND, INT32_OPS_PER_SECOND, Case
from jaxalg import gf2
from jaxalg._backend.devices import assumed_target, target
from jaxalg.gf2._small import is_small
from tests import oracles

PRODUCT_ANCHORS = {2**13: 0.163e-3, 2**14: 1.02e-3, 2**15: 7.33e-3}
RREF_ANCHORS = {2**13: 0.066, 2**15: 0.577, 2**16: 1.17, 2**17: 4.52}
ANCHOR = "`fp-cuda` on an {}"
TRIALS = 32  # random vectors, each of which catches a wrong result half of the time
PRIMITIVE = {64: (1 << 18) | (1 << 7) | 1, 256: (1 << 24) | 0b10000111}  # polynomials for GF(q**3)


def _random(seed: int, *shape: int) -> gf2.BitMatrix:
    return gf2.random(jax.random.key(seed), shape)


def _vectors(length: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 2, (TRIALS, length), np.uint8)


def _product(n: int, with_peer: bool) -> Case:
    a, b = _random(0, n, n), _random(1, n, n)

    def is_right(c: gf2.BitMatrix) -> bool:
        """Freivalds' test. Products with a vector share no code with those of matrices."""
        c = jax.device_put(c)
        return all(np.array_equal(c @ x, a @ (b @ x)) for x in _vectors(n))

    work, anchor = 2 * n**3, PRODUCT_ANCHORS.get(n)
    case = Case(
        f"`matmul`, n = {n}",
        gf2.matmul,
        (a, b),
        is_right,
        work,
        "bit ops",
        work / BIT_OPS_PER_SECOND,
        anchor,
        ANCHOR.format("H200 NVL"),
    )
    return case._replace(peers=m4ri.product) if with_peer else case


def _product_before_hopper(n: int) -> Case:
    """The kernel for capability 8, which a Hopper can run too."""

    def product(a: gf2.BitMatrix, b: gf2.BitMatrix) -> gf2.BitMatrix:
        with assumed_target(target()._replace(capability=(8, 0))):
            return a @ b

    case = _product(n, with_peer=False)
    return case._replace(name=f"{case.name}, as for capability 8", f=product, anchor=None)


def _transpose(n: int) -> Case:
    a = _random(0, n, n)

    def is_right(t: gf2.BitMatrix) -> bool:
        t = jax.device_put(t)
        return all(np.array_equal(t @ x, x @ a) for x in _vectors(n))

    return Case(
        f"`transpose`, n = {n}",
        gf2.transpose,
        (a,),
        is_right,
        n * n,
        "bits",
        n * n / 4 / BYTES_PER_SECOND,
    )


def _rref(name: str, a: gf2.BitMatrix, rank: int) -> Case:
    m, n = a.shape

    def is_right(echelon: gf2.Echelon) -> bool:
        """A reduced matrix of the known rank, whose null vectors are those of `a`."""
        matrix, pivots, xs = jax.device_put(echelon.matrix), echelon.pivots[:rank], _vectors(n)
        for x in xs:
            x[pivots] ^= np.asarray(matrix @ x)[:rank]
        return (
            echelon.rank == rank == np.count_nonzero(echelon.pivots >= 0)
            and oracles.is_reduced(echelon.matrix.words, echelon.pivots)
            and not any((a @ x).any() for x in xs)
        )

    work = m * rank * (2 * n - rank)  # each pivot meets every row, in the unfinished columns
    return Case(
        f"`rref`, {name}", gf2.rref, (a,), is_right, work, "bit ops", work / BIT_OPS_PER_SECOND
    )


def _half_rank(n: int, with_peer: bool) -> Case:
    top = _random(0, n // 2, n).words
    a = gf2.BitMatrix(jnp.concatenate([top, top ^ jnp.roll(top, -1, axis=0)]), n)
    case = _rref(f"half rank, n = {n}", a, n // 2)._replace(
        anchor_seconds=RREF_ANCHORS.get(n), anchor=ANCHOR.format("H200")
    )
    return case._replace(peers=m4ri.rref) if with_peer else case


@jax.jit
def _unit_lower(a: gf2.BitMatrix) -> gf2.BitMatrix:
    row, word = (jax.lax.broadcasted_iota(jnp.int32, a.words.shape, axis) for axis in (0, 1))
    kept = jnp.clip(row - 32 * word, 0, 32).astype(jnp.uint32)
    return gf2.BitMatrix(a.words & ((jnp.uint32(1) << kept) - 1), a.columns) + gf2.eye(a.columns)


def _projective_plane(q: int) -> gf2.BitMatrix:
    """Singer's cyclic form: a line is the powers of x in GF(q**3) that have trace zero."""
    n, modulus = q * q + q + 1, PRIMITIVE[q]
    degree = modulus.bit_length() - 1
    powers = [1]
    while len(powers) < n + degree:
        powers.append(min(powers[-1] << 1, (powers[-1] << 1) ^ modulus))

    def to_the_q(x: np.ndarray) -> np.ndarray:
        """It is linear, so the images of the bits settle it."""
        return np.bitwise_xor.reduce([((x >> i) & 1) * powers[i * q] for i in range(degree)])

    x = np.array(powers[:n])
    return gf2.pack(
        oracles.circulant(np.flatnonzero((x ^ to_the_q(x) ^ to_the_q(to_the_q(x))) == 0), n)
    )


def _structures(n: int, q: int) -> Iterator[Case]:
    invertible = _unit_lower(_random(0, n, n)).T @ _unit_lower(_random(1, n, n))
    yield (case := _rref(f"full rank, n = {n}", invertible, n))
    yield case._replace(name=f"`rank`, full rank, n = {n}", f=gf2.rank, is_right=lambda r: r == n)
    yield _rref(f"wide, {n // 2} x {2 * n}", _random(0, n // 2, 2 * n), n // 2)
    yield _rref(f"tall, {2 * n} x {n // 2}", _random(0, 2 * n, n // 2), n // 2)
    # No panel has full rank, so every row has to be looked at in each.
    repeated = gf2.take_columns(_random(0, n, n // 8), np.arange(n) // 8)
    yield _rref(f"each column 8 times, n = {n}", repeated, n // 8)
    yield _rref(f"PG(2, {q})", _projective_plane(q), 3 ** (q.bit_length() - 1) + 1)


def _batch(count: int, m: int, n: int) -> Case:
    a = _random(0, count, m, n)

    def is_right(echelon: gf2.Echelon) -> bool:
        sample = slice(None, None, count // 32)
        expected = [oracles.echelon_form(x)[0] for x in gf2.unpack(a[sample])]
        return (echelon.matrix[sample] == gf2.pack(np.stack(expected))).all()

    per_second = 32 * INT32_OPS_PER_SECOND if is_small(m, n // 32) else BIT_OPS_PER_SECOND / 2
    floor = count * m * m * (n - m / 2) / per_second
    return Case(
        f"`vmap(rref)`, {count} of {m} x {n}",
        jax.vmap(gf2.rref),
        (a,),
        is_right,
        count,
        "matrices",
        floor,
    )


def cases(full: bool) -> Iterator[Case]:
    with_peer = not full and m4ri.LIBRARY is not None
    yield from (_product(n, with_peer) for n in ([*PRODUCT_ANCHORS, 2**16] if full else [2**13]))
    if full:
        yield _product_before_hopper(2**14)
    yield _transpose(2**16 if full else 2**13)
    yield from (_half_rank(n, with_peer) for n in (RREF_ANCHORS if full else [2**13]))
    yield from _structures(2**16, 256) if full else _structures(2**13, 64)
    yield _batch(4096 if full else 256, 256, 512)
    if full:
        yield _batch(1024, 936, 8784)
