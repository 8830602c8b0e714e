"""Sparse matrices in place of values, and the programs that small patterns share."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from jax.experimental import sparse as formats

from jaxalg import sparse
from jaxalg._backend import choice, eager
from jaxalg._backend.eager import is_plain
from jaxalg.sparse._solver import shared
from tests import tiers
from tests.sparse.matrices import backward_error, dense, grid, mixed, random, values_for
from tests.tiers import plain

pytestmark = pytest.mark.xdist_group("sparse")


def shuffled_bcoo(a):
    """With its repeats, and two entries of padding."""
    order, n = np.random.default_rng(0).permutation(a.nnz + 2), a.shape[0]
    indices = np.r_[np.stack(a.coords, 1), [[n, n]] * 2]
    return formats.BCOO((np.r_[a.data, 1, 1][order], indices[order]), shape=a.shape)


def bcsr(a):
    return formats.BCSR.from_scipy_sparse(a.tocsr())


def jax_csc(a):
    return formats.CSC.fromdense(a.toarray())


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "convert", [plain(sp.csc_array), sp.lil_matrix, tiers.plain(shuffled_bcoo), bcsr, jax_csc]
)
def test_a_matrix_stands_for_its_values(convert, rng):
    a, analysis = mixed()
    values, b = values_for(rng, a, float), rng.normal(size=analysis.n)
    values[(a.row != a.col) & (a.row % 7 == 0)] = 0  # which some formats drop
    given = convert(sp.coo_array((values, a.coords), shape=a.shape))
    assert backward_error(dense(a, values), sparse.cholesky(analysis, given).solve(b), b) < 1e-15


@pytest.mark.exhaustive
def test_a_traced_matrix_has_derivatives_and_fails_with_a_stray_entry():
    full = jnp.array([[4.0, 0, 1], [0, 5, 0], [1, 0, 6]])
    analysis, a = sparse.analyze(sp.csc_array(full)), formats.BCOO.fromdense(full)

    @jax.jit
    @jax.value_and_grad
    def logdet(data, indices, analysis):
        return sparse.cholesky(analysis, formats.BCOO((data, indices), shape=(3, 3))).logdet()

    value, gradient = logdet(a.data, a.indices, analysis)
    assert np.exp(value) == pytest.approx(115)
    np.testing.assert_allclose(gradient, [6 / 23, 0, 1 / 5, -2 / 23, 4 / 23])
    stray = formats.BCOO((a.data, a.indices.at[3, 1].set(1)), shape=(3, 3))
    assert np.isnan(logdet(stray.data, stray.indices, analysis)[0])
    with pytest.raises(ValueError, match=r"\(2, 1\), which is not in the full view"):
        sparse.cholesky(analysis, stray)


def test_an_unsymmetric_matrix_is_refused():
    analysis = sparse.analyze(sp.csr_array(np.ones((2, 2))))
    with pytest.raises(ValueError, match="not symmetric"):
        sparse.cholesky(analysis, sp.csr_array([[3, 1], [2, 3]]))
    advised = sparse.cholesky(analysis, sp.tril(sp.csr_array([[3, 1], [2, 3]])))
    assert np.exp(advised.logdet()) == pytest.approx(5)


def test_many_right_sides_of_a_tiny_system_are_not_padded(monkeypatch):
    factor = sparse.cholesky(sparse.analyze(sp.eye_array(2)), [2.0, 4.0])
    monkeypatch.delattr(shared, "padded")
    assert (np.asarray(factor.solve(np.ones((2, 2**17)))) == [[0.5], [0.25]]).all()


def test_an_equal_analysis_works_after_the_first_is_gone():
    for _ in range(2):
        analysis = sparse.analyze(sp.eye_array(3))
        assert sparse.cholesky(analysis, np.ones(3)).ok
        analysis.perm.delete()


def whole_job(side):
    a = sp.csr_array(5.0 * np.eye(side**2) + grid(side))
    factor, b = sparse.cholesky(sparse.analyze(a), a), np.ones(side**2)
    assert backward_error(a, factor.solve(b), b) < 1e-15
    assert float(factor.logdet()) == pytest.approx(np.linalg.slogdet(a.toarray())[1])
    assert np.isfinite(np.asarray(factor.sample(b))).all()


def test_new_small_patterns_compile_nothing():
    whole_job(5)
    with jax.no_tracing():
        for side in range(6, 14):
            whole_job(side)


@pytest.mark.exhaustive
class TestOnEachBackend:
    BACKENDS = "portable", "gpu"

    def test_a_shared_program_gives_the_bits_of_its_own(self, rng, backend, monkeypatch):
        monkeypatch.setattr(eager, "is_plain", is_plain)  # which the backend may have switched off
        a, analysis = mixed()
        values, b = values_for(rng, a, float), random(rng, analysis.n, float)

        def job(analysis, values, b):
            factor = sparse.ldl(analysis, values, regularization=1e-6, refine=1)
            return factor, factor.solve(b), factor.sample(b)

        with choice.mode("auto" if backend == "gpu" else choice.mode.value):  # "pallas" never pads
            results = job(analysis, values, b), jax.jit(job)(analysis, values, b)
        jax.tree.map(np.testing.assert_array_equal, *results)

    @pytest.mark.exhaustive
    @pytest.mark.backends("portable")
    def test_so_does_one_for_complex_values(self, rng, backend):
        a, analysis = mixed()
        values = values_for(rng, a, complex)
        shared, own = (f(analysis, values) for f in (sparse.cholesky, jax.jit(sparse.cholesky)))
        np.testing.assert_array_equal(shared.panels, own.panels)
