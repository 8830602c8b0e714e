"""What a resolution consists of, and so what a checkpoint holds."""

import dataclasses

import numpy as np

from jaxalg.ext._engine import NOTHING, Engine, FreeMap, Profile, runs_of
from jaxalg.ext._modules.module import Module

Bidegree = tuple[int, int]  # a stem and a filtration
Place = tuple[int, int, tuple[int, ...]]  # of a class: its bidegree and its coefficients


@dataclasses.dataclass(eq=False)
class State:
    """All of it only grows, until the user chooses another homotopy.

    Attributes:
        d, reach: `d[s]` is known through the stem `reach[s]`, and these never rise with s.
        homotopy: the maps that give d2, from each filtration k + 2 to k, as far as they are known.
        choice: where the first of those takes generators, as bits of the module's basis.
        names: those that the user gave.
    """

    module: Module
    max_profile: Profile
    d: list[FreeMap] = dataclasses.field(default_factory=list)
    reach: list[int] = dataclasses.field(default_factory=list)
    homotopy: list[FreeMap] = dataclasses.field(default_factory=list)
    choice: dict[int, int] = dataclasses.field(default_factory=dict)
    names: dict[str, Place] = dataclasses.field(default_factory=dict)

    def begin(self, filtration: int) -> None:
        """Make room for the filtrations up to this one."""
        while len(self.d) <= filtration:
            self.d.append(FreeMap(self.d[-1] if self.d else None))
            self.reach.append(self.module.bottom - 1)

    def finished(self, s: int) -> list[int]:
        """The degrees of the generators, without any that an interrupt left beyond the reach."""
        if s >= len(self.d):
            return []
        return self.d[s].degrees[: self.d[s].below(self.reach[s] + s + 1)]

    def engine(self, stem: int, filtration: int) -> Engine:
        return Engine(self.module.algebra, stem - self.module.bottom + 2, filtration)

    def generator(self, s: int, g: int) -> np.ndarray:
        """As a vector. Those of a vector's own degree have one word each, at its end."""
        d, t = self.d[s], self.d[s].degrees[g]
        vector = np.zeros(runs_of(self.module.algebra).offsets(d.layout(t))[-1], np.uint32)
        vector[g - d.below(t + 1)] = 1
        return vector


def unit_coefficients(f: FreeMap, degree: int) -> np.ndarray:
    """[i, j]: the coefficient of the target's generator i in the value of generator j.

    Both have this degree. A value is whole, or `NOTHING`.
    """
    assert f.target is not None
    count, sources = len(f.target.at(degree)), f.at(degree)
    matrix = np.zeros((count, len(sources)), np.uint8)
    for j, value in enumerate(f.values[sources.start : sources.stop]):
        if count and len(value):
            matrix[:, j] = value[-count:]
    return matrix


def add(*vectors: np.ndarray) -> np.ndarray:
    """Of one degree, though they may stop at different generators."""
    total = np.zeros(max(map(len, [NOTHING, *vectors])), np.uint32)
    for vector in vectors:
        total[: len(vector)] ^= vector
    return total
