"""Stim's detector error models, and a decoder for sinter. Neither package is imported here."""

import dataclasses
import itertools
import multiprocessing
from typing import Any

import jax
import numpy as np
import scipy

from jaxalg import gf2
from jaxalg._backend import eager, keep_programs
from jaxalg._bits import ceil_div
from jaxalg._checks import static_int
from jaxalg._types import Array
from jaxalg._values import Record
from jaxalg.codes._decode import MAX_ITERATIONS, decode, decoder
from jaxalg.codes._elimination import MAX_CHECKS, MAX_SWEEP

LEAST_SHOTS = 16  # sinter's batches are padded to powers of two, each of which compiles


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
    priors: dict[frozenset[int], float] = {}
    for error in (x for x in model.flattened() if x.type == "error"):
        rows: set[int] = set()
        for target in (x for x in error.targets_copy() if not x.is_separator()):
            rows ^= {target.val + detectors * target.is_logical_observable_id()}
        if rows:
            (p,), q = error.args_copy(), priors.get(frozenset(rows), 0)
            priors[frozenset(rows)] = p * (1 - q) + q * (1 - p)
    ones, starts = np.fromiter(itertools.chain(*priors), int), np.cumsum([0, *map(len, priors)])
    shape = detectors + model.num_observables, len(priors)
    both = scipy.sparse.csc_array((np.ones_like(ones), ones, starts), shape)
    h, observables = gf2.pack(both[:detectors]), gf2.pack(both[detectors:])
    return ErrorModel(h, np.array(list(priors.values())), observables)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SinterDecoder:
    """`decode`, for the `custom_decoders` of `sinter.collect`.

    Each of sinter's workers starts JAX, and calls `keep_programs`. On a GPU, give it one.

    Attributes:
        iterations: as for `decode`.
        sweep: the same.

    Examples:
        >>> custom_decoders = {"jaxalg": SinterDecoder(sweep=10)}
    """

    iterations: int = 30
    sweep: int = 0

    def __post_init__(self) -> None:
        static_int("iterations", self.iterations, 0, MAX_ITERATIONS)
        static_int("sweep", self.sweep, 0, MAX_SWEEP)

    def compile_decoder_for_dem(self, *, dem: Any) -> Any:
        """What sinter calls, once for each task.

        Args:
            dem: a `stim.DetectorErrorModel`.

        Returns:
            An object with sinter's `decode_shots_bit_packed`.

        Examples:
            >>> import stim
            >>> dem = stim.DetectorErrorModel("error(0.1) D0 L0")
            >>> compiled = SinterDecoder().compile_decoder_for_dem(dem=dem)
            >>> events = np.uint8([[1], [0]])
            >>> compiled.decode_shots_bit_packed(bit_packed_detection_event_data=events).tolist()
            [[1], [0]]
        """
        if multiprocessing.parent_process():  # one of sinter's workers, which are new in each run
            keep_programs()
        return _Compiled(error_model(dem), self)


class _Compiled:
    def __init__(self, model: ErrorModel, options: SinterDecoder) -> None:
        self.decoder, self.observables = decoder(model.h, model.priors), model.observables
        self.options = dataclasses.asdict(options)

    def decode_shots_bit_packed(self, *, bit_packed_detection_event_data: np.ndarray) -> np.ndarray:
        packed, detectors = np.asarray(bit_packed_detection_event_data), self.decoder.shape[0]
        if packed.shape[1:] != (width := ceil_div(detectors, 8),) or packed.dtype != np.uint8:
            raise ValueError(
                f"{detectors} detectors need uint8 of shape (shots, {width}), packed by "
                f"little-endian bits, not {packed.dtype} of shape {packed.shape}"
            )
        shots = len(packed)
        packed = np.pad(packed, [(0, eager.room_for(shots, LEAST_SHOTS) - shots), (0, 0)])
        syndromes = np.unpackbits(packed, axis=1, count=detectors, bitorder="little")
        flips = gf2.matvec(self.observables, decode(self.decoder, syndromes, **self.options).error)
        return np.packbits(np.asarray(flips)[:shots], axis=1, bitorder="little")
