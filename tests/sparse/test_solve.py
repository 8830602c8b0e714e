"""`sparse.solve` on matrices as they stand, against dense solves."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from jax.experimental import sparse as formats

from jaxalg import sparse
from jaxalg.sparse._solver import system
from tests.sparse.matrices import grid, random
from tests.tiers import plain

pytestmark = [pytest.mark.exhaustive, pytest.mark.xdist_group("sparse")]
N = 25


def on_a_grid(rng, dtype=float):
    return grid(5) * random(rng, N * N, dtype).reshape(N, N)


def hermitian(rng, dtype=float, shift=0):
    return (a := on_a_grid(rng, dtype)) + a.conj().T + shift * np.eye(N)


KINDS = {
    "definite": lambda rng: hermitian(rng, shift=20),
    "indefinite, with a positive diagonal": lambda rng: abs(hermitian(rng)),
    "hollow": lambda rng: np.kron([[0, 1], [1, 0]], hermitian(rng)),
    "Hermitian": lambda rng: hermitian(rng, complex),
    "complex symmetric": lambda rng: (a := on_a_grid(rng, complex)) + a.T,
    "nearly symmetric": lambda rng: hermitian(rng, shift=20) + 1e-9 * on_a_grid(rng),
    "triangular": lambda rng: np.tril(hermitian(rng, shift=20)),
    "shuffled": lambda rng: on_a_grid(rng)[rng.permutation(N)],
    "integer": lambda rng: (10 * on_a_grid(rng)).astype(int),
}


@pytest.mark.parametrize("kind", [plain(x) if x == "definite" else x for x in KINDS])
def test_any_matrix_is_taken_as_it_stands(kind, rng):
    a = KINDS[kind](rng)
    b = rng.normal(size=len(a))
    np.testing.assert_allclose(sparse.solve(sp.csr_array(a), b), np.linalg.solve(a, b), rtol=1e-11)


def test_any_format_and_any_right_side(rng):
    a, b = sp.coo_array(on_a_grid(rng)), random(rng, 2 * N, complex).reshape(N, 2)
    order = rng.permutation(2 * a.nnz)
    halves = np.tile(a.data / 2, 2)[order], [np.tile(x, 2)[order] for x in a.coords]
    padded = formats.BCOO.fromdense(a.toarray(), nse=a.nnz + 3)
    others = sp.coo_array(halves), sp.csc_matrix(a), a.todia(), a.tolil(), halves, padded
    for own in a, *others, formats.BCSR.from_bcoo(padded):
        np.testing.assert_allclose(
            sparse.solve(own, b), np.linalg.solve(a.toarray(), b), rtol=1e-11
        )
    assert sparse.solve(a.astype(np.float32), b[:, 0].real).dtype == np.float64
    assert sparse.solve(sp.csr_array((0, 0)), np.zeros(0)).shape == (0,)


def test_a_loop_analyses_once_unless_its_values_need_other_pivots(rng, monkeypatch):
    calls = []
    monkeypatch.setattr(
        system, "analyze", lambda *x, **k: calls.append(1) or sparse.analyze(*x, **k)
    )
    system._pattern.cache_clear()
    for _ in range(3):
        a = hermitian(rng, shift=20)
        np.testing.assert_allclose(a @ sparse.solve(sp.csr_array(a), np.ones(N)), 1)
    assert len(calls) == 1
    # One pattern holds the identity and a shift of all rows, which share no pivot.
    n = 300
    places = np.tile(np.arange(n), 2), np.r_[:n, 1:n, 0]
    for values, expected in ([1, 0], np.arange(n)), ([0, 1], np.roll(np.arange(n), 1)):
        x = sparse.solve((np.repeat(values, n), places), np.arange(n))
        np.testing.assert_allclose(x, expected, atol=1e-12)


@pytest.mark.parametrize(
    "a",
    [
        [[1, 1], [1, 1]],
        [[1, 2], [3, 6]],
        [[1, 1], [0, 0]],
        [[0, 0], [0, 0]],
        [[0.1, 0.3], [0.3, 0.9]],
    ],
)
def test_a_singular_matrix_raises(a):
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        sparse.solve(sp.csr_array(a), [1, 0])


@pytest.mark.usefixtures("simple_fronts")
def test_jit_vmap_and_grad_are_those_of_a_dense_solve(rng):
    """The values are symmetric, and yet each has its own derivative."""
    a, b = sp.coo_array(hermitian(rng, shift=20)), rng.normal(size=N)

    def ours(values, b):
        return jnp.sin(sparse.solve((values, a.coords), b)).sum()

    def dense(values, b):
        return jnp.sin(jnp.linalg.solve(jnp.zeros(a.shape).at[a.coords].set(values), b)).sum()

    expected = jax.value_and_grad(dense, (0, 1))(a.data, b)
    is_close = functools.partial(np.testing.assert_allclose, rtol=1e-10)
    jax.tree.map(is_close, jax.value_and_grad(ours, (0, 1))(a.data, b), expected)
    batched = jax.jit(jax.vmap(jax.value_and_grad(ours, (0, 1)), (0, None)))
    found = batched(np.stack([a.data, a.data * (a.row != 3)]), b)
    jax.tree.map(lambda x, y: is_close(x[0], y), found, expected)
    assert np.isnan(found[0][1])
    is_close(jax.jit(jax.grad(lambda b: jnp.sin(sparse.solve(a, b)).sum()))(b), expected[1][1])


@pytest.mark.plain
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sparse.solve(np.eye(2), [1, 1]), TypeError, "must be a sparse matrix"),
        (lambda: sparse.solve(sp.eye_array(2, 3), [1, 1]), ValueError, "must be square"),
        (lambda: sparse.solve(sp.eye_array(2), [1, 1, 1]), ValueError, r"shape \(2,\)"),
        (lambda: sparse.solve(sp.eye_array(2) * np.nan, [1, 1]), ValueError, "must be finite"),
        (
            lambda: jax.jit(sparse.solve)(formats.eye(2), np.ones(2)),
            TypeError,
            "known at trace time",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("progress", [True, False])
def test_a_long_analysis_shows_a_bar(progress, monkeypatch, capsys):
    monkeypatch.setattr("jaxalg._progress.LONG_RUN", 0)
    sparse.analyze(sp.eye_array(3), progress=progress)
    assert ("analysing" in capsys.readouterr().err) == progress
