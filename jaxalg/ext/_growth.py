"""Growing a resolution to a range: from a checkpoint where it can, and else degree by degree."""

import collections
import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from jaxalg._checks import static_int
from jaxalg._files import locked
from jaxalg._progress import bar
from jaxalg.ext._chains.cone import resolve_cofiber
from jaxalg.ext._modules.cofiber import Cofiber
from jaxalg.ext._modules.module import Module
from jaxalg.ext._state import State
from jaxalg.ext._step import new_generators
from jaxalg.ext._storage.checkpoint import read
from jaxalg.ext._storage.saving import saving
from jaxalg.steenrod._core import max_degree as last_degree

AfterStep = Callable[[], None]

HIGHEST_FILTRATION = 1000


def most_stems(prime: int) -> int:
    """Above the bottom cell. A stem needs operations two degrees higher."""
    return last_degree(prime) - 2


def checked_range(module: Module, stem: int, filtration: int | None) -> tuple[int, int]:
    stem = static_int("stem", stem, module.bottom, module.bottom + most_stems(module.prime))
    if filtration is None:
        # Above this, a sphere has only its tower in stem 0.
        filtration = (stem - module.bottom) // (2 * module.prime - 2) + 4
    return stem, static_int("filtration", filtration, 0, HIGHEST_FILTRATION)


@contextlib.contextmanager
def checkpointed(state: State, path: Path | None, seconds: float) -> Iterator[AfterStep]:
    """With a path, resume from it. The function that this gives saves every so many seconds."""
    if path is None:
        yield lambda: None
        return
    with locked(path):
        if path.exists():
            _absorb(state, path)
        state.begin(0)
        with saving(path, state, seconds) as after_step:
            yield after_step


def _absorb(state: State, path: Path) -> None:
    """Take all that a file knows beyond the state. Where both know a bidegree, they agree."""
    saved = read(path)
    if saved.module != state.module:
        raise ValueError(f"{path} resolves another module: {saved.module}, not {state.module}")
    if saved.max_profile != state.max_profile:
        raise ValueError(
            f"{path} was made with max_profile={saved.max_profile}, not {state.max_profile}"
        )
    if saved.is_chosen and state.is_chosen and saved.choice != state.choice:
        raise ValueError(f"{path} holds the d2 of another homotopy: use another file")
    state.take_differentials(saved, len(saved.d) - 1)
    state.names = saved.names | state.names
    if not state.is_chosen:
        state.use(saved.choice)
        state.is_chosen = saved.is_chosen
    saved.use(state.choice)
    for k, h in enumerate(saved.homotopy):
        h.target = state.d[k]
        if k == len(state.homotopy) or len(h.degrees) > len(state.homotopy[k].degrees):
            state.homotopy[k : k + 1] = [h]


def grow(
    state: State,
    stem: int,
    filtration: int,
    max_degree: int | None = None,
    progress: bool = True,
    after_step: AfterStep = lambda: None,
) -> None:
    """In place."""
    if max_degree is not None:
        filtration = min(filtration, max_degree - state.module.bottom)
    state.begin(filtration)
    d, reach = state.d, state.reach
    missing = collections.defaultdict(list)
    for s in range(filtration + 1):
        for t in range(reach[s] + s + 1, stem + s + 1):
            if max_degree is None or t <= max_degree:
                missing[t].append(s)

    if missing and isinstance(state.module, Cofiber):
        resolve = functools.partial(grow, progress=progress)
        resolve_cofiber(state, max(stem, reach[0]), len(d) - 1, resolve)
        return
    engine = state.engine(min(stem, max(missing, default=stem)), filtration)
    for t in bar("Resolving", "degrees", progress, sorted(missing)):
        for s, values in new_generators(engine, state, t, missing[t]).items():
            # Counted from below t, in case an interrupt once fell between these lines.
            d[s].values[d[s].below(t) :] = values
            d[s].degrees[d[s].below(t) :] = [t] * len(values)
            reach[s] = t - s
        after_step()
