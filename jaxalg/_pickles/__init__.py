"""Pickles: those that we write, which name no file, and those of 0.1.0, which do."""

import sys
from collections.abc import Mapping
from typing import NamedTuple

from jaxalg._pickles.current import (
    Fields,
    Format,
    own_fields,
    pickle_by_name,
    unpickle,
    with_fields,
)
from jaxalg._pickles.released import new_in_x64, provide_released_names

__all__ = [
    "Fields",
    "Format",
    "Pickling",
    "make_picklable",
    "new_in_x64",  # which pickles of 0.1.0 look for here
    "own_fields",
    "unpickle",
    "with_fields",
]


class Pickling(NamedTuple):
    """What a family has beyond public classes that store their own fields."""

    parts: Mapping[str, type] = {}  # private classes, by the names under which they are stored
    formats: Mapping[type, Format] = {}
    released: Mapping[str, object] = {}  # what else the pickles of 0.1.0 name


def public_kinds(family: str) -> dict[str, type]:
    module = sys.modules[f"jaxalg.{family}"]
    exports = {f"{family}.{name}": getattr(module, name) for name in module.__all__}
    return {
        k: x for k, x in exports.items() if isinstance(x, type) and not issubclass(x, Exception)
    }


def make_picklable(family: str, pickling: Pickling = Pickling()) -> None:  # noqa: B008
    """A family calls this once it has its exports."""
    kinds = public_kinds(family) | dict(pickling.parts)
    pickle_by_name(kinds, pickling.formats)
    provide_released_names(
        family, {x.__name__: x for x in kinds.values()} | dict(pickling.released)
    )
