"""The stops of the tour: real inputs, each with a result that is known without jaxalg."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse

from jaxalg import codes, combinatorics, ext, gf2, lattice, sparse, stark, steenrod


class Stop(NamedTuple):
    """`claim` says what is known of `f(*args)`, and `holds` checks it on the host."""

    name: str
    claim: str
    f: Callable[..., Any]
    args: tuple[Any, ...]
    holds: Callable[[Any], Any]
    is_host_step: bool = False


def _projective_plane() -> np.ndarray:
    """Which points lie on which lines of PG(2, 64). Both are triples up to scale."""
    powers = [1]
    while len(powers) < 63:  # of x in GF(2)[x] / (x**6 + x + 1)
        doubled = powers[-1] << 1
        powers.append(doubled ^ 0b1000011 if doubled >= 64 else doubled)
    times = np.zeros((64, 64), np.uint8)
    times[np.ix_(powers, powers)] = np.take(powers, np.add.outer(range(63), range(63)), mode="wrap")
    affine = [(1, y, z) for y in range(64) for z in range(64)]
    triples = np.array([*affine, *((0, 1, z) for z in range(64)), (0, 0, 1)])
    return np.bitwise_xor.reduce([times[np.ix_(x, x)] for x in triples.T]) == 0


def _bit_matrices() -> Iterator[Stop]:
    incidence = _projective_plane()
    lines, points = gf2.pack(incidence), gf2.pack(incidence.T)
    yield Stop(
        "gf2.matmul",
        "the 4,161 lines of PG(2, 64) meet in odd numbers of points",
        gf2.matmul,
        (lines, points),
        lambda meetings: gf2.unpack(meetings).all(),
    )
    yield Stop(
        "gf2.rref",
        "their incidence matrix has 2-rank 3^6 + 1 = 730",
        gf2.rref,
        (lines,),
        lambda echelon: echelon.rank == 730,
    )


def _gross_code() -> Iterator[Stop]:
    x, y = (
        np.roll(np.eye(72, dtype=int).reshape(72, 12, 6), 1, axis).reshape(72, 72)
        for axis in (1, 2)
    )
    a, b = x @ x @ x + y + y @ y, y @ y @ y + x + x @ x
    hx, hz = np.c_[a, b], np.c_[b.T, a.T]
    yield Stop(
        "codes.distance_bound",
        "the [[144, 12, 12]] code has a logical operator of weight 12",
        lambda logicals: codes.distance_bound(hx, logicals, jax.random.key(0), 200),
        (codes.logicals(hx, hz).x[:12],),
        lambda bound: bound.weight == np.sum(bound.witness.tolist()) == 12,
    )
    first, second = np.eye(144, dtype=int)[np.array(np.triu_indices(144, 1))]
    yield Stop(
        "codes.decode",
        f"it corrects all {len(first):,} errors on two qubits",
        codes.decode,
        (codes.decoder(hx, 0.01), (first + second) @ hx.T % 2),
        lambda decoded: np.array_equal(decoded.error, first + second),
    )


def _adem_relations() -> Iterator[Stop]:
    n = 48

    def holds(products: list[steenrod.Element]) -> bool:
        terms = [set(product.terms()) for product in products]
        for b in range(n // 3 + 1, n):
            a, total = n - b, set(terms[b])
            for c in range(a // 2 + 1):
                total ^= terms[c] if math.comb(b - c - 1, a - 2 * c) % 2 else set()
            if total:
                return False
        return terms[0] == {(n,)}

    pairs = [(steenrod.Sq(n - c), steenrod.Sq(c)) for c in range(n)]
    claim = f"the Adem relations of degree {n} hold"
    yield Stop("steenrod.products", claim, steenrod.products, (pairs,), holds)


def _adams_chart() -> Iterator[Stop]:
    def first_line() -> np.ndarray:
        sphere = ext.resolve(ext.sphere(), stem=20, progress=False)
        return np.array([sphere.dimension(stem, 1) for stem in range(21)])

    yield Stop(
        "ext.resolve",
        "the sphere has its h_i in the stems 0, 1, 3, 7 and 15 alone",
        first_line,
        (),
        lambda dimensions: np.flatnonzero(dimensions).tolist() == [0, 1, 3, 7, 15],
        is_host_step=True,
    )


def _fibonacci_proof() -> Iterator[Stop]:
    def fibonacci(row: Any, next_row: Any, public: Any) -> list[Any]:
        a, b = row
        step = stark.transition(next_row - [b, a + b])
        return [stark.first(row - 1), step, stark.last(b - public[0])]

    def holds(proof: stark.Proof) -> bool:
        claims = numbers[-1], numbers[-1] + 1
        sizes: dict[str, Any] = {"columns": 2, "rows": rows}
        found = [stark.verify_proof(fibonacci, proof, [x], protocol, **sizes) for x in claims]
        return found == [True, False]

    rows, numbers, protocol = 64, [1, 1], stark.Plonky3()
    while len(numbers) <= rows:
        numbers.append(numbers[-2] + numbers[-1])
    yield Stop(
        "stark.prove",
        f"a proof of F({rows + 1}) = {numbers[-1]:,} holds, and not for one more",
        lambda trace: stark.prove(fibonacci, trace, numbers[-1:], protocol),
        (stark.Goldilocks([numbers[:-1], numbers[1:]]),),
        holds,
    )


def _unranking() -> Iterator[Stop]:
    hands = combinatorics.Combinations(52, 5)
    expected = np.fromiter(itertools.combinations(range(52), 5), np.dtype((np.int8, 5)))
    yield Stop(
        "Combinations.unrank",
        f"all {len(expected):,} poker hands come in itertools' order",
        combinatorics.Combinations.unrank,
        (hands, np.arange(hands.size, dtype=np.uint32)),
        lambda items: np.array_equal(items, expected),
    )


def _planted_points() -> Iterator[Stop]:
    n, count, rng = 64, 10_000, np.random.default_rng(0)
    basis = rng.integers(-99, 100, (n, n))
    planted = rng.integers(-(10**6), 10**6, (count, n))
    # Babai's theorem: noise under half the least Gram-Schmidt length is always removed.
    radius = 0.49 * np.abs(np.linalg.qr(basis.T, mode="r").diagonal()).min()
    noise = rng.normal(size=(count, n))
    noise *= radius / np.linalg.norm(noise, axis=1, keepdims=True)
    yield Stop(
        "lattice.babai",
        f"{count:,} planted lattice points in dimension {n} come back",
        lattice.babai,
        (lattice.prepare(basis), planted @ basis + noise),
        lambda nearest: np.array_equal(nearest.coefficients, planted),
    )


def _spanning_trees() -> Iterator[Stop]:
    side = 100
    edges = scipy.sparse.eye_array(side - 1, side, k=1) - scipy.sparse.eye_array(side - 1, side)
    path = edges.T @ edges
    # Kirchhoff's theorem: a minor of the Laplacian counts them, and so do its eigenvalues.
    minor = scipy.sparse.kronsum(path, path, "csr")[1:, 1:]
    own = 2 - 2 * np.cos(np.pi * np.arange(side) / side)
    expected = np.log(np.add.outer(own, own).ravel()[1:]).sum() - 2 * math.log(side)
    yield Stop(
        "sparse.cholesky",
        f"a grid of {side} by {side} has 10^{expected / math.log(10):,.4f} spanning trees",
        lambda analysis, values: sparse.cholesky(analysis, values).logdet(),
        (sparse.analyze(minor), minor.data),
        lambda logdet: math.isclose(logdet, expected, rel_tol=1e-12),
    )


def stops() -> Iterator[Stop]:
    algebra = _bit_matrices, _gross_code, _adem_relations, _adams_chart, _fibonacci_proof
    for family in (*algebra, _unranking, _planted_points, _spanning_trees):
        yield from family()
