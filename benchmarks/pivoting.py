"""The solvers that pivot, `ldl` and `lu`: on convection, a power flow system and a saddle point."""

import functools
import math
import runpy
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu, spsolve

from benchmarks import sparse_matrices as matrices
from benchmarks.data import DATA
from benchmarks.sparse import POWER_FLOW_LOGDET, analyzed, beside_cudss, factor_work
from benchmarks.timer import BYTES_PER_SECOND, Case, Result, median_seconds
from jaxalg import sparse
from jaxalg._backend.eager import MOST_SHARED_CALLS
from jaxalg.sparse._solver.shared import MOST_ROOM
from jaxalg.sparse._symbolic.padding import room_of

ORDERS = "COLAMD", "MMD_AT_PLUS_A"  # of SuperLU


def _pivoting(name: str, a: Any, logdet: float, view: str | None = None) -> Iterator[Case | Result]:
    (analysis, result), factorize = analyzed(name, a, view=view), sparse.lu if view else sparse.ldl
    whole, b = a if view else a + sp.tril(a, -1).T, np.ones(a.shape[0])

    def superlu(*_: Any) -> dict[str, float]:
        columns = whole.tocsc()
        orders = ORDERS if view and jax.default_backend() == "cpu" else ()
        return {
            f"`splu` by {x}": median_seconds(functools.partial(splu, columns, x)) for x in orders
        }

    def is_solution(x: np.ndarray) -> bool:
        return (abs(whole @ x - b) / (abs(whole) @ abs(x) + b)).max() < 1e-14

    yield result
    factoring = Case(
        f"{name}: `{factorize.__name__}` and `logdet`",
        lambda analysis, values: factorize(analysis, values).logdet(),
        (analysis, a.data),
        lambda result: abs(result - logdet) <= 1e-9 * abs(logdet),
        *factor_work(analysis, 2 if view else 1),
        peers=superlu,
    )
    floor = 16 * analysis.factor_nnz / BYTES_PER_SECOND
    args = factorize(analysis, a.data), b
    work = 4 * analysis.factor_nnz
    solving = Case(f"{name}: `solve`", sparse.Factor.solve, args, is_solution, work, "flop", floor)
    yield from beside_cudss(name, factoring, solving)


def _in_one_call(name: str, a: Any) -> Iterator[Result]:
    """Outside `jit`, from SciPy's matrix to NumPy's solution, with a pattern that is known."""
    b = np.ones(a.shape[0])

    def solve() -> np.ndarray:
        return np.asarray(sparse.solve(a, b))

    def result(job: str) -> Result:
        if not (abs(a @ (x := solve()) - b) < 1e-14 * (abs(a) @ abs(x) + b)).all():
            raise SystemExit(f"{name}: the result is wrong")
        return Result(f"{name}: {job}", median_seconds(solve), peer_seconds=peers)

    peers = {
        f"`spsolve` by {x}": median_seconds(functools.partial(spsolve, a, b, x), 3) for x in ORDERS
    }
    if room_of(sparse.analyze(a, view="general")) <= MOST_ROOM:
        yield result(f"`sparse.solve`, the first {MOST_SHARED_CALLS} times")
        for _ in range(MOST_SHARED_CALLS):
            solve()
    yield result("`sparse.solve`")


def _saddle_point(jacobian: Any, delta: float = 1e-8) -> tuple[Any, float]:
    """Its log determinant comes from a definite matrix, by another factorization."""
    m, n = jacobian.shape
    normal = sp.tril(jacobian.T @ jacobian + delta * sp.eye_array(n), format="csr")
    logdet = sparse.cholesky(sparse.analyze(normal), normal.data).logdet()
    a = sp.block_array(
        [[sp.eye_array(n), None], [jacobian, -delta * sp.eye_array(m)]], format="csr"
    )
    return a, float(logdet) + (m - n) * math.log(delta)


def cases(on_gpu: bool) -> Iterator[Case | Result]:
    script = DATA / "sparse" / "kkt.py"
    makers = runpy.run_path(str(script)) if script.exists() else None
    for side, axes in [(40, 3)] if on_gpu else [(100, 2), (300, 2), (25, 3)]:
        name = f"Convection on {side}^{axes}"
        yield from _pivoting(name, *matrices.convection(side, axes), "general")
    if not on_gpu:
        yield from _pivoting("Convection along a line", *matrices.convection(200_000, 1), "general")
        for side, axes in (100, 2), (30, 3):
            lower, _ = matrices.laplacian(side, axes)
            whole = (lower + sp.tril(lower, -1).T).tocsr()
            yield from _in_one_call(f"Laplacian of {side}^{axes}", whole)
            whole, _ = matrices.convection(side, axes)
            yield from _in_one_call(f"Convection on {side}^{axes}", whole.tocsr())
        if makers:
            yield analyzed("Saddle point", _saddle_point(makers["jacobian"]())[0])[1]
    elif makers:
        a = makers["lower_triangle"]()
        yield from _pivoting("Power flow as indefinite", a, POWER_FLOW_LOGDET)
        yield from _pivoting(
            "Power flow as general", (a + sp.tril(a, -1).T).tocsr(), POWER_FLOW_LOGDET, "general"
        )
        yield from _pivoting("Saddle point", *_saddle_point(makers["jacobian"]()))
