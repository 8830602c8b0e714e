"""What a chart shows, and where, whichever program is to draw it."""

import collections
import contextlib
import dataclasses
import itertools
import math
from typing import NamedTuple

import numpy as np

from jaxalg._bits import lowest_bit
from jaxalg._checks import static_int
from jaxalg.ext import _d2
from jaxalg.ext._differentials import multiples, primitives_of, stem_of
from jaxalg.ext._growth import most_stems
from jaxalg.ext._modules.cofiber import Cofiber
from jaxalg.ext._modules.module import printable
from jaxalg.ext._modules.span import Span
from jaxalg.ext._names.standard import names
from jaxalg.ext._state import Bidegree, State
from jaxalg.steenrod._core import window_of

# The kinds of line at 2 and at an odd prime. The first of each makes the towers.
BLACK, BLUE = "#222222", "#2166ac"
COLOURS = {"h0": BLACK, "h1": BLUE, "h2": "#d6604d", "d2": "#1b9e77"}
ODD_COLOURS = {"a0": BLACK, "h0": BLUE}
ARROW = 0.45  # the length of that on a tower, in filtrations


class Dot(NamedTuple):
    stem: int
    s: int
    place: int


Lines = dict[tuple[Dot, Dot], int]  # with their coefficients


class Spot(NamedTuple):
    x: float
    y: float
    radius: float


@dataclasses.dataclass
class Page:
    """A window of an Adams chart.

    Attributes:
        spots: also those outside the window, to which lines may go.
        lines: by their keys in `colours`.
        towers: the dots of the top row that no power of h0, or of a0, takes to zero.
        unknown: for some filtrations, the stems that are not computed.
    """

    title: str
    stems: range
    top: int
    spots: dict[Dot, Spot]
    lines: dict[str, list[tuple[Dot, Dot]]]
    labels: dict[Dot, str]
    towers: list[Dot]
    unknown: dict[int, range]
    colours: dict[str, str]

    @property
    def tower_kind(self) -> str:
        return next(iter(self.colours))

    def shows(self, dot: Dot) -> bool:
        return dot.stem in self.stems and dot.s <= self.top

    @property
    def dots(self) -> dict[Dot, Spot]:
        return {dot: spot for dot, spot in self.spots.items() if self.shows(dot)}


class _Homology:
    """A basis of the kernel of one matrix, modulo the rows of another. Named classes go first."""

    def __init__(
        self, incoming: np.ndarray, outgoing: np.ndarray, named: dict[int, str], prime: int
    ) -> None:
        independent, self._span = Span.of(incoming, prime), Span.of(incoming, prime)
        vectors, (width, beyond) = self._span.vectors, outgoing.shape
        kernel = [*Span(beyond, prime).relations(vectors.pack(outgoing)).values()]
        survivors = [
            x for x in named if not vectors.matmul(vectors.unpack([x], width), outgoing).any()
        ]
        chosen = sorted((x for x in survivors + kernel if independent.add(x)), key=lowest_bit)
        for k, x in enumerate(chosen):
            self._span.add(x, vectors.unit(k))
        self.basis, self.names = vectors.unpack(chosen, width), list(map(named.get, chosen))

    def coordinates(self, cycles: np.ndarray) -> list[dict[int, int]]:
        vectors = self._span.vectors
        return [vectors.entries(self._span.express(x)) for x in vectors.pack(cycles)]


def _is_known(state: State, number: int, stem: int, s: int) -> bool:
    neighbours = [(stem - 1, s + 2), (stem + 1, s - 2)] if number == 3 else []
    return all(state.is_computed(n, k) for n, k in [(stem, s), *neighbours] if k >= 0)


def _needed_if(is_shown: bool) -> contextlib.AbstractContextManager[None]:
    """A d2 that is undecided outside the window does not stop the chart."""
    return contextlib.nullcontext() if is_shown else contextlib.suppress(_d2.UndecidedError)


def _groups(state: State, number: int, stems: range, top: int) -> dict[Bidegree, _Homology]:
    """All filtrations, since towers are followed up, and the further stems where lines end."""
    named: dict[Bidegree, dict[int, str]] = {}
    for name, x in names(state).items():
        named.setdefault((x.stem, x.s), {}).setdefault(x.packed, name)
    groups, prime = {}, state.module.prime
    for (stem, s), size in state.dimensions().items():
        if stem <= stems[-1] + max(2 * prime - 3, 3) and _is_known(state, number, stem, s):
            incoming, outgoing = np.zeros((0, size), np.uint8), np.zeros((size, 0), np.uint8)
            with _needed_if(stem in stems and s <= top):
                if number == 3:
                    incoming, outgoing = _d2.boundaries(state, stem, s), _d2.matrix(state, stem, s)
                groups[stem, s] = _Homology(incoming, outgoing, named.get((stem, s), {}), prime)
    return groups


def _lines(
    state: State, groups: dict[Bidegree, _Homology], kind: str, stems: range, top: int
) -> Lines:
    lines: Lines = {}
    for (stem, s), group in groups.items():
        to = (stem - 1, s + 2) if kind == "d2" else (stem + stem_of(state, kind), s + 1)
        if to not in groups:
            continue
        with _needed_if(any(n in stems and k <= top for n, k in [(stem, s), to])):
            matrix = _d2.matrix(state, stem, s) if kind == "d2" else multiples(state, kind, stem, s)
            images = state.module._vectors.matmul(group.basis, matrix)
            for j, entries in enumerate(groups[to].coordinates(images)):
                lines |= {(Dot(stem, s, j), Dot(*to, k)): c for k, c in entries.items()}
    return lines


