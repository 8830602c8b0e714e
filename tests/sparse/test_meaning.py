"""Each method of a factor that is ok agrees with dense algebra, where pivots are exactly zero."""

import functools
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from jax.experimental import sparse as formats

from jaxalg import sparse
from jaxalg.sparse._symbolic import metis
from jaxalg.sparse._symbolic.padding import padded
from tests import tiers
from tests.sparse.matrices import dense, hollow, random, unsymmetric
from tests.tiers import exhaustive, on

BACKENDS = "portable", "gpu"
pytestmark = pytest.mark.xdist_group("meaning")


def shifted_grid(side, shift):
    line = sp.diags_array([-1.0, 2 - shift / 2, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.kronsum(line, line, "csr")


def steps(side):
    """The differences along the edges of a grid."""
    step = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(side - 1, side))
    return sp.vstack([sp.kron(step, sp.eye_array(side)), sp.kron(sp.eye_array(side), step)])


def saddle(side, corner):
    coupling = sp.diags_array([1, 0.7], offsets=[0, 1], shape=(4 * side, side * side))
    blocks = [shifted_grid(side, -2), coupling.T], [coupling, -corner * sp.eye_array(4 * side)]
    return sp.block_array(blocks, format="csr")


def stokes(side, viscosity=1.0, spacing=1.0):
    divergence = spacing * steps(side).T.tocsr()[1:]
    friction = viscosity * (4 * sp.eye_array(divergence.shape[1]) - steps(side) @ steps(side).T / 4)
    return sp.block_array([[friction, divergence.T], [divergence, None]], format="csr")


def bare(a):
    """An analysis that has not seen the values, and so cannot foresee the zero pivots."""
    return sparse.analyze((a.indptr, a.indices))


def assert_close(found, exact, error=1e-6):
    np.testing.assert_allclose(found, exact, rtol=0, atol=error * abs(exact).max(), equal_nan=False)


@jax.jit
def inverse_entries(analysis, values):
    factor = sparse.ldl(analysis, values)
    return factor.inverse_diagonal(), factor.selected_inverse()


def padded_inverse_entries(analysis, values):
    """All small patterns share this program. It leaves zeros in the upper half."""
    larger = padded(analysis)
    values = np.pad(values, (0, len(larger._stored.rows) - len(values)))
    diagonal, entries = jax.device_get(inverse_entries(larger, values))
    return diagonal[: analysis.n], entries[: len(analysis._stored.rows)]


STRUCTURED = {
    "grid less 3": shifted_grid(12, 3),
    "grid less 2": shifted_grid(10, 2),
    "grid less 3 + 1e-9": shifted_grid(12, 3 + 1e-9),
    "grid less 3 + 1e-12": shifted_grid(12, 3 + 1e-12),
    "saddle": saddle(8, 0),
    "saddle with 1e-8": saddle(8, 1e-8),
    "saddle with 1e-12": saddle(8, 1e-12),
    "Stokes": stokes(6),
}


@pytest.mark.smoke
@pytest.mark.parametrize("name", STRUCTURED)
def test_every_method_agrees_with_dense_algebra(name, rng):
    a = STRUCTURED[name]
    matrix, b = a.toarray(), rng.normal(size=a.shape[0])
    factor, inverse = sparse.ldl(analysis := bare(a), a.data), np.linalg.inv(matrix)
    assert factor.ok and int(factor.inertia[0]) == (np.linalg.eigvalsh(matrix) > 0).sum()
    assert_close(factor.solve(b), inverse @ b, 1e-11)
    np.testing.assert_allclose(factor.slogdet(), np.linalg.slogdet(matrix), rtol=0, atol=2e-6)
    diagonal, entries = padded_inverse_entries(analysis, a.data)
    assert_close(diagonal, inverse.diagonal())
    assert_close(entries, inverse[a.tocoo().coords])


@pytest.mark.parametrize("dtype", [np.float64, exhaustive(np.float32)])
def test_a_matrix_near_the_limits_of_its_type_is_right_or_flagged(dtype):
    """A CPU flushes to zero the reciprocal of a huge pivot, and the products of tiny entries."""
    a, limits = shifted_grid(9, 0), np.finfo(dtype)
    analysis, b = sparse.analyze(a), np.ones(81, dtype)
    least = 4 * limits.tiny / limits.eps
    for scale in limits.max / 4.5, 4 * limits.tiny, least, 1 / least / 4:
        scaled = (a * float(scale)).astype(dtype)
        factor = sparse.cholesky(analysis, scaled.data)
        assert factor.ok == (least <= scale <= 1 / least)
        for solve in [functools.partial(sparse.solve, scaled), *[factor.solve] * bool(factor.ok)]:
            x = np.asarray(solve(b * np.sqrt(scale)), float) * np.sqrt(scale)
            np.testing.assert_allclose(a @ x, b, atol=1000 * limits.eps)


@pytest.mark.parametrize(("view", "phase"), [(None, 1), exhaustive("general", 0.6 + 0.8j)])
@pytest.mark.usefixtures("simple_fronts")
def test_logdet_after_tiny_pivots_is_right_or_nan(view, phase, rng):
    """The pivots alone are off by up to 3e-3 here."""
    matrices = [shifted_grid(12, k + 10.0**-e) for k in (1, 2, 3) for e in (9, 11, 12, 13)]
    for _ in range(60):
        a = sp.tril(shifted_grid(rng.integers(10, 13), 0))
        a.data = rng.choice([-2.0, -1, 1, 1, 2], a.nnz) * rng.choice([0, 1, 1, 1e-7, 1e-12], a.nnz)
        matrices.append(sp.csr_array(a + sp.tril(a, -1).T))
    errors = []
    for a in (phase * x for x in matrices if np.linalg.cond(x.toarray()) < 1e8):
        analysis = sparse.analyze((a.indptr, a.indices), view=view)
        if (factor := (sparse.lu if view else sparse.ldl)(analysis, a.data)).ok:
            errors.append(abs(np.array(factor.slogdet()) - np.linalg.slogdet(a.toarray())).max())
    assert np.nanmax(errors) < 3e-6 and np.isnan(errors).mean() < 0.1 and len(errors) > 10


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", range(3))
def test_the_inverse_of_small_integers_is_right_or_nan(seed):
    rng, answered, tried = np.random.default_rng(seed), 0, 0
    for _ in range(40):
        a = shifted_grid(rng.integers(6, 13), 0).tocoo()
        a.data = rng.choice([-2.0, -1, 1, 1, 2], a.nnz) * rng.choice([0, 1, 1, 1e-7], a.nnz)
        scales = sp.diags_array(10 ** rng.uniform(-seed, seed, a.shape[0]))
        whole = (sp.tril(a) + sp.tril(a, -1).T).toarray()
        a = sp.csr_array(scales @ whole @ scales)
        if np.linalg.cond(whole) < 1e9 and sparse.ldl(analysis := bare(a), a.data).ok:
            diagonal, _ = padded_inverse_entries(analysis, a.data)
            tried += 1
            if not np.isnan(diagonal).all():
                assert_close(diagonal, np.linalg.inv(whole).diagonal() / scales.diagonal() ** 2)
                answered += 1
    assert answered >= tried / 2 > 2


@pytest.mark.exhaustive
@pytest.mark.parametrize("view", [on("portable serial", None), on("gpu", "general")])
@pytest.mark.usefixtures("simple_fronts")
def test_derivatives_of_logdet_after_zero_pivots(view, backend):
    a = shifted_grid(16, 3)
    analysis, on_diagonal = sparse.analyze(a, view=view), 1.0 * (a.tocoo().row == a.tocoo().col)

    def logdet(shift):
        return (sparse.lu if view else sparse.ldl)(analysis, a.data + shift * on_diagonal).logdet()

    eigenvalues = np.linalg.eigvalsh(a.toarray())
    slope, curvature = jax.jit(lambda x: jax.jvp(jax.grad(logdet), (x,), (1.0,)))(0.0)
    assert slope == pytest.approx((1 / eigenvalues).sum(), rel=1e-6)
    assert np.isnan(curvature) or curvature == pytest.approx(-(eigenvalues**-2).sum(), rel=1e-6)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("view", "dtype"), [(None, complex), ("general", float)])
