"""Writing the module files of the `sseq` library."""

import collections
import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxalg._checks import require_type
from jaxalg._files import replacing
from jaxalg.ext._modules.cofiber import Cofiber
from jaxalg.ext._modules.module import Module, Restriction, Shift
from jaxalg.ext._modules.presented import Presented
from jaxalg.ext._modules.projective import Projective
from jaxalg.ext._modules.text import MAX_GENERATORS, check_width
from jaxalg.steenrod._core import (
    Exponents,
    degree_of,
    max_degree,
    spelled,
    window_of,
    written,
    written_sum,
)


def save_module(module: Module, path: str | os.PathLike[str]) -> None:
    """Write a module in the JSON format of the `sseq` library, which `load_module` reads.

    Names that are not plain words are replaced by ones such as `x3_0`.

    Args:
        module: one with a top degree, or a presented module or projective space, perhaps shifted.
        path: the file, which is replaced if it exists.

    Raises:
        ValueError: if the format cannot hold the module.
        OSError: if the file cannot be written.

    Examples:
        >>> import tempfile
        >>> from jaxalg import ext
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save_module(ext.projective_space(1, 2).dual(), f"{folder}/dual.json")
        ...     json.loads(Path(f"{folder}/dual.json").read_text())["actions"]
        ['Sq1 xm2_0 = xm1_0']
    """
    require_type("module", module, Module, "the module comes first, and then the path")
    fields = {"p": module.prime, "name": module.name} | _fields(module)
    if not window_of(module.algebra).is_whole:
        profile: dict[str, Any] = {
            "truncated": module.algebra.truncated,
            "p_part": module.algebra.profile,
        }
        if module.prime > 2:
            profile["q_part"] = sum(1 << k for k in module.algebra.qs if k < 32)
        fields |= {"algebra": ["milnor"], "profile": profile}
    with replacing(Path(path)) as file:
        file.write(json.dumps(fields, indent=4).encode() + b"\n")


def _fields(module: Module) -> dict[str, Any]:
    match module:
        case Cofiber(inner=inner):
            if module.coefficients not in (None, (1,)):
                raise ValueError("the format holds a cofiber only of a bidegree's one basis class")
            t = inner.bottom + module.stem + module.s
            return _cells(inner) | {"cofiber": {"s": module.s, "t": t, "idx": module.index}}
        case Presented():
            return _presentation(module)
        case Projective():
            top = {} if module.last is None else {"max": module.last}
            cleared = {"clear_bottom": True} if module.clear_bottom else {}
            return {"type": "real projective space", "min": module.first} | top | cleared
        case _ if module.top is not None:
            return _cells(module)
        case Shift():
            fields = _fields(module.inner)
            return fields | {"shift": fields.get("shift", 0) + module.by}
        case Restriction(inner=Projective() as space):
            return _fields(space)
    raise ValueError(f"the format cannot hold {module._plain_name}, which has no top degree")


def _plain_names(cells: list[tuple[int, str]]) -> list[str]:
    """For degrees with their names, in order."""
    names = [name for _, name in cells]
    if len(set(names)) == len(names) and all(re.fullmatch(r"[a-zA-Z]\w*", x, re.A) for x in names):
        return names
    firsts = {degree: k for k, (degree, _) in reversed(list(enumerate(cells)))}
    return [f"x{d}_{k - firsts[d]}".replace("-", "m") for k, (d, _) in enumerate(cells)]


def _operation(r: Exponents, prime: int) -> str:
    """A generator of an algebra, as `sseq` spells it."""
    if len(r) == 1:
        return f"Sq{r[0]}" if prime == 2 else "b"
    powers = spelled(r, prime)[1] if prime > 2 else r
    return f"P{powers[0]}" if len(powers) == 1 else written(r, prime, "P")


def _cells(module: Module) -> dict[str, Any]:
    assert module.top is not None
    check_width(module.top - module.bottom, max_degree(module.prime))
    degrees = range(module.bottom, module.top + 1)
    if (count := sum(map(module.dimension, degrees))) > MAX_GENERATORS:
        raise ValueError(f"a module file may have {MAX_GENERATORS} cells, not {count}")
    cells = [(d, name) for d in degrees for name in module.basis(d)]
    gens = {name: d for name, (d, _) in zip(_plain_names(cells), cells, strict=True)}
    names = {d: [name for name in gens if gens[name] == d] for d in dict(cells)}
    actions = []
    for r in module._generators:
        n = degree_of(r, module.prime)
        for d in (d for d in names if d + n in names):
            for name, row in zip(names[d], module._action_of(r, d), strict=True):
                if targets := [(names[d + n][j], int(row[j])) for j in np.flatnonzero(row)]:
                    actions.append(f"{_operation(r, module.prime)} {name} = {written_sum(targets)}")
    return {"type": "finite dimensional module", "gens": gens, "actions": actions}


def _presentation(module: Presented) -> dict[str, Any]:
    names = _plain_names(list(zip(module.degrees, module._generator_names, strict=True)))
    relations = [
        written_sum(
            (f"{written(r, module.prime, 'P')} " * bool(r) + names[g], c)
            for (g, r), c in collections.Counter(relation).items()
        )
        for relation in module.relations
    ]
    return {
        "type": "finitely presented module",
        "algebra": ["milnor"],
        "gens": dict(zip(names, module.degrees, strict=True)),
        "milnor_relations": relations,
    }
