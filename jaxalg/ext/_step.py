"""One internal degree of a minimal resolution, for many filtrations at once.

New generators stand for the elements of a kernel, in reduced echelon form, that begin where no
element of the image does. Both are found on signature zero, and the rest is corrected after.
"""

from collections.abc import Sequence

import numpy as np

from jaxalg.ext._cover import Cover
from jaxalg.ext._engine import Engine, Equation, Piece, Profile, largest_valid, zero_window
from jaxalg.ext._modules.module import Module
from jaxalg.ext._state import State
from jaxalg.steenrod._core import window_of


def profile_at(module: Module, cap: Profile, s: int, t: int) -> Profile:
    """The profile decides the differentials, so it depends on nothing else."""
    if s < 2 or not window_of(module.algebra).is_whole or module.top is None:
        return ()
    return largest_valid(s, t - module.top, cap, module.prime)


def new_generators(
    engine: Engine, state: State, t: int, filtrations: Sequence[int]
) -> dict[int, list[np.ndarray]]:
    """Their differentials, by filtration. In filtration zero, each is a place in the module."""
    module, cap, d = state.module, state.max_profile, state.d
    found: dict[int, list[np.ndarray]] = {s: [] for s in filtrations}
    if 0 in found and module._may_need_generators(t):
        missed = Cover(module, d[0], t, d[0].below(t)).span.free_places()
        found[0] = [np.array([i], np.uint32) for i in missed]
    if 1 in found and module._may_need_relations(t):
        ((image, _),) = engine.pivots([Piece(d[1], t, (), d[1].below(t))])
        found[1] = Cover(module, d[0], t, d[0].below(t)).kernel(image)

    pieces = {}
    for s in (s for s in filtrations if s >= 2):
        profile = profile_at(module, cap, s, t)
        # At a large prime, most degrees have no element that could be a cycle.
        sizes = zero_window(module.algebra, profile).dimensions
        if sizes[d[s - 1].operation_degrees(t, d[s - 1].below(t))].any():
            pieces[s] = [Piece(d[k], t, profile, d[k].below(t)) for k in (s - 1, s)]
    pivots = engine.pivots([piece for pair in pieces.values() for piece in pair])
    equations = [
        (s, Equation(pieces[s][0], seed=seed))
        for s, below, own in zip(pieces, pivots[::2], pivots[1::2], strict=True)
        for seed in np.flatnonzero(below.kernel & ~own.image).tolist()
    ]
    for (s, _), x in zip(equations, engine.solve([e for _, e in equations]), strict=True):
        found[s].append(x)
    return found
