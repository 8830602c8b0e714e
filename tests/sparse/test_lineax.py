import jax
import jax.numpy as jnp
import lineax
import numpy as np
import pytest

from jaxalg.sparse.lineax import Operator, Solver
from tests.sparse.matrices import dense, mixed, random, values_for

pytestmark = [pytest.mark.exhaustive, pytest.mark.xdist_group("sparse")]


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
