"""The file that holds a resolution. docs/ext.md states its format."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from jaxalg._files import replacing
from jaxalg.ext._engine import PROFILES, FreeMap, runs_of
from jaxalg.ext._output.schema import describe_module, rebuild_module
from jaxalg.ext._state import State

FORMAT, VERSION = "jaxalg resolution", 1


# A changed byte can make an archive claim any length, compression or encryption.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, TypeError, ValueError, AttributeError),
)


def write(path: Path, state: State) -> None:
    """Only what is finished, since an interrupt may have come halfway through a bidegree."""
    counts = [
        d.below(reach + s + 1)
        for s, (d, reach) in enumerate(zip(state.d, state.reach, strict=True))
    ]
    header = {
        "format": FORMAT,
        "version": VERSION,
        "module": describe_module(state.module),
        "max_profile": state.max_profile,
        "reach": state.reach,
        "degrees": [d.degrees[:count] for d, count in zip(state.d, counts, strict=True)],
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("header.json", json.dumps(header))
        with archive.open("differentials", "w", force_zip64=True) as member:
            for d, count in zip(state.d, counts, strict=True):
                for value in d.values[:count]:
                    member.write(value.astype("<u4").tobytes())


def read(path: Path) -> State:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:  # which checks each member's CRC
                header = json.loads(archive.read("header.json"))
                if header["format"] == FORMAT and header["version"] == VERSION:
                    return _state(header, np.frombuffer(archive.read("differentials"), "<u4"))
        except DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is no saved resolution: {error}") from None
    raise ValueError(
        f"{path} holds version {header.get('version')} of {header['format']!r}, and this jaxalg "
        f"reads version {VERSION} of {FORMAT!r}"
    )


def _state(header: dict[str, Any], words: np.ndarray) -> State:
    state = State(
        rebuild_module(header["module"]), tuple(header["max_profile"]), [], header["reach"]
    )
    module, runs, start = state.module, runs_of(state.module.algebra), 0
    if state.max_profile not in PROFILES or state.reach != sorted(state.reach, reverse=True):
        raise ValueError("its range or profile is impossible")
    for s, (degrees, reach) in enumerate(zip(header["degrees"], state.reach, strict=True)):
        target = state.d[-1] if s else None
        state.d.append(FreeMap(target, degrees))
        if degrees != sorted(t for t in degrees if module.bottom <= t - s <= reach):
            raise ValueError(f"filtration {s} has generators outside its range")
        for t in degrees:
            if target is None:
                size, is_valid = 1, words[start] < module.dimension(t)
            else:
                operations = target.operation_degrees(t, target.below(t))
                size = runs.offsets(operations)[-1]
                is_valid = runs.is_vector(operations, words[start : start + size])
            if not is_valid:
                raise ValueError(f"a differential in filtration {s} is impossible")
            state.d[s].values.append(words[start : start + size])
            start += size
    if start != len(words):
        raise ValueError("its differentials have the wrong length")
    return state
