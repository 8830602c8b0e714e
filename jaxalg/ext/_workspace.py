"""How much memory a solver gets, and what happens when that is full."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TypeVar

import jax

from jaxalg._backend import place_for_warps
from jaxalg.ext._memory import BYTES_PER_LINE, Full
from jaxalg.ext._solver import Solver
from jaxalg.steenrod._subalgebra import Subalgebra

T = TypeVar("T")

# Each size compiles the kernels again, so all small jobs share one.
FEWEST_LINES, MOST_LINES = 2**22, 2**30
MOST_LINES_BY_DEFAULT = 2**28  # a CPU states no limit, and nor do some allocators of a GPU
FEW_STEPS = 4  # memory that fills sooner than this grows, since starting again costs many steps


@contextlib.contextmanager
def _on_one_device() -> Iterator[None]:
    """And at once, also where a mesh is set or a function is being traced."""
    with jax.core.eval_context(), jax.set_mesh(None):
        yield


class Workspace:
    """For steps whose operations reach `highest_degree`. Results never depend on its size."""

    def __init__(self, algebra: Subalgebra, highest_degree: int) -> None:
        self._algebra, self._highest_degree = algebra, highest_degree
        with _on_one_device():
            limit = (place_for_warps()[1].memory_stats() or {}).get("bytes_limit")
        affordable = limit // BYTES_PER_LINE * 3 // 4 if limit else MOST_LINES_BY_DEFAULT
        self._most = min(MOST_LINES, 1 << affordable.bit_length() - 1)
        # For the sphere this holds a whole run to about stem 150.
        guess = 4 * int(algebra._window.dimensions[: highest_degree + 1].max()) ** 2
        self._lines = min(max(1 << guess.bit_length(), FEWEST_LINES), self._most)
        self._solver: Solver | None = None
        self._steps = 0

    @_on_one_device()
    def run(self, step: Callable[[Solver], T]) -> T:
        """`step` must change nothing but the solver, as it may be run again."""
        while True:
            if self._solver is None:
                self._solver, self._steps = (
                    Solver(self._algebra, self._highest_degree, self._lines),
                    0,
                )
            try:
                result = step(self._solver)
                self._steps += 1
                return result
            except Full as full:
                if self._steps == 0 and self._lines == self._most:
                    gigabytes = self._lines * BYTES_PER_LINE / 1e9
                    raise MemoryError(
                        f"a step needs more than {gigabytes:.0f} GB: {full}"
                    ) from None
            self._solver = None
            if self._steps < FEW_STEPS:
                self._lines = min(4 * self._lines, self._most)