@tiers.not_on_gpu
@pytest.mark.usefixtures("simple_fronts")
def test_the_gradient_keeps_its_digits_through_a_wide_separator(view, dtype, rng, backend):
    a, analysis = unsymmetric() if view else hollow(dtype)
    factorize = sparse.lu if view else sparse.ldl
    gradient = jax.jit(jax.grad(lambda values: factorize(analysis, values).logdet()))
    for _ in range(5):
        values = a.data + random(rng, a.nnz, dtype) / 4 * (a.row != a.col)
        matrix = sp.coo_array((values, a.coords)).toarray() if view else dense(a, values)
        exact = np.linalg.inv(matrix).T[a.coords] * (1 if view else 2 - (a.row == a.col))
        assert_close(gradient(values), exact, 1e-10)


@pytest.mark.parametrize("name", ["shifted_grid_16x16", "stokes_8x8"])
@tiers.not_on_gpu
@pytest.mark.usefixtures("simple_fronts")
def test_reference_inverses(name, reference, backend):
    a = sp.csr_array(
        scipy.io.mmread(reference("sparse/zero_pivots") / f"{name}.mtx", spmatrix=False)
    )
    expected = np.array(reference("sparse/zero_pivots/expected.json")[name]["inverse_diagonal"])
    for analysis in sparse.analyze(a), bare(a):
        assert_close(padded_inverse_entries(analysis, a.data)[0], expected)


