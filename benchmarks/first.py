"""First calls, from host input to the result, each in a fresh process: cold, and with a cache."""

import functools
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

import jaxalg
from benchmarks import proof as wide
from benchmarks import sparse_matrices as matrices
from benchmarks.ext import broken_theorems
from benchmarks.tables import as_line
from benchmarks.timer import Result, in_a_fresh_process
from jaxalg import ext, gf2, lattice, sparse, stark

COMPILING = "/jax/core/compile/backend_compile_duration"
STAGES = {
    "/jax/core/compile/jaxpr_trace_duration": "Tracing",
    "/jax/core/compile/jaxpr_to_mlir_module_duration": "Lowering",
    COMPILING: "Compiling",
}

Job = tuple[str, Callable[[], Any], Callable[[Any], Any]]  # its name, itself, and its check


def _fibonacci(row: Any, next_row: Any, public: Any) -> list[Any]:
    a, b = row
    return [
        stark.first(row - 1),
        stark.transition(next_row - [b, a + b]),
        stark.last(b - public[0]),
    ]


def proof(full: bool) -> Job:
    if full:
        air, trace, public = wide.wide_air, wide.wide_trace(2**20, stark.Goldilocks), []
        protocol = wide.PROTOCOLS["goldilocks"]
    else:
        f = [1, 1]
        while len(f) <= 2**10:
            f.append((f[-1] + f[-2]) % stark.Goldilocks.p)
        air, trace, public = _fibonacci, stark.Goldilocks([f[:-1], f[1:]]), f[-1:]
        protocol = stark.Plonky3()
    columns, rows = trace.shape
    return (
        f"A proof of 2^{rows.bit_length() - 1} x {columns}, as bytes",
        lambda: stark.prove(air, trace, public, protocol).to_bytes(),
        lambda x: stark.verify_proof(air, x, public, protocol, columns=columns, rows=rows),
    )


def _solve(factorize: Any, a: Any, name: str, **options: Any) -> Job:
    b = np.ones(a.shape[0])
    return (
        f"`analyze`, `{factorize.__name__}` and `solve`, {name}",
        lambda: factorize(sparse.analyze(a, **options), a).solve(b),
        lambda x: np.allclose(a @ np.asarray(x), b),
    )


def cholesky(full: bool) -> Job:
    side, axes = (40, 3) if full else (50, 2)
    return _solve(sparse.cholesky, matrices.grid(side, axes)[0], f"{side}^{axes}")


def lu(full: bool) -> Job:
    side, axes = (40, 3) if full else (30, 2)
    a, _ = matrices.convection(side, axes, wind=1)
    return _solve(sparse.lu, a, f"{side}^{axes}", view="general")


def babai(full: bool) -> Job:
    rng, n = np.random.default_rng(0), 160 if full else 40
    basis = rng.integers(-9, 10, (n, n)) + 3 * n // 2 * np.eye(n, dtype=int)
    planted = rng.integers(-300, 300, (1000, n))
    targets = planted @ basis + rng.normal(size=planted.shape)
    return (
        f"`prepare` and `babai`, n = {n}",
        lambda: lattice.babai(lattice.prepare(basis), targets),
        lambda nearest: np.array_equal(nearest.coefficients, planted),
    )


def rref(full: bool) -> Job:
    n = 8192 if full else 3000
    return (
        f"`random` and `rref`, n = {n}",
        lambda: gf2.rref(gf2.random(jax.random.key(0), (n, n))),
        lambda echelon: n - 20 < echelon.rank == gf2.rank(echelon.matrix),
    )


def sphere(_: bool) -> Job:
    def is_right(dimensions: dict[tuple[int, int], int]) -> bool:
        inside = {(n, s): x for (n, s), x in dimensions.items() if n <= 30 and s <= 15}
        return not broken_theorems(inside, 30, 15)

    return (
        "The sphere through stem 30, with d2",
        lambda: ext.resolve(ext.sphere(), 30, d2=True, progress=False).dimensions(),
        is_right,
    )


JOBS = proof, cholesky, lu, babai, rref, sphere


def first_call(job: Callable[[bool], Job], full: bool, folder: str) -> Result:
    """With the time of each stage. One that runs inside another counts as part of that."""
    name, run, is_right = job(full)
    jaxalg.keep_programs(folder)
    spans: list[tuple[float, float, str]] = []

    def record(event: str, start_time: float, end_time: float, **_: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            spans.append((start_time, end_time, event))
            if STAGES.get(event) == "Lowering":  # it ends by waiting for the kernels
                spans.append((end_time, time.time(), COMPILING))

    def seconds_of_a_call() -> float:
        start = time.perf_counter()
        results.append(jax.block_until_ready(run()))
        return time.perf_counter() - start

    results: list[Any] = []
    jax.monitoring.register_event_time_span_listener(record)
    seconds, stages, covered = seconds_of_a_call(), dict.fromkeys(STAGES.values(), 0.0), 0.0
    for start, end, event in sorted(spans):
        if event in STAGES and start >= covered:
            stages[STAGES[event]] += end - start
            covered = end
    rest = {"Host and device": seconds - sum(stages.values())}
    stages = rest | stages | {"A later call": seconds_of_a_call()}
    if not all(map(is_right, results)):
        raise SystemExit(f"{name}: the result is wrong")
    return Result(name, seconds, other_seconds=stages)


def cases(full: bool) -> Iterator[Result]:
    for job in JOBS:
        with tempfile.TemporaryDirectory() as folder:
            run = functools.partial(in_a_fresh_process, first_call, job, full, folder)
            yield run()
            yield run()._replace(name="The same, with the cache")


if __name__ == "__main__":
    for result in cases(in_a_fresh_process(jax.default_backend) == "gpu"):
        print(as_line(result), flush=True)
