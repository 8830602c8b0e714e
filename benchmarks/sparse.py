"""The maps and the solver: on a power flow system, a Laplacian, and a batch of small systems."""

import functools
import importlib.util
import runpy
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from benchmarks.data import DATA
from benchmarks.timer import BYTES_PER_SECOND, FLOAT64_OPS_PER_SECOND, Case, median_seconds
from jaxalg import sparse
from jaxalg.sparse._symbolic.analysis import default_order
from jaxalg.sparse._symbolic.matrix import read_matrix

POWER_FLOW_LOGDET = 1296529.9270466203  # by CHOLMOD


def _analyzed(name: str, a: Any) -> sparse.Analysis:
    """Timed once, as it compiles only once."""
    start = time.perf_counter()
    perm = default_order(read_matrix(a, None))
    ordered = time.perf_counter()
    analysis = jax.block_until_ready(sparse.analyze(a, perm))
    seconds = f"{ordered - start:.1f} s to order, and {time.perf_counter() - ordered:.1f} s more"
    print(f"{name}: {seconds} for {analysis}")
    return analysis


def _laplacian(side: int, axes: int) -> tuple[Any, np.ndarray]:
    """Its lower triangle and its eigenvalues."""
    line = sp.diags_array([-1.0, 2.0], offsets=[-1, 0], shape=(side, side))
    own = 2 - 2 * np.cos(np.pi * np.arange(1, side + 1) / (side + 1))
    lower = functools.reduce(sp.kronsum, [line] * axes).tocsr()
    return lower, functools.reduce(np.add.outer, [own] * axes).ravel()


def _is_solution(lower: Any, x: np.ndarray) -> bool:
    """For a right side of ones."""
    a = lower + sp.tril(lower, -1).T
    return abs(a @ x - 1).max() < 1e-13 * (abs(a).sum(1).max() * abs(x).max() + 1)


def _qdldl(lower: Any) -> tuple[dict[str, float], dict[str, float]]:
    """Its times to refactor and to solve, in its own ordering, where it is installed."""
    if jax.default_backend() != "cpu" or not importlib.util.find_spec("qdldl"):
        return {}, {}
    import qdldl

    upper, ones = sp.csc_matrix(lower.T), np.ones(lower.shape[0])
    solver = qdldl.Solver(upper, upper=True)
    if not _is_solution(lower, solver.solve(ones)):
        raise SystemExit("QDLDL's result is wrong")
    steps = functools.partial(solver.update, upper, upper=True), lambda: solver.solve(ones)
    refactor, solve = ({"QDLDL": median_seconds(step, 3)} for step in steps)
    return refactor, solve


def _maps(a: Any, analysis: sparse.Analysis) -> Case:
    def maps(indptr: jax.Array, indices: jax.Array, layout: sparse.Layout) -> Any:
        assembly = sparse.assembly_map(indptr, indices, layout, view="lower")
        groups = sparse.group_assembly_map(assembly, layout.panel_ptr)
        return sparse.symmetric_pattern(indptr, indices, view="lower"), assembly, groups

    def is_right(result: Any) -> bool:
        pattern, (offsets, _, _), (order, pointers) = result
        perm, column_ptr, row_ptr, rows, panel_ptr = jax.device_get(analysis.layout)
        own = np.searchsorted(panel_ptr, offsets, "right") - 1
        column, place = np.divmod(offsets - panel_ptr[own], np.diff(row_ptr)[own])
        found = np.sort([perm[column_ptr[own] + column], perm[rows[row_ptr[own] + place]]], 0)
        edges = sp.tril(sp.csr_array((np.ones(a.nnz), a.indices, a.indptr)), -1)
        edges = sp.csr_array(edges + edges.T).sorted_indices()
        return (
            np.array_equal(pattern.indptr, edges.indptr)
            and np.array_equal(pattern.indices[: pattern.count], edges.indices)
            and np.array_equal(found[::-1], a.tocoo().coords)
            and np.array_equal(order, np.argsort(offsets, stable=True))
            and np.array_equal(np.diff(pointers), np.bincount(own))
        )

    args = a.indptr.astype(np.int32), a.indices.astype(np.int32), analysis.layout
    anchor = 0.28, "SparseDirectSolver.jl on a GV100"
    floor = 21 * a.nnz / BYTES_PER_SECOND  # an index in, and four and a flag out
    name = "power flow: the three maps"
    return Case(name, maps, args, is_right, a.nnz, "entries", floor, *anchor)