class TestCholesky:
    @pytest.mark.parametrize("contrast", [0, 3, 6])
    def test_a_singular_matrix_is_not_ok(self, contrast, rng):
        for side in range(5, 14):
            edges, units = steps(side), sp.diags_array(10 ** rng.uniform(-3, 3, side**2))
            weights = sp.diags_array(10 ** rng.uniform(0, contrast, edges.shape[0]))
            for root in edges, edges @ units:
                a = sp.tril(root.T @ weights @ root)
                factor = sparse.cholesky(sparse.analyze(a), a)
                assert not factor.ok and 0 <= factor.failed_column < side**2

    @pytest.mark.parametrize("contrast", [1e-9, 1e-12])
    def test_a_weak_anchor_or_weak_links_are_ok(self, contrast, rng):
        edges, anchor = steps(8), sp.diags_array(1.0 * (np.arange(64) == 0))
        weights = sp.diags_array(rng.choice([1, contrast], edges.shape[0]))
        for a in edges.T @ edges + contrast * sp.eye_array(64), edges.T @ weights @ edges + anchor:
            factor = sparse.cholesky(sparse.analyze(a), a)
            assert factor.ok
            assert factor.logdet() == pytest.approx(np.linalg.slogdet(a.toarray())[1], abs=1e-2)

    @pytest.mark.exhaustive
    def test_a_traced_batch(self):
        a = sp.csr_array(steps(9).T @ steps(9)).sorted_indices()
        lopsided = a.data + 1.0 * (a.tocoo().row == a.tocoo().col) + (np.arange(a.nnz) == 1) / 8
        values = [a.data + shift * (a.tocoo().row == a.tocoo().col) for shift in (1, 1e-10, 0)]
        factorize = jax.jit(jax.vmap(sparse.cholesky, (None, 0)))
        factors = factorize(sparse.analyze(a), np.stack([*values, lopsided]))
        assert factors.ok.tolist() == [True, True, False, False]
        assert factors.failed_column[3] in (0, 1)


@pytest.mark.parametrize("form", ["array", "matrix", "triplets"])
@pytest.mark.parametrize("factorize", [sparse.cholesky, sparse.ldl])
@pytest.mark.exhaustive
def test_unsymmetric_values_on_a_device_are_not_ok(factorize, form):
    a = shifted_grid(5, 0).tocoo()
    analysis = sparse.analyze(a)
    for values in a.data, np.where(a.row < 5, 1.0 * (a.row == a.col), a.data):
        given = {
            "array": jnp.asarray(values),
            "matrix": formats.BCOO((values, np.stack(a.coords, 1)), shape=a.shape),
            "triplets": (jnp.asarray(values), a.coords),
        }
        assert factorize(analysis, given[form]).ok == (values is a.data)


@pytest.mark.exhaustive
def test_a_diagonal_on_a_device_must_be_real():
    analysis = sparse.analyze(sp.eye_array(2))
    assert [sparse.cholesky(analysis, jnp.array([1, x])).ok for x in (2 + 0j, 2 + 1j)] == [
        True,
        False,
    ]