def _spots(dots: list[Dot], upward: Lines) -> dict[Dot, Spot]:
    """Each dot of a bidegree has a column of its own, and a tower stays in one."""
    below = {upper: lower for lower, upper in reversed(upward)}
    columns: dict[Dot, int] = {}
    stacks: list[list[Dot]] = []  # each is some bidegrees of a stem that towers join
    for _, same in itertools.groupby(dots, lambda dot: dot[:2]):
        own = list(same)
        heirs = {columns[below[dot]]: dot for dot in reversed(own) if dot in below}
        columns |= {dot: column for column, dot in heirs.items()}
        free = (column for column in itertools.count() if column not in heirs)
        columns |= {dot: next(free) for dot in own if dot not in columns}
        stacks += [] if heirs else [[]]
        stacks[-1] += own

    spots = {}
    for stack in stacks:
        width = max(columns[dot] for dot in stack) + 1
        rows = 1 if width <= 3 else math.ceil(math.sqrt(width))
        for dot in stack:
            x = (columns[dot] - (width - 1) / 2) * min(0.3, 0.86 / width)
            y = (columns[dot] % rows - (rows - 1) / 2) * min(0.3, 0.7 / rows)
            # The tilt keeps lines between neighbouring stems apart.
            spots[dot] = Spot(dot.stem + x, dot.s + y - x / 4, min(0.11, 0.16 / math.sqrt(width)))
    return spots


def _endless(state: State, number: int, dots: list[Dot], upward: Lines, top: int) -> list[Dot]:
    """Above the vanishing line, h0 or a0 is an isomorphism. What gets there goes on for ever."""
    module, above = state.module, dict[Dot, dict[Dot, int]]()
    lag = (module.s if isinstance(module, Cofiber) else 0) + 2 * (number - 2)
    for (lower, upper), coefficient in upward.items():
        above.setdefault(lower, {})[upper] = coefficient

    def is_endless(dot: Dot) -> bool:
        height, terms, p = dot.stem - module.bottom, {dot: 1}, module.prime
        line = (height + number + 4) // 2 + 1 if p == 2 else (height + 3) // (2 * p - 2) + 2
        for _ in range(dot.s, lag + (line if height else 1)):
            sums = collections.Counter[Dot]()
            for term, c in terms.items():
                sums.update({x: c * own for x, own in above.get(term, {}).items()})
            terms = {x: c % p for x, c in sums.items() if c % p}
        return bool(terms)

    return [dot for dot in dots if dot.s == top and is_endless(dot)]


def lay_out(
    state: State,
    stems: tuple[int, int] | None,
    filtration: int | None,
    number: int,
    d2: bool,
    labels: bool,
) -> Page:
    if static_int("page", number, 2, 3) == 3 and d2:
        raise ValueError("d2 lies on page 2, and page 3 is what it leaves")
    bottom, reach, top = state.module.bottom, state.reach[0], len(state.d) - 1
    margin = int(d2 or number == 3)
    first, last = (bottom, max(reach - margin, bottom)) if stems is None else stems
    last = static_int("the last stem", last, None, reach)
    first = static_int("the first stem", first, last - most_stems(state.module.prime), last)
    filtration = max(top - 2 * margin, 0) if filtration is None else filtration
    filtration = static_int("filtration", filtration, 0, top)
    with state.lock:
        if margin:
            _d2.finder(state).find(last + 4, top)
        return _page(state, range(first, last + 1), filtration, number, bool(d2), labels)


def _page(state: State, stems: range, top: int, number: int, d2: bool, labels: bool) -> Page:
    module, groups = state.module, _groups(state, number, stems, top)
    texts = {Dot(*at, k): name for at, x in groups.items() for k, name in enumerate(x.names)}
    colours = COLOURS if module.prime == 2 else ODD_COLOURS
    kinds = [kind for kind in colours if kind in primitives_of(module.algebra)] + ["d2"] * d2
    lines = {kind: _lines(state, groups, kind, stems, top) for kind in kinds}
    dots, upward = list(texts), lines.get(next(iter(colours)))

    if window_of(module.algebra).is_whole:
        over = f" at {module.prime}" * (module.prime > 2)
    else:
        over = f" over {module.algebra}"
    title = f"{'E3' if number == 3 else 'Ext'} of {printable(module.name)}{over}{', with d2' * d2}"
    page = Page(title, stems, top, _spots(dots, upward or {}), {}, {}, [], {}, colours)
    page.lines = {kind: [x for x in own if any(map(page.shows, x))] for kind, own in lines.items()}
    if labels:
        page.labels = {dot: printable(x) for dot, x in texts.items() if x and page.shows(dot)}
    if upward is not None:
        page.towers = _endless(state, number, list(page.dots), upward, top)
    for s in range(top + 1):  # what is not computed must not pass for zero
        if unknown := [n for n in stems if not _is_known(state, 3 if d2 else number, n, s)]:
            page.unknown[s] = range(unknown[0], unknown[-1] + 1)
    return page
