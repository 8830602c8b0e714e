"""The d2 of a resolution: by the homotopy that the user chose, or else where all agree."""

from collections.abc import Iterable, Mapping

import numpy as np

from jaxalg._checks import static_int
from jaxalg.ext._chains.chain import Chain, cover, lift
from jaxalg.ext._chains.choices import Choices, combined
from jaxalg.ext._chains.secondary import Homotopy, OfCocycle
from jaxalg.ext._growth import AfterStep, checked_range, grow
from jaxalg.ext._modules.span import MOD_2, rank
from jaxalg.ext._modules.text import naming, read_element_in
from jaxalg.ext._state import Bidegree, Choice, Generator, State

# Higher cells rule out homotopies, and a module may have no last one. We take in those of the stems
# that are resolved, and of at least so many. More could decide another d2, but never change one.
LEAST_STEMS = 48
MOST_LISTED = 8  # homotopies in a message, above which it gives a basis


class UndecidedError(ValueError):
    """The answer depends on which spectrum is meant. The message lists the choices.

    Examples:
        >>> from jaxalg import ext
        >>> two_cells = ext.resolve(ext.cell_module({"x": 0, "y": 1}), 2)
        >>> try:
        ...     two_cells.d2(1, 0)
        ... except ext.UndecidedError:
        ...     print("a wedge, or the cofiber of 4")
        a wedge, or the cofiber of 4
    """


