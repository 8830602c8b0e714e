"""What the engine speaks of: maps between free modules, their pieces, and equations."""

import bisect
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxalg.ext._engine.profiles import Profile
from jaxalg.steenrod._core import Exponents

NOTHING = np.zeros(0, np.uint32)  # the zero vector of any degree


@dataclasses.dataclass(eq=False)
class FreeMap:
    """Generator k goes to the vector `values[k]` in degree `degrees[k]`, and these ascend.

    A vector has the runs of the target's generators in order, and may stop after any generator.
    """

    target: "FreeMap | None"  # a map from the target, which knows its generators' degrees
    degrees: list[int] = dataclasses.field(default_factory=list)
    values: list[np.ndarray] = dataclasses.field(default_factory=list)

    def below(self, degree: int) -> int:
        """How many generators lie below a degree."""
        return bisect.bisect_left(self.degrees, degree)

    def at(self, degree: int) -> range:
        """The generators of a degree."""
        return range(self.below(degree), self.below(degree + 1))

    def operation_degrees(self, degree: int, count: int) -> np.ndarray:
        """What takes each of the first `count` generators to a degree."""
        return degree - np.array(self.degrees[:count], np.int32)

    def layout(self, degree: int) -> np.ndarray:
        """`operation_degrees` for all the generators that a vector of this degree can meet."""
        return self.operation_degrees(degree, self.below(degree + 1))


class Piece(NamedTuple):
    """A differential in one degree, on its first `generators` and on a profile's signature zero."""

    d: FreeMap
    degree: int
    profile: Profile
    generators: int


class Pivots(NamedTuple):
    """Where the vectors of a piece's reduced echelon forms begin, as one flag for each element."""

    image: np.ndarray
    kernel: np.ndarray


class Twist(NamedTuple):
    """At 2, it takes Sq(R) Sq(S) to Sq(R - less + more) Sq(S - right_less).

    That is zero if an exponent is negative, or if R - less and `more` share a bit.
    """

    less: Exponents = ()
    more: Exponents = ()
    right_less: Exponents = ()


class Composite(NamedTuple):
    """The vector outer(inner(generator)), summed over some twists of each of its products."""

    outer: FreeMap
    inner: FreeMap
    generator: int
    twists: tuple[Twist, ...] = (Twist(),)


class Sum(NamedTuple):
    """Composites that lie in one degree of a free module, the source of `target`."""

    target: FreeMap
    degree: int
    terms: Sequence[Composite]


class Equation(NamedTuple):
    """d x = the sum of `right_side`, for an x in the source of a piece.

    Attributes:
        seed: a place at which a vector of the piece's kernel begins. Of all such places, x has 1
            at this one and 0 at the others, or with -1 has 0 at all. That makes x unique.
    """

    piece: Piece
    right_side: Sequence[Composite] = ()
    seed: int = -1
