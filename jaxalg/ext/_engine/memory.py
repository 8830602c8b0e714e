"""A device's memory for one resolution.

It is handed out from the bottom and is zero until then. An array is only given back whole, since
the host can rebuild all that was there.
"""

import functools
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Threads, place_for_warps
from jaxalg.ext._engine import programs
from jaxalg.ext._engine.reader import Lookups
from jaxalg.ext._engine.records import LINE, CorrectPlan, ReducePlan, lines_of

BYTES_PER_LINE = 22  # of matrices, with their part of the other arrays
LONG = 32  # chunks, in a long transfer


class Full(MemoryError):
    """The memory at hand does not hold a step."""


@functools.cache
def _compiled(program: Any, threads: Threads, *shapes: Any) -> Future[Any]:
    """In the background, since compiling is most of a small resolution."""
    lowered, pool = program.lower(threads, *shapes), ThreadPoolExecutor(1)
    future = pool.submit(lowered.compile)
    pool.shutdown(wait=False)
    return future


@functools.partial(jax.jit, static_argnums=0)
def _zeros(lines: int, like: jax.Array) -> tuple[jax.Array, ...]:
    shapes = [(lines // 4, LINE), (lines, LINE), (lines // 4,), (lines // 4,)]
    dtypes = [jnp.int32, jnp.uint32] * 2
    return tuple(jnp.full(s, like, d) for s, d in zip(shapes, dtypes, strict=True))


@functools.partial(jax.jit, donate_argnums=0)
def _put(array: jax.Array, part: jax.Array, start: jax.Array) -> jax.Array:
    return lax.dynamic_update_slice_in_dim(array, part, start, axis=0)


@functools.partial(jax.jit, static_argnums=2)
def _get(array: jax.Array, start: jax.Array, length: int, prime: jax.Array | None) -> jax.Array:
    part = lax.dynamic_slice_in_dim(array, start, length)
    return part if prime is None else lax.rem(part, prime).astype(jnp.uint8)


_cleared = jax.jit(lambda array: array & 0, donate_argnums=0)


class Memory:
    """`lines` of matrices, and a quarter as many records, pivots and words of vectors."""

    def __init__(self, lines: int, lookups: Lookups, prime: int) -> None:
        self._prime = prime
        self._threads, device = place_for_warps()
        zero, *self._tables = jax.device_put((np.int32(0), *lookups), device)
        self.records, self.matrices, self.pivots, self.vectors = _zeros(lines, zero)
        self._chunk = min(max(lines >> 13, 2**11), lines >> 4)  # the entries of a transfer
        self._used = dict.fromkeys(("records", "matrices", "pivots", "vectors"), 0)
        self._unsent: list[np.ndarray] = []
        self._sent = 0
        self._reduce = self._compile(
            programs.reduce, len(ReducePlan._fields), self.matrices, self.pivots
        )
        self._correct = self._compile(
            programs.correct, len(CorrectPlan._fields), self.pivots, self.matrices, self.vectors
        )

    def _compile(self, program: Any, plan_length: int, *arrays: jax.Array) -> Future[Any]:
        arguments = (self.records, *self._tables), np.zeros(plan_length, np.int32), *arrays
        shape_of = functools.partial(jax.ShapeDtypeStruct, sharding=self.records.sharding)
        return _compiled(
            program, self._threads, *jax.tree.map(lambda x: shape_of(x.shape, x.dtype), arguments)
        )

    def _run(self, program: Future[Any], plan: tuple[int, ...], *arrays: jax.Array) -> Any:
        self._send()
        return program.result()((self.records, *self._tables), np.array(plan, np.int32), *arrays)

    def reduce(self, plan: ReducePlan) -> None:
        self.matrices, self.pivots = self._run(self._reduce, plan, self.matrices, self.pivots)

    def correct(self, plan: CorrectPlan) -> None:
        self.matrices, self.vectors = self._run(
            self._correct, plan, self.pivots, self.matrices, self.vectors
        )

    def apply(self, program: Any, images: int) -> None:
        compiled = self._compile(program, 1, self.vectors)  # resolving needs none of these
        self.vectors = self._run(compiled, (images,), self.vectors)

    def reserve(self, name: str, count: int) -> int:
        """Where `count` fresh entries of the named array begin."""
        start = self._used[name]
        self._used[name] += int(count)
        if self._used[name] + self._chunk > len(getattr(self, name)):
            raise Full(f"its {name} do not fit")
        return start

    def share_used(self, name: str) -> float:
        return self._used[name] / len(getattr(self, name))

    def clear(self, name: str) -> None:
        """Give back all of an array but the records."""
        setattr(self, name, _cleared(getattr(self, name)))
        self._used[name] = 0

    def write(self, *parts: Any) -> int:
        """Records one after another. Each part is lines, or a record whose fields may be arrays."""
        start = self._used["records"]
        for part in parts:
            lines = part if isinstance(part, np.ndarray) else _as_lines(part)
            self.reserve("records", len(lines))
            self._unsent.append(lines)
        return start

    def _chunks(self, count: int) -> Iterator[tuple[int, int]]:
        """Starts and lengths that cover `count` entries. Each length compiles, so there are two."""
        start = 0
        while start < count:
            length = self._chunk * (LONG if count - start >= LONG * self._chunk else 1)
            yield start, length
            start += length

    def _send(self) -> None:
        self._unsent.append(np.zeros((self._chunk, LINE), np.int32))
        lines = np.concatenate(self._unsent, dtype=np.int32)
        for start, length in self._chunks(len(lines) - self._chunk):
            part = lines[start : start + length]
            self.records = _put(self.records, part, np.int32(self._sent + start))
        self._unsent, self._sent = [], self._used["records"]

    def fetch(self, name: str, start: int) -> np.ndarray:
        """All that was reserved from `start` on. Vectors at an odd prime come as uint8 residues."""
        array, count = getattr(self, name), self._used[name] - start
        prime = np.uint32(self._prime) if name == "vectors" and self._prime > 2 else None
        parts = [_get(array, np.int32(start + k), n, prime) for k, n in self._chunks(count + 1)]
        return np.concatenate(jax.device_get(parts))[:count]


def _as_lines(record: Any) -> np.ndarray:
    if isinstance(record[0], int):
        return np.array([*record, *[0] * (-len(record) % LINE)], np.int32).reshape(-1, LINE)
    lines = np.zeros((len(record[0]), lines_of(record) * LINE), np.int32)
    for k, field in enumerate(record):
        lines[:, k] = field
    return lines.reshape(-1, LINE)
