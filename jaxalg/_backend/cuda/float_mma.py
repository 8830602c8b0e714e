"""The float64 tensor core instructions, which Pallas does not expose, behind `Tiles`.

Lane 4g + q holds columns 2q and 2q + 1 of rows g, g + 8, g + 16 and g + 24. Results come so, and
they serve as left factors too, since the right factor's rows are taken in the matching order.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl

from jaxalg._backend.cuda import ptx
from jaxalg._backend.devices import target
from jaxalg._backend.launch.scalars import Int, Ref, divide
from jaxalg._backend.launch.thread import Thread
from jaxalg._backend.launch.tiles import SIDE, Tile, Tiles

ROWS, TERMS = 32, 8

# $0 to $3 are the results, $4 to $7 the totals, $8 to $11 the left factor, $12 and $13 the right.
_HOPPER = """mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64
    {$0, $1, $2, $3}, {$8, $10, $9, $11}, {$12, $13}, {$4, $5, $6, $7};"""
_AMPERE = """{
    .reg .f64 a, b, c, d;
    mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {a, b}, {$8}, {$12}, {$4, $5};
    mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {c, d}, {$10}, {$12}, {$6, $7};
    mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {a, b}, {$9}, {$13}, {a, b};
    mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {$2, $3}, {$11}, {$13}, {c, d};
    mov.f64 $0, a;
    mov.f64 $1, b;
}"""


def _in_float64(text: str) -> str:
    """For float32 operands. JAX could not widen them unless its 64-bit mode were on."""
    widen = "".join(f"cvt.f64.f32 wide{k}, ${k};" for k in range(4, 14))
    narrow = "".join(f"cvt.rn.f32.f64 ${k}, wide{k};" for k in range(4))
    return f"{{ .reg .f64 wide<14>; {widen} {text.replace('$', 'wide')} {narrow} }}"


def _add_product(total: Tile, a: Sequence[jax.Array], b: Sequence[jax.Array]) -> Tile:
    text = _HOPPER if target().capability >= (9, 0) else _AMPERE
    if total[0].dtype == jnp.float32:
        text = _in_float64(text)
    halves = ((*total[k : k + 4], *a[k : k + 4], *b) for k in (0, 4))
    return [x for half in halves for x in ptx.asm(text, [half[0].dtype] * 4, *half, pure=False)]


def layout(lane: Any) -> tuple[list[Any], list[Any], list[tuple[Any, Any]]]:
    """A lane's rows and columns in the factors of `times_transpose`, and places in its result."""
    group, pair = divide(lane, 4)
    rows = [group + k for k in range(0, ROWS, 8)]
    columns = [[first + 2 * pair + k for k in (0, 1)] for first in range(0, ROWS, 8)]
    return rows, [pair, pair + 4], [(i, j) for own in columns for i in rows for j in own]


def times_transpose(a: Sequence[jax.Array], b: Sequence[jax.Array]) -> Tile:
    """For two matrices of `ROWS` by `TERMS`, of which each lane gives its entries row by row."""
    zeros = [jnp.zeros_like(a[0])] * len(a)
    return [x for k in range(0, len(b), 2) for x in _add_product(zeros, a, b[k : k + 2])]


class WarpTiles(Tiles):
    """All lanes must call each method together. Rows past the last one repeat it."""

    def __init__(self, thread: Thread, item: jax.Array, count: int, staged: Ref) -> None:
        super().__init__(thread, jnp.minimum(item, count - 1))
        self.staged, self.index = staged, ptx.thread_index()
        self.lane = self.index & (ROWS - 1)
        group, self.pair = divide(self.lane, 4)
        self.places = [self.index - self.lane + group + k for k in range(0, ROWS, 8)]
        self.rows = [
            jnp.minimum(item - self.lane + group + k, count - 1) for k in range(0, ROWS, 8)
        ]

    def _runs(self, ref: Ref, tile: Int) -> Iterator[tuple[jax.Array, int, int]]:
        """The column, slot and length of each access to a row. An odd width breaks alignment."""
        length = 2 - ref.shape[1] % 2
        return ((tile * SIDE + 2 * self.pair + k, k, length) for k in range(0, 2, length))

    def load(self, ref: Ref, tile: Int, once: bool = False) -> Tile:
        def read(index: Any, length: int) -> list[jax.Array]:
            return (
                ptx.load_once(ref.at[index], length)
                if once
                else self.thread.load(ref, index, length)
            )

        (height, width), runs, values = ref.shape, list(self._runs(ref, tile)), []
        for row, (column, _, length) in itertools.product(self.rows, runs):
            run = read((row if height > 1 else 0, jnp.minimum(column, width - length)), length)
            values += [jnp.where(column < width, jnp.float64(x), 0.0) for x in run]
        return values

    def store(self, ref: Ref, tile: Int, values: Tile, once: bool = False) -> None:
        def write(column: jax.Array, slot: int, length: int) -> None:
            for k, row in enumerate(self.rows):
                run = [x.astype(ref.dtype) for x in values[2 * k + slot :][:length]]
                if once:
                    ptx.store_once(ref.at[row, column], run)
                else:
                    self.thread.store(ref, (row, column), run)

        for run in self._runs(ref, tile):
            pl.when(run[0] < ref.shape[1])(functools.partial(write, *run))

    def add_product(self, total: Tile, a: Tile, factors: Ref, square: Sequence[Any]) -> Tile:
        return _add_product(total, a, self.thread.load(factors, (*square, 2 * self.lane), 2))

    def _exchange(self, values: Tile, sources: list[Any], destinations: list[Any]) -> Tile:
        """Move pairs through shared memory, where they are shuffled to meet every bank."""

        def index(row: jax.Array, pair: Int) -> tuple[jax.Array, jax.Array]:
            return row, (2 * pair) ^ (row & 6)  # bits 1 and 2 of the row permute its four pairs

        for k, place in enumerate(sources):
            self.thread.store(self.staged, index(*place), values[2 * k : 2 * k + 2])
        ptx.warp_barrier()
        moved = [x for at in destinations for x in self.thread.load(self.staged, index(*at), 2)]
        ptx.warp_barrier()
        return moved

    def _layouts(self) -> tuple[list[Any], list[Any]]:
        return [(row, self.pair) for row in self.places], [(self.index, k) for k in range(4)]

    def to_row(self, tile: Tile) -> Tile:
        return self._exchange(tile, *self._layouts())

    def from_row(self, entries: Tile) -> Tile:
        return self._exchange(entries, *reversed(self._layouts()))

    def any(self, condition: jax.Array) -> jax.Array:
        return ptx.warp_reduce("or.b32", condition.astype(jnp.uint32)) != 0
