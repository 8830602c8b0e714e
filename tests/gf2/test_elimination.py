import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxalg import gf2
from jaxalg._backend import ALONE
from jaxalg._backend.devices import assumed_target, target
from jaxalg.gf2 import _eliminate, _plan, _rref
from jaxalg.testing import assert_backends_identical
from tests import oracles
from tests.gf2.checks import assert_holds
from tests.samples import bits
from tests.tiers import exhaustive, not_on_gpu, on, plain, smoke

BACKENDS = "portable", "gpu"


def of_rank(rng, rows, columns, rank):
    return oracles.bit_product(bits(rng, rows, rank), bits(rng, rank, columns))


def repeated(a, times, axis, size):
    return np.repeat(a, times, axis).take(range(size), axis)


PROFILES = {
    "zero": lambda rng, m, n: np.zeros((m, n), np.uint8),
    "full rank": bits,
    "half rank": lambda rng, m, n: of_rank(rng, m, n, min(m, n) // 2),
    "zero columns first": lambda rng, m, n: bits(rng, m, n) * (np.arange(n) > n // 2),
    "a gap": lambda rng, m, n: np.hstack([of_rank(rng, m, n - 9, 5), bits(rng, m, 9)]),
    "only the last rows": lambda rng, m, n: bits(rng, m, n) * (np.arange(m) > m - 9)[:, None],
    "duplicate rows": lambda rng, m, n: repeated(bits(rng, m, n), 7, 0, m),
    "duplicate columns": lambda rng, m, n: repeated(bits(rng, m, n), 3, 1, n),
    "first rows do not span": lambda rng, m, n: np.vstack(
        [of_rank(rng, m - 30, n, 9), bits(rng, 30, n)]
    ),
    "antidiagonal": lambda rng, m, n: np.eye(m, n, dtype=np.uint8)[::-1],
    "sparse": lambda rng, m, n: (rng.random((m, n)) < 1.5 / min(m, n)).astype(np.uint8),
}


def assert_is_echelon_of(echelon, a):
    expected, pivots = oracles.echelon_form(a)
    assert_holds(echelon.matrix, expected)
    assert echelon.rank == len(pivots)
    assert echelon.pivots.tolist() == pivots + [-1] * (min(a.shape) - len(pivots))


def member(tree, i):
    return jax.tree.map(lambda x: np.asarray(x)[i], tree)


@pytest.mark.parametrize(
    "shape", [(0, 0), (2, 0), (0, 3), (1, 1), (1024, 1024), (500, 2048), (9, 2200), (1025, 31)]
)
def test_rref_of_any_shape(shape, rng, backend):
    a = bits(rng, *shape)
    assert_is_echelon_of(gf2.rref(gf2.pack(a)), a)


# One matrix that fits a block, one of many panels, and one whose rows take a tournament.
@pytest.mark.exhaustive
@pytest.mark.parametrize("shape", [(130, 290), (1030, 1090), (2300, 300)])
def test_each_rank_profile(shape, rng, backend):
    batch = np.stack([draw(rng, *shape) for draw in PROFILES.values()])
    together, ranks = gf2.rref(gf2.pack(batch)), gf2.rank(gf2.pack(batch))
    np.testing.assert_array_equal(ranks, together.rank, strict=True)
    for i, a in enumerate(batch):
        assert_is_echelon_of(alone := gf2.rref(gf2.pack(a)), a)
        jax.tree.map(np.testing.assert_array_equal, member(together, i), alone)


@pytest.mark.parametrize(("rows", "words", "width"), [(900, 57, 24), exhaustive(2300, 19, 16)])
def test_wide_panels_whole_and_by_samples(rows, words, width, rng, backend, monkeypatch):
    """As one batch, whose members take different numbers of panels and of rounds."""
    monkeypatch.setattr(_plan, "SAMPLED", 0)
    options = {"width": width, "limit": words, "peers": ALONE, "only_pivots": False}
    f, columns = functools.partial(_eliminate._by_panels, **options), 32 * words - 24
    batch = np.stack([draw(rng, rows, columns) for draw in PROFILES.values()])
    results = jax.device_get(jax.jit(jax.vmap(f))(gf2.pack(batch).words))
    for a, reduced, pivots in zip(batch, *results, strict=True):
        found = gf2.BitMatrix(reduced, columns), (pivots >= 0).sum(), pivots[:columns]
        assert_is_echelon_of(gf2.Echelon(*found), a)


class TestPortableCode:
    BACKENDS = ("gpu_portable",)

    @pytest.mark.parametrize("shape", [(40, 70), (1030, 300)])
    def test_on_a_gpu(self, shape, rng, backend):
        a = of_rank(rng, *shape, 270)
        assert_is_echelon_of(gf2.rref(gf2.pack(a)), a)


@st.composite
def matrices(draw, m, n):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    if m * n and draw(st.booleans()):
        return PROFILES[draw(st.sampled_from(list(PROFILES)))](rng, m, n).astype(np.uint8)
    a = of_rank(rng, m, n, draw(st.integers(0, min(m, n) + 9)))
    return a * (rng.random(n) < draw(st.floats(0, 1)))


@pytest.mark.exhaustive
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (33, 70), (64, 33), (31, 2050)])
@given(data=st.data())
def test_transform(shape, data, backend):
    a = data.draw(matrices(*shape))
    echelon = gf2.rref(gf2.pack(a), transform=True)
    assert_is_echelon_of(echelon, a)
    both, _ = oracles.echelon_form(np.hstack([a, np.eye(len(a))]))
    assert_holds(echelon.transform, both[:, shape[1] :])


