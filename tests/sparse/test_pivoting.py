"""Indefinite and general matrices: right, or flagged."""

import functools
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from jax.experimental import sparse as formats

from jaxalg import sparse
from tests import compiler, tiers
from tests.sparse.matrices import componentwise_error, dense, hollow, mixed, random, unsymmetric
from tests.tiers import on

BACKENDS = "portable", "serial", "gpu"
pytestmark = [
    pytest.mark.xdist_group("pivoting"),
    pytest.mark.exhaustive,
]


def assert_solves(factor, matrix, b, error=1e-14):
    sign, logdet = np.linalg.slogdet(matrix)
    assert factor.ok
    assert componentwise_error(matrix, factor.solve(b), b) < error
    np.testing.assert_allclose(factor.slogdet(), (sign, logdet), rtol=0, atol=1e5 * error)


@pytest.mark.parametrize("dtype", [on("portable gpu", float), on("serial gpu", complex)])
def test_ldl_of_a_matrix_with_no_diagonal(dtype, rng, backend):
    a, analysis = hollow(dtype)
    factor, matrix = sparse.ldl(analysis, a.data), dense(a, a.data)
    assert_solves(factor, matrix, random(rng, analysis.n, dtype))
    assert int(factor.inertia[0]) == (np.linalg.eigvalsh(matrix) > 0).sum()
    assert np.count_nonzero(factor.pivoting.rotations.planes) > 10


@pytest.mark.parametrize(
    "dtype",
    [pytest.param(float, marks=[pytest.mark.plain, tiers.not_on_gpu]), on("portable gpu", complex)],
)
def test_lu_with_other_values_than_were_analysed(dtype, rng, backend):
    a, analysis = unsymmetric()
    values, b = random(rng, a.nnz, dtype), random(rng, analysis.n, dtype)
    factor, matrix = sparse.lu(analysis, values), sp.coo_array((values, a.coords)).toarray()
    assert_solves(factor, matrix, b)
    assert componentwise_error(matrix.T, factor.solve(b, transpose=True), b) < 1e-14
    assert np.count_nonzero(factor.pivoting.rotations.planes) > 10
    assert repr(factor) == f"Factor(n=178, {values.dtype}, LU)"


def negative_eigenvalues(matrix):
    """By Descartes's rule of signs, which is exact where all roots are real."""
    exact = [[int(Fraction(x) * 2**300) for x in row] for row in matrix]
    coefficients = pytest.importorskip("flint").fmpz_mat(exact).charpoly().coeffs()
    assert coefficients[0]
    signs = [(x > 0) ^ (k % 2 == 1) for k, x in enumerate(coefficients) if x]
    return np.count_nonzero(np.diff(signs))


def saddle_values(rng, pattern, variables, spread):
    values = rng.normal(size=pattern.nnz) * 10 ** rng.uniform(-spread, spread, pattern.nnz)
    curvatures = 10 ** rng.uniform(-8, 8, pattern.nnz) * rng.choice([1, 1, 1, -1], pattern.nnz)
    diagonal = np.where(pattern.row < variables, curvatures, -rng.choice([0, 1e-8, 1e-12]))
    scales = 10 ** rng.uniform(-2 * spread, 2 * spread, pattern.shape[0])
    values = np.where(pattern.row == pattern.col, diagonal, values)
    return values * scales[pattern.row] * scales[pattern.col]


