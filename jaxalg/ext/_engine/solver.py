"""Linear algebra on maps of free modules: the host lists the work, and the device does it."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxalg._bits import WORD, ceil_div
from jaxalg.ext._engine.maps import Composite, Equation, FreeMap, Piece, Pivots
from jaxalg.ext._engine.memory import Full, Memory
from jaxalg.ext._engine.profiles import PROFILES, TOP_DEGREES, signatures, zero_window
from jaxalg.ext._engine.reader import Windows
from jaxalg.ext._engine.records import (
    LINE_BITS,
    RUNS,
    Block,
    BlockEntry,
    CorrectPlan,
    Generator,
    Image,
    Level,
    ListHeader,
    PanelRows,
    ReducePlan,
    Seed,
    SpaceHeader,
    System,
    Task,
    Value,
    lines_of,
)
from jaxalg.ext._engine.reduce_gpu import PANEL
from jaxalg.ext._engine.runs import runs_of, starts_of
from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import counts, pack_exponents, tables


class _Space(NamedTuple):
    address: int
    size: int


def _systems_of(equations: Sequence[Equation]) -> list[list[Equation]]:
    """Neighbours with one piece go together, as many as a word has bits."""
    groups = []
    for _, same in itertools.groupby(equations, lambda equation: equation.piece):
        members = list(same)
        groups += [members[k : k + WORD] for k in range(0, len(members), WORD)]
    return groups


class Solver:
    """The verbs of `Engine`, in memory of one size, for lists that are not empty.

    What it has put on the device stays there: values, spaces and reduced blocks.
    """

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

    def pivots(self, pieces: Sequence[Piece]) -> list[Pivots]:
        blocks = [block for _, block in self._reduced(pieces)]
        start = min(block.pivots for block in blocks)
        found = self._memory.fetch("pivots", start) > 0
        parts = [found[b.pivots - start :][: b.rows + b.columns] for b in blocks]
        return [Pivots(x[: b.rows], ~x[b.rows :]) for x, b in zip(parts, blocks, strict=True)]

    def solve(self, equations: Sequence[Equation]) -> list[np.ndarray]:
        memory, groups = self._memory, _systems_of(equations)
        pieces, sizes = [group[0].piece for group in groups], np.array(list(map(len, groups)))
        spaces = [self._spaces_of(p.d, p.degree, RUNS, p.generators) for p in pieces]
        addresses, words = np.moveaxis(np.array(spaces), -1, 0)  # each for x and for dx
        starts = starts_of((words * sizes[:, None]).ravel())
        first = memory.reserve("vectors", starts[-1])
        seeds = (
            memory.write(Seed([equation.seed for equation in equations])) + starts_of(sizes)[:-1]
        )
        x, dx = first + starts[:-1].reshape(-1, 2).T
        systems = self._write_systems(System(x, addresses[:, 0], dx, addresses[:, 1], sizes, seeds))

        self._add_to_dx(
            (equation.right_side, system, member)
            for group, system in zip(groups, systems, strict=True)
            for member, equation in enumerate(group)
            if equation.right_side
        )
        memory.correct(self._plan_corrections(pieces, systems, sizes))
        vectors = np.split(memory.fetch("vectors", first), starts[1:-1])
        for piece, rest in zip(pieces, vectors[1::2], strict=True):
            if rest.any():
                raise ArithmeticError(f"the resolution is not exact in degree {piece.degree}")
        return [
            x[m::size].copy()
            for x, size in zip(vectors[::2], sizes, strict=True)
            for m in range(size)
        ]

    def apply(self, composites: Sequence[Composite]) -> list[np.ndarray]:
        """Each is the dx of a system with one member, which is left unsolved."""
        spaces = []
        for outer, _, _, degree in composites:
            assert outer.target is not None
            spaces.append(self._space(outer.target, degree, RUNS, outer.target.below(degree + 1)))
        addresses, words = np.array(spaces).T
        starts = starts_of(words)
        first = self._memory.reserve("vectors", starts[-1])
        dx = first + starts[:-1]
        systems = self._write_systems(System(dx, addresses, dx, addresses, members=1, seeds=0))
        self._add_to_dx((x, system, 0) for x, system in zip(composites, systems, strict=True))
        return np.split(self._memory.fetch("vectors", first), starts[1:-1])

    def _write_systems(self, systems: System) -> np.ndarray:
        return self._memory.write(systems) + lines_of(System) * np.arange(len(systems.x))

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
            address = self._memory.write(SpaceHeader(count, starts[-1], window), generators)
            self._spaces[key] = _Space(address, int(starts[-1]))
        return self._spaces[key]

    def _spaces_of(self, d: FreeMap, degree: int, window: int, count: int) -> tuple[_Space, _Space]:
        """The source and the target. By minimality d never meets a generator of its own degree."""
        assert d.target is not None
        target = self._space(d.target, degree, window, d.target.below(degree))
        return self._space(d, degree, window, count), target

    def _place(self, piece: Piece) -> tuple[int, Block]:
        """Make room for a piece's block. Returns its address too."""
        window = 1 + PROFILES.index(piece.profile)
        source, target = self._spaces_of(piece.d, piece.degree, window, piece.generators)
        rows, columns, lines = target.size, source.size, ceil_div(source.size, LINE_BITS)
        matrix = self._memory.reserve("matrices", (rows + 1) * lines)
        pivots = self._memory.reserve("pivots", rows + columns)
        block = Block(source.address, target.address, rows, columns, matrix, lines, pivots)
        return self._memory.write(block), block

    def _list(self, entries: BlockEntry | Task | Image, sizes: np.ndarray) -> int:
        """Write a list whose entries have so many items each. Their `first` is filled in here."""
        starts = starts_of(sizes)
        if starts[-1] >= 2**31 - 2**24:  # item numbers are int32, and warps step past the last
            raise Full("its work does not fit one list")
        return self._memory.write(
            ListHeader(len(sizes), starts[-1]), entries._replace(first=starts[:-1])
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
            entries = BlockEntry(0, addresses)
            lists = self._list(entries, columns), self._list(entries, rows)
            panel_rows = starts_of(rows)[np.searchsorted(-rows, -np.arange(0, rows[0], PANEL))]
            memory.reduce(ReducePlan(*lists, len(panel_rows), memory.write(PanelRows(panel_rows))))
        return [self._blocks[piece] for piece in pieces]

    def _add_to_dx(self, sides: Iterable[tuple[Composite, int, int]]) -> None:
        """Each composite comes with the address of a system, and a member of it."""
        images = []
        for (outer, inner, k, degree), system, member in sides:
            space = self._space(outer, degree, RUNS, outer.below(degree + 1))
            value = self._value_addresses(inner, k + 1)[k]
            bits = WORD * np.count_nonzero(inner.values[k])
            images.append((bits, value, space.address, system, member))
        if images:
            sizes, *fields = np.array(images).T
            self._memory.apply(self._list(Image(0, *fields), sizes))

    def _plan_corrections(
        self, pieces: list[Piece], systems: np.ndarray, members: np.ndarray
    ) -> CorrectPlan:
        """A signature of degree k has the matrix that signature zero has k degrees lower."""
        ladders = [
            Piece(d, t, profile, min(generators, d.below(t + 1)))
            for d, degree, profile, generators in pieces
            for t in range(degree, degree - TOP_DEGREES[profile] - 1, -1)
        ]
        blocks = np.array([(at, b.columns, b.lines) for at, b in self._reduced(ladders)])
        each = [signatures(piece.profile) for piece in pieces]
        packed, degrees, levels = map(np.concatenate, zip(*each, strict=True))
        order = np.argsort(levels, kind="stable")
        owners = np.repeat(np.arange(len(pieces)), [len(q.levels) for q in each])[order]
        tops = starts_of([TOP_DEGREES[piece.profile] + 1 for piece in pieces])
        addresses, columns, lines = blocks[tops[owners] + degrees[order]].T

        sides = starts_of(lines * members[owners])
        sides = self._memory.reserve("matrices", sides[-1]) + sides[:-1]
        tasks = self._list(Task(0, addresses, systems[owners], sides, *packed[order].T), columns)
        bounds = starts_of(columns)[starts_of(np.bincount(levels))]
        return CorrectPlan(
            tasks, len(bounds) - 1, self._memory.write(Level(bounds[:-1], bounds[1:]))
        )
