"""Stim's detector error models. Stim itself is not imported here."""

import dataclasses
import itertools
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

# A line such as "error[a tag](0.1) D0 ^ D1 L0", up to its chance.
ERROR = r"\nerror(?:\[[^]]*\])?\("
CHANCES, TARGETS = re.compile(ERROR + r"([^)]*)"), re.compile(ERROR + r"[^)]*\)(.*)")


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
    text = f"\n{model.flattened()}"  # which is exact, and quicker to read than Stim's objects
    flips = _flips(TARGETS.findall(text), detectors, model.num_observables)
    kinds = _kinds_of(flips)
    _, firsts = np.unique(kinds, return_index=True)
    priors = [0.0] * len(firsts)
    for kind, p in zip(kinds, map(float, CHANCES.findall(text)), strict=True):
        priors[kind] = p * (1 - priors[kind]) + priors[kind] * (1 - p)
    is_kept = np.diff(flips.indptr)[firsts] > 0
    flips = flips[:, firsts[is_kept]]
    h, observables = gf2.pack(flips[:detectors]), gf2.pack(flips[detectors:])
    return ErrorModel(h, np.array(priors)[is_kept], observables)


def _kinds_of(flips: SciPyMatrix) -> list[int]:
    """Equal columns get one number. They are numbered in the order in which they first come."""
    rows, bounds = flips.indices.tobytes(), flips.indptr.astype(int) * flips.indices.itemsize
    numbers: dict[bytes, int] = {}
    spans = itertools.pairwise(bounds.tolist())
    return [numbers.setdefault(rows[start:stop], len(numbers)) for start, stop in spans]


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
