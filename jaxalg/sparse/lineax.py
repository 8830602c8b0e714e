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
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxalg._checks import require_type
from jaxalg._types import MatrixLike, Tree
from jaxalg.sparse._input.symmetry import nan_if_unsymmetric, symmetric_values
from jaxalg.sparse._input.values import values_for
from jaxalg.sparse._solver.colouring import Colouring, colouring_of, misfits, values_of
from jaxalg.sparse._solver.factor import Factor
from jaxalg.sparse._solver.factorize import cholesky, ldl, lu
from jaxalg.sparse._steps.products import times
from jaxalg.sparse._symbolic.analysis import Analysis, analyze
from jaxalg.sparse._symbolic.matrix import stored_places

__all__ = ["Operator", "Solver"]


class Operator(lineax.AbstractLinearOperator):
    """A sparse matrix. It is symmetric or Hermitian, unless its analysis is a general one.

    Args:
        analysis: of its pattern.
        values: as for `sparse.cholesky` or `sparse.lu`.
        tags: of lineax, which say what else is known of it.
        is_transposed: whether it stands for the transpose of that matrix.
    """

    analysis: Analysis
    values: jax.Array
    tags: frozenset[object] = dataclasses.field(metadata={"static": True})
    is_transposed: bool = dataclasses.field(metadata={"static": True})

    def __init__(
        self, analysis: Analysis, values: MatrixLike, tags: Any = (), *, is_transposed: bool = False
    ) -> None:
        require_type("analysis", analysis, Analysis, "make one with sparse.analyze")
        if analysis.view == "general":
            values = values_for(analysis, values)
        else:
            values, is_unchecked = symmetric_values(analysis, values, check=True)
            values = nan_if_unsymmetric(analysis, values) if is_unchecked else values
        self.analysis = dataclasses.replace(analysis, _has_fixed_order=True)
        self.values, self.is_transposed = jnp.asarray(values), bool(is_transposed)
        self.tags = frozenset(tags if isinstance(tags, tuple | list | set | frozenset) else [tags])

    def mv(self, vector: jax.Array) -> jax.Array:
        if self.is_transposed:
            return times(self.analysis, _as_read(self), vector.conj(), adjoint=True).conj()
        return times(self.analysis, _as_read(self), vector)

    def as_matrix(self) -> jax.Array:
        return jax.vmap(self.mv, 1, 1)(jnp.eye(self.analysis.n, dtype=self.values.dtype))

    def transpose(self) -> "Operator":
        tags = lineax.transpose_tags(self.tags)
        return Operator(self.analysis, self.values, tags, is_transposed=not self.is_transposed)

    def in_structure(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((self.analysis.n,), self.values.dtype)

    def out_structure(self) -> jax.ShapeDtypeStruct:
        return self.in_structure()


def _as_read(a: Operator) -> jax.Array:
    is_general = a.analysis.view == "general"
    return a.values if is_general else a.analysis._stored.with_real_diagonal(a.values)


@lineax.diagonal.register(Operator)
def _diagonal(a: Operator) -> jax.Array:
    stored, n = a.analysis._stored, a.analysis.n
    places = jnp.where(stored.rows == stored.columns, stored.rows, n)
    return jnp.zeros(n, a.values.dtype).at[places].add(stored.summed(_as_read(a)))


@lineax.conj.register(Operator)
def _conjugate(a: Operator) -> Operator:
    return Operator(a.analysis, a.values.conj(), a.tags, is_transposed=a.is_transposed)


@lineax.is_symmetric.register(Operator)
def _is_symmetric(a: Operator) -> bool:
    is_mirrored = a.analysis.view != "general" and not jnp.iscomplexobj(a.values)
    return is_mirrored or lineax.symmetric_tag in a.tags


for _keep in lineax.linearise, lineax.materialise:
    _keep.register(Operator, lambda a: a)
for _question, _tag in {
    lineax.is_diagonal: lineax.diagonal_tag,
    lineax.is_tridiagonal: None,  # which would call for `lineax.tridiagonal`
    lineax.has_unit_diagonal: lineax.unit_diagonal_tag,
    lineax.is_lower_triangular: lineax.lower_triangular_tag,
    lineax.is_upper_triangular: lineax.upper_triangular_tag,
    lineax.is_positive_semidefinite: lineax.positive_semidefinite_tag,
    lineax.is_negative_semidefinite: lineax.negative_semidefinite_tag,
}.items():
    _question.register(Operator, lambda a, tag=_tag: tag in a.tags)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _State:
    """The operator is `scale` times the factor's matrix, which may be transposed or conjugated."""

    factor: Factor
    scale: jax.Array
    misfits: jax.Array
    structures: Any = dataclasses.field(metadata={"static": True})  # of x and b, flattened
    is_transposed: bool = dataclasses.field(default=False, metadata={"static": True})
    is_conjugated: bool = dataclasses.field(default=False, metadata={"static": True})


class Solver(lineax.AbstractLinearSolver):
    """Solves with an `Operator`, which may be scaled or tagged. Given a pattern, it takes any.

    It then finds the operator's values by a few products, one for each colour of the pattern. If
    the factor is not `ok`, lineax reports it as singular. If the operator has an entry outside the
    pattern, it reports a breakdown, and `stats["fits_pattern"]` is false. Either solution is NaN.

    Args:
        definite: for a symmetric or Hermitian matrix, whether to factor by `sparse.cholesky` or
            else by `sparse.ldl`. By default it is true for a symmetric analysis, and a `pattern`
            counts as general and goes to `sparse.lu`.
        pattern: a whole matrix as for `sparse.solve`, with typical values, or else ones. The
            diagonal is added to it. An operator on pytrees has their leaves in turn, flattened.
        analysis: in place of `pattern`, one that was made already.
    """

    definite: bool = dataclasses.field(metadata={"static": True})
    analysis: Analysis | None
    colouring: Colouring | None

    def __init__(
        self,
        definite: bool | None = None,
        *,
        pattern: MatrixLike = None,
        analysis: Analysis | None = None,
    ) -> None:
        if not isinstance(definite, bool | np.bool_ | None):
            raise TypeError("definite must be a boolean: give a matrix as pattern=a")
        if pattern is not None and analysis is not None:
            raise TypeError("give pattern or analysis, not both")
        if pattern is not None:
            analysis = analyze(
                _with_diagonal(pattern), view="general" if definite is None else None
            )
        if analysis is not None:
            require_type("analysis", analysis, Analysis, "make one with sparse.analyze")
            analysis = dataclasses.replace(analysis, _has_fixed_order=True)
        self.definite, self.analysis = definite is None or bool(definite), analysis
        self.colouring = None if analysis is None else colouring_of(analysis)

    def init(self, operator: Any, options: dict[str, Any]) -> _State:
        inner, scale = _unwrapped(operator)
        structures = tuple(map(_flattened, (operator.in_structure(), operator.out_structure())))
        if isinstance(inner, Operator):
            factor = self._factor(inner.analysis, inner.values)
            return _State(
                factor, jnp.asarray(scale), jnp.bool_(False), structures, inner.is_transposed
            )
        if self.analysis is None or self.colouring is None:
            raise TypeError(
                f"to solve with a {type(inner).__name__}, the solver needs its pattern: make it "
                "with Solver(pattern=a)"
            )
        if (shape := (operator.out_size(), operator.in_size())) != (self.analysis.n,) * 2:
            raise ValueError(f"the pattern has {self.analysis.n} rows, but the operator is {shape}")
        (x, unravel), linear = _zeros(structures[0]), lineax.linearise(operator)
        dtype = jnp.result_type(x, _zeros(structures[1])[0])

        def product(y: jax.Array) -> jax.Array:
            return ravel_pytree(linear.mv(unravel(y if jnp.iscomplexobj(x) else y.real)))[0]

        values = values_of(product, self.analysis, self.colouring, dtype)
        factor, is_off = (
            self._factor(self.analysis, values),
            misfits(product, self.analysis, values),
        )
        return _State(factor, jnp.ones((), dtype), is_off, structures)

    def _factor(self, analysis: Analysis, values: jax.Array) -> Factor:
        if analysis.view == "general":
            return lu(analysis, values)
        return (cholesky if self.definite else ldl)(analysis, values, check=False)

    def compute(self, state: _State, vector: Tree, options: dict[str, Any]) -> Any:
        conjugated = jnp.conj if state.is_conjugated else jnp.asarray
        b, (_, unravel) = conjugated(ravel_pytree(vector)[0]), _zeros(state.structures[0])
        x = state.factor.solve(b, transpose=state.is_transposed)
        x = conjugated(x / state.scale.astype(x.dtype))
        choose, results = lineax.RESULTS.where, lineax.RESULTS
        result = choose(state.factor.ok & (state.scale != 0), results.successful, results.singular)
        x = jnp.where(state.misfits, jnp.nan, x)
        return (
            unravel(x),
            choose(state.misfits, results.breakdown, result),
            {"fits_pattern": ~state.misfits},
        )

    def conj(self, state: _State, options: dict[str, Any]) -> tuple[_State, dict[str, Any]]:
        return dataclasses.replace(state, is_conjugated=not state.is_conjugated), options

    def transpose(self, state: _State, options: dict[str, Any]) -> tuple[_State, dict[str, Any]]:
        changes = {"is_transposed": not state.is_transposed, "structures": state.structures[::-1]}
        return dataclasses.replace(state, **changes), options

    def assume_full_rank(self) -> bool:
        return True


def _unwrapped(operator: Any) -> tuple[Any, Any]:
    """Without its tags and its factors, and the product of those."""
    scale: Any = 1
    while True:
        if isinstance(operator, lineax.MulLinearOperator):
            scale *= operator.scalar
        elif isinstance(operator, lineax.DivLinearOperator):
            scale /= operator.scalar
        elif isinstance(operator, lineax.NegLinearOperator):
            scale = -scale
        elif not isinstance(operator, lineax.TaggedLinearOperator):
            return operator, scale
        operator = operator.operator


def _flattened(structure: Tree) -> Any:
    leaves, tree = jax.tree.flatten(structure)
    return tree, tuple((x.shape, x.dtype) for x in leaves)


def _zeros(structure: Any) -> tuple[jax.Array, Any]:
    """A vector for a flattened structure, and the way from such a vector to the pytree."""
    return ravel_pytree(structure[0].unflatten(jnp.zeros(*x) for x in structure[1]))


def _with_diagonal(a: MatrixLike) -> MatrixLike:
    """As triplets. Libraries add multiples of the identity to an operator."""
    n, rows, columns, data = stored_places(a)
    kept, diagonal = (rows < n) & (columns < n), np.arange(n)
    data = np.ones(len(rows)) if data is None else np.asarray(data)
    places = np.r_[rows[kept], diagonal], np.r_[columns[kept], diagonal]
    return np.pad(data[kept], (0, n)), places
