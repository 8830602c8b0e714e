"""The engine's verbs, how much memory they get, and what happens when that is full."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import numpy as np

from jaxalg._backend import outside_tracing, place_for_warps
from jaxalg.ext._engine.maps import Equation, Piece, Pivots, Sum
from jaxalg.ext._engine.memory import BYTES_PER_LINE, Full
from jaxalg.ext._engine.solver import Eliminator
from jaxalg.steenrod import Subalgebra
from jaxalg.steenrod._core import window_of

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each size compiles the kernels again, so all small jobs share one.
FEWEST_LINES = 2**22
MOST_LINES_AT_2, MOST_LINES = 2**30, 2**31 - 2**26  # addresses are int32
MOST_LINES_BY_DEFAULT = 2**28  # a CPU states no limit, and nor do some allocators of a GPU
FEW_CALLS = 8  # memory that fills sooner than this grows, since starting again costs many calls
BROAD = 16  # filtrations, from which a range holds most of the sphere's generators


class Engine:
    """Linear algebra on maps of free modules, whose operations reach `highest_degree`.

    Each verb takes a list and does all of it in the same launches. Later calls reuse what earlier
    ones reduced, so a map may gain generators but never change a value. Results do not depend on
    the device or the size of its memory, for which the highest `filtration` gives a first guess.
    With a `bottom`, all pieces are of one resolution whose module has `Grades` from that degree.
    """

    def __init__(
        self,
        algebra: Subalgebra,
        highest_degree: int,
        filtration: int = BROAD,
        bottom: int | None = None,
    ) -> None:
        self._algebra, self._highest_degree, self._bottom = algebra, highest_degree, bottom
        with outside_tracing():
            limit = (place_for_warps()[1].memory_stats() or {}).get("bytes_limit")
        affordable = limit // BYTES_PER_LINE * 3 // 4 if limit else MOST_LINES_BY_DEFAULT
        affordable &= -(2 ** max(affordable.bit_length() - 4, 0))  # few sizes, few programs
        self._most = min(MOST_LINES_AT_2 if algebra.prime == 2 else MOST_LINES, affordable)
        # For the sphere this holds a whole run to about stem 150 at 2, and to stem 240 at 3.
        largest = int(window_of(algebra).dimensions[: highest_degree + 1].max())
        guess = (4 if algebra.prime == 2 else 2**8) * largest**2
        guess = guess * min(filtration, BROAD) ** 3 // BROAD**3
        self._lines = min(max(2 ** guess.bit_length(), FEWEST_LINES), self._most)
        self._solver: Eliminator | None = None
        self._calls = 0

    def pivots(self, pieces: Sequence[Piece]) -> list[Pivots]:
        """For each piece, where the vectors of its image can begin, and those of its kernel."""
        return self._run(Eliminator.pivots, pieces)

    def solve(self, equations: Sequence[Equation]) -> list[np.ndarray]:
        """The x of each equation. One without a solution raises `ArithmeticError`."""
        return self._run(Eliminator.solve, equations)

    def apply(self, sums: Sequence[Sum]) -> list[np.ndarray]:
        """The value of each sum."""
        return self._run(Eliminator.apply, sums)

    def halve(self, sums: Sequence[Sum]) -> list[np.ndarray]:
        """At 2, half of each sum, when it is taken mod 4 and without twists.

        A sum that is not even raises `ArithmeticError`.
        """
        return self._run(Eliminator.halve, sums)

    @outside_tracing()
    def _run(
        self, verb: Callable[[Eliminator, Sequence[Job]], list[Result]], jobs: Sequence[Job]
    ) -> list[Result]:
        """When the memory is full, free some or take more, and at last try half the jobs."""
        if not jobs:
            return []
        while True:
            try:
                if self._solver is None:
                    self._calls = 0
                    self._solver = Eliminator(
                        self._algebra, self._highest_degree, self._bottom, self._lines
                    )
                results = verb(self._solver, jobs)
                self._calls += 1
                return results
            except Full as full:
                if self._calls == 0 and self._lines == self._most:
                    if half := len(jobs) // 2:
                        self._solver = None
                        return self._run(verb, jobs[:half]) + self._run(verb, jobs[half:])
                    size = f"{self._lines * BYTES_PER_LINE / 1e9:.1f} GB"
                    raise MemoryError(f"a step needs more than {size}: {full}") from None
                if self._calls < FEW_CALLS and self._lines < self._most:
                    self._lines = min(4 * self._lines, self._most)
                elif self._solver and self._solver.forget_blocks():
                    self._calls = 0
                    continue
            except jax.errors.JaxRuntimeError as error:
                if not re.search("RESOURCE_EXHAUSTED|Out of memory", str(error)):
                    raise
                if self._lines <= FEWEST_LINES:
                    raise MemoryError(f"the device has no room for a resolution: {error}") from None
                self._lines = self._most = self._lines // 2  # others hold the rest
            self._solver = None
