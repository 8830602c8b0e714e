"""The sub-Hopf algebras, which are given by profiles."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable
from typing import Any

from jaxalg._checks import static_int
from jaxalg.steenrod._basis import checked_degree
from jaxalg.steenrod._core import (
    MAX_DEGREE,
    UNBOUNDED,
    Window,
    check_one_prime,
    checked_prime,
    degree_of,
    generators_of,
    joined,
    parts_at,
    spelled,
    trimmed,
    whole_basis,
    window_of,
)
from jaxalg.steenrod._element import Element, check_single

LONGEST = 64


@dataclasses.dataclass(frozen=True, init=False, eq=False)
class Subalgebra:
    """The span of the basis elements with r_k < p**profile[k - 1]. Its methods are host steps.

    `a in algebra` tests an element, and `<=` whether one subalgebra lies in another.

    Args:
        profile: up to 64 integers.
        truncated: whether exponents past the end of the profile are zero, or else unbounded.
        prime: from 2 to 31.
        qs: at an odd prime, the k for which it has Q_k. By default these go from 0 to the length of
            a truncated profile, and else on for ever.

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
    prime: int = 2
    qs: tuple[int, ...] = ()

    def __init__(
        self,
        profile: Iterable[int],
        truncated: bool = True,
        *,
        prime: int = 2,
        qs: Iterable[int] | None = None,
    ) -> None:
        if not isinstance(profile, Iterable):
            raise TypeError(f"a profile is a list such as [2, 1], not {profile!r}")
        listed = itertools.islice(profile, LONGEST + 1)
        entries = tuple(static_int("an entry of a profile", p, 0, MAX_DEGREE) for p in listed)
        if len(entries) > LONGEST:
            raise ValueError(f"a profile has at most {LONGEST} entries")
        object.__setattr__(self, "profile", entries)
        object.__setattr__(self, "truncated", bool(truncated))
        object.__setattr__(self, "prime", checked_prime(prime))
        object.__setattr__(self, "qs", self._checked_qs(qs))
        for i, j in itertools.product(range(1, len(entries) + 1), repeat=2):
            least = min(entries[i - 1] - j, entries[j - 1])
            if (*entries, *[0 if truncated else least] * (i + j))[i + j - 1] < least:
                raise ValueError(
                    f"the profile {list(entries)} is not closed under products: its entry {i + j} "
                    f"must be at least {least}"
                )
        self._check_qs_are_closed()

    def _checked_qs(self, qs: Iterable[int] | None) -> tuple[int, ...]:
        if qs is None:
            count = len(self.profile) + 1 if self.truncated else LONGEST + 1
            return tuple(range(count if self.prime > 2 else 0))
        if self.prime == 2:
            raise ValueError("qs is for odd primes: at 2, the profile says which Q_k it has")
        if not isinstance(qs, Iterable):
            raise TypeError(f"qs is a list such as [0, 1], not {qs!r}")
        listed = itertools.islice(qs, LONGEST + 2)
        return tuple(sorted({static_int("an entry of qs", k, 0, LONGEST) for k in listed}))

    def _check_qs_are_closed(self) -> None:
        """Q_{k + t} is the commutator of P^k_t and Q_k."""
        own, whole = self._window.high, whole_basis(self.prime).high
        count = parts_at(self.prime).qs
        for k, n in itertools.combinations(range(count), 2):
            if own[k] and own[count + n - k - 1] > k and own[n] < whole[n]:
                raise ValueError(f"with Q_{k} and this profile, a subalgebra also has Q_{n}")

    @functools.cached_property
    def _window(self) -> Window:
        return window_of(self)

    @property
    def top_degree(self) -> int | None:
        """The highest degree of an element, or None if there is no highest."""
        if not self.truncated:
            return None
        powers = joined((), [self.prime**p - 1 for p in self.profile], self.prime)
        return degree_of(powers, self.prime) + sum(2 * self.prime**k - 1 for k in self.qs)

    def generators(self) -> list[Any]:
        """The fewest basis elements that generate it, through the last degree.

        They are the Q_k, and the P^s_t with p**s as exponent t, that are no commutator of two
        others in it.

        Returns:
            Each as `steenrod.basis` spells it, by degree.

        Examples:
            >>> A(2).generators()
            [(1,), (2,), (4,)]
        """
        return [spelled(r, self.prime) for r in generators_of(self._window)]

    def basis(self, degree: int) -> list[Any]:
        """The part of `steenrod.basis(degree)` that lies in it.

        Args:
            degree: as for `steenrod.dimension`.

        Returns:
            Each element, in order.

        Raises:
            ValueError: for a degree out of range.

        Examples:
            >>> A(1).basis(4)
            [(1, 1)]
        """
        exponents = self._window.exponents(checked_degree(degree, self.prime))
        return [spelled(r, self.prime) for r in trimmed(exponents)]

    def dimension(self, degree: int) -> int:
        """The number of its basis elements of a degree.

        Args:
            degree: as for `steenrod.dimension`.

        Returns:
            The length of `basis(degree)`.

        Raises:
            ValueError: for a degree out of range.

        Examples:
            >>> [A(1).dimension(degree) for degree in range(8)]
            [1, 1, 1, 2, 1, 1, 1, 0]
        """
        return int(self._window.dimensions[checked_degree(degree, self.prime)])

    def __contains__(self, a: Element) -> bool:
        check_single("a test of membership", a)
        check_one_prime("the element and the algebra", a.prime, self.prime)
        return all(map(self._window.contains, a._terms()))

    def __le__(self, other: "Subalgebra") -> bool:
        """Whether it lies in another."""
        if not isinstance(other, Subalgebra):
            return NotImplemented
        check_one_prime("the algebras", self.prime, other.prime)
        return all(p <= q for p, q in zip(self._window.high, other._window.high, strict=True))

    def __eq__(self, other: object) -> bool:
        """Whether they agree through the last degree."""
        return isinstance(other, Subalgebra) and self._window == other._window

    def __hash__(self) -> int:
        return hash(self._window)

    def __repr__(self) -> str:
        options = [f"prime={self.prime}"] * (self.prime > 2)
        if self._window.is_whole:
            return f"A({', '.join(options)})"
        n, has_usual_qs = len(self.profile) - (self.prime == 2), self.qs == self._checked_qs(None)
        if (
            self.truncated
            and has_usual_qs
            and n >= 0
            and self.profile == _profile_of(n, self.prime)
        ):
            return f"A({', '.join([str(n), *options])})"
        options = ["truncated=False"] * (not self.truncated) + options
        qs = [k for k in self.qs if k < parts_at(self.prime).qs]
        options += [f"qs={qs}"] * (not has_usual_qs)
        return f"Subalgebra({', '.join([str(list(self.profile)), *options])})"


def _profile_of(n: int, prime: int) -> tuple[int, ...]:
    return tuple(range(n + (prime == 2), 0, -1))


def A(n: int | None = None, *, prime: int = 2) -> Subalgebra:
    """The subalgebra that Sq(1), ..., Sq(2**n) generate, or Q_0 and P(1), ..., P(p**(n - 1)).

    Args:
        n: from 0 to 9. Without it, the whole algebra.
        prime: from 2 to 31.

    Returns:
        The subalgebra. Its profile is (n + 1, n, ..., 1) at 2. At an odd prime it is (n, ..., 1),
        and it has Q_0 to Q_n.

    Raises:
        ValueError: for an n or a prime out of range.

    Examples:
        >>> A(2).profile, A(2).top_degree, A(1, prime=3).top_degree
        ((3, 2, 1), 23, 14)
    """
    if n is None:
        return Subalgebra((), truncated=False, prime=prime)
    return Subalgebra(_profile_of(static_int("n", n, 0, UNBOUNDED), prime), prime=prime)
