"""`lll` on large bases, against exact arithmetic, and the chance that follows from a basis."""

import functools
import math
import sys

import flint
import jax
import numpy as np
import pytest

from jaxalg import lattice
from jaxalg.lattice import lll, prepare, profile, success_probability
from jaxalg.lattice._blocked.gram_schmidt import factor
from jaxalg.testing import assert_backends_identical
from tests.conftest import DATA
from tests.tiers import not_on_gpu, plain

BACKENDS = "portable", "gpu"
Q, N = 179067461, 70  # a small q would hide rounding, and 70 rows make several blocks

pytestmark = [pytest.mark.exhaustive, pytest.mark.xdist_group("reduction")]


def q_ary(rng, q=Q, n=N):
    return lattice.qary_basis(rng.integers(0, q, (n // 2, n // 2)), q)


def knapsack(rng):
    return np.c_[np.r_[2**40, rng.integers(0, 2**40, N - 1)], np.eye(N, dtype=int)[:, 1:]]


def scrambled(rng):
    basis = rng.integers(-9, 10, (N, N))
    for _ in range(25 * N):
        i, j = rng.choice(N, 2, replace=False)
        basis[i] += rng.choice([-1, 1]) * basis[j]
    return basis


def assert_reduces(basis, reduction, depth=1, gram=None):
    """Bareiss's minors d and l give mu[i, j] = l[i, j] / d[j], and weights d[j] / d[j - 1]."""
    reduced, transform = (flint.fmpz_mat(np.asarray(x).tolist()) for x in reduction)
    assert abs(transform.det()) == 1 and transform * flint.fmpz_mat(basis.tolist()) == reduced
    inner = reduced if gram is None else reduced * flint.fmpz_mat(gram.tolist())
    minors, d = np.array((inner * reduced.transpose()).tolist(), object), [1]
    for j in range(len(minors)):
        d.append(minors[j, j])
        below, rest = minors[j + 1 :, j], np.s_[j + 1 :, j + 1 :]
        assert all(100 * abs(x) <= 51 * d[-1] for x in below)
        minors[rest] = (minors[rest] * d[-1] - np.outer(below, below)) // d[-2]
    for k in range(len(minors)):
        weight = flint.fmpq(d[k + 1], d[k])
        for j in reversed(range(max(k - depth, 0), k)):
            weight += flint.fmpq(minors[k, j] ** 2, d[j + 1] * d[j])
            assert 100 * weight >= 99 * flint.fmpq(d[j + 1], d[j])


@pytest.mark.parametrize(
    ("make", "depth"),
    [
        plain(q_ary, 1),
        plain(q_ary, 8),
        (functools.partial(q_ary, q=2**40 + 15), 1),
        (functools.partial(q_ary, q=2**45 + 59), 3),
        (knapsack, 1),
        (scrambled, 16),
        (lambda rng: rng.integers(-(2**40), 2**40, (N, N)), 1),
    ],
)
def test_the_lattice_is_kept_and_reduced_without_flint(make, depth, rng, backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "flint", None)
    assert_reduces(basis := make(rng), lll(basis, depth=depth), depth)


def test_deep_insertions_reach_the_slope_of_bkz_40(rng):
    """BLASter's LLL has -0.060 at this size, and its BKZ-40 has -0.042."""
    basis = q_ary(rng, n=128)
    slopes = [
        np.polyfit(range(128), np.log2(profile(lll(basis, depth=k).basis)), 1)[0] for k in (1, 8)
    ]
    assert -0.066 < slopes[0] < -0.055 and slopes[1] > -0.043


def test_eager_calls_jit_and_vmap_agree_and_bad_bases_fail_alone(rng, backend):
    bases = np.stack([q_ary(rng) for _ in range(5)])
    bases[2, 5], bases[3, 7], bases[4, 0, 0] = bases[2, 50] - 3 * bases[2, 60], 0, 2**52
    found = jax.device_get(jax.jit(jax.vmap(functools.partial(lll, depth=4)))(bases))
    assert found.ok.tolist() == [True, True, False, False, False] and not found.basis[2:].any()
    for k in 0, 1:
        np.testing.assert_array_equal([x[k] for x in found], lll(bases[k], depth=4))


@not_on_gpu
def test_an_inner_product_and_real_rows(rng, backend):
    gram = (rows := scrambled(rng)[:40, :40] % 97) @ rows.T
    assert_reduces(np.eye(40, dtype=int), lll(gram=gram, depth=2), 2, gram)
    reduced, transform = lll(rows / 64, depth=2)
    assert_reduces(rows, ((64 * reduced).astype(int), transform), 2)


def test_a_basis_beyond_floats_is_flagged_or_goes_to_flint(rng):
    basis = q_ary(rng, 2**62, 6).astype(object) * 2**40 + 1
    assert_reduces(basis, lll(basis, depth=3), 3)
    rows = rng.integers(-3, 4, (6, 6))
    lopsided = np.diag([1] * 3 + [2**48] * 3) @ rows
    assert_reduces(lopsided, jax.jit(functools.partial(lll, depth=3))(lopsided), 3)
    lopsided = np.diag([2.0**-50] * 3 + [2**48] * 3) @ rows
    assert not jax.jit(functools.partial(lll, depth=3))(lopsided).ok
    with pytest.raises(ValueError, match="leave it out"):
        lll(lopsided, depth=3)


@pytest.mark.parametrize("name", ["dim55_in", "example_in", "example_cvp_in_lattice"])
def test_reference_files_of_fplll(name, reference):
    reference("lattice/files/expected.json")
    basis = lattice.read_basis(DATA / f"lattice/files/fplll_{name}.txt")
    assert_reduces(basis, lll(basis))


@pytest.mark.plain
def test_a_cpu_factors_with_the_roundings_of_the_kernel(rng):
    def dot(x, y):
        sums = sum((x * y).reshape(-1, 32))
        while len(sums) > 1:
            sums = np.add(*np.split(sums, 2))
        return sums[0]

    rows, mu = rng.normal(size=(9, 64)), np.eye(9)
    found = jax.jit(factor)(rows.copy())
    for i, j in zip(*np.tril_indices(9, -1), strict=True):
        mu[i, j] = dot(rows[i], rows[j]) / dot(rows[j], rows[j])
        rows[i] -= mu[i, j] * rows[j]
    assert (found[0] == mu).all() and found[1].tolist() == [dot(x, x) for x in rows]


@pytest.mark.gpu
@pytest.mark.parametrize(("n", "depth"), [(6, 2), (130, 1), (130, 8)])
def test_devices_agree(n, depth, rng):
    assert_backends_identical(functools.partial(lll, depth=depth), q_ary(rng, n=n))


def skewed(rng, n):
    """Size-reduced, but errors double with each row, as in a reduced basis of several hundred."""
    turn = np.kron(np.eye(n // 2, dtype=int), [[3, 4], [-4, 3]])
    return ((2 * np.eye(n, dtype=int) - np.tri(n, k=-1, dtype=int)) @ turn)[:, rng.permutation(n)]


def test_a_large_traced_basis_is_prepared_as_on_the_host(rng, backend):
    basis = lll(q_ary(rng, n=128)).basis
    target = rng.integers(-9, 9, 128) @ basis
    prepared, ours = prepare(basis), jax.jit(prepare)(basis)
    np.testing.assert_allclose(profile(ours), profile(prepared), rtol=1e-15)
    np.testing.assert_allclose(ours._mu, prepared._mu, atol=1e-15)
    assert lattice.closest(ours, target + rng.normal(size=128)).vector[0].tolist() == list(target)
    basis[100] = basis[3] - 2 * basis[99]
    assert not profile(jax.jit(prepare)(basis)).any()
    ours = jax.jit(prepare)(skewed(rng, 128))
    np.testing.assert_allclose(profile(ours), 10, rtol=1e-15)
    np.testing.assert_allclose(ours._mu, -np.tri(128, k=-1) / 2, atol=1e-15)


@not_on_gpu
def test_large_traced_real_bases_with_an_inner_product(rng, backend):
    bases, gram = rng.normal(size=(3, 66, N)), np.eye(N) + np.ones((N, N))
    bases[1, 60], bases[2, 3, 3] = 0.1 * bases[1, 2] + 0.3 * bases[1, 65], np.nan
    ours = jax.jit(jax.vmap(functools.partial(prepare, gram=gram)))(bases)
    assert not profile(ours)[1:].any()
    first = jax.tree.map(lambda x: x[0], ours)
    for x, y in zip(first._plain(), prepare(bases[0], gram=gram)._plain(), strict=True):
        np.testing.assert_allclose(x, y, atol=1e-14)


@pytest.mark.gpu
def test_devices_prepare_a_large_basis_alike(rng):
    bases, gram = np.stack([skewed(rng, N), rng.normal(size=(N, N))]), np.eye(N) + np.ones((N, N))
    assert_backends_identical(jax.vmap(lambda x: (prepare(x), prepare(x, gram=gram))), bases)


@pytest.mark.plain
def test_the_success_probability_is_a_product_of_error_functions():
    lengths, sigmas = [1.0, 3.0, 40.0], np.geomspace(1e-3, 1e4, 200)
    for last in None, 2:
        own = lengths[-(last or 3) :]
        expected = [math.prod(math.erf(x / sigma / 8**0.5) for x in own) for sigma in sigmas]
        found = success_probability(prepare(np.diag(lengths)), sigmas, last)
        np.testing.assert_allclose(found, expected, rtol=1e-14)
    odd = success_probability(prepare([[1]]), jax.numpy.array([0, -1, np.nan, np.inf]))
    np.testing.assert_array_equal(odd, [1, np.nan, np.nan, 0])
    with pytest.raises(ValueError, match="at least 0"):
        success_probability(prepare([[1]]), -1)


def test_the_success_probability_is_how_often_babai_succeeds(rng):
    prepared = prepare([[5, 1, 0], [3, 4, 1], [-2, 2, 3]])
    found = lattice.babai(prepared, rng.normal(size=(20000, 3)) * 1.2).coefficients
    assert abs(float((~found.any(axis=1)).mean()) - success_probability(prepared, 1.2)) < 0.015
