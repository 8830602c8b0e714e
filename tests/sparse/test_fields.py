"""What Gaussian fields need: draws, entries of the inverse, and their derivatives."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp

from jaxalg import sparse
from tests import compiler
from tests.sparse.matrices import dense, mixed, random, values_for
from tests.tiers import on

BACKENDS = "portable", "gpu"
pytestmark = [
    pytest.mark.xdist_group("sparse_fields"),
    pytest.mark.exhaustive,
    pytest.mark.usefixtures("simple_fronts"),
]


def ours(analysis, values, shift, z):
    factor = sparse.ldl(analysis, values, regularization=shift)
    return factor.sample(z), factor.inverse_diagonal(), factor.selected_inverse()


def plain(analysis, values, shift, z):
    a, perm = mixed()[0], analysis.perm
    half = jnp.zeros(a.shape, values.dtype).at[a.row, a.col].add(values)
    matrix = half + half.conj().T + jnp.diag((shift - half.diagonal().real).astype(values.dtype))
    root, inverse = jnp.linalg.cholesky(matrix[perm][:, perm]), jnp.linalg.inv(matrix)
    draws = jnp.linalg.solve(root.conj().T, z)[jnp.argsort(perm)]
    return draws, inverse.diagonal().real, inverse[a.row, a.col]


def point(rng, dtype):
    a, analysis = mixed()
    return values_for(rng, a, dtype), rng.random(analysis.n), random(rng, (analysis.n, 2), dtype)


def assert_close(actual, expected):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-12), actual, expected)


def both_modes(f, analysis, at, tangents, cotangents):
    def own(*args):
        return f(analysis, *args)

    return jax.jvp(own, at, tangents), jax.vjp(own, *at)[1](cotangents)


def derivatives_job(rng, dtype):
    at = point(rng, dtype)
    tangents, cotangents = ([random(rng, x.shape, x.dtype) for x in at] for _ in range(2))
    return mixed()[1], at, tuple(tangents), tuple(cotangents[::-1])


@pytest.mark.parametrize("dtype", [on("gpu", float), complex])
def test_results_and_derivatives_are_those_of_dense_jax(dtype, rng, backend):
    job, run = derivatives_job(rng, dtype), jax.jit(both_modes, static_argnums=0)
    assert_close(run(ours, *job), run(plain, *job))


@pytest.mark.compiler
def test_complex_dual_numbers_lower(rng):
    def slope(analysis, at, tangents, _):
        return jax.jvp(functools.partial(ours, analysis), at, tangents)[1]

    kernels = compiler.lowered_kernels(slope, *derivatives_job(rng, complex))
    assert {"eliminate", "invert", "sum_columns"} <= kernels


class TestOnACpu:
    BACKENDS = ("portable",)

    def test_draws_have_the_inverse_as_their_covariance(self, rng, backend):
        a, analysis = mixed()
        values = values_for(rng, a, float)
        root = np.asarray(sparse.cholesky(analysis, values).sample(np.eye(analysis.n)))
        assert_close(root @ root.T @ dense(a, values), np.eye(analysis.n))

    def test_a_mixed_derivative_of_a_draw_is_right_and_a_second_refused(self, rng, backend):
        a, analysis = mixed()
        values, z = values_for(rng, a, float), rng.normal(size=analysis.n)

        def total(t, s):
            return sparse.cholesky(analysis, t * values).sample(s * z).sum()

        mixed_derivative = jax.jit(jax.grad(jax.grad(total, 1)))(1.0, 1.0)
        assert mixed_derivative == pytest.approx(-total(1.0, 1.0) / 2)
        with pytest.raises(NotImplementedError, match="no second derivative"):
            jax.eval_shape(jax.hessian(total), 1.0, 1.0)

    @pytest.mark.skipif(jax.device_count() < 2, reason="needs two devices")
    def test_derivatives_of_a_batch_on_a_mesh(self, rng, backend):
        a, analysis = mixed()
        values, z = values_for(rng, a, float), rng.normal(size=analysis.n)

        def results(t):
            factor = sparse.cholesky(analysis, t * values)
            return jnp.stack([factor.sample(z).sum(), factor.inverse_diagonal().sum()])

        mesh = jax.make_mesh((2,), ("x",), (jax.sharding.AxisType.Auto,))
        on_mesh = jax.shard_map(mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P("x"))
        t = np.arange(1.0, 5.0)[:, None]
        slopes = jax.jit(on_mesh(jax.vmap(jax.jacrev(results))))(t[:, 0])
        powers = np.array([[-0.5, -1]])
        assert_close(slopes, np.asarray(results(1.0)) * powers * t ** (powers - 1))

    def test_without_a_definite_matrix_there_is_no_draw(self, backend):
        analysis = sparse.analyze(sp.eye_array(2))
        assert np.isnan(sparse.ldl(analysis, [1.0, -1.0]).sample([1, 1])).all()
        failed = sparse.cholesky(analysis, [1.0, -1.0])
        results = failed.sample([1, 1]), failed.inverse_diagonal(), failed.selected_inverse()
        assert np.isnan(results).all()

    def test_a_full_view_has_the_inverse_in_both_halves(self, backend):
        matrix = np.array([[4, 1j, 0, 1], [-1j, 5, 2 + 1j, 0], [0, 2 - 1j, 6, 0], [1, 0, 0, 7]])
        a = sp.coo_array(matrix)
        selected = sparse.cholesky(sparse.analyze(a, [2, 0, 3, 1]), a).selected_inverse()
        assert_close(selected, np.linalg.inv(matrix)[a.coords])

    def test_no_entries(self, backend):
        def total(n, shift):
            results = ours(sparse.analyze(sp.csr_array((n, n))), [], shift, np.ones(n))
            return sum(x.sum() for x in results)

        assert total(1, np.full(1, 4.0)) == 0.75
        assert jax.grad(total, 1)(0, np.zeros(0)).shape == (0,)

    def test_scotland(self, reference, backend):
        expected = reference("sparse/pivoting/expected.json")["field"]
        i, j = np.array(reference("sparse/pivoting/scotland_islands.json")["edges"]) - 1
        own, degrees = np.arange(56), np.bincount(np.r_[i, j], minlength=56)
        pattern = np.ones(len(i) + 56), (np.r_[j, own], np.r_[i, own])
        analysis, at = sparse.analyze(pattern, own), np.array([1.0, 0.1])

        def factor(p):
            return sparse.cholesky(
                analysis, jnp.r_[jnp.full(len(i), -p[0]), degrees * 1.0 * p[0] + p[1]]
            )

        found = {
            "logdet": factor(at).logdet(),
            "variances": factor(at).inverse_diagonal(),
            "edge_covariances": factor(at).selected_inverse()[: len(i)],
            "gradient": jax.grad(lambda p: factor(p).logdet())(at),
            "hessian": jax.hessian(lambda p: factor(p).logdet())(at),
            "variance_sum_gradient": jax.grad(lambda p: factor(p).inverse_diagonal().sum())(at),
            "draw_natural_order": factor(at).sample(np.cos(own)),
        }
        for name, x in found.items():
            np.testing.assert_allclose(x, expected[name], rtol=1e-9, err_msg=name)

        # The pseudo-inverse of the mainland's Laplacian, from the inverse with one region pinned.
        mainland = degrees > 0
        pinned = sparse.cholesky(
            analysis, np.r_[-np.ones(len(i)), degrees + ~mainland + (own == 0)]
        )
        means = np.asarray(pinned.solve(mainland))[mainland] / mainland.sum()
        variances = pinned.inverse_diagonal()[mainland] - 2 * means + means.mean()
        assert np.exp(np.log(variances).mean()) == pytest.approx(expected["bym2_scale"], rel=1e-9)
