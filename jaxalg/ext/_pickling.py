"""How this family's values are pickled."""

import io
from typing import Any

from jaxalg._pickles import Fields, Format, Pickling
from jaxalg.ext._chain_map import ChainMap, chain_map, connecting_map, induced
from jaxalg.ext._chains.kinds import Connecting, OfClass, OfModuleMap
from jaxalg.ext._class import Class
from jaxalg.ext._engine import FreeMap
from jaxalg.ext._modules.cells import Cells
from jaxalg.ext._modules.cofiber import Cofiber
from jaxalg.ext._modules.module import DirectSum, DualModule, Module, Restriction, Shift, Tensor
from jaxalg.ext._modules.presented import Presented, _Quotient
from jaxalg.ext._modules.projective import Projective
from jaxalg.ext._modules.span import Span
from jaxalg.ext._resolution import Resolution
from jaxalg.ext._state import State
from jaxalg.ext._storage import checkpoint
from jaxalg.ext._storage.schema import describe_module, rebuild_module


def _saved(resolution: Resolution) -> Fields:
    with resolution._state.lock:
        checkpoint.write_to(file := io.BytesIO(), resolution._state)
    return {"file": file.getvalue()}


def _loaded(_: type, fields: Fields) -> Resolution:
    return Resolution(checkpoint.read_from(io.BytesIO(fields["file"]), "this pickle"))


def _what_induces(f: ChainMap) -> Fields:
    chain: Any = f._chain
    if isinstance(chain, OfClass):
        x = Class(f.codomain, chain.shift - chain.s, chain.s, chain.coefficients)
        return {"x": x, "unit": f.domain}
    if isinstance(chain, Connecting):
        return {"f": chain.f, "g": chain.g, "sub": f.domain, "quotient": f.codomain}
    return {"f": chain.f, "source": f.codomain, "target": f.domain}


def _chain_map(_: type, fields: Fields) -> ChainMap:
    make: Any = chain_map if "x" in fields else connecting_map if "g" in fields else induced
    return make(**fields)


class _TupleState:
    """A state was once a named tuple of its first four fields."""

    def __new__(cls, *fields: Any) -> Any:
        return State(*fields)


_UNCHANGED: list[type] = [
    *(Cells, Cofiber, DirectSum, FreeMap, OfClass, OfModuleMap, Presented, Projective, _Quotient),
    *(Restriction, Shift, Span, State, Tensor),
]
PICKLING = Pickling(
    formats={
        ChainMap: Format(_what_induces, _chain_map),
        Module: Format(describe_module, lambda _, x: rebuild_module(x), is_abstract=True),
        Resolution: Format(_saved, _loaded),
    },
    released={x.__name__: x for x in _UNCHANGED}
    | {"Dual": DualModule, "ext._checkpoint.State": _TupleState},
)
