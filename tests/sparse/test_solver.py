import pickle
import re
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from jaxalg import sparse
from tests import compiler
from tests.sparse.matrices import backward_error, chained, dense, mixed, random, values_for
from tests.tiers import not_serial, on, smoke

BACKENDS = "portable", "serial", "gpu"
pytestmark = [
    pytest.mark.xdist_group("sparse"),  # these tests share their compilations
    pytest.mark.exhaustive,
]


def derivatives(analysis, values, b):
    def total(values):
        factor = sparse.cholesky(analysis, values)
        return factor.logdet() + factor.solve(b).real.sum()

    return jax.grad(total)(values)


@pytest.mark.parametrize(
    "dtype",
    [on("portable gpu", np.float32), smoke(np.float64), on("portable serial", np.complex128)],
)
def test_cholesky(dtype, rng, backend):
    a, analysis = mixed()
    values, b = values_for(rng, a, dtype), random(rng, analysis.n, dtype)
    factor, matrix, eps = sparse.cholesky(analysis, values), dense(a, values), np.finfo(dtype).eps
    x, logdet = factor.solve(b), factor.logdet()
    assert (factor.ok, factor.failed_column, *factor.inertia) == (True, -1, analysis.n, 0)
    assert (x.dtype, logdet.dtype) == (dtype, eps.dtype)
    assert backward_error(matrix, x, b) < 4 * eps
    assert logdet == pytest.approx(np.linalg.slogdet(matrix.astype(complex))[1], rel=8 * float(eps))
    np.testing.assert_array_equal(sparse.cholesky(analysis, values).solve(b), x)


@pytest.mark.parametrize("dtype", [np.float32, on("gpu", np.complex128)])
def test_long_chains_and_many_children(dtype, rng, backend):
    a, analysis = chained()
    values, b = values_for(rng, a, dtype), random(rng, analysis.n, dtype)
    factor, matrix, eps = sparse.cholesky(analysis, values), dense(a, values), np.finfo(dtype).eps
    assert backward_error(matrix, factor.solve(b), b) < 8 * eps
    inverse = np.linalg.inv(matrix.astype(complex))[a.row, a.col]
    np.testing.assert_allclose(factor.selected_inverse(), inverse, rtol=64 * eps, atol=eps / 100)


@pytest.mark.backends("portable")
def test_batches_of_values_and_right_sides(rng, backend):
    a, analysis = mixed()
    values = np.stack([values_for(rng, a, float) for _ in range(3)])
    values[1, (a.row == 5) & (a.col == 5)] = -1
    b = rng.normal(size=(analysis.n, 2))
    factors = jax.vmap(sparse.cholesky, (None, 0))(analysis, values)
    x = jax.vmap(sparse.Factor.solve, (0, None))(factors, b)
    assert factors.ok.tolist() == [True, False, True]
    assert factors.failed_column.tolist() == [-1, 5, -1]
    assert np.isnan(x[1]).all()
    assert all(backward_error(dense(a, values[k]), x[k], b) < 1e-15 for k in (0, 2))
    assert repr(factors) == "Factor(n=178, float64, 2 of 3 ok)"
    with pytest.raises(ValueError, match=r"batch of factors.*vmap"):
        factors.logdet()


@pytest.mark.backends("portable")
def test_gradients_are_those_of_dense_jax(rng, backend):
    (a, analysis), dtype = mixed(), complex
    values, b = values_for(rng, a, dtype), random(rng, analysis.n, dtype)

    def total(values):
        half = jnp.zeros(a.shape, dtype).at[a.row, a.col].add(values)
        matrix = half + half.conj().T - jnp.diag(half.diagonal().real.astype(dtype))
        return jnp.linalg.slogdet(matrix)[1] + jnp.linalg.solve(matrix, b).real.sum()

    expected = jax.jit(jax.grad(total))(values)
    np.testing.assert_allclose(jax.jit(derivatives)(analysis, values, b), expected, atol=1e-14)


