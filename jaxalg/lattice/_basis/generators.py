"""LLL by FLINT, for what floats cannot do: huge entries, Fractions and dependent generators."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from jaxalg._checks import integers
from jaxalg.lattice._basis.relations import Generators, as_matrix, entries_of

Deepen: TypeAlias = Callable[[np.ndarray], np.ndarray]

UNCLEAR = (
    "the rows of basis are so nearly dependent that rounding decides their lattice: give them as "
    "integers or as Fractions, which are exact"
)


def by_flint(
    numbers: np.ndarray,
    epsilon: float,
    metric: np.ndarray | None,
    delta: float,
    deepen: Deepen | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The basis and the transform, from `exact_numbers`. Floats were rounded to within `epsilon`.

    FLINT has no deep insertions, so `deepen` gives a further transform for its rows, as floats.
    """
    rows, denominator = _over_one_denominator(numbers)
    transform = _transform(rows, metric, delta)
    if numbers.dtype.kind == "f":
        generators = Generators(rows, numbers, epsilon)
        if generators.may_give_noise(transform):
            transform = generators.without_relations()
            transform = _transform(transform * rows, metric, delta) * transform
            if generators.may_give_noise(transform):
                raise ValueError(UNCLEAR)
    if deepen:
        exact = entries_of(transform * rows)
        transform = as_matrix(deepen((exact / abs(exact).max()).astype(float)).tolist()) * transform
    reduced: Any = entries_of(transform * rows)
    if numbers.dtype.kind == "f":
        reduced = (reduced / denominator).astype(np.float64)
    elif isinstance(numbers.flat[0], Fraction):
        reduced = reduced * Fraction(1, denominator)
    else:
        reduced = integers("basis", reduced)
    return reduced, np.asarray(integers("transform", entries_of(transform)))


def _transform(rows: Any, metric: np.ndarray | None, delta: float) -> Any:
    """Without the exact relations, which leave rows of zeros."""
    embedded = rows if metric is None else rows * _over_one_denominator(metric)[0]
    reduced, transform = embedded.lll(True, delta)
    pairs = zip(transform.tolist(), reduced.tolist(), strict=True)
    return as_matrix([combination for combination, row in pairs if any(row)])


def _over_one_denominator(x: np.ndarray) -> tuple[Any, int]:
    """Floats are fractions too."""
    ratios = [[entry.as_integer_ratio() for entry in row] for row in x.tolist()]
    denominator = math.lcm(*{below for row in ratios for _, below in row})
    rows = ([above * (denominator // below) for above, below in row] for row in ratios)
    return as_matrix(rows), denominator
