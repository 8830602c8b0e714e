"""What a resolution consists of, and so what a checkpoint holds. All else is built on this."""

import collections
import contextlib
import dataclasses
import threading
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxalg._checks import static_int
from jaxalg.ext._engine import Engine, FreeMap, Profile, runs_of
from jaxalg.ext._modules.module import Module
from jaxalg.steenrod._core import vectors_at

Bidegree = tuple[int, int]  # a stem and a filtration
Generator = tuple[int, int, int]  # a stem, a filtration, and a place in that bidegree
Place = tuple[int, int, tuple[int, ...]]  # of a class: its bidegree and its coefficients
Choice = dict[int, int]  # the nonzero images of generators in filtration 2, as bits of the module


@dataclasses.dataclass(eq=False)
class State:
    """All of it only grows, until another homotopy is used.

    Attributes:
        d, reach: `d[s]` is known through the stem `reach[s]`, and these never rise with s.
        homotopy: the maps that give d2, from each filtration k + 2 to k, as far as they are known.
        choice: the first of those. Unless the user chose it, it is just one that lifts.
        names: those that the user gave.
        lock: held by the thread that changes it, or lifts a map from it or to it.
        kept: maps that were lifted, and other work that can be done again.
    """

    module: Module
    max_profile: Profile
    d: list[FreeMap] = dataclasses.field(default_factory=list)
    reach: list[int] = dataclasses.field(default_factory=list)
    homotopy: list[FreeMap] = dataclasses.field(default_factory=list)
    choice: Choice = dataclasses.field(default_factory=dict)
    is_chosen: bool = False
    names: dict[str, Place] = dataclasses.field(default_factory=dict)
    lock: threading.RLock = dataclasses.field(default_factory=threading.RLock)
    kept: dict[Hashable, Any] = dataclasses.field(default_factory=dict)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """Pickles of 0.1.0 have a choice only if the user made one."""
        vars(self).update(fields, is_chosen=bool(fields["choice"]), lock=threading.RLock(), kept={})

    def begin(self, filtration: int) -> None:
        """Make room for the filtrations up to this one."""
        while len(self.d) <= filtration:
            self.reach[len(self.d) :] = [self.module.bottom - 1]
            self.d.append(FreeMap(self.d[-1] if self.d else None))

    def take_differentials(self, other: "State", filtration: int) -> None:
        """All that it knows beyond this one, through a filtration. Elsewhere the two agree."""
        self.begin(filtration)
        for s, (own, theirs) in enumerate(zip(self.d[: filtration + 1], other.d, strict=False)):
            if other.reach[s] > self.reach[s]:
                degrees = other.finished(s)
                own.values, own.degrees = theirs.values[: len(degrees)], degrees
                self.reach[s] = other.reach[s]

    def use(self, choice: Choice) -> None:
        """Drop the homotopy, if it was found from other images than these."""
        known = len(self.homotopy[0].degrees) if self.homotopy else 0
        if any(g < known for g, _ in choice.items() ^ self.choice.items()):
            self.homotopy.clear()
        self.choice = choice

    def finished(self, s: int) -> list[int]:
        """The degrees of the generators, without any that an interrupt left beyond the reach."""
        if s >= len(self.d):
            return []
        return self.d[s].degrees[: self.d[s].below(self.reach[s] + s + 1)]

    def is_computed(self, stem: int, s: int) -> bool:
        stem, s = static_int("stem", stem, None), static_int("s", s)
        return stem < self.module.bottom or (s < len(self.reach) and stem <= self.reach[s])

    def generators(self, stem: int, s: int) -> range:
        if not self.is_computed(stem, s):
            raise ValueError(
                f"stem {stem} in filtration {s} is not computed: call .extend({stem}, {s}) first"
            )
        return self.d[s].at(stem + s) if s < len(self.d) else range(0)

    def dimension(self, stem: int, s: int) -> int:
        return len(self.generators(stem, s))

    def dimensions(self) -> dict[Bidegree, int]:
        filtrations = map(self.finished, range(len(self.d)))
        found = collections.Counter((t - s, s) for s, own in enumerate(filtrations) for t in own)
        return dict(sorted(found.items()))

    def basis(self, stem: int, s: int) -> list["Cocycle"]:
        return [Cocycle.of(self, stem, s, row) for row in np.eye(self.dimension(stem, s))]

    @property
    def is_unit(self) -> bool:
        """Whether it resolves the sphere."""
        return self.module.bottom == self.module.top == 0 and self.module.dimension(0) == 1

    def acts_on(self, other: "State") -> bool:
        return self.is_unit and self.module.algebra == other.module.algebra

    def signed(self, matrix: np.ndarray, exponent: int) -> np.ndarray:
        """Residues times a power of -1."""
        return self.module._vectors.reduced(-matrix.astype(np.int16)) if exponent % 2 else matrix

    def engine(self, stem: int, filtration: int) -> Engine:
        module, period = self.module, 2 * self.module.prime - 2
        is_graded = (
            module.prime > 2
            and module.top is not None
            and not any(
                map(module.dimension, range(module.bottom + period - 1, module.top + 1, period))
            )
        )
        bottom = module.bottom if is_graded else None
        return Engine(module.algebra, stem - module.bottom + 2, filtration, bottom)

    def generator(self, s: int, g: int) -> np.ndarray:
        """As a vector. Those of a vector's own degree have one word each, at its end."""
        d, t = self.d[s], self.d[s].degrees[g]
        vector = np.zeros(runs_of(self.module.algebra).offsets(d.layout(t))[-1], np.uint32)
        vector[g - d.below(t + 1)] = 1
        return vector