class TestOnACpu:
    BACKENDS = ("portable",)

    def test_quasi_definite(self, rng, backend):
        a, analysis = mixed()
        signs = rng.choice([-1, 1], analysis.n)
        values, b = values_for(rng, a, float, signs), rng.normal(size=analysis.n)
        factor, matrix = sparse.ldl(analysis, values), dense(a, values)
        assert factor.inertia.tolist() == [(signs > 0).sum(), (signs < 0).sum()]
        assert backward_error(matrix, factor.solve(b), b) < 1e-15
        assert factor.logdet() == pytest.approx(np.linalg.slogdet(matrix)[1], rel=1e-14)
        shifted = sparse.ldl(analysis, values, regularization=0.5)
        assert backward_error(matrix + np.diag(signs / 2), shifted.solve(b), b) < 1e-15

    def test_refinement_undoes_regularization(self, rng, backend):
        a, analysis = mixed()
        values, b = values_for(rng, a, float), rng.normal(size=analysis.n)
        factors = [sparse.ldl(analysis, values, regularization=1e-5, refine=k) for k in (0, 3)]
        before, after = (backward_error(dense(a, values), f.solve(b), b) for f in factors)
        assert before > 1e-9
        assert after < 1e-15

    @pytest.mark.plain
    @pytest.mark.parametrize("bad", [0.0, -1.0, np.nan, np.inf])
    def test_a_failed_pivot_is_named(self, bad, rng, backend):
        a, analysis = mixed()
        for column in rng.choice(analysis.n, 10, replace=False).tolist():
            values = values_for(rng, a, float)
            values[(a.row == column) & (a.col == column)] = bad
            factor = sparse.cholesky(analysis, jnp.asarray(values))
            assert (factor.ok, factor.failed_column) == (False, column)
        assert repr(factor).endswith(f"failed at column {column})")
        assert np.isnan([factor.logdet(), *factor.solve(np.ones(analysis.n))]).all()

    def test_right_sides_of_other_types(self, rng, backend):
        a, analysis = mixed()
        values = values_for(rng, a, float)
        factor = sparse.cholesky(analysis, values)
        for b in (random(rng, (analysis.n, 2), complex), np.arange(analysis.n)):
            assert backward_error(dense(a, values), factor.solve(b), b) < 1e-15
        assert factor.solve(np.ones((analysis.n, 0))).shape == (analysis.n, 0)

    @pytest.mark.usefixtures("simple_fronts")
    def test_both_modes_with_regularization(self, rng, backend):
        a, analysis = mixed()
        signs = rng.choice([-1.0, 1.0], analysis.n)
        point = values_for(rng, a, float, signs), 1e-4 * signs, rng.normal(size=(analysis.n, 2))

        def ours(values, shift, b):
            factor = sparse.ldl(analysis, values, regularization=shift, refine=4)
            return factor.solve(b), factor.logdet()

        def plain(values, shift, b):
            half = jnp.zeros(a.shape).at[a.row, a.col].add(values)
            matrix = half + jnp.tril(half, -1).T
            shifted = matrix + jnp.diag(shift)
            x = jnp.linalg.solve(matrix, b)
            return x, jnp.linalg.slogdet(shifted)[1]

        def both_modes(f):
            results, forward = jax.jvp(f, point, tangents)
            return forward, jax.vjp(f, *point)[1](results)

        tangents = tuple(rng.normal(size=x.shape) for x in point)
        actual, expected = (jax.jit(both_modes, static_argnums=0)(f) for f in (ours, plain))
        jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-10), actual, expected)

    def test_second_derivatives(self, rng, backend):
        a, analysis = mixed()
        values, b = values_for(rng, a, float), rng.normal(size=analysis.n)

        def scaled(t):
            return sparse.cholesky(analysis, t * values)

        curvature = jax.jit(jax.hessian(lambda t: scaled(t).solve(b)))(2.0)
        np.testing.assert_allclose(curvature, np.linalg.solve(dense(a, values), b) / 4, atol=1e-14)

    @pytest.mark.usefixtures("simple_fronts")
    def test_no_derivative_is_silently_zero_under_scan(self, rng, backend):
        a, analysis = mixed()
        values = values_for(rng, a, float)

        def total(t):
            scales = t * jnp.ones(2)
            return jax.lax.map(
                lambda s: sparse.cholesky(analysis, s * values).logdet(), scales
            ).sum()

        assert jax.grad(total)(2.0) == pytest.approx(analysis.n)
        assert jax.grad(jax.grad(total))(2.0) == pytest.approx(-analysis.n / 2)
        assert jax.grad(lambda t: jax.value_and_grad(total)(t)[0])(2.0) == pytest.approx(analysis.n)
        with pytest.raises(NotImplementedError, match="no third derivative"):
            jax.eval_shape(jax.grad(jax.grad(jax.grad(total))), 2.0)

    @pytest.mark.parametrize("n", [0, 1])
    def test_no_entries(self, n, backend):
        analysis = sparse.analyze(sp.csr_array((n, n)))
        assert sparse.cholesky(analysis, []).failed_column == n - 1
        factor = sparse.ldl(analysis, [], regularization=2)
        assert (factor.ok, factor.solve([1.0] * n).tolist()) == (True, [-0.5] * n)
        assert factor.logdet() == pytest.approx(n * np.log(2))
        assert derivatives(analysis, jnp.zeros(0), np.ones(n)).shape == (0,)


