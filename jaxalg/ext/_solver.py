"""Linear algebra on maps of free modules: the host lists the work, and the device does it."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxalg._bits import WORD, ceil_div
from jaxalg.ext._free import FreeMap, runs_of, starts_of
from jaxalg.ext._memory import Full, Memory
from jaxalg.ext._profiles import PROFILES, TOPS, signatures, zero_window
from jaxalg.ext._records import (
    LINE_BITS,
    RUNS,
    Block,
    Generator,
    Header,
    Image,
    Share,
    System,
    Task,
    Value,
    Windows,
    lines_of,
)
from jaxalg.ext._reduce import PANEL
from jaxalg.steenrod._matrices import tables
from jaxalg.steenrod._packed import pack_exponents
from jaxalg.steenrod._subalgebra import Subalgebra
from jaxalg.steenrod._window import counts


class Piece(NamedTuple):
    """A differential in one degree, on the first `generators` and on signature zero."""

    d: FreeMap
    degree: int
    profile: int
    generators: int


class Problem(NamedTuple):
    """Find an x in a piece's source, either with dx = 0 and a given term, or with dx = f(g(k))."""

    piece: Piece
    seed: int = -1  # that term's index in signature zero
    image: tuple[FreeMap, FreeMap, int] | None = None  # f, g and a generator k


class _Space(NamedTuple):
    address: int
    size: int