@pytest.mark.exhaustive
def test_a_regularization_in_the_wrong_units_gives_nan():
    a = stokes(6, viscosity=1e-3, spacing=1e-6)
    analysis, b = sparse.analyze(a), np.cos(np.arange(a.shape[0]) ** 2) * (a.diagonal() != 0)
    assert np.isnan(sparse.ldl(analysis, a, regularization=1e-8, refine=10).solve(b)).all()
    for options in {}, {"regularization": 1e-14, "refine": 10}:
        assert_close(sparse.ldl(analysis, a, **options).solve(b), np.linalg.solve(a.toarray(), b))


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_an_order_that_scipy_may_change_is_refused(form):
    weights = sp.diags_array(np.linspace(1, 2, 25))
    a = sp.tril(weights @ shifted_grid(5, 0) @ weights, format="coo")
    order = np.random.default_rng(0).permutation(a.nnz)
    if form != "coo":
        order = order[np.argsort(a.coords[form == "csc"][order], stable=True)]
    data, rows, columns = (x[order] for x in (a.data, *a.coords))
    if form == "coo":
        a = sp.coo_array((data, (rows, columns)), copy=True)
    else:
        major, minor = (rows, columns)[:: 1 if form == "csr" else -1]
        pointers = np.searchsorted(major, np.arange(26))
        a = {"csr": sp.csr_array, "csc": sp.csc_array}[form]((data.copy(), minor.copy(), pointers))
    analysis, by_triplets = sparse.analyze(a), sparse.analyze((data, (rows, columns)))
    for call in (
        lambda: sparse.cholesky(analysis, a.data),
        sparse.cholesky(analysis, a).selected_inverse,
    ):
        with pytest.raises(ValueError, match=r"sum_duplicates.*\(data, \(rows, columns\)\)"):
            call()
    expected = np.linalg.slogdet((a + sp.tril(a, -1).T).toarray())[1]
    a.sum_duplicates()
    pairs = (analysis, a), (by_triplets, data), (analysis, (data, (rows, columns)))
    for pair in *pairs, (sparse.analyze(a), a.data):
        assert sparse.cholesky(*pair).logdet() == pytest.approx(expected)


def test_triplets_are_told_from_compressed_rows():
    assert sparse.analyze(([0, 1, 2], (0, 1))).factor_nnz == 2
    for places in ([0, 1, 1], [0, 0, 1]), np.array([[0, 1, 1], [0, 0, 1]]):
        assert sparse.analyze(([2.0, 1, 2], places)).factor_nnz == 3
    for places, message in (([0, 1], [0]), "as many rows"), (([0, -1], [0, 0]), "at least 0"):
        with pytest.raises(ValueError, match=message):
            sparse.analyze(([1.0, 1.0], places))


def test_a_process_of_its_own_gives_the_same_order(monkeypatch):
    pytest.importorskip("pymetis")
    here = sparse.analyze(a := shifted_grid(20, 0))
    monkeypatch.setattr(metis, "LEAST_APART", 0)
    assert sparse.analyze(a) == here


def test_the_process_that_orders_loads_neither_jax_nor_numpy():
    pytest.importorskip("pymetis")
    command = [sys.executable, "-P", "-X", "importtime", metis.__file__, "3"]
    edge = np.int64([0, 1, 2, 1, 0]).tobytes()
    done = subprocess.run(command, input=edge, capture_output=True, check=True)
    assert sorted(np.frombuffer(done.stdout, np.int64)) == [0, 1]
    assert b"pymetis" in done.stderr and not re.search(rb"jax|numpy", done.stderr)


@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform != "linux", reason="looks for the child in /proc")
@pytest.mark.parametrize("least_apart", [metis.LEAST_APART, 2**40], ids=["apart", "here"])
def test_sigterm_during_the_ordering_ends_the_process(least_apart):
    """METIS traps the signal in whichever process it runs in, which tells us when to send it."""
    pytest.importorskip("pymetis")
    script = f"""
from jaxalg import sparse
from jaxalg.sparse._symbolic import metis
from tests.sparse.test_meaning import shifted_grid
metis.LEAST_APART = {least_apart}
sparse.analyze(shifted_grid(700, 0))
"""

    def status(pid, key):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return next(line.split()[1] for line in lines if line.startswith(key))

    def trapping(pid):
        family = [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
        return [x for x in family if int(status(x, "SigCgt"), 16) >> (signal.SIGTERM - 1) & 1]

    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", script], cwd=root, stderr=subprocess.PIPE) as run:
        while run.poll() is None and not (ordering := trapping(run.pid)):
            time.sleep(0.01)
        time.sleep(0.2)
        run.terminate()
        assert run.wait(30) == -signal.SIGTERM and b"Traceback" not in run.stderr.read()
    assert (ordering == [run.pid]) == (least_apart > metis.LEAST_APART)
