import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxalg import gf2
from jaxalg.gf2 import _matmul
from jaxalg.testing import assert_backends_identical
from tests import oracles
from tests.samples import bits

BACKENDS = "portable", "gpu", "gpu_portable"


def assert_holds(a, entries):
    """Compares words, so that the padding is checked too."""
    assert a.shape == np.shape(entries)
    np.testing.assert_array_equal(a.words, gf2.pack(entries).words, strict=True)


def assert_reduces(a):
    expected, pivots = oracles.echelon_form(a)
    echelon = gf2.rref(gf2.pack(a))
    assert_holds(echelon.matrix, expected)
    assert echelon.rank == len(pivots)
    assert echelon.pivots.tolist() == pivots + [-1] * (min(a.shape) - len(pivots))


def of_rank(rng, rows, columns, rank):
    return oracles.bit_product(bits(rng, rows, rank), bits(rng, rank, columns))


@pytest.mark.parametrize("shape", [(0, 0), (2, 0), (0, 3), (3, 31), (3, 32), (2, 0, 5), (2, 3, 65)])
def test_pack_and_unpack(shape, rng, backend):
    entries = bits(rng, *shape)
    for packed in (gf2.pack(entries), gf2.pack(jnp.asarray(entries)), gf2.pack(entries == 1)):
        assert_holds(packed, entries)
        np.testing.assert_array_equal(gf2.unpack(packed), entries, strict=True)


def test_column_j_is_bit_j():
    assert gf2.pack([[1, 0, 1, 1] + [0] * 29 + [1]]).words.tolist() == [[0b1101, 0b10]]


@pytest.mark.parametrize("convert", [list, np.array, jnp.array])
def test_entries_count_modulo_two(convert):
    assert_holds(gf2.pack(convert([[-3, -2, 255, 256, 2**40 + 1]])), [[1, 0, 1, 0, 1]])


def test_entries_of_any_size():
    assert_holds(gf2.pack([[2**100, 2**100 + 1, -1, 2**63]]), [[0, 1, 1, 0]])


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (0, 3, 4), (2, 0, 3), (3, 4, 0), (1, 1, 1), (33, 64, 31), (5, 65, 257),
        (256, 256, 256), (257, 513, 33), (130, 1100, 2100), (2400, 300, 600),
    ],
)  # fmt: skip
def test_matmul(m, k, n, rng, backend):
    a, b = bits(rng, m, k), bits(rng, k, n)
    assert_holds(gf2.pack(a) @ gf2.pack(b), oracles.bit_product(a, b))


def test_matmul_broadcasts(rng, backend):
    a, b = bits(rng, 2, 1, 9, 70), bits(rng, 3, 70, 40)
    assert_holds(gf2.matmul(gf2.pack(a), gf2.pack(b)), oracles.bit_product(a, b))


def test_product_for_other_accelerators(rng):
    a, b, c = bits(rng, 9, 70), bits(rng, 70, 40), bits(rng, 9, 40)
    words = _matmul._through_int8(*(gf2.pack(x).words for x in (c, a, b)), 0)
    assert_holds(gf2.BitMatrix(words, 40), c ^ oracles.bit_product(a, b))


@pytest.mark.parametrize("shape", [(0, 0), (2, 0), (0, 3), (1, 1), (40, 33), (9, 2200), (300, 256)])
def test_rref_of_any_shape(shape, rng, backend):
    assert_reduces(bits(rng, *shape))