def assert_spans(space, rows, padded_to):
    assert space.dimension == len(rows)
    assert_holds(space.basis, np.pad(rows, ((0, padded_to - len(rows)), (0, 0))))


@pytest.mark.exhaustive
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), plain((33, 70)), (64, 33)])
@given(data=st.data())
@not_on_gpu
def test_spaces(shape, data, backend):
    a = data.draw(matrices(*shape))
    reduced, pivots = oracles.echelon_form(a)
    assert_spans(gf2.row_space(gf2.pack(a)), reduced[: len(pivots)], min(shape))
    assert_spans(gf2.left_null_space(gf2.pack(a)), oracles.left_null_space(a), shape[0])
    assert_spans(gf2.null_space(gf2.pack(a)), oracles.left_null_space(a.T), shape[1])


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("shape", "sides"),
    [((0, 3), 5), ((3, 0), 5), plain((33, 70), 5), ((64, 33), 5), ((33, 70), 0), ((64, 33), 2100)],
)
@given(data=st.data())
@not_on_gpu
def test_solve(shape, sides, data, backend):
    a, rng = data.draw(matrices(*shape)), np.random.default_rng(0)
    b = oracles.bit_product(a, bits(rng, shape[1], sides))
    b[:, ::2] = bits(rng, shape[0], sides)[:, ::2]
    consistent = ~oracles.bit_product(oracles.left_null_space(a), b).any(axis=0)
    free = np.setdiff1d(np.arange(shape[1]), oracles.echelon_form(a)[1]).astype(int)
    for known in (gf2.pack(a), gf2.rref(gf2.pack(a), transform=True)):
        solution = gf2.solve(known, gf2.pack(b))
        x = np.asarray(gf2.unpack(solution.x))
        assert_holds(solution.x, x)
        np.testing.assert_array_equal(solution.consistent, consistent, strict=True)
        np.testing.assert_array_equal(oracles.bit_product(a, x), b * consistent)
        assert not x[free].any()
        assert not x[:, ~consistent].any()