class D2:
    """It keeps its work in the state. But for `of` and `choose`, the caller holds its lock."""

    def __init__(self, state: State) -> None:
        self._state, self._homotopy = state, Homotopy.of(state)
        self._low = State(state.module, state.max_profile)  # looks ahead, unseen by the user
        self._choices: Choices | None = None
        self._changes: dict[tuple[tuple[int, int], ...], Chain] = {}

    def grow(
        self,
        stem: int,
        filtration: int,
        max_degree: int | None = None,
        progress: bool = True,
        after_step: AfterStep = lambda: None,
    ) -> None:
        """Find every d2 that leaves a range or enters it, and resolve as far as that takes."""
        state = self._state
        wider = checked_range(state.module, stem + 1, filtration + 2)
        grow(state, *wider, max_degree, progress, after_step)
        sizes = state.dimensions()
        bases = {
            (n, s): np.eye(size, dtype=np.uint8)
            for (n, s), size in sizes.items()
            if (n <= stem and s <= filtration) or (n <= stem + 1 and s <= filtration - 2)
            if (n - 1, s + 2) in sizes
        }
        self.require_decided(bases, progress)
        self.find(stem + 1, filtration, progress, after_step)

    def find(
        self, stem: int, s: int, progress: bool = True, after_step: AfterStep = lambda: None
    ) -> None:
        """Lift the homotopy through a range, as far as the resolution knows the targets."""
        self._settle(progress)
        if not self._homotopy.covers(stem, s):
            lift([(self._homotopy, (stem, s))], progress, after_step)

    def of(self, classes: np.ndarray, stem: int, s: int, progress: bool = True) -> np.ndarray:
        """The images of some rows of coefficients."""
        with (state := self._state).lock:
            if not state.is_computed(stem - 1, s + 2):
                grow(state, *checked_range(state.module, stem - 1, s + 2), progress=progress)
            if 0 in (shape := (len(classes), state.dimension(stem - 1, s + 2))):
                return np.zeros(shape, np.uint8)
            self.require_decided({(stem, s): classes}, progress)
            cover([self._homotopy], stem, s, progress)
            return classes @ self._homotopy.matrix(stem, s) & 1

    def require_decided(self, classes: Mapping[Bidegree, np.ndarray], progress: bool) -> None:
        """Refuse unless all homotopies agree on these rows. Their targets must be computed."""
        self._settle(progress)
        for (stem, s), rows in classes.items():
            cover(changes := self._open_changes(stem - 1), stem, s, progress)
            if any((rows @ change.matrix(stem, s) & 1).any() for change in changes):
                raise self._undecided(f"d2 on ({stem}, {s})")

    def require_one_homotopy(self, stem: int, purpose: str) -> None:
        """Refuse unless there is one alone through a stem."""
        self._settle(progress=True)
        if self._open_changes(stem):
            raise self._undecided(purpose)

    def choose(self, images: Mapping[Generator, str]) -> None:
        if not isinstance(images, Mapping):
            raise TypeError('the images must map generators to elements, as in {(2, 2, 0): "x3"}')
        with self._state.lock:
            choice = dict(self._read(key, text) for key, text in images.items())
            self._state.use({g: element for g, element in choice.items() if element})
            self._state.is_chosen = True

    def _allowed(self, progress: bool) -> tuple[Choice, list[Choice]]:
        """One homotopy that lifts, and a basis of the changes to it."""
        choices, count = self._look_ahead(progress), len(self._state.finished(2))
        if (least := choices.least(count)) is None:
            name = self._state.module._plain_name
            raise ValueError(f"no homotopy lifts for {name}: it is the cohomology of no spectrum")
        return least, choices.changes(count)

    def _images(self, choice: Choice) -> dict[Generator, str]:
        """As `choose` takes them."""
        d, module, images = self._state.d[2], self._state.module, {}
        for g, element in choice.items():
            t, names = d.degrees[g], module.basis(d.degrees[g] - 1)
            images[t - 2, 2, g - d.below(t)] = " + ".join(names[k] for k in MOD_2.entries(element))
        return images

    def _look_ahead(self, progress: bool) -> Choices:
        state, module = self._state, self._state.module
        stem = max(state.reach[:3][-1], module.bottom + LEAST_STEMS)
        if module.top is not None:
            stem = min(stem, module.top - 1)  # higher generators have nothing to go to
        if self._choices is None or self._choices.stem < stem:
            self._low.take_differentials(state, 3)
            grow(self._low, stem, 3, progress=progress)
            self._choices = Choices.through(stem, self._low)
        return self._choices

    def _settle(self, progress: bool) -> None:
        """Give the state a first map that lifts, or refuse."""
        state, (least, _) = self._state, self._allowed(progress)
        if not state.is_chosen:
            state.use(least)
        elif not self._look_ahead(progress).allow(state.choice, len(state.finished(2))):
            problem = f"the {'chosen' if state.choice else 'zero'} homotopy does not lift"
            raise ValueError(f"{problem} for {state.module._plain_name}. {self._listing()}")

    def _open_changes(self, stem: int) -> list[Chain]:
        """Those that begin by a stem, and that the user has not ruled out."""
        state = self._state
        if state.is_chosen:
            return []
        chains = []
        for change in self._allowed(progress=False)[1]:
            if state.d[2].degrees[min(change)] <= stem + 2:
                new = OfCocycle(state, state, s=2, shift=1, images=change)
                chains.append(self._changes.setdefault(tuple(change.items()), new))
        return chains

    def _undecided(self, what: str) -> UndecidedError:
        module, stem = self._state.module, self._look_ahead(progress=False).stem
        reason = ", which differs between spectra"
        if module.top is None or stem < module.top - 1:
            reason = f" through stem {stem}, though it may once more stems are resolved"
        problem = f"the cohomology of {module._plain_name} does not decide {what}{reason}"
        return UndecidedError(f"{problem}. {self._listing()}")

    def _listing(self) -> str:
        def lines(choices: Iterable[Choice]) -> str:
            texts = (str(self._images(choice))[1:-1] for choice in choices)
            return "".join(f"\n    {text or 'zero, which has no images'}" for text in texts)

        least, changes = self._allowed(progress=False)
        text = "Give the images of your spectrum's homotopy to .choose_homotopy, or to --homotopy. "
        if 2 ** len(changes) > MOST_LISTED:
            sums = f"\nplus any sum of these:{lines(changes)}"
            return f"{text}The choices, none of them preferred, are{lines([least])}{sums}"
        choices = (combined(least, changes, k) for k in range(2 ** len(changes)))
        return f"{text}The choices, none of them preferred, are:{lines(choices)}"

    def _read(self, key: Generator, text: str) -> tuple[int, int]:
        """A generator by its number, and its image as bits."""
        state = self._state
        with naming(f"in the image of {key!r}"):
            if not isinstance(key, tuple) or len(key) != 3 or key[1] != 2:
                raise ValueError("a generator is given as (stem, 2, index)")
            stem, index = static_int("its stem", key[0], None), static_int("its index", key[2])
            if len(state.d) <= 2 or stem > state.reach[2]:
                raise ValueError(f"it is not computed: call .extend({stem}, 2) first")
            if index >= len(generators := state.d[2].at(stem + 2)):
                raise ValueError(f"({stem}, 2) has {len(generators)} generators")
            (element,) = MOD_2.pack(read_element_in(state.module, text, stem + 1)[None])
        return generators[index], element


def finder(state: State) -> D2:
    """It refuses a module that has no d2."""
    return state.kept.get(D2) or state.kept.setdefault(D2, D2(state))


def matrix(state: State, stem: int, s: int, progress: bool = True) -> np.ndarray:
    return finder(state).of(np.eye(state.dimension(stem, s), dtype=np.uint8), stem, s, progress)


def boundaries(state: State, stem: int, s: int) -> np.ndarray:
    """The matrix of the d2 into a bidegree."""
    if s < 2:
        return np.zeros((0, state.dimension(stem, s)), np.uint8)
    return matrix(state, stem + 1, s - 2)


def e3_dimensions(
    state: State, stem: int | None, filtration: int | None, progress: bool
) -> dict[Bidegree, int]:
    if filtration is None:
        filtration = max(len(state.d) - 3, 0)
    if stem is None:
        reach = state.reach[: static_int("filtration", filtration) + 3][-1]
        stem = max(reach - 1, state.module.bottom)
    stem, filtration = checked_range(state.module, stem, filtration)
    with state.lock:
        finder(state).grow(stem, filtration, progress=progress)
        sizes = {
            (n, s): size - rank(matrix(state, n, s)) - rank(boundaries(state, n, s))
            for (n, s), size in state.dimensions().items()
            if n <= stem and s <= filtration
        }
    return {at: size for at, size in sizes.items() if size}