PROFILES = {
    "zero": lambda rng, m, n: np.zeros((m, n), np.uint8),
    "full rank": lambda rng, m, n: bits(rng, m, n),
    "low rank": lambda rng, m, n: of_rank(rng, m, n, 300),
    "zero columns first": lambda rng, m, n: bits(rng, m, n) * (np.arange(n) > 290),
    "only the last rows": lambda rng, m, n: bits(rng, m, n) * (np.arange(m) > m - 9)[:, None],
    "duplicate rows": lambda rng, m, n: np.repeat(bits(rng, m // 7, n), 7, axis=0),
    "duplicate columns": lambda rng, m, n: np.repeat(bits(rng, m, n // 3), 3, axis=1),
    "antidiagonal": lambda rng, m, n: np.eye(m, n, dtype=np.uint8)[::-1],
    "sparse": lambda rng, m, n: (rng.random((m, n)) < 0.002).astype(np.uint8),
}


@pytest.mark.parametrize("profile", PROFILES)
def test_rref_of_each_rank_profile(profile, rng, backend):
    assert_reduces(PROFILES[profile](rng, 700, 600))


@given(seed=st.integers(0, 2**32), rank=st.integers(0, 70), density=st.floats(0, 1))
def test_rref_of_any_rank_and_density(seed, rank, density, backend):
    rng = np.random.default_rng(seed)
    assert_reduces(of_rank(rng, 70, 290, rank) * (rng.random(290) < density))


def test_rref_of_a_batch_of_mixed_rank(rng, backend):
    batch = np.stack([of_rank(rng, 40, 300, rank) for rank in (0, 1, 17, 40)])
    echelon = gf2.rref(gf2.pack(batch))
    forms, pivots = zip(*map(oracles.echelon_form, batch), strict=True)
    assert_holds(echelon.matrix, np.stack(forms))
    assert echelon.rank.tolist() == list(map(len, pivots))


def test_equality_and_repr():
    a, b = gf2.pack([[1, 0], [0, 1]]), gf2.pack([[[1, 0], [0, 1]], [[1, 1], [0, 1]]])
    assert (a == b).tolist() == [True, False]
    assert (a != b).tolist() == [False, True]
    assert a != gf2.pack([[1, 0, 0], [0, 1, 0]])
    assert repr(b) == "BitMatrix(shape=(2, 2, 2))"


ONES = np.ones((2, 3), int)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gf2.pack([1, 0]), ValueError, "add an axis"),
        (lambda: gf2.pack([[1, 0], [1]]), TypeError, "rows of equal length"),
        (lambda: gf2.pack([[0.5]]), TypeError, "entries must hold integers"),
        (lambda: gf2.pack(np.ones((2, 2))), TypeError, "not float64"),
        (lambda: gf2.rref(ONES), TypeError, "gf2.pack"),
        (lambda: gf2.pack(ONES) @ ONES.T, TypeError, "b must be of type BitMatrix"),
        (lambda: gf2.pack(ONES) @ gf2.pack(ONES), ValueError, "a has 3 columns"),
        (lambda: gf2.pack([ONES] * 2) @ gf2.pack([ONES.T] * 3), ValueError, "do not broadcast"),
        (lambda: gf2.unpack(gf2.BitMatrix(jnp.zeros((2, 1), "uint32"), 33)), ValueError, "33 col"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_reference_cases(reference, backend):
    cases = {case["op"].split(",")[0]: case for case in reference("gf2/cases.json")}
    assert_holds(gf2.rref(gf2.pack(cases["rref"]["A"])).matrix, cases["rref"]["rref"])
    redundant = cases["null_space with a redundant row"]
    assert gf2.rref(gf2.pack(redundant["A"])).rank == redundant["rank"]
    assert gf2.pack([cases["pack"]["bits"]]).words == cases["pack"]["integer"]
    tall, wide = gf2.pack(np.zeros((2, 0), int)), gf2.pack(np.zeros((0, 3), int))
    assert gf2.rref(tall).rank == cases["empty shapes"]["rank_2x0"]
    assert_holds(tall @ wide, cases["empty shapes"]["matmul_2x0_0x3"])


@pytest.mark.parametrize("q", [4, 8, 16, 32, 64, 128, 256])
def test_reference_projective_planes(q, reference, backend):
    if q > (256 if backend == "gpu" else 64):
        pytest.skip("only the kernels take the largest planes")
    plane = reference("gf2/projective_planes.json")[str(q)]
    n = plane["n"]
    points = (np.arange(n)[:, None] + plane["difference_set"]) % n
    words = np.zeros((n, -(-n // 32)), np.uint32)
    np.bitwise_or.at(
        words, (np.arange(n)[:, None], points // 32), 1 << points.astype("uint32") % 32
    )
    assert gf2.rref(gf2.BitMatrix(jnp.asarray(words), n)).rank == plane["rank"]


@pytest.mark.gpu
def test_large_results_agree_with_the_cpu(rng):
    a, b = gf2.pack(bits(rng, 5000, 4100)), gf2.pack(bits(rng, 4100, 9000))
    assert_backends_identical(lambda a, b: (a @ b, gf2.rref(a @ b)), a, b)
    assert_backends_identical(jax.vmap(gf2.rref), gf2.pack(bits(rng, 200, 300, 520)))
