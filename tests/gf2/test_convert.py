import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse

from jaxalg import gf2
from tests.gf2.checks import assert_holds
from tests.samples import bits

BACKENDS = ("portable",)  # they have no kernel
SHAPES = [(0, 0), (2, 0), (0, 3), (3, 31), (3, 32), (2, 0, 5), (2, 3, 65)]


@pytest.mark.parametrize("shape", SHAPES)
def test_pack_and_unpack(shape, rng, backend):
    entries = bits(rng, *shape)
    for packed in (gf2.pack(entries), gf2.pack(jnp.asarray(entries)), gf2.pack(entries == 1)):
        assert_holds(packed, entries)
        np.testing.assert_array_equal(gf2.unpack(packed), entries, strict=True)
    np.testing.assert_array_equal(np.asarray(packed), entries, strict=True)


def test_column_j_is_bit_j():
    assert gf2.pack([[1, 0, 1, 1] + [0] * 29 + [1]]).words.tolist() == [[0b1101, 0b10]]


@pytest.mark.parametrize("convert", [list, np.array, jnp.array, scipy.sparse.csr_array])
def test_entries_count_modulo_two(convert):
    assert_holds(gf2.pack(convert([[-3, -2, 255, 256, 2**40 + 1]])), [[1, 0, 1, 0, 1]])


def test_entries_of_any_size():
    assert_holds(gf2.pack([[2**100, 2**100 + 1, -1, 2**63]]), [[0, 1, 1, 0]])


@pytest.mark.exhaustive
def test_galois_arrays(rng):
    galois = pytest.importorskip("galois")
    entries = bits(rng, 3, 40)
    assert_holds(gf2.pack(galois.GF2(entries)), entries)
    with pytest.raises(TypeError, match=r"not in GF\(3\)"):
        gf2.pack(galois.GF(3, compile="python-calculate")(entries))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_sparse_layouts(layout, kind, rng):
    entries = rng.integers(-3, 4, (5, 70), np.int8)
    assert_holds(gf2.pack(getattr(scipy.sparse, f"{layout}_{kind}")(entries)), entries & 1)


@pytest.mark.parametrize("dtype", [bool, np.uint8, int])
def test_sparse_entries_that_are_listed_twice(dtype):
    matrix = scipy.sparse.coo_array((np.array([1, 1, 1, 0], dtype), ([0] * 4, [1, 1, 2, 0])))
    assert_holds(gf2.pack(matrix), matrix.toarray() % 2)
    assert matrix.nnz == 4


def test_sparse_input_is_never_dense():
    matrix = scipy.sparse.eye_array(4096, dtype=np.uint8)
    tracemalloc.start()
    packed = gf2.pack(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * packed.words.nbytes
    assert packed == gf2.eye(4096)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bitorder", ["little", "big"])
def test_bytes_are_numpys(shape, bitorder, rng, backend):
    entries = bits(rng, *shape)
    data = gf2.to_bytes(gf2.pack(entries), bitorder)
    np.testing.assert_array_equal(data, np.packbits(entries, -1, bitorder), strict=True)
    with_stray_padding = ~np.packbits(1 - entries, -1, bitorder)
    assert_holds(gf2.from_bytes(with_stray_padding, shape[-1], bitorder), entries)


@pytest.mark.parametrize(("m", "n"), [(0, 0), (0, 2), (3, 0), (70, 33), (33, 70), (64, 64)])
def test_zeros_and_eye(m, n, backend):
    assert_holds(gf2.zeros((2, m, n)), np.zeros((2, m, n), int))
    assert_holds(gf2.eye(m, n), np.eye(m, n, dtype=int))
    assert_holds(gf2.eye(m), np.eye(m, dtype=int))


def test_random_is_uniform_and_follows_its_key(backend):
    a, same, other = (gf2.random(jax.random.key(k), (2, 1000, 45)) for k in (0, 0, 1))
    entries = np.asarray(gf2.unpack(a))
    assert_holds(a, entries)
    assert (abs(entries.mean(axis=1) - 0.5) < 0.07).all()
    assert (a == same).all()
    assert (a != other).all()


BYTE = np.zeros((1, 1), np.uint8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gf2.pack([1, 0]), ValueError, "add an axis"),
        (lambda: gf2.pack([[1, 0], [1]]), TypeError, "rows of equal length"),
        (lambda: gf2.pack([[0.5]]), TypeError, "entries must hold integers"),
        (lambda: gf2.pack(np.ones((2, 2))), TypeError, "not float64"),
        (lambda: gf2.pack(scipy.sparse.eye_array(2)), TypeError, "astype"),
        (lambda: gf2.unpack(gf2.BitMatrix(jnp.zeros((2, 1), "uint32"), 33)), ValueError, "33 col"),
        (lambda: gf2.from_bytes(BYTE, 9), ValueError, r"\(..., rows, 2\)"),
        (lambda: gf2.from_bytes(b"abc", 9), ValueError, "rows of 2 bytes"),
        (lambda: gf2.from_bytes([[1]], 8), TypeError, "gf2.pack"),
        (lambda: gf2.from_bytes(BYTE, 8, "middle"), ValueError, "bitorder"),
        (lambda: gf2.zeros(3), ValueError, "rows, columns"),
        (lambda: gf2.zeros((2, -1)), ValueError, "at least 0"),
        (lambda: gf2.eye(2.0), TypeError, "rows must be an integer"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
