"""The maps, spaces and lists that the host has put in a device's memory, each of them once."""

import collections
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jaxalg._bits import ceil_div
from jaxalg.ext._engine.grades import Grades
from jaxalg.ext._engine.maps import FreeMap, Twist
from jaxalg.ext._engine.memory import Full, Memory
from jaxalg.ext._engine.records import (
    LINE,
    Address,
    BlockEntry,
    Generator,
    Image,
    ListHeader,
    PackedTwist,
    SpaceHeader,
    Task,
)
from jaxalg.ext._engine.runs import Runs, starts_of
from jaxalg.steenrod._core import Window, pack_exponents, padded


class GradedPiece(NamedTuple):
    address: int
    size: int
    parts: dict[int, range] | None  # where each grade lies, if it is sorted by them


class StoredValue(NamedTuple):
    """A `Value` record."""

    address: int
    runs: int


class Store:
    """Each method gives addresses, and writes what is not there yet."""

    def __init__(
        self, memory: Memory, runs: Runs, windows: list[Window], grades: Grades | None
    ) -> None:
        self._memory, self._runs, self._windows, self._grades = memory, runs, windows, grades
        self._dimensions = [runs.words * runs.spread, *(w.dimensions for w in windows[1:])]
        # A line of zeros is a value without runs.
        self._zero = StoredValue(memory.write(Address(0)), 0)
        self.values: dict[FreeMap, list[StoredValue]] = collections.defaultdict(list)
        self._spaces: dict[tuple[FreeMap, int, int, int], GradedPiece] = {}
        self._maps: dict[tuple[FreeMap, int], int] = {}
        self._twists: dict[tuple[Twist, ...], int] = {}

    def add_values(self, counts: Mapping[FreeMap, int]) -> None:
        """So many of each map's. Those in one degree of one target are converted together."""
        groups = collections.defaultdict(list)
        for f, count in counts.items():
            new = range(len(self.values[f]), count)
            self.values[f] += [self._zero] * len(new)
            for k in new:
                if f.target is not None and len(f.values[k]):
                    groups[f.target, f.degrees[k]].append((f, k))
        for (target, degree), places in groups.items():
            vectors = [f.values[k] for f, k in places]
            lines, starts = self._runs.records(target.layout(degree), vectors)
            addresses, runs = self._memory.write(lines) + starts, np.diff(starts) - 1
            for (f, k), *value in zip(places, addresses.tolist(), runs.tolist(), strict=False):
                self.values[f][k] = StoredValue(*value)

    def _addresses(self, f: FreeMap, count: int) -> list[int]:
        self.add_values({f: count})
        return [value.address for value in self.values[f][:count]]

    def map(self, f: FreeMap) -> int:
        if (key := (f, len(f.degrees))) not in self._maps:
            self._maps[key] = self._memory.write(Address(self._addresses(*key)))
        return self._maps[key]

    def space(self, f: FreeMap, degree: int, window: int, count: int) -> GradedPiece:
        if (key := (f, degree, window, count)) not in self._spaces:
            self._spaces[key] = self._write_space(f, f.operation_degrees(degree, count), window)
        return self._spaces[key]

    def _write_space(self, f: FreeMap, degrees: np.ndarray, window: int) -> GradedPiece:
        count, grades = len(degrees), None
        if self._grades:
            grades = self._grades.of_space(f, degrees, self._windows[window])
        order = np.arange(count) if grades is None else np.argsort(grades, kind="stable")
        starts = starts_of(self._dimensions[window][degrees := degrees[order]])
        values = np.array(self._addresses(f, count), np.int32)[order]
        generators = Generator(starts[:-1], degrees, values, order)
        address = self._memory.write(SpaceHeader(count, starts[-1], window), generators)
        if self._runs.window.prime > 2:
            firsts = np.zeros((ceil_div(count, LINE), LINE), np.int32)
            firsts.flat[order] = starts[:-1]
            self._memory.write(firsts)
        if grades is None:
            return GradedPiece(address, int(starts[-1]), None)
        bounds = itertools.pairwise(starts[starts_of(np.bincount(grades))].tolist())
        parts = {k: range(start, stop) for k, (start, stop) in enumerate(bounds) if start < stop}
        return GradedPiece(address, int(starts[-1]), parts)

    def twists(self, twists: tuple[Twist, ...]) -> int:
        if (address := self._twists.get(twists)) is None:
            words = pack_exponents(np.array([list(map(padded, twist)) for twist in twists]))
            entries = PackedTwist(*words.reshape(len(twists), -1).T)
            address = self._twists[twists] = self._memory.write(ListHeader(len(twists), 0), entries)
        return address

    def work(self, entries: BlockEntry | Task | Image, sizes: np.ndarray) -> int:
        """A new list, whose entries have so many items each. Their `first` is filled in here."""
        starts = starts_of(sizes)
        if starts[-1] >= 2**31 - 2**24:  # item numbers are int32, and warps step past the last
            raise Full("its work does not fit one list")
        return self._memory.write(
            ListHeader(len(sizes), starts[-1]), entries._replace(first=starts[:-1])
        )
