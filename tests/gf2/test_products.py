import operator

import jax
import numpy as np
import pytest

from jaxalg import gf2
from jaxalg.gf2 import _matmul, _strassen
from jaxalg.testing import assert_backends_identical
from tests import oracles
from tests.gf2.checks import assert_holds
from tests.samples import bits
from tests.tiers import exhaustive, not_on_gpu, plain

BACKENDS = "portable", "gpu", "gpu_portable"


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


@pytest.mark.parametrize("k", [0, 9, 70])
def test_addmul_broadcasts(k, rng, backend):
    c, a, b = bits(rng, 9, 40), bits(rng, 2, 1, 9, k), bits(rng, 3, k, 40)
    assert_holds(gf2.addmul(*map(gf2.pack, (c, a, b))), c ^ oracles.bit_product(a, b))


def test_product_for_other_accelerators(rng, monkeypatch):
    monkeypatch.setattr(_matmul, "DEEPEST", 1)
    a, b, c = bits(rng, 9, 64), bits(rng, 64, 140), bits(rng, 9, 140)
    args = (gf2.pack(x).words for x in (c, a, b))
    words = _matmul._by_strips(_matmul._through_floats, 2, *args, np.int32(0))
    assert_holds(gf2.BitMatrix(words, 140), c ^ oracles.bit_product(a, b))


@pytest.mark.parametrize(("m", "n"), [(0, 3), (3, 0), (33, 70)])
@not_on_gpu
def test_vectors(m, n, rng, backend):
    a, xs, ys = bits(rng, m, n), bits(rng, 2, n), bits(rng, 2, m)
    packed, right, left = gf2.pack(a), oracles.bit_product(xs, a.T), oracles.bit_product(ys, a)
    np.testing.assert_array_equal(gf2.matvec(packed, xs), right, strict=True)
    np.testing.assert_array_equal(gf2.vecmat(ys, packed), left, strict=True)
    for convert in (np.array, np.ndarray.tolist, jax.device_put):
        np.testing.assert_array_equal(packed @ convert(xs[0]), right[0])
        np.testing.assert_array_equal(convert(ys[0]) @ packed, left[0])
    np.testing.assert_array_equal(gf2.row_weights(packed), a.sum(1, np.int32), strict=True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: a @ np.ones((3, 2), int), TypeError, "b must be of type BitMatrix"),
        (lambda a: [[1, 0]] @ a, TypeError, "a must be of type BitMatrix"),
        (lambda a: a @ a, ValueError, "a has 3 columns"),
        (lambda a: gf2.zeros((2, 2, 3)) @ gf2.zeros((3, 3, 2)), ValueError, "do not broadcast"),
        (lambda a: gf2.addmul(a, a, a.T), ValueError, r"shape of a @ b, \(2, 2\)"),
        (lambda a: a @ [1, 0], ValueError, r"x must have shape \(..., 3\)"),
        (lambda a: [1, 0, 1] @ a, ValueError, r"x must have shape \(..., 2\)"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(gf2.zeros((2, 3)))


@pytest.mark.gpu
def test_large_products_agree_with_the_cpu(rng):
    a, b = gf2.pack(bits(rng, 5000, 4100)), gf2.pack(bits(rng, 4100, 9000))
    assert_backends_identical(lambda a, b: (a @ b, b.T), a, b)


WITH_A_VECTOR = {"matvec": operator.matmul, "vecmat": lambda a, x: x @ a, "solve": gf2.solve}


@pytest.mark.parametrize("name", WITH_A_VECTOR)
def test_one_matrix_with_many_vectors(name, rng, backend):
    entries, vectors = bits(rng, 200, 190) @ bits(rng, 190, 200) % 2, bits(rng, 300, 200)
    vectors[::2] = vectors[::2] @ entries.T % 2
    results = jax.vmap(WITH_A_VECTOR[name], (None, 0))(gf2.pack(entries), vectors)
    if name == "solve":
        x, consistent = map(np.asarray, results)
        assert consistent[::2].all() and not consistent.all() and not x[~consistent].any()
        assert (x @ entries.T % 2 == vectors)[consistent].all()
    else:
        expected = vectors @ (entries.T if name == "matvec" else entries) % 2
        np.testing.assert_array_equal(results, expected, strict=True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", [plain("matvec"), "vecmat", "solve"])
@not_on_gpu
def test_many_vectors_take_the_memory_of_a_matrix_of_them(name, backend):
    def scratch(f, x):
        return jax.jit(f).lower(a, x).compile().memory_analysis().temp_size_in_bytes

    f, a, vectors = WITH_A_VECTOR[name], gf2.zeros((2048, 2048)), np.ones((300, 2048), np.uint8)
    at_once = scratch(f, gf2.pack(vectors if name == "vecmat" else vectors.T))
    # Packing may take some bytes for each entry. A copy of a for each vector would take 256.
    assert scratch(jax.vmap(f, (None, 0)), vectors) < at_once + 8 * vectors.size


@pytest.mark.parametrize(("m", "k", "n"), [(131, 300, 210), exhaustive(256, 256, 256)])
def test_strassen_splits_sides_of_any_length(m, k, n, rng, backend, monkeypatch):
    monkeypatch.setattr(_strassen, "LEAST_SIDE", 65)  # so that there are two levels
    c, a, b = bits(rng, m, n), bits(rng, m, k), bits(rng, k, n)
    words = jax.jit(_matmul.add_product)(*(gf2.pack(x).words for x in (c, a, b)))
    assert_holds(gf2.BitMatrix(words, n), c ^ oracles.bit_product(a, b))
