"""A pickle is a call of `jaxalg.unpickle`, with a value's public name, a version and its fields.

Those names, the names of parts and the names of fields all belong to the stored format. To change
one, raise the version, and let `unpickle` migrate the fields of the earlier ones.
"""

import copyreg
import dataclasses
import functools
import importlib
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax

from jaxalg._checks import require_x64
from jaxalg._values import restore

VERSION = 3

Fields = dict[str, Any]


def own_fields(value: Any) -> Fields:
    """Without what it has cached."""
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(value):
        return {x.name: getattr(value, x.name) for x in dataclasses.fields(value)}
    slots = (x for kind in type(value).__mro__ for x in getattr(kind, "__slots__", ()))
    return {name: getattr(value, name) for name in slots if name != "_fused"}


def with_fields(kind: type, fields: Fields) -> object:
    """With no constructor, since the arrays may have axes of a batch."""
    if issubclass(kind, tuple):
        return kind(**fields)
    value: object = object.__new__(kind)
    getattr(value, "__setstate__", functools.partial(restore, value))(fields)
    return value


class Format(NamedTuple):
    fields_of: Callable[[Any], Fields] = own_fields
    rebuild: Callable[[type, Fields], object] = with_fields
    is_abstract: bool = False  # if so, values are of its subclasses


_KINDS: dict[str, tuple[type, Format]] = {}  # of the families that have been imported


def unpickle(name: str, version: int, fields: Fields, is_wide: bool) -> object:
    if version > VERSION:
        raise ValueError(f"this {name} was pickled by a later jaxalg: upgrade to load it")
    if is_wide:  # JAX has just truncated its arrays, unless that mode is on
        require_x64(f"Loading this {name}")
    importlib.import_module(f"jaxalg.{re.split('[. ]', name)[0]}")
    kind, format = _KINDS[name]
    return format.rebuild(kind, fields)


unpickle.__module__ = "jaxalg"


def _reduce(name: str, value: object) -> tuple[Callable[..., object], tuple[object, ...]]:
    dtypes = {x.dtype.name for x in jax.tree.leaves(value) if isinstance(x, jax.Array)}
    is_wide = bool(dtypes & {"int64", "uint64", "float64", "complex128"})
    return unpickle, (name, VERSION, _KINDS[name][1].fields_of(value), is_wide)


def pickle_by_name(kinds: Mapping[str, type], formats: Mapping[type, Format]) -> None:
    for name, kind in kinds.items():
        _KINDS[name] = kind, (format := formats.get(kind, Format()))
        for own in kind.__subclasses__() if format.is_abstract else [kind]:
            copyreg.pickle(own, functools.partial(_reduce, name))