class Solver:
    """What it has put on the device stays there: values, spaces and reduced blocks."""

    def __init__(self, algebra: Subalgebra, highest_degree: int, lines: int) -> None:
        self._runs = runs_of(algebra)
        windows = [self._runs.window, *(zero_window(algebra, p) for p in PROFILES)]
        # Other profiles are for the whole algebra alone, but all algebras share one compilation.
        windows = [w if all(np.less_equal(*w)) else windows[1] for w in windows]
        self._dimensions = [window.dimensions for window in windows]
        steps = 2 ** np.array([window.low for window in windows], np.int32)
        arrays = *np.stack([counts(w) for w in windows], axis=1), steps, pack_exponents(steps - 1)
        degrees = 256 if highest_degree < 256 else 512
        self._memory = Memory(lines, tables(degrees), Windows._make(arrays))
        self._values: dict[FreeMap, list[int]] = {}
        self._spaces: dict[tuple[FreeMap, int, int, int], _Space] = {}
        self._blocks: dict[Piece, tuple[int, Block]] = {}

    def pivots(self, pieces: Sequence[Piece]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each: where an element of its image can begin, and where one of its kernel can."""
        blocks = [block for _, block in self._reduced(pieces)]
        if not blocks:
            return []
        start = min(block.pivots for block in blocks)
        found = self._memory.fetch("pivots", start) > 0
        parts = [found[b.pivots - start :][: b.rows + b.columns] for b in blocks]
        return [(x[: b.rows], ~x[b.rows :]) for x, b in zip(parts, blocks, strict=True)]

    def solve(self, problems: Sequence[Problem]) -> list[np.ndarray]:
        """Each x, whose other terms are none at which an element of a kernel can begin."""
        if not problems:
            return []
        memory, groups = self._memory, []
        for _, same in itertools.groupby(problems, lambda problem: problem.piece):
            members = list(same)
            groups += [members[k : k + WORD] for k in range(0, len(members), WORD)]
        pieces, sizes = [group[0].piece for group in groups], np.array(list(map(len, groups)))
        spaces = np.array([self._spaces_of(p.d, p.degree, RUNS, p.generators) for p in pieces])
        starts = starts_of((spaces[..., 1] * sizes[:, None]).ravel())
        first = memory.reserve("vectors", starts[-1])
        seeds = memory.write(Share([p.seed for p in problems], 0)) + starts_of(sizes)[:-1]
        x, dx = first + starts[:-1].reshape(-1, 2).T
        record = System(x, spaces[:, 0, 0], dx, spaces[:, 1, 0], sizes, seeds)
        systems = memory.write(record) + lines_of(System) * np.arange(len(groups))

        self._add_images(groups, systems)
        memory.correct(*self._list_tasks(pieces, systems, sizes))
        vectors = np.split(memory.fetch("vectors", first), starts[1:-1])
        for piece, rest in zip(pieces, vectors[1::2], strict=True):
            if rest.any():
                raise ArithmeticError(f"the resolution is not exact in degree {piece.degree}")
        return [
            x[m::size].copy()
            for x, size in zip(vectors[::2], sizes, strict=True)
            for m in range(size)
        ]

    def _value_addresses(self, f: FreeMap, count: int) -> list[int]:
        if f.target is None:
            return [0] * count
        addresses = self._values.setdefault(f, [])
        for k in range(len(addresses), count):
            degrees = f.target.operation_degrees(f.degrees[k], f.target.below(f.degrees[k] + 1))
            runs = self._runs.nonzero(degrees, f.values[k])
            highest = degrees[runs[0, 3]] if len(runs) else 0
            addresses.append(self._memory.write(Value(len(runs), highest), runs))
        return addresses[:count]

    def _space(self, f: FreeMap, degree: int, window: int, count: int) -> _Space:
        if (key := (f, degree, window, count)) not in self._spaces:
            degrees = f.operation_degrees(degree, count)
            starts = starts_of(self._dimensions[window][degrees])
            generators = Generator(starts[:-1], degrees, self._value_addresses(f, count))
            address = self._memory.write(Header(count, starts[-1], window), generators)
            self._spaces[key] = _Space(address, int(starts[-1]))
        return self._spaces[key]

    def _spaces_of(self, d: FreeMap, degree: int, window: int, count: int) -> tuple[_Space, _Space]:
        """The source and the target. By minimality d never meets a generator of its own degree."""
        assert d.target is not None
        target = self._space(d.target, degree, window, d.target.below(degree))
        return self._space(d, degree, window, count), target

    def _place(self, piece: Piece) -> tuple[int, Block]:
        source, target = self._spaces_of(piece.d, piece.degree, 1 + piece.profile, piece.generators)
        rows, columns, lines = target.size, source.size, ceil_div(source.size, LINE_BITS)
        matrix = self._memory.reserve("matrices", (rows + 1) * lines)
        pivots = self._memory.reserve("pivots", rows + columns)
        block = Block(source.address, target.address, rows, columns, matrix, lines, pivots)
        return self._memory.write(block), block

    def _list(self, entries: Share | Task | Image, sizes: np.ndarray) -> int:
        starts = starts_of(sizes)
        if starts[-1] >= 2**31 - 2**24:  # item numbers are int32, and warps step past the last
            raise Full("its work does not fit one list")
        return self._memory.write(
            Header(len(sizes), starts[-1]), entries._replace(first=starts[:-1])
        )

    def _reduced(self, pieces: Sequence[Piece]) -> list[tuple[int, Block]]:
        new = {p: self._place(p) for p in dict.fromkeys(pieces) if p not in self._blocks}
        self._blocks |= new
        # The tallest come first, so that those which still have a panel are a prefix.
        work = sorted(
            ((b.rows, b.columns, at) for at, b in new.values() if b.rows * b.columns), reverse=True
        )
        if work:
            memory, (rows, columns, addresses) = self._memory, np.array(work).T
            lists = [self._list(Share(0, addresses), sizes) for sizes in (columns, rows)]
            going = starts_of(rows)[np.searchsorted(-rows, -np.arange(0, rows[0], PANEL))]
            memory.reduce(*lists, len(going), memory.write(Share(going, 0)))
        return [self._blocks[piece] for piece in pieces]

    def _add_images(self, groups: list[list[Problem]], systems: np.ndarray) -> None:
        images = []
        for group, system in zip(groups, systems, strict=True):
            for member, (piece, _, image) in enumerate(group):
                if image:
                    f, g, k = image
                    space = self._space(f, piece.degree, RUNS, f.below(piece.degree))
                    bits, value = (
                        WORD * np.count_nonzero(g.values[k]),
                        self._value_addresses(g, k + 1)[k],
                    )
                    images.append((bits, value, space.address, system, member))
        if images:
            sizes, *fields = np.array(images).T
            self._memory.apply(self._list(Image(0, *fields), sizes))

    def _list_tasks(
        self, pieces: list[Piece], systems: np.ndarray, members: np.ndarray
    ) -> tuple[int, int, int]:
        """A signature of degree k has the matrix that signature zero has k degrees lower."""
        ladders = [
            Piece(d, t, profile, min(generators, d.below(t + 1)))
            for d, degree, profile, generators in pieces
            for t in range(degree, degree - TOPS[profile] - 1, -1)
        ]
        blocks = np.array([(at, b.columns, b.lines) for at, b in self._reduced(ladders)])
        each = [signatures(PROFILES[piece.profile]) for piece in pieces]
        packed, degrees, levels = map(np.concatenate, zip(*each, strict=True))
        order = np.argsort(levels, kind="stable")
        owners = np.repeat(np.arange(len(pieces)), [len(q.levels) for q in each])[order]
        tops = starts_of([TOPS[piece.profile] + 1 for piece in pieces])
        addresses, columns, lines = blocks[tops[owners] + degrees[order]].T

        sides = starts_of(lines * members[owners])
        sides = self._memory.reserve("matrices", sides[-1]) + sides[:-1]
        tasks = self._list(Task(0, addresses, systems[owners], sides, *packed[order].T), columns)
        bounds = starts_of(columns)[starts_of(np.bincount(levels))]
        return tasks, len(bounds) - 1, self._memory.write(Share(bounds[:-1], bounds[1:]))
