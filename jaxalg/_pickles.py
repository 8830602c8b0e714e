"""What keeps pickles loading, and loading whole.

A pickle names the module of each class in it. When a class that users can pickle moves, or one that
such a value holds, add its old module here. The names of its stored attributes must stay as they
are, and so must that of `new_in_x64`.
"""

import copyreg
import sys
from types import ModuleType
from typing import Any

import jax

from jaxalg import combinatorics, ext, gf2, lattice, sparse, stark
from jaxalg._checks import require_x64
from jaxalg._values import Record
from jaxalg.ext import _state
from jaxalg.ext._engine import FreeMap
from jaxalg.ext._modules.cells import Cells
from jaxalg.ext._modules.constructions import Dual, Restriction, Shift, Tensor
from jaxalg.ext._modules.presented import Presented, _Quotient
from jaxalg.ext._modules.projective import Projective
from jaxalg.ext._modules.span import Span
from jaxalg.sparse._symbolic.runs import Runs
from jaxalg.sparse._symbolic.schedule import Schedule, Tables, Work
from jaxalg.sparse._symbolic.stored import Stored
from jaxalg.stark._commit.layout import Layout
from jaxalg.stark._field import FieldArray
from jaxalg.steenrod._core import Window


class State:
    """A resolution's state was a named tuple of what are now its first four fields."""

    def __new__(cls, *fields: Any) -> Any:
        return _state.State(*fields)


FORMER_MODULES: dict[str, list[type]] = {
    "steenrod._window": [Window],
    "ext._cells": [Cells],
    "ext._checkpoint": [State],
    "ext._constructions": [Dual, Restriction, Shift, Tensor],
    "ext._free": [FreeMap],
    "ext._module": [ext.Module],
    "ext._presented": [Presented, _Quotient],
    "ext._projective": [Projective],
    "ext._span": [Span],
    "stark._barycentric": [stark.BarycentricWeights],
    "stark._field": [stark.Ext3, stark.Goldilocks],
    "stark._merkle": [stark.MerkleTree, stark.Opening],
    "stark._transcript": [stark.Transcript],
    "stark._tree": [Layout],
    "lattice._babai": [lattice.Nearest],
    "lattice._lll": [lattice.Reduction],
    "lattice._prepare": [lattice.PreparedBasis],
    "lattice._projected": [lattice.ProjectedNearest],
    "lattice._search": [lattice.Hits],
    "lattice._sweep": [lattice.Sweep],
    "sparse._analysis": [sparse.Analysis],
    "sparse._assembly": [sparse.Assembly, sparse.Groups, sparse.Layout],
    "sparse._factor": [sparse.Factor],
    "sparse._pattern": [sparse.Pattern],
    "sparse._runs": [Runs],
    "sparse._schedule": [Schedule, Tables, Work],
    "sparse._stored": [Stored],
}


def register_former_modules() -> None:
    for former, classes in FORMER_MODULES.items():
        name = f"jaxalg.{former}"
        module = sys.modules.setdefault(name, ModuleType(name))  # some are packages now
        vars(module).update({kind.__name__: kind for kind in classes})


def guard_wide_values() -> None:
    """JAX truncates 64-bit arrays as it unpickles them, unless that mode is on. Ours refuse."""
    for family in combinatorics, gf2, lattice, sparse, stark:
        for kind in (getattr(family, name) for name in family.__all__):
            if isinstance(kind, type) and issubclass(kind, Record | FieldArray | tuple):
                copyreg.pickle(kind, _reduce)


def _reduce(value: Any) -> Any:
    new, *rest = tuple(object.__reduce_ex__(value, 2))
    dtypes = {x.dtype.name for x in jax.tree.leaves(value) if isinstance(x, jax.Array)}
    return new_in_x64 if dtypes & {"int64", "uint64", "float64", "complex128"} else new, *rest


def new_in_x64(kind: Any, *args: Any) -> Any:
    require_x64(f"Loading this {kind.__name__}")
    return kind.__new__(kind, *args)
