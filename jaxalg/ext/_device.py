"""A device's memory for one resolution, and the jitted steps that work in it.

Memory is handed out from the bottom and is zero until then. None is given back: when it is full,
the host starts again with fresh memory, since it can rebuild all that was there.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, loop, place_for_warps
from jaxalg._backend.threads import Body
from jaxalg.ext._correct import ext_apply, ext_correct, ext_gather
from jaxalg.ext._records import LINE, Reader, Windows, lines_of
from jaxalg.ext._reduce import ext_build, ext_panel, ext_update
from jaxalg.steenrod._matrices import Tables

Fixed = tuple[jax.Array, Tables, Windows]

BYTES_PER_LINE = 22  # of matrices, with their share of the other arrays


class Full(MemoryError):
    """The memory at hand does not hold a step."""


def _launch(
    threads: Threads,
    body: Body,
    fixed: Fixed,
    scalars: Sequence[jax.Array],
    inputs: Sequence[jax.Array],
    outputs: Sequence[jax.Array],
    large_blocks: bool = False,
) -> Sequence[jax.Array]:
    """`body(warp, reader, *scalars, *input_refs, *output_refs)`."""
    leaves, structure = jax.tree.flatten(fixed)

    @functools.wraps(body)
    def kernel(warp: Warp, numbers: Ref, *refs: Ref) -> None:
        reader = Reader(threads, *jax.tree.unflatten(structure, refs[: len(leaves)]))
        body(warp, reader, *(numbers[k] for k in range(len(scalars))), *refs[len(leaves) :])

    return threads.for_warps(kernel, [jnp.stack(scalars), *leaves, *inputs], outputs, large_blocks)


@functools.partial(jax.jit, static_argnums=0, donate_argnames=("matrices", "pivots"))
def reduce(
    threads: Threads, fixed: Fixed, plan: jax.Array, matrices: jax.Array, pivots: jax.Array
) -> Sequence[jax.Array]:
    """Build and reduce blocks. Each line at `counts` says how many rows have blocks that go on."""
    columns, rows, panels, counts = plan

    def one_panel(panel: jax.Array, state: Sequence[jax.Array]) -> Sequence[jax.Array]:
        matrices, pivots = _launch(threads, ext_panel, fixed, [rows, panel], [], state, True)
        scalars = [rows, fixed[0][counts + panel, 0], panel]
        return *_launch(threads, ext_update, fixed, scalars, [pivots], [matrices]), pivots

    (matrices,) = _launch(threads, ext_build, fixed, [columns], [], [matrices])
    return loop(panels, one_panel, (matrices, pivots))


@functools.partial(jax.jit, static_argnums=0, donate_argnames=("matrices", "vectors"))
def correct(
    threads: Threads,
    fixed: Fixed,
    plan: jax.Array,
    pivots: jax.Array,
    matrices: jax.Array,
    vectors: jax.Array,
) -> Sequence[jax.Array]:
    """Solve equations, a level at a time. Each line at `bounds` gives one level's items."""
    tasks, levels, bounds = plan

    def one_level(level: jax.Array, state: Sequence[jax.Array]) -> Sequence[jax.Array]:
        matrices, vectors = state
        scalars = [tasks, *fixed[0][bounds + level, :2]]
        (matrices,) = _launch(threads, ext_gather, fixed, scalars, [pivots, vectors], [matrices])
        return matrices, *_launch(
            threads, ext_correct, fixed, scalars, [pivots, matrices], [vectors]
        )

    return loop(levels, one_level, (matrices, vectors))


@functools.partial(jax.jit, static_argnums=0, donate_argnames="vectors")
def apply(threads: Threads, fixed: Fixed, sums: jax.Array, vectors: jax.Array) -> jax.Array:
    return _launch(threads, ext_apply, fixed, [sums], [], [vectors])[0]


@functools.partial(jax.jit, static_argnums=0)
def _zeros(lines: int, like: jax.Array) -> tuple[jax.Array, ...]:
    shapes = [(lines // 4, LINE), (lines, LINE), (lines // 4,), (lines // 4,)]
    dtypes = [jnp.int32, jnp.uint32] * 2
    return tuple(jnp.full(s, like, d) for s, d in zip(shapes, dtypes, strict=True))


@functools.partial(jax.jit, donate_argnums=0)
def _put(array: jax.Array, part: jax.Array, start: jax.Array) -> jax.Array:
    return lax.dynamic_update_slice_in_dim(array, part, start, axis=0)


_get = jax.jit(lax.dynamic_slice_in_dim, static_argnums=2)


class Memory:
    """`lines` of matrices, and a quarter as many records, pivots and words of vectors."""

    def __init__(self, lines: int, tables: Tables, windows: Windows) -> None:
        self.threads, device = place_for_warps()
        zero, *self._tables = jax.device_put((np.int32(0), tables, windows), device)
        self.records, self.matrices, self.pivots, self.vectors = _zeros(lines, zero)
        self._chunk = min(max(lines >> 11, 2**11), lines >> 4, 2**18)  # transfers have one shape
        self._used = dict.fromkeys(("records", "matrices", "pivots", "vectors"), 0)
        self._unsent: list[np.ndarray] = []
        self._sent = 0

    def reserve(self, name: str, count: int) -> int:
        start = self._used[name]
        self._used[name] += int(count)
        if self._used[name] + self._chunk > len(getattr(self, name)):
            raise Full(f"its {name} do not fit")
        return start

    def write(self, *parts: Any) -> int:
        """Records one after another. Each part is lines, or a record whose fields may be arrays."""
        start = self._used["records"]
        for part in parts:
            lines = part if isinstance(part, np.ndarray) else _as_lines(part)
            self.reserve("records", len(lines))
            self._unsent.append(lines)
        return start

    def fixed(self) -> Fixed:
        """What kernels read, with all that has been written."""
        self._unsent.append(np.zeros((self._chunk, LINE), np.int32))
        lines = np.concatenate(self._unsent, dtype=np.int32)
        for start in range(0, len(lines) - self._chunk, self._chunk):
            part = lines[start : start + self._chunk]
            self.records = _put(self.records, part, np.int32(self._sent + start))
        self._unsent, self._sent = [], self._used["records"]
        return self.records, *self._tables

    def fetch(self, name: str, start: int) -> np.ndarray:
        """All that was reserved from `start` on."""
        array, stop = getattr(self, name), self._used[name]
        parts = [_get(array, np.int32(k), self._chunk) for k in range(start, stop + 1, self._chunk)]
        return np.concatenate(jax.device_get(parts))[: stop - start]


def _as_lines(record: Any) -> np.ndarray:
    lines = np.zeros((np.size(record[0]), lines_of(record) * LINE), np.int32)
    for k, field in enumerate(record):
        lines[:, k] = field
    return lines.reshape(-1, LINE)
