"""The sub-Hopf algebras, which are given by profiles."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable

from jaxalg._checks import static_int
from jaxalg.steenrod._core import (
    MAX_DEGREE,
    UNBOUNDED,
    Exponents,
    Window,
    degree_of,
    trimmed,
    window_of,
)
from jaxalg.steenrod._element import Element, check_element

LONGEST = 64


@dataclasses.dataclass(frozen=True, init=False, eq=False)
class Subalgebra:
    """The span of the Sq(r1, r2, ...) with r_k < 2**profile[k - 1]. Its methods are host steps.

    `a in algebra` tests an element, and `<=` whether one subalgebra lies in another.

    Args:
        profile: up to 64 integers.
        truncated: whether exponents past the end of the profile are zero, or else unbounded.

    Raises:
        ValueError: if that span is not closed under products.

    Examples:
        >>> from jaxalg.steenrod import Sq
        >>> a1 = Subalgebra([2, 1])
        >>> a1, a1.basis(3), Sq(4) in a1
        (A(1), [(3,), (0, 1)], False)

    References:
        J. F. Adams and H. R. Margolis, Sub-Hopf-algebras of the Steenrod algebra, Proceedings of
        the Cambridge Philosophical Society 76 (1974).
    """

    profile: tuple[int, ...]
    truncated: bool

    def __init__(self, profile: Iterable[int], truncated: bool = True) -> None:
        if not isinstance(profile, Iterable):
            raise TypeError(f"a profile is a list such as [2, 1], not {profile!r}")
        listed = itertools.islice(profile, LONGEST + 1)
        entries = tuple(static_int("an entry of a profile", p, 0, MAX_DEGREE) for p in listed)
        if len(entries) > LONGEST:
            raise ValueError(f"a profile has at most {LONGEST} entries")
        object.__setattr__(self, "profile", entries)
        object.__setattr__(self, "truncated", bool(truncated))
        for i, j in itertools.product(range(1, len(entries) + 1), repeat=2):
            least = min(entries[i - 1] - j, entries[j - 1])
            if (*entries, *[0 if truncated else least] * (i + j))[i + j - 1] < least:
                raise ValueError(
                    f"the profile {list(entries)} is not closed under products: its entry {i + j} "
                    f"must be at least {least}"
                )

    @functools.cached_property
    def _window(self) -> Window:
        return window_of(self)

    @property
    def top_degree(self) -> int | None:
        """The highest degree of an element, or None if there is no highest."""
        return degree_of([2**p - 1 for p in self.profile]) if self.truncated else None

    def generators(self) -> list[Exponents]:
        """The fewest basis elements that generate it through degree 511.

        They are the P^s_t, with 2**s as exponent t, that are no commutator of two others in it.

        Returns:
            Their exponents, by degree.

        Examples:
            >>> A(2).generators()
            [(1,), (2,), (4,)]
        """
        return list(self._generators)

    @functools.cached_property
    def _generators(self) -> list[Exponents]:
        p = (0, *self._window.high)
        found = [
            (0,) * (t - 1) + (2**s,)
            for t in range(1, len(p))
            for s in range(p[t])
            if not any(s + i < p[t - i] and s < p[i] for i in range(1, t))
        ]
        return sorted((r for r in found if degree_of(r) <= MAX_DEGREE), key=degree_of)

    def basis(self, degree: int) -> list[Exponents]:
        """The part of `steenrod.basis(degree)` that lies in it.

        Args:
            degree: from 0 to 511.

        Returns:
            The exponents of each element, in order.

        Raises:
            ValueError: for a degree out of range.

        Examples:
            >>> A(1).basis(4)
            [(1, 1)]
        """
        return trimmed(self._window.exponents(static_int("degree", degree, 0, MAX_DEGREE)))

    def dimension(self, degree: int) -> int:
        """The number of its basis elements of a degree.

        Args:
            degree: from 0 to 511.

        Returns:
            The length of `basis(degree)`.

        Raises:
            ValueError: for a degree out of range.

        Examples:
            >>> [A(1).dimension(degree) for degree in range(8)]
            [1, 1, 1, 2, 1, 1, 1, 0]
        """
        return int(self._window.dimensions[static_int("degree", degree, 0, MAX_DEGREE)])

    def __contains__(self, a: Element) -> bool:
        check_element("the element", a)
        return all(map(self._window.contains, a.terms()))

    def __le__(self, other: "Subalgebra") -> bool:
        """Whether it lies in another."""
        if not isinstance(other, Subalgebra):
            return NotImplemented
        return all(p <= q for p, q in zip(self._window.high, other._window.high, strict=True))

    def __eq__(self, other: object) -> bool:
        """Whether they agree through degree 511."""
        return isinstance(other, Subalgebra) and self._window == other._window

    def __hash__(self) -> int:
        return hash(self._window)

    def __repr__(self) -> str:
        if self == WHOLE:
            return "A()"
        if self.truncated and self.profile[::-1] == (1, *range(2, len(self.profile) + 1)):
            return f"A({len(self.profile) - 1})"
        return f"Subalgebra({list(self.profile)}{'' if self.truncated else ', truncated=False'})"


WHOLE = Subalgebra((), truncated=False)


def A(n: int | None = None) -> Subalgebra:
    """The subalgebra that Sq(1), Sq(2), ..., Sq(2**n) generate.

    Args:
        n: from 0 to 9. Without it, the whole algebra.

    Returns:
        The subalgebra, whose profile is (n + 1, n, ..., 1).

    Raises:
        ValueError: for an n out of range.

    Examples:
        >>> A(2).profile, A(2).top_degree
        ((3, 2, 1), 23)
    """
    return WHOLE if n is None else Subalgebra(range(static_int("n", n, 0, UNBOUNDED) + 1, 0, -1))
