"""The map from the start of a resolution onto its module, which the host keeps."""

import functools

import numpy as np

from jaxalg.ext._engine import FreeMap, Terms, runs_of
from jaxalg.ext._modules.module import Module
from jaxalg.ext._modules.span import Span
from jaxalg.steenrod._core import window_of


class Cover:
    """That map in degree t, from the first `count` generators. Its values are packed vectors."""

    def __init__(self, module: Module, d: FreeMap, t: int, count: int) -> None:
        self._algebra, self._degrees = module.algebra, d.operation_degrees(t, count)
        self._vectors = vectors = module._vectors
        self._rows = [
            row
            for n, (cell,) in zip(self._degrees.tolist(), d.values, strict=False)
            for row in vectors.pack(module._action(n, t - n)[:, cell])
        ]
        self.span, self._sources = Span(module.dimension(t), module.prime), list[int]()
        for i in reversed(range(len(self._rows))):
            if self.span.add(self._rows[i], vectors.unit(len(self._sources))):
                self._sources.append(i)

    @classmethod
    def whole(cls, module: Module, d: FreeMap, t: int) -> "Cover":
        """From all the generators through that degree, so that it is onto."""
        return cls(module, d, t, d.below(t + 1))

    @functools.cached_property
    def _basis(self) -> tuple[np.ndarray, np.ndarray]:
        """The generator and the exponents of each row."""
        bases = [window_of(self._algebra).exponents(n) for n in self._degrees]
        return np.repeat(np.arange(len(bases)), list(map(len, bases))), np.concatenate(bases)

    def _vector(self, terms: dict[int, int]) -> np.ndarray:
        """From the coefficients of some rows."""
        generators, exponents = (x[[*terms]] for x in self._basis)
        own = Terms(generators, exponents, np.array([*terms.values()], int))
        return runs_of(self._algebra).vector(self._degrees, own)

    def _terms_over(self, element: int) -> dict[int, int]:
        entries = self._vectors.entries(self.span.express(element))
        return {self._sources[k]: coefficient for k, coefficient in entries.items()}

    def preimage(self, element: int) -> np.ndarray:
        return self._vector(self._terms_over(element))

    def image(self, vector: np.ndarray) -> int:
        generators, r, factors = runs_of(self._algebra).terms(self._degrees, vector)
        rows = np.searchsorted(self._basis[0], generators) + window_of(self._algebra).indices(r)
        images = map(self._vectors.scale, (self._rows[i] for i in rows), factors.tolist())
        return self._vectors.total(images)

    def kernel(self, image: np.ndarray) -> list[np.ndarray]:
        """The vectors of its reduced echelon form that begin outside `image`."""
        begins = ~image
        begins[self._sources] = False
        firsts = np.flatnonzero(begins).tolist()
        others = (self._terms_over(self._vectors.scale(self._rows[i], -1)) for i in firsts)
        return [self._vector({i: 1} | own) for i, own in zip(firsts, others, strict=True)]
