"""Room for compiled programs.

Each program for a CPU holds up to some hundreds of memory maps for as long as JAX caches it. Linux
allows a process 65,530 by default, and XLA crashes when it cannot get another.
"""

import functools
import gc
import math
import time
from pathlib import Path
from typing import Any

import jax

LIMIT, MAPS = Path("/proc/sys/vm/max_map_count"), Path("/proc/self/maps")
LOWERED = "/jax/core/compile/jaxpr_to_mlir_module_duration"  # JAX's last event before it compiles
RESERVE = 8192  # maps
REST = 50  # times as long as a count of the maps took, before the next
MOST_MAPS_A_SECOND = 20_000  # which programs from a warm cache can take

_next_count = -math.inf


@functools.cache
def keep_room() -> None:
    """From now on, drop JAX's cached programs whenever the maps are about to run out."""
    if LIMIT.exists():
        jax.monitoring.register_event_duration_secs_listener(_before_compiling)


def _before_compiling(event: str, duration_secs: float, **kwargs: Any) -> None:
    global _next_count
    if event != LOWERED or (start := time.monotonic()) < _next_count:
        return
    spare = int(LIMIT.read_bytes()) - MAPS.read_bytes().count(b"\n") - RESERVE
    _next_count = start + min(REST * (time.monotonic() - start), spare / MOST_MAPS_A_SECOND)
    if spare < 0:
        jax.clear_caches()
        gc.collect()
