"""Reading the module files of the `sseq` library, and Bruner's."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxalg._checks import static_int
from jaxalg.ext._modules import bruner
from jaxalg.ext._modules.cells import cell_module
from jaxalg.ext._modules.cofiber import Cofiber, checked_place
from jaxalg.ext._modules.module import Module
from jaxalg.ext._modules.presented import Presented, presented_module
from jaxalg.ext._modules.projective import projective_space
from jaxalg.ext._modules.text import naming, whole_number
from jaxalg.steenrod import A, Subalgebra
from jaxalg.steenrod._core import checked_prime

# Those from "algebra" on say nothing about Ext.
COMMON_KEYS = (
    "p",
    "type",
    "name",
    "shift",
    "profile",
    "generic",
    "cofiber",
    "algebra",
    "products",
    "self_maps",
    "file_name",
)
OWN_KEYS = {
    "finite dimensional module": ("gens", "actions"),
    "finitely presented module": ("gens", "adem_relations", "milnor_relations"),
    "real projective space": ("min", "max", "clear_bottom"),
}


def load_module(source: str | os.PathLike[str] | Mapping[str, Any]) -> Module:
    """A module in the JSON format of the `sseq` library, or in that of Bruner's programs.

    Args:
        source: the path of a UTF-8 file, or a dict in the form of `sseq`. A file that begins with
            a number is taken for Bruner's.

    Returns:
        The module.

    Raises:
        ValueError: if it is no module, or has a key that would change Ext and is not supported.
            The message names the cause.
        OSError: if the file cannot be read.

    Examples:
        >>> load_module({"p": 2, "type": "real projective space", "min": 1, "max": 4, "shift": -1})
        <Module Sigma^-1 RP(1, 4) over A(), in degrees 0 to 3>
    """
    if isinstance(source, Mapping):
        return _from_fields(source, None)
    path = Path(source)
    try:
        text = path.read_text(encoding="utf-8-sig")
        if bruner.is_in_format(text):
            return bruner.read(text).named(path.stem)
        fields = json.loads(text, object_pairs_hook=_without_repeats)
        return _from_fields(fields, path.stem)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as that") from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key!r} is given twice")
        fields[key] = value
    return fields


def _plain(text: Any) -> str:
    return " ".join(str(text).lower().split())


def _fields(name: str, fields: Any) -> dict[str, Any]:
    """Keys in any case, without those that are null."""
    if not isinstance(fields, Mapping):
        raise TypeError(f"{name} must be an object with keys, not {type(fields).__name__}")
    return _without_repeats((_plain(k), v) for k, v in fields.items() if v is not None)


def _check_keys(fields: dict[str, Any], required: Iterable[str], known: Iterable[str]) -> None:
    for key in fields:
        if key not in known:
            raise ValueError(f"the key {key!r} is not supported; these are: {', '.join(known)}")
    for key in required:
        if key not in fields:
            raise ValueError(f"the key {key!r} is missing")


def _flag(fields: dict[str, Any], key: str) -> bool:
    if not isinstance(flag := fields.get(key, False), bool):
        raise TypeError(f"{key!r} must be true or false, not {flag!r}")
    return flag


def _from_fields(given: Any, name: str | None) -> Module:
    fields = _fields("a module", given)
    if "cw_complexes" in fields:
        raise ValueError(
            "this is SSeqCpp's Adams.json, which lists many complexes and is not read: give the "
            "cells and operations of one to ext.cell_module"
        )
    _check_keys(fields, ("p", "type"), fields)
    prime = checked_prime(whole_number("'p'", fields["p"]))
    if "generic" in fields and _flag(fields, "generic") != (prime > 2):
        raise ValueError(f"'generic' is not supported as {fields['generic']} at p = {prime}")
    if (kind := _plain(fields["type"])) not in OWN_KEYS:
        raise ValueError(f"the type must be one of {list(OWN_KEYS)}, not {fields['type']!r}")
    _check_keys(fields, OWN_KEYS[kind][:1], OWN_KEYS[kind] + COMMON_KEYS)
    algebra = _algebra(fields["profile"], prime) if "profile" in fields else A(prime=prime)

    if kind == "finite dimensional module":
        module = cell_module(fields["gens"], fields.get("actions", ()), algebra=algebra)
    elif kind == "finitely presented module":
        module = _presented(fields, algebra)
    else:
        ends = [whole_number(repr(key), fields[key]) for key in ("min", "max") if key in fields]
        module = projective_space(
            *ends, algebra=algebra, clear_bottom=_flag(fields, "clear_bottom")
        )
    if "cofiber" in fields:
        module = _cofiber(module, fields["cofiber"])
    module = module.shift(whole_number("'shift'", fields.get("shift", 0)))
    return module.named(fields.get("name") or name or module.name)


def _algebra(given: Any, prime: int) -> Subalgebra:
    with naming("in the profile"):
        fields = _fields("it", given)
        _check_keys(fields, (), ("truncated", "p_part", "q_part"))
        qs = None  # at p = 2 there is no Q part
        if prime > 2:
            mask = static_int("'q_part'", fields.get("q_part", 2**32 - 1), 0, 2**32 - 1)
            qs = [k for k in range(32) if mask >> k & 1]
        return Subalgebra(fields.get("p_part", ()), _flag(fields, "truncated"), prime=prime, qs=qs)


def _cofiber(module: Module, given: Any) -> Module:
    with naming("in the 'cofiber'"):
        fields, keys = _fields("it", given), ("s", "t", "idx")
        _check_keys(fields, keys, keys)
        s, t, index = (whole_number(repr(key), fields[key]) for key in keys)
        place = checked_place(module, t - s, s)
        return Cofiber(module.algebra, module.name, module, *place, static_int("'idx'", index))


def _presented(fields: dict[str, Any], algebra: Subalgebra) -> Module:
    lists = [fields[key] for key in ("milnor_relations", "adem_relations") if key in fields]
    modules = [presented_module(fields["gens"], x, algebra=algebra) for x in lists or [()]]
    for one, other in zip(modules, modules[::-1], strict=True):
        assert isinstance(one, Presented) and isinstance(other, Presented)
        if one != other and not all(map(one._satisfies, other.relations)):
            raise ValueError("'adem_relations' and 'milnor_relations' give different modules")
    return modules[0]
