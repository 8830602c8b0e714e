"""The sub-Hopf algebras, which are given by profiles."""

import dataclasses
import functools
from collections.abc import Iterable

import numpy as np

from jaxalg._checks import static_int
from jaxalg.steenrod._basis import MAX_DEGREE, XI, Exponents, degree_of, trimmed
from jaxalg.steenrod._element import Element, Sq, check_element
from jaxalg.steenrod._window import UNBOUNDED, Window


@dataclasses.dataclass(frozen=True, init=False, eq=False)
class Subalgebra:
    """The span of the Sq(r1, r2, ...) with r_k < 2**profile[k - 1]. Its methods are host steps.

    Exponents past the end of the profile are zero if it is `truncated`, and unbounded if not.

    >>> a1 = Subalgebra([2, 1])
    >>> a1, a1.basis(3), Sq(4) in a1
    (A(1), [(3,), (0, 1)], False)
    """

    profile: tuple[int, ...]
    truncated: bool

    def __init__(self, profile: Iterable[int], truncated: bool = True) -> None:
        if not isinstance(profile, Iterable):
            raise TypeError(f"a profile is a list such as [2, 1], not {profile!r}")
        entries = tuple(static_int("an entry of a profile", p) for p in profile)
        if len(entries) > MAX_DEGREE:
            raise ValueError(f"a profile has at most {MAX_DEGREE} entries, not {len(entries)}")
        object.__setattr__(self, "profile", entries)
        object.__setattr__(self, "truncated", bool(truncated))
        p = [None, *entries, *[0 if truncated else np.inf] * len(entries)]
        for i, j in np.ndindex(len(entries) + 1, len(entries) + 1):
            if i and j and p[i + j] < min(p[i] - j, p[j]):
                raise ValueError(
                    f"the profile {list(entries)} is not closed under products: its entry {i + j} "
                    f"must be at least {min(p[i] - j, p[j])}"
                )

    @functools.cached_property
    def _window(self) -> Window:
        rest = (0 if self.truncated else UNBOUNDED,) * len(XI)
        high = (min(p, UNBOUNDED) for p in (self.profile + rest)[: len(XI)])
        return Window((0,) * len(XI), tuple(high))

    @property
    def top_degree(self) -> int | None:
        """The highest degree of an element, or None if there is no highest."""
        return degree_of([2**p - 1 for p in self.profile]) if self.truncated else None

    def basis(self, degree: int) -> list[Exponents]:
        """The part of `steenrod.basis(degree)` that lies in it."""
        return trimmed(self._window.exponents(static_int("degree", degree, 0, MAX_DEGREE)))

    def dimension(self, degree: int) -> int:
        return int(self._window.dimensions[static_int("degree", degree, 0, MAX_DEGREE)])

    def __contains__(self, a: Element) -> bool:
        check_element("the element", a)
        return set(a.terms()) <= set(self.basis(a.degree))

    def __eq__(self, other: object) -> bool:
        """Whether they agree through degree 511."""
        return isinstance(other, Subalgebra) and self._window == other._window

    def __hash__(self) -> int:
        return hash(self._window)

    def __repr__(self) -> str:
        if self == WHOLE:
            return "A()"
        if self.truncated and self.profile == tuple(range(self.profile[0], 0, -1) if self.profile else [0]):
            return f"A({len(self.profile) - 1})"
        return f"Subalgebra({list(self.profile)}{'' if self.truncated else ', truncated=False'})"


WHOLE = Subalgebra((), truncated=False)


def A(n: int | None = None) -> Subalgebra:
    """The subalgebra that Sq(1), Sq(2), ..., Sq(2**n) generate, or without n the whole algebra.

    >>> A(2).profile, A(2).top_degree
    ((3, 2, 1), 23)
    """
    return WHOLE if n is None else Subalgebra(range(static_int("n", n, 0, UNBOUNDED) + 1, 0, -1))