class TestOnACpu:
    BACKENDS = ("portable",)

    @pytest.mark.parametrize("told", ["values", "other values", "pattern"])
    def test_ok_never_stands_beside_a_wrong_inertia(self, told, rng, backend):
        hessian = sp.tril(sp.random_array((24, 24), density=0.05, rng=rng)) + sp.eye_array(24)
        jacobian = sp.random_array((14, 24), density=0.1, rng=rng) + sp.eye_array(14, 24, k=3)
        pattern = sp.block_array([[hessian, None], [jacobian, sp.eye_array(14)]], format="coo")
        draw, trusted = functools.partial(saddle_values, rng, pattern, 24), 0
        first = np.ones(pattern.nnz) if told == "pattern" else draw(3)
        analysis = sparse.analyze((first, pattern.coords))
        for spread in [0, 1, 3, 4] * 15:
            values = draw(spread)
            if told == "values":
                analysis = sparse.analyze((values, pattern.coords))
            factor = sparse.ldl(analysis, values)
            if factor.ok:
                trusted += 1
                assert int(factor.inertia[1]) == negative_eigenvalues(dense(pattern, values))
        assert trusted >= (55 if told == "values" else 15)

    @pytest.mark.parametrize("view", [None, "general"])
    def test_a_singular_matrix_is_flagged(self, view, rng, backend):
        edges = sp.random_array((30, 30), density=0.3, rng=rng)
        laplacian = sp.csgraph.laplacian((edges + edges.T).tocsr()).tocsr()
        analysis = sparse.analyze(laplacian, view=view)
        factor = (sparse.lu if view else sparse.ldl)(analysis, laplacian.data)
        assert (factor.ok, factor.rcond()) == (False, 0)
        assert 0 <= factor.failed_column < 30
        assert factor.backward_error(factor.solve(np.ones(30)), np.ones(30)) == np.inf

    def test_refinement_that_diverges_gives_nan(self, backend):
        matrix, b = np.array([[1, 1, 0], [1, 1 - 2.9e-8, 0], [0, 0, -1]]), np.array([1.0, 2, 3])
        analysis = sparse.analyze(a := sp.coo_array(np.tril(matrix)))
        factor = sparse.ldl(analysis, a.data, regularization=1e-8, refine=10)
        assert np.isnan(factor.solve(b)).all()

    def test_refinement_that_falls_short_gives_nan_in_that_column_alone(self, backend):
        analysis, b = sparse.analyze(sp.eye_array(2)), np.array([[1.0, 1], [1, 0]])
        factor = sparse.ldl(analysis, [1.0, -1e-12], regularization=1e-8, refine=10)
        np.testing.assert_allclose(x := factor.solve(b), [[np.nan, 1], [np.nan, 0]], rtol=1e-15)
        assert factor.backward_error(np.array(x), b)[0] == np.inf

    def test_batches_in_single_precision_with_64_bits_off(self, rng, backend):
        a, analysis = unsymmetric()
        values = np.stack([a.data, 0 * a.data, a.data * rng.uniform(1, 2, a.nnz)], dtype=np.float32)
        b = random(rng, (analysis.n, 5), np.float32)
        with jax.enable_x64(False):
            factors = jax.vmap(sparse.lu, (None, 0))(analysis, values)
            x = jax.vmap(sparse.Factor.solve, (0, None))(factors, b)
        assert factors.ok.tolist() == [True, False, True]
        for k in 0, 2:
            assert componentwise_error(sp.coo_array((values[k], a.coords)), x[k], b) < 1e-5

    @pytest.mark.usefixtures("simple_fronts")
    def test_derivatives_of_a_complex_lu_are_those_of_dense_jax(self, rng, backend):
        (a, analysis), dtype = unsymmetric(), complex
        point = a.data + random(rng, a.nnz, dtype) / 4, random(rng, analysis.n, dtype)

        def ours(values, b):
            factor = sparse.lu(analysis, values)
            return factor.solve(b, transpose=True), *factor.slogdet()

        def plain(values, b):
            matrix = jnp.zeros(a.shape, dtype).at[a.row, a.col].add(values)
            return jnp.linalg.solve(matrix.T, b), *jnp.linalg.slogdet(matrix)

        def both_modes(f):
            results, forward = jax.jvp(f, point, tangents)
            return forward, jax.vjp(f, *point)[1](jax.tree.map(jnp.ones_like, results))

        tangents = tuple(random(rng, x.shape, dtype) for x in point)
        with jax.numpy_dtype_promotion("standard"):
            expected = jax.jit(lambda: both_modes(plain))()
        close = functools.partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-5)
        jax.tree.map(close, jax.jit(lambda: both_modes(ours))(), expected)

    @pytest.mark.usefixtures("simple_fronts")
    def test_second_derivative_of_logdet(self, backend):
        a, analysis = unsymmetric()
        curvature = jax.jit(jax.hessian(lambda t: sparse.lu(analysis, t * a.data).logdet()))(2.0)
        assert curvature == pytest.approx(-analysis.n / 4, rel=1e-8)

    def test_measures_of_accuracy(self, rng, backend):
        a, analysis = unsymmetric()
        factor, matrix = sparse.lu(analysis, a), a.toarray()
        assert 1 - 1e-9 < factor.rcond() * np.linalg.cond(matrix, 1) < 3
        x, b = rng.normal(size=(2, analysis.n, 3))
        for transpose, own in enumerate([matrix, matrix.T]):
            expected = [componentwise_error(own, x[:, k], b[:, k]) for k in range(3)]
            np.testing.assert_allclose(factor.backward_error(x, b, transpose=transpose), expected)

    @pytest.mark.usefixtures("simple_fronts")
    def test_a_traced_general_matrix(self, backend):
        a, analysis = unsymmetric()
        logdet = jax.jit(lambda a: sparse.lu(analysis, a).logdet())(
            formats.BCOO.from_scipy_sparse(a)
        )
        assert logdet == pytest.approx(np.linalg.slogdet(a.toarray())[1])

    @pytest.mark.parametrize("n", [0, 1])
    def test_no_entries(self, n, backend):
        factor = sparse.lu(sparse.analyze(sp.csr_array((n, n)), view="general"), [])
        assert (factor.ok, factor.rcond(), factor.solve(np.ones(n)).shape) == (not n, 1.0 - n, (n,))

    @pytest.mark.parametrize("kind", ["indefinite", "general"])
    def test_public_matrices(self, kind, reference, backend):
        flagged = []
        for name, expected in reference("sparse/pivoting/expected.json")[kind].items():
            file = reference("sparse/pivoting") / f"{name}.mtx.gz"
            a = sp.csr_array(scipy.io.mmread(file, spmatrix=False))
            view, factorize = ("general", sparse.lu) if kind == "general" else (None, sparse.ldl)
            factor, b = factorize(sparse.analyze(a, view=view), a.data), np.ones(a.shape[0])
            x, logdet = factor.solve(b), factor.logdet()
            if not factor.ok:
                flagged.append(name)
                continue
            assert logdet == pytest.approx(expected["logdet"], abs=1e-4), name
            assert componentwise_error(a, x, b) < 1e-12, name
            assert kind == "general" or factor.inertia.tolist() == expected["inertia"], name
        assert flagged in ([], ["BATCH_0574"])

    @pytest.mark.parametrize("name", ["CVXQP1_M", "QSCFXM1", "CONT-050"])
    def test_an_interior_point_run_needs_one_analysis(self, name, reference, backend):
        problem = scipy.io.loadmat(reference("sparse/pivoting") / f"{name}.mat", spmatrix=False)
        expected = reference("sparse/pivoting/expected.json")["qp"][name]
        assert least_objective(problem) == pytest.approx(expected, rel=1e-6)


