"""`prepare` and `lll` under `jit` and `vmap`."""

import flint
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxalg.combinatorics import SparseVectors
from jaxalg.lattice import (
    babai,
    babai_projected,
    beam,
    closest,
    lll,
    prepare,
    profile,
    project,
    qary_basis,
    search,
)
from jaxalg.testing import assert_backends_identical
from tests import oracles
from tests.tiers import not_on_gpu, plain

BACKENDS = "portable", "gpu"

pytestmark = pytest.mark.exhaustive


def covariances(rng, count, n):
    """As in satellite positioning, three directions are far less certain than the others."""
    geometry = rng.normal(size=(count, n, 3))
    return 9 * geometry @ geometry.mT + 1e-4 * (1 + np.eye(n))


def assert_reduces(basis, reduction, **options):
    reduced, transform = jax.device_get(reduction)
    exact = transform.astype(object) @ oracles.rational(basis)
    assert abs(flint.fmpz_mat(transform.tolist()).det()) == 1
    assert reduced.dtype == basis.dtype and reduced.tolist() == exact.astype(basis.dtype).tolist()
    assert oracles.is_lll_reduced(exact, **options)


@pytest.mark.parametrize(("n", "q"), [plain(10, 3329), (10, 2**50 + 55), (32, 2**40 + 15)])
def test_lll_on_integers(n, q, rng, backend):
    basis = qary_basis(rng.integers(0, q, (n // 2, n // 2)), q)
    assert_reduces(basis, jax.jit(lll)(basis))


@pytest.mark.parametrize("delta", [0.75, 0.9999])
@not_on_gpu
def test_lll_on_reals(delta, rng, backend):
    bases = np.tril(rng.integers(1, 50, (6, 7, 7))) @ rng.normal(size=(6, 7, 9))
    reductions = jax.vmap(lambda b: lll(b, delta=delta))(bases)
    for basis, *reduction in zip(bases, *reductions, strict=True):
        assert_reduces(basis, reduction, delta=delta)


@pytest.mark.parametrize("form", ["gram", "covariance"])
def test_lll_on_an_inner_product(form, rng, backend):
    matrices = covariances(rng, 4, 8)
    reductions = jax.vmap(lambda x: lll(**{form: x}))(matrices)
    for matrix, *reduction in zip(matrices, *reductions, strict=True):
        gram = oracles.rational((matrix + matrix.T) / 2)
        if form == "covariance":
            _, _, stars, _ = oracles.gram_schmidt(np.eye(8, dtype=int), gram)
            gram = sum(np.outer(x, x) / (x @ gram @ x) for x in stars)
        assert_reduces(np.eye(8, dtype=int), reduction, gram=gram)


@pytest.mark.parametrize("form", [None, "gram", "covariance"])
@not_on_gpu
def test_prepare_agrees_with_the_host(form, rng, backend):
    """Without a metric, both have the full precision of a float64."""
    basis = np.tril(rng.integers(1, 50, (9, 9))) @ rng.normal(size=(9, 11))
    metric = {form: covariances(rng, 1, 11)[0] + np.eye(11)} if form else {}
    traced, host = jax.jit(prepare)(basis, **metric)._plain(), prepare(basis, **metric)._plain()
    for x, y in zip(*map(jax.tree.leaves, (traced, host)), strict=True):
        assert (np.abs(x - y) <= (1e-9 if form else 2**-50) * np.abs(y).max(axis=0)).all()


def test_babai_breaks_ties_as_on_the_host(rng, backend):
    """A reflection keeps the ties, and leaves Gram-Schmidt something to round."""
    bases = np.tril(rng.integers(-3, 4, (3, 4, 4)), -1) + np.diag([6, 14, 2, 10])
    mirror = 15 * np.eye(4, dtype=int) - 2 * np.outer([1, 2, 3, 1], [1, 2, 3, 1])
    bases, targets = bases @ mirror, rng.integers(-(10**9), 10**9, (3, 50, 4)) @ mirror
    nearest = jax.vmap(lambda b, t: babai(prepare(b), t))(bases, targets)
    for basis, own, found in zip(bases, targets, nearest.coefficients, strict=True):
        assert found.tolist() == oracles.nearest_plane(basis, own)[0]


def test_a_bad_basis_fails_alone(backend):
    good, target = [[3, 1], [-1, 4]], jnp.array([10.0, 13])
    bad = [[1, 2], [2, 4]], [[0, 0], [1, 1]], [[np.nan, 1], [0, 1]], [[2.0**52, 0], [0, 1]]

    @jax.jit
    @jax.vmap
    def every_form(basis):
        p, space = prepare(basis), SparseVectors(1, 1, [1])
        results = [
            babai(p, target),
            babai_projected(p, target),
            search(p, target, [[1, 0]], space, 9),
        ]
        results += [closest(p, target), beam(p, target, 1)]
        return lll(basis), project(p, target), results[3].vector, [x.ok for x in results]

    reduction, coordinates, vector, oks = every_form(np.array([good, *bad]))
    assert vector.tolist() == [[[10, 12]]] + [[[0, 0]]] * 4
    for ok in *oks, *(x.any(axis=(1, 2)) for x in reduction), jnp.isfinite(coordinates).any(axis=1):
        assert ok.tolist() == [True] + [False] * 4


@pytest.mark.parametrize("form", ["gram", "covariance"])
def test_a_bad_inner_product_fails_alone(form, backend):
    bad = [[1, 2], [2, 1]], [[1, 1], [1, 1]], [[2, 1], [0, 2]], [[np.inf, 0], [0, 1]], -np.eye(2)
    lengths = jax.vmap(lambda x: profile(**{form: x}))(np.array([np.eye(2), *bad]))
    assert lengths.tolist() == [[1, 1]] + [[0, 0]] * 5


def test_derivatives_in_the_basis_and_covariance_equal_differences(rng):
    basis, target = np.array([[3.0, 1, 0], [-1, 4, 2]]), np.array([10.4, 13.1, 5.3])
    turn, covariance = rng.normal(size=(2, 3)), covariances(rng, 1, 3)[0] + np.eye(3)

    def f(t):
        metric = {"covariance": covariance + t * turn.T @ turn}
        p = prepare(lll(basis + t * turn, **metric).basis, **metric)
        found, last = closest(p, target + t, 2), babai(p, target, last=1)
        projected = babai_projected(p, project(p, target))
        results = (
            found.vector,
            found.squared_norm,
            last.residual,
            last.squared_norm,
            *projected[1:3],
        )
        return jnp.concatenate([x.ravel() for x in results])

    both = jax.jit(lambda t: jax.jvp(f, (t,), (1.0,)))
    np.testing.assert_allclose(both(0.0)[1], (both(1e-4)[0] - both(-1e-4)[0]) / 2e-4, atol=1e-6)


@pytest.mark.plain
@pytest.mark.parametrize("f", [prepare, lll])
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"basis": np.ones((3, 2))}, ValueError, "n <= d <= "),
        ({"gram": np.eye(1025)}, ValueError, "host step"),
        ({"covariance": np.ones((2, 3))}, ValueError, "covariance must be square"),
        ({"basis": np.eye(2), "gram": np.eye(3)}, ValueError, "gram must be square, of size 2"),
        ({"gram": np.eye(2), "covariance": np.eye(2)}, TypeError, "not both"),
        ({"basis": np.eye(2) * 1j}, TypeError, "from_complex"),
        ({"covariance": np.ones((2, 3, 3))}, ValueError, "vmap"),
    ],
)
def test_errors(f, arguments, error, message):
    with pytest.raises(error, match=message):
        jax.jit(f)(**arguments)


@pytest.mark.gpu
@pytest.mark.parametrize(("count", "n"), [(300, 16), (20, 64)])
def test_many_bases_agree_with_the_cpu(count, n, rng):
    def every_form(covariance, basis, target):
        reduction = lll(covariance=covariance)
        p, plain = prepare(reduction.basis, covariance=covariance), prepare(basis)
        if n > 16:  # decoding has its own tests of large bases
            return reduction, p, plain
        found = closest(p, target, 2, max_nodes=3000), babai(plain, target)
        return reduction, p, plain, lll(basis), found

    bases = rng.normal(size=(count, n - 1, n)) * 10.0 ** rng.integers(-2, 2, (count, n - 1, n))
    bases[:, 0, 0], bases[0, 1] = 10.0 ** rng.integers(-320, 0, count), 0
    targets = rng.normal(size=(count, n)) * 1e5
    assert_backends_identical(jax.vmap(every_form), covariances(rng, count, n), bases, targets)
