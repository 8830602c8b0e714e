"""The maps and Cholesky: on a power flow system, grids, awkward patterns and a batch."""

import functools
import importlib.util
import math
import runpy
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from benchmarks import sparse_matrices as matrices
from benchmarks.data import DATA
from benchmarks.timer import BYTES_PER_SECOND, FLOAT64_OPS_PER_SECOND, Case, Result, median_seconds
from jaxalg import sparse

POWER_FLOW_LOGDET = 1296529.9270466203  # by CHOLMOD
SIDES = 32

CUDSS = "cuDSS on an H200"
CUDSS_SECONDS = {  # to analyse, to factor and to solve
    "Power flow": (8.07, 0.011, 0.00208),
    "Laplacian of 1000^2": (7.02, 0.0235, 0.00392),
    "Laplacian of 40^3": (0.736, 0.0145, 0.0019),
    "Laplacian of 80^3": (7.07, 0.165, 0.0129),
    "Power flow as indefinite": (None, 0.013, 0.00218),
    "Power flow as general": (8.1, 0.0134, 0.00228),
    "Convection on 40^3": (0.703, 0.0241, 0.00221),
    "Saddle point": (23.2, 0.0176, 0.00492),
}


def _cudss(name: str) -> tuple[float | None, ...]:
    return CUDSS_SECONDS.get(name, (None,) * 3) if jax.default_backend() == "gpu" else (None,) * 3


def beside_cudss(name: str, factor: Case, solve: Case) -> Iterator[Case]:
    for case, seconds in zip((factor, solve), _cudss(name)[1:], strict=True):
        yield case._replace(anchor=CUDSS, anchor_seconds=seconds, waits=seconds is not None)


def analyzed(name: str, a: Any, **options: Any) -> tuple[sparse.Analysis, Result]:
    """With its ordering."""
    start = time.perf_counter()
    analysis = jax.block_until_ready(sparse.analyze(a, **options))
    result = Result(f"{name}: `analyze`", time.perf_counter() - start)
    return analysis, result._replace(peer_seconds={CUDSS: x} if (x := _cudss(name)[0]) else {})


def _is_solution(lower: Any, x: np.ndarray) -> bool:
    """For right sides of ones."""
    a = lower + sp.tril(lower, -1).T
    return abs(a @ x - 1).max() < 1e-13 * (abs(a).sum(1).max() * abs(x).max() + 1)


def _cholmod(lower: Any) -> list[dict[str, float]]:
    """Its times to refactor and to solve for one side and many, where cvxopt is installed."""
    if jax.default_backend() != "cpu" or not importlib.util.find_spec("cvxopt"):
        return [{}] * 3
    from cvxopt import cholmod, matrix, spmatrix

    cholmod.options["supernodal"] = 1  # its own choice, and not cvxopt's
    entries = lower.tocoo()
    a = spmatrix(entries.data, entries.row.astype(int), entries.col.astype(int))
    factor = cholmod.symbolic(a)
    seconds = [median_seconds(lambda: cholmod.numeric(a, factor))]
    for sides in 1, SIDES:
        x = matrix(np.ones((lower.shape[0], sides)))
        cholmod.solve(factor, x)
        if not _is_solution(lower, np.array(x)):
            raise SystemExit("CHOLMOD's result is wrong")
        seconds.append(median_seconds(functools.partial(cholmod.solve, factor, x)))
    return [{"CHOLMOD": x} for x in seconds]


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
    anchor = (0.28, "SparseDirectSolver.jl on a GV100") if jax.default_backend() == "gpu" else ()
    floor = 21 * a.nnz / BYTES_PER_SECOND  # an index in, and four and a flag out
    name = "Power flow: the three maps"
    return Case(name, maps, args, is_right, a.nnz, "entries", floor, *anchor)


def _logdet(analysis: sparse.Analysis, values: jax.Array) -> jax.Array:
    return sparse.cholesky(analysis, values).logdet()


