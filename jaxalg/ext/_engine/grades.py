"""The third grading at an odd prime, which counts Q's. A differential that keeps it has blocks.

An operation's degree is its number of Q's modulo 2p - 2. So a module has this grading if no cell's
degree, counted from the bottom, is -1 modulo that: a cell's grade is then its residue.
"""

import collections

import numpy as np

from jaxalg.ext._engine.maps import FreeMap
from jaxalg.ext._engine.runs import Runs
from jaxalg.steenrod._core import Window, parts_at


class Grades:
    """Those of the generators of a resolution, whose module has its bottom cell in grade 0."""

    def __init__(self, runs: Runs, bottom: int) -> None:
        self._runs, self._bottom = runs, bottom
        self._period, self._parts = 2 * runs.window.prime - 2, parts_at(runs.window.prime)
        self._known = collections.defaultdict[FreeMap, np.ndarray](lambda: np.zeros(0, int))

    def of_space(self, d: FreeMap, degrees: np.ndarray, window: Window) -> np.ndarray | None:
        """That of all the window's operations of some degrees on the first generators.

        None unless each generator's have one, as when they are too low to have 2p - 2 of the Q's.
        """
        sizes = [
            n
            for n, low in zip(self._parts.degrees[: self._parts.qs], window.low, strict=False)
            if not low
        ]
        if len(sizes) == self._parts.qs:  # the host reads these spaces in their own order
            return None
        if len(sizes) >= self._period and degrees.max(initial=0) >= sum(sizes[: self._period]):
            return None
        return self._of_generators(d, len(degrees)) + degrees % self._period

    def _of_generators(self, d: FreeMap, count: int) -> np.ndarray:
        if (start := len(self._known[d])) < count:
            if d.target is None:
                new = (np.array(d.degrees[start:count]) - self._bottom) % self._period
            else:
                below = self._of_generators(d.target, d.target.below(d.degrees[count - 1]))
                new = np.array([self._of_value(d, g, below) for g in range(start, count)])
            self._known[d] = np.append(self._known[d], new)
        return self._known[d][:count]

    def _of_value(self, d: FreeMap, g: int, below: np.ndarray) -> int:
        """By its first terms."""
        assert d.target is not None
        value, layout = d.values[g], d.target.layout(d.degrees[g])
        owners, exponents, _ = self._runs.terms(layout, value[: np.argmax(value != 0) + 1])
        return int(below[owners[0]] + exponents[0, : self._parts.qs].sum())