class TestReferences:
    BACKENDS = ("portable",)

    def test_faults_of_other_solvers(self, reference, backend):
        cases = {case["name"]: case for case in reference("sparse/cases.json") if "data" in case}
        views = {"L": "lower", "U": "upper", "F": "full"}

        def factor(case):
            rows = case["data"], case["indices"], case["indptr"]
            analysis = sparse.analyze(rows, range(case["n"]), views[case["view"]])
            return sparse.ldl(analysis, case["data"])

        with pytest.raises(ValueError, match="other triangle"):
            factor(cases.pop("upper_as_L"))
        assert len(cases) == 9
        for case in cases.values():
            own = factor(case)
            np.testing.assert_allclose(own.solve(case["b"]), case["x"], rtol=1e-15)
            assert own.inertia.tolist() == case["inertia"]
            assert np.exp(own.logdet()) == pytest.approx(abs(case["det"]))

    @pytest.mark.parametrize(
        "name",
        [
            "LFAT5", "494_bus", "bcsstk01", "bcsstk13", "gr_30_30", "mesh1e1",
            "kkt_case14_ieee", "kkt_case1354_pegase",
        ],
    )  # fmt: skip
    def test_cholmod(self, name, reference, backend):
        expected = reference("sparse/expected.json")[name]
        a = sp.csr_array(scipy.io.mmread(reference("sparse") / f"{name}.mtx.gz", spmatrix=False))
        for own in (expected[key] for key in ("natural", "amd") if key in expected):
            analysis = sparse.analyze(a, own.get("perm", range(a.shape[0])))
            assert analysis.parent.tolist() == own["parent"]
            assert analysis.column_counts.tolist() == own["colcount"]
            assert analysis.factor_nnz == own["nnz_L"]
        factor, b = sparse.cholesky(analysis, a.data), np.ones(analysis.n)
        assert factor.logdet() == pytest.approx(expected["logdet"], rel=1e-13)
        assert backward_error(a, factor.solve(b), b) < 1e-15

    def test_power_flow(self, reference, backend):
        a = runpy.run_path(reference("sparse") / "kkt.py")["lower_triangle"]()
        analysis = sparse.analyze(a)
        factor, b = sparse.cholesky(analysis, a.data), np.ones(analysis.n)
        x = factor.solve(b)
        assert analysis.factor_nnz < 15_500_000
        assert factor.logdet() == pytest.approx(1296529.9270466203, rel=1e-14)
        assert x.sum() == pytest.approx(94216.458658086, rel=1e-13)
        assert backward_error(a + sp.tril(a, -1).T, x, b) < 1e-15


