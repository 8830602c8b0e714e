"""Linear algebra on maps of free modules: the host lists the work, and the device does it."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxalg._bits import ceil_div
from jaxalg.ext._engine import programs
from jaxalg.ext._engine.grades import Grades
from jaxalg.ext._engine.maps import Composite, Equation, FreeMap, Piece, Pivots, Sum
from jaxalg.ext._engine.memory import Memory
from jaxalg.ext._engine.profiles import profiles_at, signatures, zero_window
from jaxalg.ext._engine.reader import lookups_for
from jaxalg.ext._engine.records import (
    LINE_BITS,
    RUNS,
    BlockEntry,
    CorrectPlan,
    Image,
    Level,
    PanelRows,
    RecordBlock,
    ReducePlan,
    Seed,
    System,
    Task,
    lines_of,
)
from jaxalg.ext._engine.reduce_gpu import PANEL
from jaxalg.ext._engine.runs import runs_of, starts_of
from jaxalg.ext._engine.store import Store
from jaxalg.steenrod import Subalgebra

PlacedBlock = tuple[int, RecordBlock]  # with its address


def _systems_of(equations: Sequence[Equation], most: int) -> list[list[Equation]]:
    """Neighbours with one piece go together, up to so many."""
    groups = []
    for _, same in itertools.groupby(equations, lambda equation: equation.piece):
        members = list(same)
        groups += [members[k : k + most] for k in range(0, len(members), most)]
    return groups


class Eliminator:
    """The verbs of `Engine`, in memory of one size, for lists that are not empty.

    What it has put on the device stays there: values, spaces and reduced blocks.
    """

    def __init__(
        self, algebra: Subalgebra, highest_degree: int, bottom: int | None, lines: int
    ) -> None:
        self._runs = runs = runs_of(algebra)
        self._prime = prime = algebra.prime
        windows = [runs.window, *(zero_window(algebra, p) for p in profiles_at(prime))]
        # Other profiles are for the whole algebra alone, but all algebras share one compilation.
        windows = [w if all(np.less_equal(w.low, w.high)) else windows[1] for w in windows]
        self._memory = Memory(lines, lookups_for(windows, highest_degree), prime)
        grades = None if bottom is None else Grades(runs, bottom)
        self._store = Store(self._memory, runs, windows, grades)
        self._blocks: dict[Piece, list[PlacedBlock]] = {}

    def forget_blocks(self) -> bool:
        """Free all but the records, which cost the host most. False if those are filling up too."""
        if self._memory.share_used("records") > 7 / 8:
            return False
        for name in "matrices", "pivots", "vectors":
            self._memory.clear(name)
        self._blocks.clear()
        return True

    def pivots(self, pieces: Sequence[Piece]) -> list[Pivots]:
        blocks = [[block for _, block in own] for own in self._reduced(pieces)]
        start = min(own[0].pivots for own in blocks)
        found = self._memory.fetch("pivots", start) > 0

        def of_piece(own: list[RecordBlock]) -> Pivots:
            rows = [found[b.pivots - start :][: b.rows] for b in own]
            columns = [found[b.pivots - start + b.rows :][: b.columns] for b in own]
            return Pivots(np.concatenate(rows), ~np.concatenate(columns))

        return list(map(of_piece, blocks))

    def solve(self, equations: Sequence[Equation]) -> list[np.ndarray]:
        memory, groups = self._memory, _systems_of(equations, self._runs.members)
        pieces, sizes = [group[0].piece for group in groups], np.array(list(map(len, groups)))
        spaces = [
            (self._store.space(d, t, RUNS, count)[:2], self._whole(d.target, t))
            for d, t, _, count in pieces
        ]
        addresses, words = np.moveaxis(np.array(spaces), -1, 0)  # each for x and for dx
        starts = starts_of((words * sizes[:, None]).ravel())
        first = self._reserve_vectors(starts[-1])
        seeds = (
            memory.write(Seed([equation.seed for equation in equations])) + starts_of(sizes)[:-1]
        )
        x, dx = first + starts[:-1].reshape(-1, 2).T
        systems = self._write_systems(System(x, addresses[:, 0], dx, addresses[:, 1], sizes, seeds))

        sides = [
            (term, system, member)
            for group, system in zip(groups, systems.tolist(), strict=True)
            for member, equation in enumerate(group)
            for term in equation.right_side
        ]
        self._add_to_dx(programs.apply, sides)
        memory.correct(self._plan_corrections(pieces, systems, sizes))
        vectors = np.split(memory.fetch("vectors", first), starts[1:-1])
        for piece, rest in zip(pieces, vectors[1::2], strict=True):
            if rest.any():
                raise ArithmeticError(f"the resolution is not exact in degree {piece.degree}")
        return [
            self._runs.from_device(x[m::size])
            for x, size in zip(vectors[::2], sizes, strict=True)
            for m in range(size)
        ]

    def apply(self, sums: Sequence[Sum]) -> list[np.ndarray]:
        return list(map(self._runs.from_device, self._add_up(programs.apply, sums, members=1)))

    def halve(self, sums: Sequence[Sum]) -> list[np.ndarray]:
        planes = self._add_up(programs.apply_mod_4, sums, members=2)
        for total, x in zip(sums, planes, strict=True):
            if x[::2].any():
                raise ArithmeticError(f"the resolution is no complex in degree {total.degree}")
        return [x[1::2] for x in planes]

    def _add_up(self, program: Any, sums: Sequence[Sum], members: int) -> list[np.ndarray]:
        """Each sum is the dx of a system that is left unsolved."""
        addresses, words = np.array([self._whole(x.target, x.degree) for x in sums]).T
        starts = starts_of(members * words)
        first = self._reserve_vectors(starts[-1])
        dx = first + starts[:-1]
        systems = self._write_systems(System(dx, addresses, dx, addresses, members, seeds=0))
        pairs = zip(sums, systems.tolist(), strict=True)
        self._add_to_dx(program, [(term, system, 0) for x, system in pairs for term in x.terms])
        found = self._memory.fetch("vectors", first)
        return [found[start:stop] for start, stop in itertools.pairwise(starts.tolist())]

    def _reserve_vectors(self, count: int) -> int:
        """Those of earlier verbs are no longer needed."""
        if self._memory.share_used("vectors") > 1 / 4:
            self._memory.clear("vectors")
        return self._memory.reserve("vectors", count)

    def _write_systems(self, systems: System) -> np.ndarray:
        return self._memory.write(systems) + lines_of(System) * np.arange(len(systems.x))

    def _whole(self, f: FreeMap | None, degree: int) -> tuple[int, int]:
        """The address and the size of the vectors of a degree, in the source of a map."""
        assert f is not None
        return self._store.space(f, degree, RUNS, f.below(degree + 1))[:2]

    def _place(self, piece: Piece) -> list[PlacedBlock]:
        """Make room for a piece's block, or for that of each grade."""
        d, degree, window = piece.d, piece.degree, 1 + profiles_at(self._prime).index(piece.profile)
        assert d.target is not None
        source = self._store.space(d, degree, window, piece.generators)
        # By minimality d never meets a generator of its own degree.
        target = self._store.space(d.target, degree, window, d.target.below(degree))
        ranges = [(range(target.size), range(source.size))]
        if source.parts and target.parts:
            grades = sorted(source.parts | target.parts)
            ranges = [
                (target.parts.get(k, range(0)), source.parts.get(k, range(0))) for k in grades
            ]
        blocks = []
        for rows, columns in ranges:
            lines = ceil_div(len(columns) * self._runs.vectors.bits, LINE_BITS)
            matrix = self._memory.reserve("matrices", (len(rows) + 1) * lines)
            pivots = self._memory.reserve("pivots", len(rows) + len(columns))
            sizes, starts = (len(rows), len(columns)), (rows.start, columns.start)
            block = RecordBlock(
                source.address, target.address, *sizes, matrix, lines, pivots, *starts
            )
            blocks.append((self._memory.write(block), block))
        return blocks

    def _reduced(self, pieces: Sequence[Piece]) -> list[list[PlacedBlock]]:
        new = {p: self._place(p) for p in dict.fromkeys(pieces) if p not in self._blocks}
        self._blocks |= new
        # The tallest come first, so that those which still have a panel are a prefix.
        blocks = (x for own in new.values() for x in own)
        work = sorted(((b.rows, b.columns, at) for at, b in blocks if b.rows * b.columns))[::-1]
        if work:
            memory, (rows, columns, addresses) = self._memory, np.array(work).T
            entries = BlockEntry(0, addresses)
            lists = self._store.work(entries, columns), self._store.work(entries, rows)
            panel_rows = starts_of(rows)[np.searchsorted(-rows, -np.arange(0, rows[0], PANEL))]
            memory.reduce(ReducePlan(*lists, len(panel_rows), memory.write(PanelRows(panel_rows))))
        return [self._blocks[piece] for piece in pieces]

    def _add_to_dx(self, program: Any, sides: list[tuple[Composite, int, int]]) -> None:
        """Each composite comes with the address of a system, and a member of it."""
        store, images = self._store, []
        store.add_values({f: len(f.degrees) for term, _, _ in sides for f in term[:2]})
        for (outer, inner, k, twists), system, member in sides:
            value, runs = store.values[inner][k]
            if runs and twists:
                images.append((runs, value, store.map(outer), store.twists(twists), system, member))
        if images:
            sizes, *fields = np.array(images).T
            self._memory.apply(program, store.work(Image(0, *fields), sizes))

    def _plan_corrections(
        self, pieces: list[Piece], systems: np.ndarray, members: np.ndarray
    ) -> CorrectPlan:
        """A signature of degree k has the matrix that signature zero has k degrees lower."""
        each = [signatures(piece.profile, self._prime) for piece in pieces]
        ladders = [
            Piece(d, t - k, profile, min(generators, d.below(t - k + 1)))
            for (d, t, profile, generators), own in zip(pieces, each, strict=True)
            for k in own.degrees
        ]
        reduced = self._reduced(ladders)
        blocks = np.array([(at, b.columns, b.lines) for own in reduced for at, b in own])
        fields = zip(*((q.packed, q.rungs, q.levels) for q in each), strict=True)
        packed, rungs, levels = map(np.concatenate, fields)
        owners = np.repeat(np.arange(len(pieces)), [len(q.levels) for q in each])
        rungs += starts_of([len(q.degrees) for q in each])[owners]

        # A task for each block of each signature, by level.
        order, counts = np.argsort(levels, kind="stable"), np.array(list(map(len, reduced)))
        repeats = counts[rungs[order]]
        shifts = starts_of(counts)[rungs[order]] - starts_of(repeats)[:-1]
        addresses, columns, lines = blocks[np.repeat(shifts, repeats) + np.arange(repeats.sum())].T
        order = np.repeat(order, repeats)
        owners = owners[order]

        sides = starts_of(lines * members[owners])
        sides = self._memory.reserve("matrices", sides[-1]) + sides[:-1]
        tasks = self._store.work(
            Task(0, addresses, systems[owners], sides, *packed[order].T), columns
        )
        bounds = starts_of(columns)[starts_of(np.bincount(levels[order]))]
        return CorrectPlan(
            tasks, len(bounds) - 1, self._memory.write(Level(bounds[:-1], bounds[1:]))
        )
