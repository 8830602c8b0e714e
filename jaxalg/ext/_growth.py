"""Growing a resolution to a range: from a checkpoint where it can, and else degree by degree."""

import collections
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxalg._files import locked
from jaxalg.ext._engine import Engine, FreeMap
from jaxalg.ext._modules.module import Module
from jaxalg.ext._output.checkpoint import read
from jaxalg.ext._output.saving import saving
from jaxalg.ext._state import State
from jaxalg.ext._step import new_generators

LONG_RUN = 5.0  # seconds


def engine_for(module: Module, stem: int, filtration: int) -> Engine:
    return Engine(module.algebra, stem - module.bottom + 2, filtration)


def grow(
    state: State, stem: int, filtration: int, path: Path | None, seconds: float, progress: bool
) -> None:
    """In place. With a path, resume from it, and save to it every so many seconds."""
    if path is None:
        _begin(state, filtration)
        _compute(state, stem, filtration, progress, after_step=lambda: None)
        return
    with locked(path):
        if path.exists():
            _absorb(state, path)
        _begin(state, filtration)
        with saving(path, state, seconds) as after_step:
            _compute(state, stem, filtration, progress, after_step)


def _begin(state: State, filtration: int) -> None:
    while len(state.d) <= filtration:
        state.d.append(FreeMap(state.d[-1] if state.d else None))
        state.reach.append(state.module.bottom - 1)


def _absorb(state: State, path: Path) -> None:
    """Take all that a file knows beyond the state. Where both know a bidegree, they agree."""
    saved = read(path)
    if saved.module != state.module:
        raise ValueError(f"{path} resolves another module: {saved.module}, not {state.module}")
    if saved.max_profile != state.max_profile:
        raise ValueError(
            f"{path} was made with max_profile={saved.max_profile}, not {state.max_profile}"
        )
    _begin(state, len(saved.d) - 1)
    for s, (d, reach) in enumerate(zip(saved.d, saved.reach, strict=True)):
        if reach > state.reach[s]:
            state.d[s].values, state.d[s].degrees, state.reach[s] = d.values, d.degrees, reach


def _compute(
    state: State, stem: int, filtration: int, progress: bool, after_step: Callable[[], None]
) -> None:
    from tqdm import tqdm

    d, reach = state.d, state.reach
    missing = collections.defaultdict(list)
    for s in range(filtration + 1):
        for t in range(reach[s] + s + 1, stem + s + 1):
            missing[t].append(s)

    engine = engine_for(state.module, stem, filtration)
    options: dict[str, Any] = {
        "unit": "degree",
        "delay": LONG_RUN,
        "mininterval": 1,
        "leave": False,
    }
    for t in tqdm(sorted(missing), "Resolving", disable=not progress, **options):
        for s, values in new_generators(engine, state, t, missing[t]).items():
            # Counted from below t, in case an interrupt once fell between these lines.
            d[s].values[d[s].below(t) :] = values
            d[s].degrees[d[s].below(t) :] = [t] * len(values)
            reach[s] = t - s
        after_step()