def least_objective(problem):
    """Mehrotra's method for x'Px / 2 + q'x + r, with G x + s = h and s >= 0 or else s = 0."""
    p, a = (sp.csr_array(problem[key], dtype=float) for key in "PA")
    q, r, low, high = (problem[key].ravel().astype(float) for key in "qrlu")
    is_equal, n = low == high, len(q)
    sides = is_equal, ~is_equal & (high < 1e19), ~is_equal & (low > -1e19)
    g, h = (
        sp.vstack([a[sides[0]], a[sides[1]], -a[sides[2]]]),
        np.r_[high[sides[0]], high[sides[1]], -low[sides[2]]],
    )
    bounded = np.arange(len(h)) >= is_equal.sum()
    fixed = sp.block_array([[sp.tril(p), None], [g, sp.coo_array((len(h), len(h)))]], format="coo")
    places = tuple(np.append(k, np.arange(n + len(h))) for k in fixed.coords)

    def values(weights):
        return np.r_[fixed.data, np.full(n, 1e-9), -weights - 1e-9]

    analysis = sparse.analyze((values(1.0 * bounded), places))
    x, z = np.split(np.array(sparse.ldl(analysis, values(1.0 * bounded)).solve(np.r_[-q, h])), [n])
    s, z = (np.where(bounded, y + 1 + max(0, -y[bounded].min()), k) for y, k in ((-z, 0), (z, z)))

    def direction(wanted):
        wanted = np.where(bounded, wanted / np.where(bounded, z, 1), 0)
        side = -np.r_[p @ x + q + g.T @ z, g @ x + s - h + wanted]
        dx, dz = np.split(np.asarray(factor.solve(side)), [n])
        ds = wanted - weights * dz
        shrinking = max(
            1, *(np.max(-d[bounded] / y[bounded]) / 0.99 for d, y in ((ds, s), (dz, z)))
        )
        return dx, ds, dz, 1 / shrinking

    for _ in range(100):
        objective, gap = x @ p @ x / 2 + q @ x + r[0], s @ z
        if gap < 1e-8 * abs(objective):
            return objective
        weights = s / np.where(bounded, z, 1)
        factor = sparse.ldl(analysis, values(weights))
        assert factor.ok
        assert factor.inertia.tolist() == [n, len(h)]
        _, ds, dz, step = direction(-s * z)
        centre = ((s + step * ds) @ (z + step * dz) / gap) ** 3 * gap / bounded.sum()
        dx, ds, dz, step = direction(centre - s * z - ds * dz)
        x, s, z = x + step * dx, s + step * ds, z + step * dz
    raise AssertionError("the run did not converge")