def factor_work(analysis: sparse.Analysis, times: int = 1) -> tuple[float, str, float]:
    flops = times * np.square(analysis.column_counts, dtype=float).sum()
    written = times * 8 * analysis.factor_nnz
    return flops, "flop", max(flops / FLOAT64_OPS_PER_SECOND, written / BYTES_PER_SECOND)


def _solver(name: str, a: Any, analysis: sparse.Analysis, logdet: float) -> Iterator[Case]:
    def solving(job: str, sides: tuple[int, ...], k: int) -> Case:
        b = np.ones((analysis.n, *sides))
        return Case(
            f"{name}: {job}",
            sparse.Factor.solve,
            (factor, b),
            functools.partial(_is_solution, a),
            4 * analysis.factor_nnz * math.prod(sides),
            "flop",
            16 * (analysis.factor_nnz + b.size) / BYTES_PER_SECOND,
            peers=lambda *_: peers()[k],
        )

    peers, factor = functools.cache(lambda: _cholmod(a)), sparse.cholesky(analysis, a.data)
    factoring = Case(
        f"{name}: `cholesky` and `logdet`",
        _logdet,
        (analysis, a.data),
        lambda result: abs(result - logdet) <= 1e-12 * abs(logdet),
        *factor_work(analysis),
        peers=lambda *_: peers()[0],
    )
    yield from beside_cudss(name, factoring, solving("`solve`", (), 1))
    yield solving(f"{SIDES} right sides", (SIDES,), 2)


def _power_flow(script: Path) -> Iterator[Case | Result]:
    a = runpy.run_path(str(script))["lower_triangle"]()
    analysis, result = analyzed("Power flow", a)
    yield result
    yield from _solver("Power flow", a, analysis, POWER_FLOW_LOGDET)
    yield Case(
        "Power flow: `cholesky` and the gradient of `logdet`",
        jax.grad(_logdet, 1),
        (analysis, a.data),
        lambda gradient: abs(gradient @ a.data / analysis.n - 1) < 1e-12,  # the trace of A^-1 A
        *factor_work(analysis, 3),  # the selected inverse is twice the work of the factor
    )
    yield _maps(a, analysis)


def _batch(members: int) -> Iterator[Case]:
    lowers, logdets = zip(*(matrices.laplacian(30, 2, k) for k in range(members)), strict=True)
    analysis = sparse.analyze(lowers[0])
    values = np.stack([x.data for x in lowers])
    yield Case(
        f"{members} Laplacians of 30^2: `cholesky` and `logdet`",
        jax.vmap(_logdet, (None, 0)),
        (analysis, values),
        lambda result: np.allclose(result, logdets, rtol=1e-13, atol=0),
        *factor_work(analysis, members),
    )
    yield Case(
        f"{members} Laplacians of 30^2: `cholesky` and `solve`",
        jax.vmap(lambda analysis, x, b: sparse.cholesky(analysis, x).solve(b), (None, 0, None)),
        (analysis, values, np.ones(analysis.n)),
        lambda solutions: all(map(_is_solution, lowers, solutions)),
        *factor_work(analysis, members),
    )


def cases(on_gpu: bool) -> Iterator[Case | Result]:
    if (script := DATA / "sparse" / "kkt.py").exists():
        yield from _power_flow(script)
    else:
        print("The power flow system needs the reference data: see docs/development.md")
    grids = [(1000, 2), (40, 3), (80, 3)] if on_gpu else [(100, 2), (30, 3)]
    makers: dict[str, Any] = {
        f"Laplacian of {k}^{d}": functools.partial(matrices.laplacian, k, d) for k, d in grids
    }
    makers |= {"Matérn field": matrices.matern, "Dense border": matrices.bordered}
    makers |= {"Star": matrices.star, "Band": matrices.band, "Band in its own order": matrices.band}
    for name, make in makers.items():
        a, logdet = make()
        perm = np.arange(a.shape[0]) if name.endswith("own order") else None
        analysis, result = analyzed(name, a, perm=perm)
        yield result
        yield from _solver(name, a, analysis, logdet)
    yield from _batch(256)
