import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import optimistix
import pytest
import scipy.sparse as sp

from jaxalg import sparse
from jaxalg.sparse.lineax import Operator, Solver
from tests.sparse.matrices import dense, grid, mixed, random, values_for

pytestmark = [
    pytest.mark.exhaustive,
    pytest.mark.xdist_group("sparse"),
    pytest.mark.usefixtures("simple_fronts"),
]


def test_solutions_and_derivatives_are_those_of_a_dense_solver(rng):
    a, analysis = mixed()
    values, b = values_for(rng, a, complex), random(rng, analysis.n, complex)
    np.testing.assert_allclose(Operator(analysis, values).as_matrix(), dense(a, values))

    def ours(values, b):
        return abs(lineax.linear_solve(Operator(analysis, values), b, Solver()).value).sum()

    def plain(values, b):
        return abs(jnp.linalg.solve(Operator(analysis, values).as_matrix(), b)).sum()

    actual, expected = (jax.jit(jax.value_and_grad(f, (0, 1)))(values, b) for f in (ours, plain))
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-13), actual, expected)


def test_an_indefinite_matrix_needs_ldl(rng):
    a, analysis = mixed()
    operator, b = Operator(analysis, values_for(rng, a, float, -1)), jnp.ones(analysis.n)
    assert lineax.linear_solve(operator, b, Solver(), throw=False).result == lineax.RESULTS.singular
    x = lineax.linear_solve(operator, b, Solver(definite=False)).value
    np.testing.assert_allclose(operator.mv(x), b)


def assert_close(found, expected, tolerance=1e-10):
    jax.tree.map(
        lambda x, y: np.testing.assert_allclose(x, y, tolerance, tolerance), found, expected
    )


PATTERN = sp.coo_array(grid(4).astype(float))


def as_matrix(values):
    return jnp.zeros(PATTERN.shape, values.dtype).at[PATTERN.coords].set(values)


@pytest.mark.parametrize("is_coloured", [False, True])
def test_a_general_complex_operator_with_its_derivatives(is_coloured, rng):
    values, b = random(rng, PATTERN.nnz, complex), random(rng, 16, complex)
    analysis, solver = sparse.analyze(PATTERN, view="general"), Solver(pattern=PATTERN)

    def ours(values, scale, b):
        own = (
            lineax.MatrixLinearOperator(as_matrix(values))
            if is_coloured
            else Operator(analysis, values)
        )
        tagged = lineax.TaggedLinearOperator(-(own * scale).T / 3, ())
        return abs(lineax.linear_solve(tagged, b, solver if is_coloured else Solver()).value).sum()

    def plain(values, scale, b):
        return abs(jnp.linalg.solve(-as_matrix(values).T * scale / 3, b)).sum()

    both = (jax.jit(jax.value_and_grad(f, (0, 1, 2)))(values, 2 - 1j, b) for f in (ours, plain))
    assert_close(*both)


def test_the_diagonal_and_the_tags_of_an_operator(rng):
    a, analysis = mixed()
    operator = Operator(
        analysis, values := values_for(rng, a, complex), lineax.positive_semidefinite_tag
    )
    assert_close(lineax.diagonal(operator), dense(a, values).diagonal())
    assert_close(operator.T.as_matrix(), dense(a, values).T)
    assert lineax.is_positive_semidefinite(operator.T) and not lineax.is_symmetric(operator)


@pytest.mark.parametrize("form", ["pattern", "analysis"])
def test_a_symmetric_pattern_with_repeats_and_more_colours_than_one_pass_takes(form, rng):
    a, analysis = mixed()
    matrix, b = dense(a, values_for(rng, a, float)), rng.normal(size=analysis.n)
    solver = Solver(True, pattern=a) if form == "pattern" else Solver(analysis=analysis)
    assert solver.colouring.count > 100

    def solve(matrix):
        return lineax.linear_solve(
            lineax.MatrixLinearOperator(jnp.asarray(matrix)), b, solver, throw=False
        )

    assert_close(solve(matrix).value, np.linalg.solve(matrix, b))
    assert not solve(matrix + np.triu(matrix, 1) * 1e-6).stats["fits_pattern"]


def test_any_entry_outside_the_pattern_is_reported(rng):
    """Even a small one, in a column whose units make it tiny."""
    units, solver = 10.0 ** rng.integers(-9, 9, 16), Solver(pattern=PATTERN)
    inside, outside = as_matrix(rng.normal(size=PATTERN.nnz)), np.argwhere(~grid(4))
    matrices = (
        jnp.stack([inside, *(inside.at[i, j].set(1e-6) for i, j in outside)]) * units[None, None]
    )

    def solve(matrix):
        found = lineax.linear_solve(
            lineax.MatrixLinearOperator(matrix), jnp.ones(16), solver, throw=False
        )
        return found.value, found.result == lineax.RESULTS.successful, found.stats["fits_pattern"]

    x, succeeds, fits = jax.vmap(solve)(matrices)
    assert succeeds.tolist() == fits.tolist() == [True] + [False] * len(outside)
    assert_close(matrices[0] @ x[0], np.ones(16))
    assert np.isnan(x[1:]).all()


def reaction(u, rate):
    """On a grid of 4 by 4, with diffusion and a drift, so that its Jacobian is not symmetric."""
    v = jnp.pad(u, 1)
    return v[2:, 1:-1] + v[:-2, 1:-1] + v[1:-1, 2:] / 2 + v[1:-1, :-2] - 4 * u - rate * u**3 + 1


def test_newtons_method_in_optimistix_with_its_implicit_gradient():
    def total(rate, solver):
        newton = optimistix.Newton(1e-12, 1e-12, linear_solver=solver)
        adjoint = optimistix.ImplicitAdjoint(solver)
        return optimistix.root_find(
            reaction, newton, jnp.zeros((4, 4)), rate, adjoint=adjoint
        ).value.sum()

    both = (jax.value_and_grad(total)(2.0, x) for x in (Solver(pattern=PATTERN), lineax.LU()))
    assert_close(*both)


def test_kvaerno3_in_diffrax():
    def at_the_end(solver):
        method = diffrax.Kvaerno3(root_finder=diffrax.VeryChord(1e-8, 1e-8, linear_solver=solver))
        term, steps = (
            diffrax.ODETerm(lambda _, u, rate: 100 * reaction(u, rate)),
            diffrax.PIDController(1e-6, 1e-6),
        )
        found = diffrax.diffeqsolve(
            term, method, 0, 0.05, 1e-3, jnp.zeros((4, 4)), 2.0, stepsize_controller=steps
        )
        return found.ys, found.stats["num_steps"]

    assert_close(at_the_end(Solver(pattern=PATTERN)), at_the_end(lineax.LU()), 1e-8)


def test_errors():
    operator = lineax.MatrixLinearOperator(jnp.eye(3))
    with pytest.raises(TypeError, match=r"needs its pattern: make it with Solver\(pattern=a\)"):
        lineax.linear_solve(operator, jnp.ones(3), Solver())
    with pytest.raises(ValueError, match="the pattern has 16 rows"):
        lineax.linear_solve(operator, jnp.ones(3), Solver(pattern=PATTERN))
    with pytest.raises(TypeError, match="as pattern=a"):
        Solver(PATTERN)
