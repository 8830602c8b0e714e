"""The file that holds a resolution. docs/formats.md states its format."""

import itertools
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from jaxalg._files import replacing
from jaxalg.ext._engine import FreeMap, profiles_at, runs_of
from jaxalg.ext._modules.span import MOD_2
from jaxalg.ext._state import State
from jaxalg.ext._storage.schema import describe_module, rebuild_module

FORMAT, VERSION = "jaxalg resolution", 3


# A changed byte can make an archive claim any length, compression or encryption.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, TypeError, ValueError, AttributeError),
)


def write(path: Path, state: State) -> None:
    with replacing(path) as file:
        write_to(file, state)


def write_to(file: BinaryIO, state: State) -> None:
    """Only what is finished, since an interrupt may have come halfway through a bidegree."""
    degrees = [state.finished(s) for s in range(len(state.d))]
    header = {
        "format": FORMAT,
        "version": VERSION if state.module.prime > 2 else 2,  # which more releases can read
        "module": describe_module(state.module),
        "max_profile": state.max_profile,
        "reach": state.reach,
        "degrees": degrees,
        "homotopy": [list(map(len, h.values[: len(h.degrees)])) for h in state.homotopy],
        "choice": [[g, list(MOD_2.entries(element))] for g, element in state.choice.items()],
        "names": state.names,
    }
    if state.is_chosen != bool(state.choice):
        header["is_chosen"] = state.is_chosen
    members = {
        "differentials": [d.values[: len(x)] for d, x in zip(state.d, degrees, strict=True)],
        "homotopy": [h.values[: len(h.degrees)] for h in state.homotopy],
    }
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("header.json"), json.dumps(header))
        for name, maps in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                for value in itertools.chain.from_iterable(maps):
                    member.write(value.astype("<u4").tobytes())


def read(path: Path) -> State:
    with path.open("rb") as file:
        return read_from(file, str(path))


def read_from(file: BinaryIO, name: str) -> State:
    try:
        with zipfile.ZipFile(file) as archive:  # which checks each member's CRC
            header = json.loads(archive.read("header.json"))
            if header["format"] == FORMAT and header["version"] in range(1, VERSION + 1):
                state = _state(header, np.frombuffer(archive.read("differentials"), "<u4"))
                if header["version"] > 1:
                    _add_homotopy(state, header, np.frombuffer(archive.read("homotopy"), "<u4"))
                    _add_names(state, header["names"])
                return state
    except DAMAGE as error:
        raise ValueError(f"{name} is damaged, or is no saved resolution: {error}") from None
    raise ValueError(
        f"{name} holds version {header.get('version')} of {header['format']!r}, and this jaxalg "
        f"reads up to version {VERSION} of {FORMAT!r}"
    )


def _state(header: dict[str, Any], words: np.ndarray) -> State:
    state = State(
        rebuild_module(header["module"]), tuple(header["max_profile"]), [], header["reach"]
    )
    module, runs, start = state.module, runs_of(state.module.algebra), 0
    if state.max_profile not in profiles_at(module.prime) or state.reach != sorted(
        state.reach, reverse=True
    ):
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


def _add_homotopy(state: State, header: dict[str, Any], words: np.ndarray) -> None:
    runs, start = runs_of(state.module.algebra), 0
    for g, cells in header["choice"]:
        if not set(cells) <= set(range(state.module.dimension(state.d[2].degrees[g] - 1))):
            raise ValueError("its choice of a homotopy is impossible")
        state.choice[g] = sum(1 << cell for cell in set(cells))
    state.is_chosen = bool(header.get("is_chosen", state.choice))
    for k, sizes in enumerate(header["homotopy"]):
        h = FreeMap(state.d[k], [t - 1 for t in state.finished(k + 2)[: len(sizes)]])
        for t, size in zip(h.degrees, sizes, strict=True):
            layout, value = state.d[k].layout(t), words[start : start + size]
            if size not in (0, runs.offsets(layout)[-1]) or not runs.is_vector(layout, value):
                raise ValueError(f"a homotopy in filtration {k} is impossible")
            h.values.append(value)
            start += size
        state.homotopy.append(h)
    if start != len(words):
        raise ValueError("its homotopies have the wrong length")


def _add_names(state: State, names: dict[str, Any]) -> None:
    for name, (stem, s, coefficients) in names.items():
        if len(coefficients) != len(state.d[s].at(stem + s)) or not set(coefficients) <= set(
            range(state.module.prime)
        ):
            raise ValueError(f"the class {name!r} is impossible")
        state.names[name] = stem, s, tuple(coefficients)
