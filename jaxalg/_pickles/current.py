"""A pickle is a call of `jaxalg.unpickle`, with a value's public name, a version and its fields.

Every string here is part of the stored format, and so are the names of the fields. To change one,
raise the version, and let `unpickle` migrate the fields of the earlier ones.
"""

import copyreg
import dataclasses
import functools
import io
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from jaxalg import codes, combinatorics, ext, gf2, lattice, sparse, stark, steenrod
from jaxalg._checks import require_x64
from jaxalg._values import restore
from jaxalg.codes._graph import Graph, Side
from jaxalg.codes._matrices import Columns
from jaxalg.ext._chains.kinds import OfClass
from jaxalg.ext._storage import checkpoint
from jaxalg.ext._storage.schema import describe_module, rebuild_module
from jaxalg.sparse._fronts.rotations import Rotations
from jaxalg.sparse._scalars.mirrored import Mirrored
from jaxalg.sparse._solver.panels import Entries, Pivoting
from jaxalg.sparse._symbolic.matching import Matching
from jaxalg.sparse._symbolic.runs import Runs
from jaxalg.sparse._symbolic.schedule import Schedule, Tables
from jaxalg.sparse._symbolic.stored import Stored
from jaxalg.stark._commit.layout import TreeLayout
from jaxalg.stark._field import Field, PrimeField
from jaxalg.stark._field.fields import BASES
from jaxalg.stark._hash.keccak import Keccak
from jaxalg.stark._hash.poseidon2_rounds import Poseidon2Hash
from jaxalg.stark._proof.shape import Shape

VERSION = 3

Fields = dict[str, Any]

PUBLIC: dict[str, type] = {
    f"{family.__name__.removeprefix('jaxalg.')}.{name}": kind
    for family in (codes, combinatorics, ext, gf2, lattice, sparse, stark, steenrod)
    for name in family.__all__
    if isinstance(kind := getattr(family, name), type) and not issubclass(kind, Exception)
}
PARTS: dict[str, type] = {
    "codes.Decoder columns": Columns,
    "codes.Decoder graph": Graph,
    "codes.Decoder side": Side,
    "sparse.Analysis matching": Matching,
    "sparse.Analysis runs": Runs,
    "sparse.Analysis schedule": Schedule,
    "sparse.Analysis tables": Tables,
    "sparse.Analysis values": Stored,
    "sparse.Factor entries": Entries,
    "sparse.Factor halves": Mirrored,
    "sparse.Factor pivoting": Pivoting,
    "sparse.Factor rotations": Rotations,
    "stark.MerkleTree layout": TreeLayout,
    "stark.Proof shape": Shape,
    "stark field": Field,
    "stark keccak": Keccak,
    "stark poseidon2": Poseidon2Hash,
    "stark prime": PrimeField,
}
KINDS = PUBLIC | PARTS


def _own_fields(value: Any) -> Fields:
    """Without what it has cached."""
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(value):
        return {x.name: getattr(value, x.name) for x in dataclasses.fields(value)}
    slots = (x for kind in type(value).__mro__ for x in getattr(kind, "__slots__", ()))
    return {name: getattr(value, name) for name in slots if name != "_fused"}


def _with_fields(kind: type, fields: Fields) -> object:
    """With no constructor, since the arrays may have axes of a batch."""
    if issubclass(kind, tuple):
        return kind(**fields)
    value: object = object.__new__(kind)
    getattr(value, "__setstate__", functools.partial(restore, value))(fields)
    return value


class Format(NamedTuple):
    fields_of: Callable[[Any], Fields] = _own_fields
    rebuild: Callable[[type, Fields], object] = _with_fields


def _saved(resolution: ext.Resolution) -> Fields:
    with resolution._state.lock:
        checkpoint.write_to(file := io.BytesIO(), resolution._state)
    return {"file": file.getvalue()}


def _loaded(_: type, fields: Fields) -> ext.Resolution:
    return ext.Resolution(checkpoint.read_from(io.BytesIO(fields["file"]), "this pickle"))


def _what_induces(f: ext.ChainMap) -> Fields:
    chain: Any = f._chain
    if isinstance(chain, OfClass):
        x = ext.Class(f.codomain, chain.shift - chain.s, chain.s, chain.coefficients)
        return {"x": x, "unit": f.domain}
    return {"f": chain.f, "source": f.codomain, "target": f.domain}


def _chain_map(_: type, fields: Fields) -> ext.ChainMap:
    return ext.chain_map(**fields) if "x" in fields else ext.induced(**fields)


_FIELDS = {base.p: kind for base, kind in BASES.items()}
_BY_SIZES = Format(lambda x: {"n": x.n, "k": x.k}, lambda kind, sizes: kind(**sizes))
_OVER_A_FIELD = Format(
    lambda x: _own_fields(x) | {"field": x.field and x.field.p},
    lambda kind, fields: _with_fields(kind, fields | {"field": _FIELDS.get(fields["field"])}),
)
FORMATS: dict[type, Format] = {
    **dict.fromkeys(
        [combinatorics.Combinations, combinatorics.Multisets, combinatorics.Permutations], _BY_SIZES
    ),
    **dict.fromkeys([stark.LambdaVM, stark.Plonky3, stark.Poseidon2], _OVER_A_FIELD),
    ext.ChainMap: Format(_what_induces, _chain_map),
    ext.Module: Format(describe_module, lambda _, fields: rebuild_module(fields)),
    ext.Resolution: Format(_saved, _loaded),
    PrimeField: Format(lambda x: {"p": x.p}, lambda _, fields: _FIELDS[fields["p"]]._base),
}


def unpickle(name: str, version: int, fields: Fields, is_wide: bool) -> object:
    if version > VERSION:
        raise ValueError(f"this {name} was pickled by a later jaxalg: upgrade to load it")
    if is_wide:  # JAX has just truncated its arrays, unless that mode is on
        require_x64(f"Loading this {name}")
    return FORMATS.get(kind := KINDS[name], Format()).rebuild(kind, fields)


def _reduce(name: str, value: object) -> tuple[Callable[..., object], tuple[object, ...]]:
    dtypes = {x.dtype.name for x in jax.tree.leaves(value) if isinstance(x, jax.Array)}
    is_wide = bool(dtypes & {"int64", "uint64", "float64", "complex128"})
    return unpickle, (name, VERSION, FORMATS.get(KINDS[name], Format()).fields_of(value), is_wide)


def pickle_by_name() -> None:
    unpickle.__module__ = "jaxalg"
    for name, kind in KINDS.items():
        for own in kind.__subclasses__() if kind in (ext.Module, PrimeField) else [kind]:
            copyreg.pickle(own, functools.partial(_reduce, name))