def test_only_a_weak_diagonal_is_matched():
    a, _ = mixed()
    strong = sp.coo_array((np.where(a.row == a.col, 9.0 * (-1) ** a.row, 1), a.coords))
    assert sparse.analyze(strong)._matching is None
    assert sparse.analyze(sp.csr_array([[0.0, 0], [2, 1]]))._matching is not None


@pytest.mark.plain
def test_unsymmetric_values_on_the_host_are_refused():
    analysis, values = sparse.analyze(sp.csr_array(np.ones((2, 2)))), np.array([4.0, 3, 1, 2])
    for factorize in sparse.cholesky, sparse.ldl:
        with pytest.raises(ValueError, match=r"not symmetric.*sparse\.lu"):
            factorize(analysis, values)
        with pytest.raises(ValueError, match=r"not Hermitian.*not real.*sparse\.lu"):
            factorize(sparse.analyze(sp.eye_array(1)), [1 + 1j])
    for put in np.array, jnp.array:
        for own, options in (values, {"check": False}), (values * [1, 0, 1, 1], {}):
            assert np.exp(sparse.cholesky(analysis, put(own), **options).logdet()) == pytest.approx(
                7
            )


@pytest.mark.parametrize("as_matrix", [False, True])
def test_traced_values_can_be_asked_about_their_symmetry(as_matrix):
    rows, columns = np.array([[0, 1, 0, 0, 1, 1], [0, 0, 1, 1, 1, 1]])
    analysis = sparse.analyze((np.ones(6) * [1, 2, 1, 1, 1, 1], (rows, columns)))

    def is_symmetric(values):
        matrix = formats.BCOO((values, np.stack([rows, columns], 1)), shape=(2, 2))
        return sparse.is_symmetric(analysis, matrix if as_matrix else values)

    cases = [[1, 0.3j, -0.1j, -0.2j, 1j, 1 - 1j], [1, 0.3j, 0.1j, 0.2j, 1, 1], [1j, 3, 1, 2, 1, 1]]
    assert jax.jit(jax.vmap(is_symmetric))(jnp.array(cases)).tolist() == [True, False, False]


@pytest.mark.plain
def test_an_analysis_in_the_wrong_view_is_refused():
    full, general = (sparse.analyze(sp.eye_array(2), view=view) for view in ("full", "general"))
    with pytest.raises(ValueError, match="view='general'"):
        sparse.lu(full, [1.0, 1.0])
    with pytest.raises(ValueError, match=r"for sparse\.lu"):
        sparse.ldl(general, [1.0, 1.0])
    with pytest.raises(ValueError, match="sample needs a symmetric"):
        jax.eval_shape(lambda x: sparse.lu(general, x).sample(x), np.ones(2))


@pytest.mark.compiler
def test_complex_lu_lowers():
    a, analysis = unsymmetric()
    kernels = compiler.lowered_kernels(sparse.lu, analysis, a.data.astype(complex))
    assert kernels == {"eliminate", "forward", "backward", "sum_rows"}
