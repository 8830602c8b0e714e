"""Yoneda products, by lifting a class to a chain map."""

from collections.abc import Callable, Sequence

import numpy as np

from jaxalg.ext._engine import Composite, Engine, Equation, FreeMap, Piece, Profile, runs_of
from jaxalg.steenrod import Subalgebra

NOTHING = np.zeros(0, np.uint32)


def lift(
    engine: Engine,
    source: Sequence[FreeMap],
    degree: int,
    coefficients: Sequence[int],
    unit: Sequence[FreeMap],
    profile_at: Callable[[int, int], Profile],
    stem: int,
) -> FreeMap:
    """The last map of a chain from `source` to `unit`, through a stem of the unit's.

    The first takes the generators of `source[0]` in a degree to the unit's one, times their
    coefficients. Each next one solves d f(g) = f(d g).
    """

    def start(k: int) -> FreeMap:
        degrees = source[k].degrees[: source[k].below(degree + stem + k + 1)]
        return FreeMap(unit[k], [t - degree for t in degrees], [NOTHING] * len(degrees))

    f = start(0)
    for g, coefficient in zip(f.at(0), coefficients, strict=True):
        f.values[g] = np.array([coefficient], np.uint32)
    for k in range(1, len(unit)):
        before, f = f, start(k)
        first = f.below(k)  # in lower degrees the unit's module is zero
        equations = [
            Equation(
                Piece(unit[k], t, profile_at(k + 1, t), unit[k].below(t + 1)),
                right_side=Composite(before, source[k], g, t),
            )
            for g, t in enumerate(f.degrees[first:], first)
        ]
        f.values[first:] = engine.solve(equations)
    return f


def coefficients_of(algebra: Subalgebra, f: FreeMap, source: int, target: int) -> np.ndarray:
    """[i, j]: the coefficient of Sq(source - target) on generator i of degree `target`, in the
    value of generator j of degree `source`. That is the first bit of the generator's first run."""
    assert f.target is not None
    targets, values = f.target.at(target), [f.values[j] for j in f.at(source)]
    offsets = runs_of(algebra).offsets(f.target.operation_degrees(source, targets.stop))
    words = offsets[targets.start : -1]
    return np.array([x[words] & 1 for x in values], np.uint8).reshape(len(values), len(targets)).T
