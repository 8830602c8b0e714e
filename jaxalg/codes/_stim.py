"""Stim's detector error models. Stim itself is not imported here."""

import dataclasses
import re
from typing import Any

import jax
import numpy as np
import scipy

from jaxalg import gf2
from jaxalg._checks import static_int
from jaxalg._types import Array, SciPyMatrix
from jaxalg._values import Record
from jaxalg.codes._elimination import MAX_CHECKS
from jaxalg.codes._matrices import on_host

ERROR = re.compile(
    r"^error(?:\[[^]]*\])?\(([^)]*)\)(.*)", re.MULTILINE
)  # its tag, chance and targets


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class ErrorModel(Record):
    """The result of `error_model`, with a column for each mechanism.

    Attributes:
        h: the detectors that it flips.
        priors: its chance, as float64 on the host.
        observables: the logical observables that it flips.

    Examples:
        >>> import stim
        >>> error_model(stim.DetectorErrorModel("error(0.1) D0 L1")).observables
        BitMatrix(shape=(2, 1))
        0
        1
    """

    h: gf2.BitMatrix
    priors: Array
    observables: gf2.BitMatrix


def error_model(model: Any) -> ErrorModel:
    """The matrices of a detector error model. This is a host step.

    The parts of a mechanism that `^` splits count together. Mechanisms that flip the same become
    one column, in the place of the first, and those that flip nothing are left out.

    Args:
        model: a `stim.DetectorErrorModel`, with at most 2**16 detectors.

    Returns:
        What `decoder` and `distance_bound` take.

    Raises:
        TypeError: for anything else, such as a circuit.
        ValueError: if it has more detectors.

    Examples:
        >>> import stim
        >>> model = error_model(stim.DetectorErrorModel("error(0.25) D0 ^ D1\\nerror(0.25) D1 D0"))
        >>> model.h.shape, model.priors.tolist()
        ((2, 1), [0.375])
    """
    if not hasattr(model, "num_errors"):
        raise TypeError(
            f"model must be a stim.DetectorErrorModel, not {type(model).__name__}: "
            "a circuit gives one by its detector_error_model()"
        )
    detectors = static_int("the model's detectors", model.num_detectors, 0, MAX_CHECKS)
    # Stim's text is exact, and ten times quicker to read than its objects.
    errors = ERROR.findall(str(model.flattened()))
    flips = _flips([targets for _, targets in errors], detectors, model.num_observables)
    merged: dict[bytes, tuple[int, float]] = {}  # the first column with such flips, and the chance
    rows, bounds = (
        flips.indices.tobytes(),
        (flips.indptr.astype(int) * flips.indices.itemsize).tolist(),
    )
    for column, (chance, _) in enumerate(errors):
        if key := rows[bounds[column] : bounds[column + 1]]:
            p, (first, q) = float(chance), merged.get(key, (column, 0))
            merged[key] = first, p * (1 - q) + q * (1 - p)
    flips = flips[:, np.array([first for first, _ in merged.values()], int)]
    priors = np.array([p for _, p in merged.values()])
    return ErrorModel(gf2.pack(flips[:detectors]), priors, gf2.pack(flips[detectors:]))


def _flips(lines: list[str], detectors: int, observables: int) -> SciPyMatrix:
    """A column for each line of targets such as "D0 ^ D1 L0", with the detectors' rows first."""
    text = " inf ".join([*lines, ""]).translate(str.maketrans("DL^", " - "))
    targets = np.fromstring(text, sep=" ")  # floats, which tell -0 from 0
    is_end = np.isinf(targets)
    columns, targets = np.cumsum(is_end)[~is_end], targets[~is_end]
    rows = np.where(np.signbit(targets), detectors - targets, targets).astype(int)
    shape = detectors + observables, len(lines)
    return on_host(
        "the model", scipy.sparse.coo_array((np.ones_like(rows), (rows, columns)), shape)
    )