@pytest.mark.plain
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"analysis": None}, TypeError, "sparse.analyze"),
        ({"values": np.ones(3)}, ValueError, r"values must have shape \(\d+,\)"),
        ({"values": sp.eye_array(2)}, ValueError, r"of shape \(178, 178\)"),
        ({"values": sp.eye_array(178, k=1)}, ValueError, r"\(0, 1\), which is not in the lower"),
        ({"b": sp.eye_array(178)}, TypeError, "dense"),
        ({"values": ["1"]}, TypeError, "values must hold"),
        ({"values": [[1], []]}, TypeError, "equal length"),
        ({"values": [np.nan]}, ValueError, "finite"),
        ({"b": np.ones((2, 178))}, ValueError, r"\(178,\) or \(178, k\)"),
        ({"regularization": -1e-8}, ValueError, "at least 0"),
        ({"regularization": 1j}, TypeError, "real"),
        ({"regularization": np.ones(3)}, ValueError, "shape"),
        ({"refine": -1}, ValueError, "refine"),
    ],
)
def test_bad_arguments(change, error, message):
    a, analysis = mixed()
    arguments = {"analysis": analysis, "values": a.data, **change}
    b = arguments.pop("b", None)
    with pytest.raises(error, match=message):
        sparse.ldl(**arguments).solve(b)


@pytest.mark.plain
def test_precision_is_never_lost_silently():
    a, analysis = mixed()
    with pytest.raises(TypeError, match="float32, float64"):
        sparse.cholesky(analysis, jnp.asarray(a.data, jnp.bfloat16))
    with jax.enable_x64(False), pytest.raises(ValueError, match="jax_enable_x64"):
        sparse.cholesky(analysis, a.data)


def test_no_loop_on_a_cpu_copies_the_panels(rng):
    a, analysis = mixed()
    arguments = analysis, values_for(rng, a, float), np.ones(analysis.n)
    with jax.default_device(jax.devices("cpu")[0]):
        program = jax.jit(derivatives).lower(*jax.device_get(arguments)).compile().as_text()
    loops, _ = program.split("\nENTRY")
    panels = rf"f64\[{analysis._schedule.storage}\]\S* "
    assert re.search(panels + r"fusion\(", loops)
    assert not re.search(panels + r"copy\(", loops)


@pytest.mark.compiler
@pytest.mark.any_gpu
def test_wide_numbers_fit_in_shared_memory(rng):
    a, analysis = mixed()
    values, b = values_for(rng, a, complex), random(rng, analysis.n, complex)
    assert len(compiler.lowered_kernels(derivatives, analysis, values, b)) == 4


@not_serial
def test_a_released_schedule_of_several_levels_goes_on(backend):
    """The pickle has a 9 by 9 grid, its analysis, the factors of it and its double, and no rows."""
    stored = Path(__file__).parents[1] / "releases/d60a4e1_grid.pickle"
    arrays, analysis, factors, empty = pickle.loads(stored.read_bytes())
    a, b = sp.csr_array(arrays).tocoo(), np.arange(81.0)
    inverse = np.linalg.inv(dense(a, a.data))
    solutions = jax.vmap(sparse.Factor.solve, (0, None))(factors, b)
    np.testing.assert_allclose(solutions, [inverse @ b, inverse @ b / 2], rtol=1e-13)
    variances = sparse.cholesky(analysis, a.data).inverse_diagonal()
    np.testing.assert_allclose(variances, inverse.diagonal(), rtol=1e-13)
    assert sparse.cholesky(empty, np.zeros(0)).logdet() == 0
