"""The host step: all that a factorization needs to know of a pattern."""

import dataclasses
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxalg._backend import outside_tracing
from jaxalg._progress import bar
from jaxalg._types import Array, ArrayLike, MatrixLike, SciPyMatrix
from jaxalg._values import Record
from jaxalg.sparse._maps.assembly import Layout
from jaxalg.sparse._maps.input import permutation
from jaxalg.sparse._symbolic.matching import Matching, match_pairs, match_rows
from jaxalg.sparse._symbolic.matrix import AnyView, HostMatrix, has_fixed_order, read_matrix
from jaxalg.sparse._symbolic.ordering import fill_reducing_order
from jaxalg.sparse._symbolic.runs import inverse_of, pointers_of
from jaxalg.sparse._symbolic.schedule import Schedule, make_schedule, place_updates, require_room
from jaxalg.sparse._symbolic.stored import Stored, place_values, values_by_row
from jaxalg.sparse._symbolic.supernodes import amalgamate, supernode_rows
from jaxalg.sparse._symbolic.tree import elimination_tree, lower_pattern

STAGES = 5  # the matching, the order, the tree, the fronts and the places of the values


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Analysis(Record):
    """The result of `analyze`. Pass it to jitted functions as an argument.

    Attributes:
        perm: int32[n], the ordering: column `perm[k]` is eliminated k-th.
        parent: int32[n], the elimination tree of the permuted matrix, with -1 at its roots.
        column_counts: int32[n], the entries in each column of its factor, with the diagonal.
        layout: of the factor as it is stored, in an order that has the same tree and pivots.
        n: the number of rows.
        factor_nnz: the sum of the counts.
        view: the part that is stored, or "general".

    Examples:
        >>> analyze(([0, 1, 3, 5], [0, 0, 1, 0, 2]), perm=[0, 1, 2]).column_counts.tolist()
        [3, 2, 1]
    """

    perm: jax.Array
    parent: jax.Array
    column_counts: jax.Array
    layout: Layout
    _stored: Stored
    _schedule: Schedule
    n: int = dataclasses.field(metadata={"static": True})
    factor_nnz: int = dataclasses.field(metadata={"static": True})
    view: AnyView = dataclasses.field(metadata={"static": True})
    _summary: str = dataclasses.field(metadata={"static": True})
    _matching: Matching | None = None
    _has_fixed_order: bool = dataclasses.field(default=True, metadata={"static": True})

    def __repr__(self) -> str:
        return f"Analysis({self._summary})"


def analyze(
    a: MatrixLike, perm: ArrayLike = None, view: AnyView | None = None, *, progress: bool = True
) -> Analysis:
    """Order a pattern and plan its factorization. This is a host step.

    The values guide the pivots of an indefinite or a general matrix, so give typical ones.

    Args:
        a: a sparse matrix of SciPy or JAX, triplets `(data, (rows, columns))`, or compressed rows
            as `(indptr, indices)` or `(data, indices, indptr)`. Entries may be unsorted, repeated
            or zero. After an unsorted SciPy matrix, values must come as matrices too.
        perm: the columns in the order of their elimination. By default, METIS's nested dissection,
            or minimum degree without pymetis 2025.2 or later.
        view: "lower", "upper" or "full", the stored part of a symmetric or Hermitian matrix.
            By default it is inferred. Any other matrix needs "general".
        progress: whether a long analysis shows a bar.

    Returns:
        What `cholesky` and `ldl` take, or in the general view `lu`, for any values.

    Raises:
        ValueError: if `a` is not square, or not symmetric in a full view, `perm` is no
            permutation, or the factor would have 2**31 entries or more.
        TypeError: for a dense matrix, or under `jit`.

    Examples:
        >>> analysis = analyze(([0, 1, 3, 5], [0, 0, 1, 0, 2]), perm=[0, 1, 2])
        >>> analysis.view, analysis.factor_nnz, analysis.parent.tolist()
        ('lower', 6, [1, 2, -1])

    References:
        G. Karypis and V. Kumar, A fast and high quality multilevel scheme for partitioning
        irregular graphs, SIAM Journal on Scientific Computing 20 (1998).
    """
    matrix, is_fixed = read_matrix(a, view), has_fixed_order(a)
    if isinstance(perm, jax.core.Tracer):
        raise TypeError("analyze is a host step: call it outside jit, and pass its result in")
    perm = None if perm is None else permutation(jax.device_get(perm), matrix.n)
    with outside_tracing(), bar("analysing", "stages", progress, range(STAGES)) as stages:
        with ThreadPoolExecutor(1) as helper:
            analysis = _analysis(matrix, perm, helper, stages.update)
        analysis = dataclasses.replace(analysis, _has_fixed_order=is_fixed)
        return jax.device_put(jax.tree.map(_narrowed, analysis))


def _narrowed(x: np.ndarray) -> np.ndarray:
    return x if x.dtype == bool else x.astype(np.int32, copy=False)


def _read_pattern(matrix: HostMatrix, equations: Array, perm: np.ndarray) -> SciPyMatrix:
    read, place = matrix.rows < matrix.n, inverse_of(perm)
    row_place = place if equations is None else inverse_of(equations[perm])
    return lower_pattern(matrix.n, row_place[matrix.rows[read]], place[matrix.columns[read]])


def _analysis(
    matrix: HostMatrix, perm: ArrayLike, helper: Executor, end_stage: Callable[[], object]
) -> Analysis:
    n, pairs = matrix.n, np.zeros((0, 2), int)
    matching = match_rows(matrix) if matrix.view == "general" else None
    equations = matching and matching.equations
    if perm is None and matrix.view != "general":
        matching, pairs = match_pairs(matrix)
    end_stage()
    by_row = helper.submit(values_by_row, matrix)  # while METIS works
    if perm is None:
        perm = fill_reducing_order(_read_pattern(matrix, equations, np.arange(n)), pairs)
    end_stage()
    parent, counts, skeleton = elimination_tree(_read_pattern(matrix, equations, perm))
    require_room(nnz := int(counts.sum()))
    end_stage()
    order, widths, heights, _, level_ptr, *_ = supernodes = amalgamate(
        parent, counts, np.isin(perm, pairs[:, 0])
    )
    updates = place_updates(supernodes)
    place = inverse_of(order)
    rows, above = supernode_rows(supernodes, *(place[x] for x in skeleton))
    column_ptr, row_ptr, panel_ptr = map(pointers_of, (widths, heights, widths * heights))
    layout = Layout(perm[order], column_ptr, row_ptr, rows, panel_ptr)
    stored = helper.submit(place_values, matrix, layout, equations, by_row.result())
    schedule = make_schedule(supernodes, rows, above, *updates)
    end_stage()
    megabytes = (16 if matrix.view == "general" else 8) * schedule.storage / 1e6
    summary = (
        f"n={n:,}, {len(matrix.rows):,} values in the {matrix.view} view, factor_nnz={nnz:,}, "
        f"{len(widths):,} fronts of up to {heights.max(initial=0):,} rows "
        f"in {len(level_ptr) - 1:,} levels, {megabytes:,.1f} MB to factor in float64"
    )
    tree: Any = np.where(parent < n, parent, -1)
    plan = layout, stored.result(), schedule
    end_stage()
    return Analysis(perm, tree, counts, *plan, n, nnz, matrix.view, summary, matching)