@pytest.mark.exhaustive
def test_solve_broadcasts_and_takes_one_vector(rng):
    a, b = gf2.pack(bits(rng, 3, 6, 5)), gf2.pack(bits(rng, 2, 1, 6, 9))
    solution = gf2.solve(a, b)
    assert 0 < solution.consistent.mean(dtype=float) < 1
    assert (a @ solution.x == (b & gf2.pack(solution.consistent[..., None, :]))).all()
    assert (gf2.solve(gf2.rref(a, transform=True), b).x == solution.x).all()
    one = gf2.solve(a, b[1, 0, :, 4])
    np.testing.assert_array_equal(one.x, solution.x[1, :, :, 4], strict=True)
    np.testing.assert_array_equal(one.consistent, solution.consistent[1, :, 4], strict=True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("n", [0, 1, smoke(45)])
@not_on_gpu
def test_inv_and_det(n, rng, backend):
    batch = bits(rng, 12, n, n)
    inverse, determinants = gf2.inv(gf2.pack(batch)), gf2.det(gf2.pack(batch))
    invertible = np.array([len(oracles.echelon_form(a)[1]) == n for a in batch])
    assert invertible.any()
    np.testing.assert_array_equal(inverse.invertible, invertible, strict=True)
    np.testing.assert_array_equal(determinants, invertible.astype(np.uint8), strict=True)
    entries = np.asarray(gf2.unpack(inverse.matrix))
    assert (oracles.bit_product(batch, entries)[invertible] == np.eye(n)).all()
    assert not entries[~invertible].any()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: gf2.rref(np.eye(2)), TypeError, "gf2.pack"),
        (lambda a: jax.jit(gf2.rref)(a, True), TypeError, "make it static"),
        (lambda a: gf2.solve(a, a.T), ValueError, "a has 2 rows"),
        (lambda a: gf2.solve(a, [1, 0, 1]), ValueError, r"b must have shape \(..., 2\)"),
        (lambda a: gf2.solve(a, [[1], [0]]), TypeError, "gf2.pack"),
        (lambda a: gf2.solve(gf2.rref(a), a), ValueError, "transform=True"),
        (lambda a: gf2.inv(a), ValueError, "square"),
        (lambda a: gf2.det(a), ValueError, "square"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(gf2.zeros((2, 3)))


@not_on_gpu
def test_reference_cases(reference, backend):
    cases = {case["op"].split(",")[0]: case for case in reference("gf2/cases.json")}

    def null_space(a):
        space = gf2.null_space(a)
        return space.basis[: space.dimension]

    case = cases["solve"]
    assert [x.tolist() for x in gf2.solve(gf2.pack(case["A"]), case["b"])] == [case["x"], True]
    assert not gf2.solve(gf2.pack(case["A"]), case["inconsistent_b"]).consistent
    a = gf2.pack((case := cases["rref"])["A"])
    assert_holds(gf2.rref(a).matrix, case["rref"])
    assert_holds(gf2.rref(a[:, ::-1]).matrix[::-1, ::-1], case["rref_identity_right"])
    assert_holds(null_space(a), case["null_space_rref"])
    a = gf2.pack((case := cases["null_space with a redundant row"])["A"])
    assert gf2.rank(a) == case["rank"]
    assert_holds(null_space(a), case["null_space_rref"])
    case = cases["null_space of identity"]
    assert list(null_space(gf2.pack(case["A"])).shape) == case["shape"]
    assert gf2.pack([cases["pack"]["bits"]]).words == cases["pack"]["integer"]
    case, tall, wide = cases["empty shapes"], gf2.zeros((2, 0)), gf2.zeros((0, 3))
    assert gf2.rank(tall) == case["rank_2x0"]
    assert_holds(null_space(wide), case["null_space_0x3"])
    assert_holds(tall @ wide, case["matmul_2x0_0x3"])


@pytest.mark.parametrize(
    "q", [*(on("portable serial", q) for q in (4, 8, 32, 64, 128)), 16, on("gpu", 256)]
)
def test_reference_projective_planes(q, reference, backend):
    plane = reference("gf2/projective_planes.json")[str(q)]
    assert (
        gf2.rank(gf2.pack(oracles.circulant(plane["difference_set"], plane["n"]))) == plane["rank"]
    )


@pytest.mark.gpu
def test_large_results_agree_with_the_cpu(rng):
    a = gf2.pack(bits(rng, 9000, 5000)) @ gf2.pack(repeated(bits(rng, 5000, 9000), 2, 1, 17000))
    assert_backends_identical(lambda a: (gf2.rref(a), gf2.rank(a)), a)
    assert_backends_identical(jax.vmap(gf2.rref), gf2.pack(bits(rng, 2000, 256, 512)))


@pytest.mark.gpu
def test_a_large_transform():
    keys, (m, rank, n) = jax.random.split(jax.random.key(0)), (40_000, 33_333, 50_001)
    a = gf2.random(keys[0], (m, rank)) @ gf2.random(keys[1], (rank, n))
    echelon = gf2.rref(a, transform=True)
    assert echelon.rank == rank
    assert echelon.transform @ a == echelon.matrix
    assert oracles.is_reduced(np.asarray(echelon.matrix.words), np.asarray(echelon.pivots))


def test_one_row_space_modulo_another(rng):
    a, b = bits(rng, 9, 40), bits(rng, 5, 40)
    a[0], b[1] = b[0] ^ b[2], b[3]
    basis, dimension = gf2.row_space(gf2.pack(a), modulo=gf2.pack(b))
    both, pivots = oracles.echelon_form(np.r_[a, b])
    own = [k for k, j in enumerate(pivots) if j not in oracles.echelon_form(b)[1]]
    assert dimension == len(own) == 8
    assert_holds(basis, np.pad(both[own], [(0, 1), (0, 0)]))


@pytest.mark.exhaustive
def test_a_wide_solve_stops_once_its_right_side_is_spanned(rng, backend):
    a = bits(rng, 300, 2100)
    a[:, :1000] &= rng.random((300, 1000)) < 0.001
    sides = np.c_[a[:, :40].sum(axis=1) % 2, bits(rng, 300)]
    reduced, pivots = oracles.echelon_form(np.c_[a, sides])
    for k in 0, 1:
        expected = np.zeros(2100, int)
        expected[pivots] = reduced[:, 2100 + k]
        assert gf2.solve(gf2.pack(a), sides[:, k]).x.tolist() == expected.tolist()
    beside = jax.jit(functools.partial(_rref.reduce_beside, whole=False))
    assert beside(gf2.pack(a), gf2.pack(sides[:, :1]))[1].max() < 256


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(70, 65, 33), (129, 700, 300), (1200, 2100, 2500)])
def test_the_product_of_cards_before_hopper(shape, rng):
    """A Hopper can run it too."""
    a, b, c = (gf2.pack(bits(rng, shape[i], shape[j])) for i, j in ((0, 1), (1, 2), (0, 2)))
    with assumed_target(target()._replace(capability=(8, 0))):
        assert_backends_identical(
            lambda a, b, c: (a @ b, gf2.addmul(c, a, b), gf2.rref(b)), a, b, c
        )