def _logdet(analysis: sparse.Analysis, values: jax.Array) -> jax.Array:
    return sparse.cholesky(analysis, values).logdet()


def _factor_work(analysis: sparse.Analysis, times: int = 1) -> tuple[float, str, float]:
    flops = times * np.square(analysis.column_counts, dtype=float).sum()
    written = times * 8 * analysis.factor_nnz
    return flops, "flop", max(flops / FLOAT64_OPS_PER_SECOND, written / BYTES_PER_SECOND)


def _solver(a: Any, analysis: sparse.Analysis, logdet: float) -> list[Case]:
    peers = functools.cache(lambda: _qdldl(a))
    refactor = Case(
        "  cholesky and logdet",
        _logdet,
        (analysis, a.data),
        lambda result: abs(result / logdet - 1) < 1e-13,
        *_factor_work(analysis),
        peers=lambda *_: peers()[0],
    )
    solve = Case(
        "  solve",
        sparse.Factor.solve,
        (sparse.cholesky(analysis, a.data), np.ones(analysis.n)),
        functools.partial(_is_solution, a),
        4 * analysis.factor_nnz,
        "flop",
        16 * analysis.factor_nnz / BYTES_PER_SECOND,
        peers=lambda *_: peers()[1],
    )
    return [refactor, solve]


def _power_flow(script: Path) -> Iterator[Case]:
    a = runpy.run_path(str(script))["lower_triangle"]()
    analysis = _analyzed("Power flow", a)
    yield _maps(a, analysis)
    refactor, solve = _solver(a, analysis, POWER_FLOW_LOGDET)
    yield refactor._replace(anchor_seconds=11.1e-3, anchor="cuDSS on an H200")
    yield solve._replace(anchor_seconds=3.8e-3, anchor="cuDSS on a GV100")
    yield Case(
        "  cholesky and the gradient of logdet",
        jax.grad(_logdet, 1),
        (analysis, a.data),
        lambda derivatives: (
            abs(derivatives @ a.data / analysis.n - 1) < 1e-12
        ),  # the trace of A^-1 A
        *_factor_work(analysis, 3),  # the selected inverse is twice the work of the factor
    )


def _batch(members: int) -> Iterator[Case]:
    a, eigenvalues = _laplacian(30, 2)
    analysis, shifts = _analyzed(f"{members} shifted Laplacians of 30^2", a), np.arange(members)
    matrices = [a + shift * sp.eye_array(analysis.n) for shift in shifts]
    values = np.stack([x.data for x in matrices])
    logdets = np.log(eigenvalues + shifts[:, None]).sum(1)
    yield Case(
        f"{members} of 30^2: vmap of cholesky and logdet",
        jax.vmap(_logdet, (None, 0)),
        (analysis, values),
        lambda result: np.allclose(result, logdets, rtol=1e-13, atol=0),
        *_factor_work(analysis, members),
    )
    yield Case(
        "  vmap of cholesky and solve",
        jax.vmap(lambda analysis, x, b: sparse.cholesky(analysis, x).solve(b), (None, 0, None)),
        (analysis, values, np.ones(analysis.n)),
        lambda solutions: all(map(_is_solution, matrices, solutions)),
        *_factor_work(analysis, members),
    )


def cases(_: bool) -> Iterator[Case]:
    if (script := DATA / "sparse" / "kkt.py").exists():
        yield from _power_flow(script)
    else:
        print("The power flow system needs the reference data: see docs/development.md")
    a, eigenvalues = _laplacian(40, 3)
    name = "Laplacian of 40^3"
    refactor, solve = _solver(a, _analyzed(name, a), np.log(eigenvalues).sum())
    yield from (refactor._replace(name=f"{name}: cholesky and logdet"), solve)
    yield from _batch(256)
