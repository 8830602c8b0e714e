"""The one timer, and what a benchmark must give it."""

import statistics
import time
import timeit
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

# The floors are from an H200's datasheet.
BYTES_PER_SECOND = 4.8e12
BIT_OPS_PER_SECOND = 8 * 1979e12
INT32_OPS_PER_SECOND = 132 * 64 * 1.98e9
FLOAT64_OPS_PER_SECOND = 67e12

SAMPLES = 7
SAMPLE_SECONDS = (
    0.05  # calls are queued back to back for this long, so that no one waits on the host
)


class Case(NamedTuple):
    """`f(*args)` does `work` of some unit, and `is_right` judges its result.

    The anchor is someone else's rate for this shape, where they published one. `peers(*args)` times
    other software on this machine.
    """

    name: str
    f: Callable[..., Any]
    args: tuple[Any, ...]
    is_right: Callable[[Any], Any]
    work: float
    unit: str
    floor_seconds: float
    anchor_seconds: float | None = None
    anchor: str | None = None
    peers: Callable[..., dict[str, float]] = lambda *_: {}


def _seconds_per_call(f: Callable[..., Any], args: tuple[Any, ...], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        result = f(*args)
    jax.block_until_ready(result)
    return (time.perf_counter() - start) / calls


def median_seconds(f: Callable[[], Any], samples: int = SAMPLES) -> float:
    """For a peer's call that waits for its own result. The first one warms up."""
    return statistics.median(timeit.repeat(f, number=1, repeat=samples + 1)[1:])


def measure(case: Case) -> dict[str, Any]:
    """Compile, check the result, and only then time warm calls on resident data."""
    args = jax.block_until_ready(jax.device_put(case.args))
    start = time.perf_counter()
    compiled = jax.jit(case.f).lower(*args).compile()
    compile_seconds = time.perf_counter() - start
    if not case.is_right(jax.device_get(compiled(*args))):
        raise SystemExit(f"{case.name}: the result is wrong")
    _seconds_per_call(compiled, args, 1)  # the device has idled during the check
    calls = 1
    while calls * _seconds_per_call(compiled, args, calls) < SAMPLE_SECONDS:
        calls *= 2
    samples = [_seconds_per_call(compiled, args, calls) for _ in range(SAMPLES)]
    seconds, memory = statistics.median(samples), compiled.memory_analysis()
    assert memory is not None
    return {
        "name": case.name,
        "seconds": seconds,
        "fastest_seconds": min(samples),
        "slowest_seconds": max(samples),
        "calls_per_sample": calls,
        "compile_seconds": compile_seconds,
        "peak_bytes": memory.argument_size_in_bytes
        + memory.output_size_in_bytes
        + memory.temp_size_in_bytes,
        "unit": f"{case.unit}/s",
        "rate": case.work / seconds,
        "floor_seconds": case.floor_seconds,
        "floor_rate": case.work / case.floor_seconds,
        "peer_seconds": case.peers(*args),
        "anchor": case.anchor,
        "anchor_seconds": case.anchor_seconds,
        "anchor_rate": case.work / case.anchor_seconds if case.anchor_seconds else None,
    }
