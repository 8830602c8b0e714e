"""The one timer, what a benchmark must give it, and what comes out."""

import multiprocessing
import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax

from jaxalg._backend.choice import mode

T = TypeVar("T")

# The floors are from an H200's datasheet.
BYTES_PER_SECOND = 4.8e12
BIT_OPS_PER_SECOND = 8 * 1979e12
INT32_OPS_PER_SECOND = 132 * 64 * 1.98e9
FLOAT64_OPS_PER_SECOND = 67e12

SAMPLES = 7
SAMPLE_SECONDS = 0.05  # for which calls are queued back to back, so that none waits on the host


class Result(NamedTuple):
    """A row of a table in docs/performance.md."""

    name: str
    seconds: float
    floor_seconds: float | None = None
    rate: tuple[float, str] | None = None  # so many a second, of a unit
    peak_bytes: int | None = None
    other_seconds: Mapping[str, float] = {}  # by the heading of their column
    peer_seconds: Mapping[str, float] = {}


class Case(NamedTuple):
    """`f(*args)` does `work` of some unit, and `is_right` judges its result.

    `peers(*args)` times other software on this machine. Where it times none, the anchor stands in:
    that software's time on the hardware that it names. Where peers wait for each call, `waits`.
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
    waits: bool = False


def _seconds_per_call(f: Callable[..., Any], args: tuple[Any, ...], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        result = f(*args)
    jax.block_until_ready(result)
    return (time.perf_counter() - start) / calls


def median_seconds(f: Callable[[], Any], samples: int = SAMPLES) -> float:
    """For a peer's call that waits for its own result. The first one warms up."""
    return statistics.median(timeit.repeat(f, number=1, repeat=samples + 1)[1:])


def checked(case: Case) -> Case:
    """Compiled, with resident data, and with its result checked."""
    args = jax.block_until_ready(jax.device_put(case.args))
    compiled = jax.jit(case.f).lower(*args).compile()
    if not case.is_right(jax.device_get(compiled(*args))):
        raise SystemExit(f"{case.name}: the result is wrong")
    return case._replace(f=compiled, args=args)


def timed(case: Case) -> Result:
    """Warm calls of a case that is `checked`."""
    compiled: Any = case.f
    _seconds_per_call(compiled, case.args, 1)  # the device has idled during the check
    calls = 1
    while calls * _seconds_per_call(compiled, case.args, calls) < SAMPLE_SECONDS:
        calls *= 2

    def median(calls: int, samples: int) -> float:
        return statistics.median(
            _seconds_per_call(compiled, case.args, calls) for _ in range(samples)
        )

    seconds, memory = median(calls, SAMPLES), compiled.memory_analysis()
    anchors = {case.anchor: case.anchor_seconds} if case.anchor and case.anchor_seconds else {}
    return Result(
        case.name,
        seconds,
        case.floor_seconds,
        (case.work / seconds, case.unit),
        memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes,
        {"Waiting for each": median(1, max(SAMPLES, calls))} if case.waits else {},
        case.peers(*case.args) or anchors,
    )


def in_a_fresh_process(f: Callable[..., T], *args: Any) -> T:
    """For a time that includes tracing and compiling."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_settings, mode.value, f, *args).result()


def _with_settings(implementation: str, f: Callable[..., T], *args: Any) -> T:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_compilation_cache_dir", None)
    jax.devices()
    with mode(implementation):
        return f(*args)
