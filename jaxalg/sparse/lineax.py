"""An operator and a solver for `lineax.linear_solve`. They need `jaxalg[lineax]`.

>>> import lineax
>>> import scipy.sparse
>>> from jaxalg import sparse
>>> from jaxalg.sparse.lineax import Operator, Solver
>>> a = scipy.sparse.csr_array([[2.0, 1.0], [1.0, 2.0]])
>>> operator = Operator(sparse.analyze(a), a)
>>> lineax.linear_solve(operator, jnp.array([3.0, 0.0]), Solver()).value.tolist()
[2.0, -1.0]
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import lineax

from jaxalg._checks import require_type
from jaxalg._types import MatrixLike
from jaxalg.sparse._input.symmetry import nan_if_unsymmetric, symmetric_values
from jaxalg.sparse._solver.factor import Factor
from jaxalg.sparse._solver.factorize import cholesky, ldl
from jaxalg.sparse._steps.products import times
from jaxalg.sparse._symbolic.analysis import Analysis

__all__ = ["Operator", "Solver"]


class Operator(lineax.AbstractLinearOperator):
    """A symmetric or Hermitian sparse matrix.

    Args:
        analysis: of its pattern.
        values: as for `sparse.cholesky`.
    """

    analysis: Analysis
    values: jax.Array

    def __init__(self, analysis: Analysis, values: MatrixLike) -> None:
        values, is_unchecked = symmetric_values(analysis, values, check=True)
        self.values = jnp.asarray(nan_if_unsymmetric(analysis, values) if is_unchecked else values)
        self.analysis = dataclasses.replace(analysis, _has_fixed_order=True)

    def mv(self, vector: jax.Array) -> jax.Array:
        return times(self.analysis, self.analysis._stored.with_real_diagonal(self.values), vector)

    def as_matrix(self) -> jax.Array:
        return jax.vmap(self.mv, 1, 1)(jnp.eye(self.analysis.n, dtype=self.values.dtype))

    def transpose(self) -> "Operator":
        return Operator(self.analysis, self.values.conj())

    def in_structure(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((self.analysis.n,), self.values.dtype)

    def out_structure(self) -> jax.ShapeDtypeStruct:
        return self.in_structure()


lineax.conj.register(Operator, Operator.transpose)
lineax.is_symmetric.register(Operator, lambda a: not jnp.iscomplexobj(a.values))
for _keep in lineax.linearise, lineax.materialise:
    _keep.register(Operator, lambda a: a)
for _unknown in (
    lineax.is_diagonal,
    lineax.is_tridiagonal,
    lineax.has_unit_diagonal,
    lineax.is_lower_triangular,
    lineax.is_upper_triangular,
    lineax.is_positive_semidefinite,
    lineax.is_negative_semidefinite,
):
    _unknown.register(Operator, lambda _: False)


class Solver(lineax.AbstractLinearSolver):
    """Solves with an `Operator`. If its factor is not `ok`, lineax reports it as singular.

    Attributes:
        definite: whether to factor by `sparse.cholesky`, or else by `sparse.ldl`.
    """

    definite: bool = True

    def init(self, operator: Any, options: dict[str, Any]) -> Factor:
        require_type("operator", operator, Operator, "make one with sparse.lineax.Operator")
        return (cholesky if self.definite else ldl)(operator.analysis, operator.values, check=False)

    def compute(self, state: Factor, vector: jax.Array, options: dict[str, Any]) -> Any:
        result = lineax.RESULTS.where(state.ok, lineax.RESULTS.successful, lineax.RESULTS.singular)
        return state.solve(vector), result, {}

    def conj(self, state: Factor, options: dict[str, Any]) -> tuple[Factor, dict[str, Any]]:
        return jax.tree.map(lambda x: x.conj() if jnp.iscomplexobj(x) else x, state), options

    def transpose(self, state: Factor, options: dict[str, Any]) -> tuple[Factor, dict[str, Any]]:
        return self.conj(state, options)

    def assume_full_rank(self) -> bool:
        return True
