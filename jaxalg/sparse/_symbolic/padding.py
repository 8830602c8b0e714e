"""An analysis padded to one of a few sizes, so that patterns can share their programs.

Padding adds fronts with no rows, values that nothing reads, and pivots that lie past the storage.
The real panels stay where they were.
"""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from jaxalg._backend import eager
from jaxalg._bits import ceil_div
from jaxalg._types import Array
from jaxalg.sparse._maps.assembly import Layout
from jaxalg.sparse._maps.input import LARGEST_INDEX
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.matching import Matching
from jaxalg.sparse._symbolic.runs import Runs
from jaxalg.sparse._symbolic.schedule import Schedule, Tables
from jaxalg.sparse._symbolic.stored import Stored

LEAST_ROOM = 2**12
LEAST_LEVELS = 64
ROOM_PER_ROW, ROOM_PER_VALUE, STORAGE_PER_ROOM = 4, 2, 8


def room_of(analysis: Analysis) -> int:
    """The length of a padded table. It sets all other sizes too, so that few combinations occur."""
    needs = (
        1 + max(map(len, jax.tree.leaves(analysis))),
        ROOM_PER_ROW * analysis.n,
        ROOM_PER_VALUE * len(analysis._stored.rows),
        ceil_div(analysis._schedule.storage, STORAGE_PER_ROOM),
    )
    return eager.room_for(max(needs), LEAST_ROOM)


def padded(analysis: Analysis) -> Analysis:
    """With only what factoring and solving read."""
    return _padded(id(analysis), analysis)  # so that no arrays are compared, which may be donated


@functools.lru_cache(maxsize=4)
def _padded(_: int, analysis: Analysis) -> Analysis:
    own, room = jax.device_get(analysis), room_of(analysis)
    n, unread = room // ROOM_PER_ROW, np.zeros(0, np.int32)
    perm, order = (_counting(x, n, own.n) for x in (own.perm, own.layout.perm))
    layout = Layout(order, unread, unread, _filled(own.layout.rows, room), unread)
    parts: Any = (
        perm,
        unread,
        unread,
        layout,
        _stored(own._stored, own.n, room),
        _schedule(own._schedule, room),
    )
    view: Any = "general" if own.view == "general" else "lower"
    matching = own._matching and jax.device_put(_matching(own._matching, n))
    return Analysis(*jax.device_put(parts), n, 0, view, "", matching)  # type: ignore[call-arg]


def _matching(matching: Matching, n: int) -> Matching:
    rows, columns, equations, sign = matching
    equations = None if equations is None else _counting(equations, n, len(equations))
    return Matching(_filled(rows, n), _filled(columns, n), equations, sign)


def _filled(x: Array, size: int, fill: Any = 0) -> Array:
    result = np.empty((size, *x.shape[1:]), x.dtype)
    result[: len(x)], result[len(x) :] = x, fill
    return result


def _counting(x: Array, size: int, start: int) -> Array:
    """Filled with distinct indices."""
    return _filled(x, size, np.arange(start, start + size - len(x)))


def _runs(runs: Runs, items: int, groups: int) -> Runs:
    pointers = _filled(runs.pointers, groups + 1, runs.pointers[-1])
    return Runs(_filled(runs.order, items), pointers, items if runs.longest > 1 else 1)


def _stored(stored: Stored, n: int, room: int) -> Stored:
    count, before, order = room // ROOM_PER_VALUE, len(stored.rows), stored.by_row.order
    moved = np.where(order < before, order, order + (count - before))  # mirror images follow all
    mirrors = np.full(before, before, np.int32) if stored.mirrors is None else stored.mirrors
    # Values that are not read stay outside the matrix.
    rows, columns = (np.where(x < n, x, room // ROOM_PER_ROW) for x in stored[:2])
    return Stored(
        _filled(rows, count),
        _filled(columns, count),
        _filled(stored.offsets, count, LARGEST_INDEX),
        _filled(stored.conjugated, count),
        _counting(stored.entries, count, room * STORAGE_PER_ROOM),
        _runs(stored.by_entry, count, count),
        _runs(dataclasses.replace(stored.by_row, order=moved), room, room // ROOM_PER_ROW),  # type: ignore[arg-type]
        _filled(np.where(mirrors < before, mirrors, count), count, count),
    )


def _schedule(schedule: Schedule, room: int) -> Schedule:
    n, storage = room // ROOM_PER_ROW, room * STORAGE_PER_ROOM
    levels = eager.room_for(len(schedule.level_ptr), LEAST_LEVELS)
    tables = Tables(*(_filled(x, n if x.ndim == 2 else room) for x in schedule.tables))
    level_ptr = _filled(schedule.level_ptr, levels, schedule.level_ptr[-1])
    return Schedule(tables, _counting(schedule.pivots, n, storage), level_ptr, storage)