class Cocycle(NamedTuple):
    """An element of Ext, as the functions below `Class` know it."""

    state: State
    stem: int
    s: int
    coefficients: tuple[int, ...]

    @classmethod
    def of(cls, state: State, stem: int, s: int, row: np.ndarray) -> "Cocycle":
        return cls(state, stem, s, tuple(map(int, row)))

    @property
    def place(self) -> Place:
        return self.stem, self.s, self.coefficients

    @property
    def is_zero(self) -> bool:
        return not any(self.coefficients)

    @property
    def vector(self) -> np.ndarray:
        return np.array(self.coefficients, np.uint8)

    @property
    def packed(self) -> int:
        return self.state.module._vectors.pack(self.vector[None])[0]

    def scaled(self, factor: int) -> "Cocycle":
        prime = self.state.module.prime
        return self._replace(coefficients=tuple(factor * x % prime for x in self.coefficients))

    def plus(self, other: "Cocycle") -> "Cocycle":
        row = self.state.module._vectors.reduced(self.vector + other.vector)
        return Cocycle.of(self.state, self.stem, self.s, row)

    def image(self, matrix: np.ndarray, stem: int, s: int) -> Place:
        return stem, s, tuple(self.state.module._vectors.matmul(self.vector, matrix).tolist())


@contextlib.contextmanager
def holding(*states: State) -> Iterator[None]:
    """Their locks, which all threads take in one order."""
    with contextlib.ExitStack() as locks:
        for state in sorted(states, key=id):
            locks.enter_context(state.lock)
        yield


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


def combination(terms: Iterable[tuple[int, np.ndarray]], prime: int) -> np.ndarray:
    """Of vectors of one degree after their coefficients. They may stop at different generators."""
    terms = list(terms)
    total = np.zeros(max((len(vector) for _, vector in terms), default=0), np.uint32)
    for coefficient, vector in terms:
        part = total[: len(vector)]
        part[:] = vectors_at(prime).combine_words(part, vector, coefficient)
    return total


def signed_map(f: FreeMap, exponent: int, prime: int) -> FreeMap:
    """A map times a power of -1."""
    if prime == 2 or exponent % 2 == 0:
        return f
    return FreeMap(f.target, f.degrees[:], [combination([(-1, x)], prime) for x in f.values])
