"""Linear algebra on maps of free modules: the host lists the work, and the device does it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxalg._bits import WORD, ceil_div
from jaxalg.ext import _device
from jaxalg.ext._free import FreeMap, runs_of, starts_of
from jaxalg.ext._profiles import PROFILES, TOPS, signatures, zero_window
from jaxalg.ext._records import (
    LINE_BITS,
    RUNS,
    Block,
    Equation,
    Generator,
    Header,
    Share,
    Task,
    Value,
    Windows,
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
    """Find an x in a degree, either with dx = 0 and the term `seed`, or with dx = f(vector)."""

    d: FreeMap
    degree: int
    profile: int
    generators: int  # how many of them x may use
    seed: int = -1  # its index in signature zero
    image: tuple[FreeMap, FreeMap, int] | None = None  # f, and the map and generator of the vector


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
        self._memory = _device.Memory(lines, tables(degrees), Windows._make(arrays))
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
        memory = self._memory
        spaces = [self._spaces_of(p.d, p.degree, RUNS, p.generators) for p in problems]
        starts = starts_of([space.size for pair in spaces for space in pair])
        first = memory.reserve("vectors", starts[-1])
        x_spaces, dx_spaces = np.array(spaces)[..., 0].T
        equations = np.arange(len(problems)) + memory.write(
            Equation(first + starts[:-1:2], x_spaces, first + starts[1::2], dx_spaces)
        )
        self._add_images(problems, equations)
        plan = self._list_tasks(problems, equations)
        memory.matrices, memory.vectors = _device.correct(
            memory.threads, memory.fixed(), plan, memory.pivots, memory.matrices, memory.vectors
        )
        vectors = np.split(memory.fetch("vectors", first), starts[1:-1])
        for problem, rest in zip(problems, vectors[1::2], strict=True):
            if rest.any():
                raise ArithmeticError(f"the resolution is not exact in degree {problem.degree}")
        return [x.copy() for x in vectors[::2]]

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

    def _list(self, entries: Share | Task, sizes: np.ndarray) -> int:
        starts = starts_of(sizes)
        if starts[-1] >= 2**31 - 2**24:  # item numbers are int32, and warps step past the last
            raise _device.Full("its work does not fit one list")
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
            plan = np.array([*lists, len(going), memory.write(Share(going, 0))], np.int32)
            memory.matrices, memory.pivots = _device.reduce(
                memory.threads, memory.fixed(), plan, memory.matrices, memory.pivots
            )
        return [self._blocks[piece] for piece in pieces]

    def _add_images(self, problems: Sequence[Problem], equations: np.ndarray) -> None:
        sums = []
        for problem, equation in zip(problems, equations, strict=True):
            if problem.image:
                f, g, k = problem.image
                values = self._space(f, problem.degree, RUNS, f.below(problem.degree)).address
                vector = self._value_addresses(g, k + 1)[k]
                sums.append((values, equation, vector, WORD * np.count_nonzero(g.values[k])))
        if sums:
            memory, (values, owners, vectors, sizes) = self._memory, np.array(sums).T
            tasks = np.int32(self._list(Task(0, values, owners, vectors, 0, 0, 0), sizes))
            memory.vectors = _device.apply(memory.threads, memory.fixed(), tasks, memory.vectors)

    def _list_tasks(self, problems: Sequence[Problem], equations: np.ndarray) -> np.ndarray:
        """A signature of degree k has the matrix that signature zero has k degrees lower."""
        ladders = {
            (d, degree, profile, count): [
                Piece(d, t, profile, min(count, d.below(t + 1)))
                for t in range(degree, degree - TOPS[profile] - 1, -1)
            ]
            for d, degree, profile, count in dict.fromkeys(p[:4] for p in problems)
        }
        blocks = self._reduced([piece for ladder in ladders.values() for piece in ladder])
        addresses, sizes = np.array([(at, block.columns) for at, block in blocks]).T
        tops = dict(zip(ladders, starts_of([len(x) for x in ladders.values()]), strict=False))

        each = [signatures(PROFILES[p.profile]) for p in problems]
        owners = np.repeat(np.arange(len(problems)), [len(q.levels) for q in each])
        packed, degrees, levels = map(np.concatenate, zip(*each, strict=True))
        rungs = np.array([tops[p[:4]] for p in problems])[owners] + degrees
        seeds = np.where(levels == 0, np.array([p.seed for p in problems])[owners], -1)

        order = np.argsort(levels, kind="stable")
        sizes = sizes[rungs[order]]
        sides = starts_of(-(-sizes // LINE_BITS))
        sides = self._memory.reserve("matrices", sides[-1]) + sides[:-1]
        low, high = packed[order].T
        tasks = Task(
            0, addresses[rungs[order]], equations[owners[order]], sides, low, high, seeds[order]
        )
        bounds = starts_of(sizes)[starts_of(np.bincount(levels))]
        plan = (
            self._list(tasks, sizes),
            len(bounds) - 1,
            self._memory.write(Share(bounds[:-1], bounds[1:])),
        )
        return np.array(plan, np.int32)
