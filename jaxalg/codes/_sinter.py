"""A decoder for sinter, which is not imported here."""

import dataclasses
import multiprocessing
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxalg import gf2
from jaxalg._backend import default_device, jit, keep_programs
from jaxalg._bits import ceil_div
from jaxalg._types import Array
from jaxalg.codes._decode import ITERATIONS, SOLUTIONS, check_options, decode
from jaxalg.codes._decoder import Decoder, decoder
from jaxalg.codes._stim import ErrorModel, error_model

# Every batch is cut or padded to one size, so that a task compiles once. Padding has no events and
# costs little. A GPU wants many shots at once, as each call waits for its hardest.
CPU_SHOTS, GPU_SHOTS = 2**5, 2**14
MOST_ENTRIES = 2**28  # of the errors of a batch


@dataclasses.dataclass(frozen=True, kw_only=True)
class SinterDecoder:
    """`decode`, for the `custom_decoders` of `sinter.collect` and `sinter.predict_observables`.

    Each of sinter's workers starts JAX, and calls `keep_programs`. On a GPU, give it one.

    Attributes:
        legs: as for `decode`.
        solutions: the same.
        iterations: the same.
        sweep: the same.

    Examples:
        >>> custom_decoders = {"relay": SinterDecoder(), "bp_osd": SinterDecoder(legs=0, sweep=10)}
    """

    legs: int | None = None
    solutions: int = SOLUTIONS
    iterations: int = ITERATIONS
    sweep: int = 0

    def __post_init__(self) -> None:
        check_options(**dataclasses.asdict(self))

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

    def decode_via_files(
        self,
        *,
        num_shots: int,
        num_dets: int,
        num_obs: int,
        dem_path: str | os.PathLike[str],
        dets_b8_in_path: str | os.PathLike[str],
        obs_predictions_b8_out_path: str | os.PathLike[str],
        tmp_dir: str | os.PathLike[str],
    ) -> None:
        """What sinter calls to predict observables. The files of shots may be named pipes.

        Args:
            num_shots: how many to read.
            num_dets: the detectors of the model.
            num_obs: its observables.
            dem_path: the model, in Stim's text.
            dets_b8_in_path: the detection events, in Stim's format b8.
            obs_predictions_b8_out_path: where to write the predicted flips, in the same format.
            tmp_dir: not used.

        Raises:
            ValueError: if the model has other sizes, or the file has fewer shots.

        Examples:
            >>> import sinter, stim
            >>> sinter.predict_observables(
            ...     dem=stim.DetectorErrorModel("error(0.1) D0 L0"),
            ...     dets=np.array([[True], [False]]),
            ...     decoder="relay",
            ...     custom_decoders={"relay": SinterDecoder()},
            ... ).tolist()
            [[True], [False]]
        """
        import stim

        dem, width = stim.DetectorErrorModel.from_file(dem_path), ceil_div(num_dets, 8)
        if (sizes := (dem.num_detectors, dem.num_observables)) != (num_dets, num_obs):
            raise ValueError(
                f"the model's detectors and observables number {sizes}, not {num_dets, num_obs}"
            )
        with open(dets_b8_in_path, "rb") as file:
            events = np.frombuffer(file.read(num_shots * width), np.uint8)
        if events.size < num_shots * width:
            raise ValueError(f"{dets_b8_in_path} has {events.size // width} shots, not {num_shots}")
        flips = self.compile_decoder_for_dem(dem=dem).decode_shots_bit_packed(
            bit_packed_detection_event_data=events.reshape(num_shots, width)
        )
        Path(obs_predictions_b8_out_path).write_bytes(flips.tobytes())


class _Compiled:
    def __init__(self, model: ErrorModel, options: SinterDecoder) -> None:
        self.decoder, self.observables = decoder(model.h, model.priors), model.observables
        self.options = options
        wanted = CPU_SHOTS if default_device().platform == "cpu" else GPU_SHOTS
        self.shots = min(wanted, ceil_div(MOST_ENTRIES, sum(self.decoder.shape) + 1))

    def decode_shots_bit_packed(self, *, bit_packed_detection_event_data: np.ndarray) -> np.ndarray:
        packed, detectors = np.asarray(bit_packed_detection_event_data), self.decoder.shape[0]
        if packed.shape[1:] != (width := ceil_div(detectors, 8),) or packed.dtype != np.uint8:
            raise ValueError(
                f"{detectors} detectors need uint8 of shape (shots, {width}), packed by "
                f"little-endian bits, not {packed.dtype} of shape {packed.shape}"
            )
        count = max(ceil_div(len(packed), self.shots), 1)
        batches = np.split(np.pad(packed, [(0, count * self.shots - len(packed)), (0, 0)]), count)
        flips = [_flips(self.decoder, self.observables, x, self.options) for x in batches]
        return np.concatenate(jax.device_get(flips))[: len(packed)]


@jit("options")
def _flips(
    decoder: Decoder, observables: gf2.BitMatrix, events: Array, options: SinterDecoder
) -> jax.Array:
    syndromes = jax.numpy.unpackbits(events, axis=1, count=decoder.shape[0], bitorder="little")
    errors = decode(decoder, syndromes, **dataclasses.asdict(options)).error
    return jax.numpy.packbits(gf2.matvec(observables, errors), axis=1, bitorder="little")
