"""The maps and the solvers: on a power flow system, grids, awkward patterns and a batch."""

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
from scipy.sparse.linalg import splu

from benchmarks import sparse_matrices as matrices
from benchmarks.data import DATA
from benchmarks.timer import BYTES_PER_SECOND, FLOAT64_OPS_PER_SECOND, Case, median_seconds
from jaxalg import sparse

POWER_FLOW_LOGDET = 1296529.9270466203  # by CHOLMOD
SIDES = 32


def _analyzed(name: str, a: Any, **options: Any) -> sparse.Analysis:
    jax.devices()  # so that starting them is not counted
    start = time.perf_counter()
    analysis = jax.block_until_ready(sparse.analyze(a, **options))
    print(f"{name}: {time.perf_counter() - start:.2f} s with the ordering, for {analysis}")
    return analysis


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


def _solver(name: str, a: Any, analysis: sparse.Analysis, logdet: float) -> Iterator[Case]:
    peers = functools.cache(lambda: _cholmod(a))
    yield Case(
        f"{name}: cholesky and logdet",
        _logdet,
        (analysis, a.data),
        lambda result: abs(result - logdet) <= 1e-12 * abs(logdet),
        *_factor_work(analysis),
        peers=lambda *_: peers()[0],
    )
    factor = sparse.cholesky(analysis, a.data)
    for k, (job, sides) in enumerate([("solve", ()), (f"{SIDES} right sides", (SIDES,))], 1):
        b = np.ones((analysis.n, *sides))
        yield Case(
            f"  {job}",
            sparse.Factor.solve,
            (factor, b),
            functools.partial(_is_solution, a),
            4 * analysis.factor_nnz * math.prod(sides),
            "flop",
            16 * (analysis.factor_nnz + b.size) / BYTES_PER_SECOND,
            peers=lambda *_, k=k: peers()[k],
        )


def _power_flow(script: Path) -> Iterator[Case]:
    a = runpy.run_path(str(script))["lower_triangle"]()
    analysis = _analyzed("Power flow", a)
    yield _maps(a, analysis)
    refactor, solve, many = _solver("power flow", a, analysis, POWER_FLOW_LOGDET)
    yield refactor._replace(anchor_seconds=11.1e-3, anchor="cuDSS on an H200")
    yield solve._replace(anchor_seconds=3.8e-3, anchor="cuDSS on a GV100")
    yield many
    yield Case(
        "  cholesky and the gradient of logdet",
        jax.grad(_logdet, 1),
        (analysis, a.data),
        lambda gradient: abs(gradient @ a.data / analysis.n - 1) < 1e-12,  # the trace of A^-1 A
        *_factor_work(analysis, 3),  # the selected inverse is twice the work of the factor
    )


def _batch(members: int) -> Iterator[Case]:
    lowers, logdets = zip(*(matrices.laplacian(30, 2, k) for k in range(members)), strict=True)
    analysis = _analyzed(f"{members} shifted Laplacians of 30^2", lowers[0])
    values = np.stack([x.data for x in lowers])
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
        lambda solutions: all(map(_is_solution, lowers, solutions)),
        *_factor_work(analysis, members),
    )


def _pivoting(name: str, a: Any, logdet: float, view: str | None = None) -> Iterator[Case]:
    analysis, factorize = _analyzed(name, a, view=view), sparse.lu if view else sparse.ldl
    whole, b = a if view else a + sp.tril(a, -1).T, np.ones(a.shape[0])

    def superlu(*_: Any) -> dict[str, float]:
        columns = whole.tocsc()
        orders = ("COLAMD", "MMD_AT_PLUS_A") if view and jax.default_backend() == "cpu" else ()
        return {f"splu by {x}": median_seconds(functools.partial(splu, columns, x)) for x in orders}

    def is_solution(x: np.ndarray) -> bool:
        error = (abs(whole @ x - b) / (abs(whole) @ abs(x) + b)).max()
        print(f"{name}: a componentwise backward error of {error:.1e}")
        return error < 1e-14

    yield Case(
        f"{name}: {factorize.__name__} and logdet",
        lambda analysis, values: factorize(analysis, values).logdet(),
        (analysis, a.data),
        lambda result: abs(result - logdet) <= 1e-9 * abs(logdet),
        *_factor_work(analysis, 2 if view else 1),
        peers=superlu,
    )
    floor = 16 * analysis.factor_nnz / BYTES_PER_SECOND
    args = factorize(analysis, a.data), b
    work = 4 * analysis.factor_nnz
    yield Case("  refined solve", sparse.Factor.solve, args, is_solution, work, "flop", floor)


def _saddle_point(jacobian: Any, delta: float = 1e-8) -> tuple[Any, float]:
    """Its log determinant comes from a definite matrix, by another factorization."""
    m, n = jacobian.shape
    normal = sp.tril(jacobian.T @ jacobian + delta * sp.eye_array(n), format="csr")
    logdet = sparse.cholesky(sparse.analyze(normal), normal.data).logdet()
    a = sp.block_array(
        [[sp.eye_array(n), None], [jacobian, -delta * sp.eye_array(m)]], format="csr"
    )
    return a, float(logdet) + (m - n) * math.log(delta)


def pivoting_cases(on_gpu: bool) -> Iterator[Case]:
    for side, axes in [(40, 3)] if on_gpu else [(100, 2), (300, 2), (25, 3)]:
        name = f"Convection on {side}^{axes}"
        yield from _pivoting(name, *matrices.convection(side, axes), "general")
    if not on_gpu:
        yield from _pivoting("Convection along a line", *matrices.convection(200_000, 1), "general")
    elif (script := DATA / "sparse" / "kkt.py").exists():
        makers = runpy.run_path(str(script))
        a = makers["lower_triangle"]()
        yield from _pivoting("Power flow", a, POWER_FLOW_LOGDET)
        yield from _pivoting(
            "Power flow", (a + sp.tril(a, -1).T).tocsr(), POWER_FLOW_LOGDET, "general"
        )
        yield from _pivoting("Saddle point", *_saddle_point(makers["jacobian"]()))


def cases(on_gpu: bool) -> Iterator[Case]:
    if (script := DATA / "sparse" / "kkt.py").exists():
        yield from _power_flow(script)
    else:
        print("The power flow system needs the reference data: see docs/development.md")
    grids = [(1000, 2), (40, 3), (80, 3)] if on_gpu else [(100, 2), (30, 3)]
    makers: dict[str, Any] = {
        f"Laplacian of {k}^{d}": functools.partial(matrices.laplacian, k, d) for k, d in grids
    }
    makers |= {"Matern field": matrices.matern, "dense border": matrices.bordered}
    makers |= {"star": matrices.star, "band": matrices.band, "natural band": matrices.band}
    for name, make in makers.items():
        a, logdet = make()
        perm = np.arange(a.shape[0]) if name == "natural band" else None
        yield from _solver(name, a, _analyzed(name, a, perm=perm), logdet)
    yield from _batch(256)
    yield from pivoting_cases(on_gpu)
