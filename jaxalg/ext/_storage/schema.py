"""How a module is written in a checkpoint's header.

Every string here is part of the stored format, whatever the classes and their fields are called.
"""

from typing import Any

from jaxalg.ext._modules.cells import Cells
from jaxalg.ext._modules.cofiber import Cofiber
from jaxalg.ext._modules.maps import ModuleMap, defined_by
from jaxalg.ext._modules.module import (
    DirectSum,
    DualModule,
    Module,
    Restriction,
    Shift,
    Tensor,
    Truncation,
)
from jaxalg.ext._modules.presented import Presented
from jaxalg.ext._modules.projective import ComplexProjective, Projective
from jaxalg.ext._modules.subquotient import Subquotient
from jaxalg.steenrod import Subalgebra


def describe_module(module: Module) -> dict[str, Any]:
    kind, own = _kind_and_keys(module)
    profile, truncated = module.algebra.profile, module.algebra.truncated
    algebra = {"kind": "subalgebra", "profile": profile, "truncated": truncated}
    if module.prime > 2:
        algebra |= {"prime": module.prime, "qs": module.algebra.qs}
    return {"kind": kind, "algebra": algebra, "name": module.name} | own


def _kind_and_keys(x: Module) -> tuple[str, dict[str, Any]]:
    match x:
        case Cells():  # an arrow is [exponents, source cell, target cell]
            return "cells", {"degrees": x.degrees, "arrows": x.arrows, "names": x.names}
        case Presented():  # a relation is a list of [generator, exponents]
            return "presented", {"degrees": x.degrees, "relations": x.relations, "names": x.names}
        case Projective():
            return "projective", {"first": x.first, "last": x.last, "clear_bottom": x.clear_bottom}
        case ComplexProjective():
            return "complex projective", {"first": x.first, "last": x.last}
        case Truncation():
            return "truncation", {
                "inner": describe_module(x.inner),
                "first": x.first,
                "last": x.last,
            }
        case Subquotient(f=ModuleMap() as f):
            ends = {"source": describe_module(f.source), "target": describe_module(f.target)}
            kind = "kernel" if x.is_kernel else "cokernel"
            return kind, ends | {"degree": f.degree, "images": f._definition}
        case Shift():
            return "shift", {"inner": describe_module(x.inner), "by": x.by}
        case Restriction():
            return "restriction", {"inner": describe_module(x.inner)}
        case DualModule():
            return "dual", {"inner": describe_module(x.inner)}
        case Tensor() | DirectSum():
            parts = {"left": describe_module(x.left), "right": describe_module(x.right)}
            return "tensor" if isinstance(x, Tensor) else "sum", parts
        case Cofiber():
            place = {"stem": x.stem, "s": x.s}
            if x.coefficients is None:
                return "cofiber", {"inner": describe_module(x.inner), "index": x.index} | place
            basis = {"coefficients": x.coefficients, "max_profile": x.max_profile}
            return "cofiber of a class", {"inner": describe_module(x.inner)} | place | basis
    raise ValueError(f"a module of type {type(x).__name__} cannot be saved")


def rebuild_module(description: dict[str, Any]) -> Module:
    """The converse of `describe_module`, from what JSON has made of it."""
    x = {key: _as_tuples(value) for key, value in description.items()}
    common = Subalgebra(**{k: v for k, v in x["algebra"].items() if k != "kind"}), x["name"]
    match x["kind"]:
        case "cells":
            return Cells(*common, x["degrees"], x["arrows"], x["names"])
        case "presented":
            return Presented(*common, x["degrees"], x["relations"], x.get("names", ()))
        case "projective":
            return Projective(*common, x["first"], x["last"], x["clear_bottom"])
        case "complex projective":
            return ComplexProjective(*common, x["first"], x["last"])
        case "truncation":
            return Truncation(*common, rebuild_module(x["inner"]), x["first"], x["last"])
        case "kernel" | "cokernel":
            source, target = rebuild_module(x["source"]), rebuild_module(x["target"])
            f = defined_by(source, target, x["degree"], x["images"])
            return Subquotient(*common, f, x["kind"] == "kernel")
        case "shift":
            return Shift(*common, rebuild_module(x["inner"]), x["by"])
        case "restriction":
            return Restriction(*common, rebuild_module(x["inner"]))
        case "dual":
            return DualModule(*common, rebuild_module(x["inner"]))
        case "tensor":
            return Tensor(*common, rebuild_module(x["left"]), rebuild_module(x["right"]))
        case "sum":
            return DirectSum(*common, rebuild_module(x["left"]), rebuild_module(x["right"]))
        case "cofiber":
            return Cofiber(*common, rebuild_module(x["inner"]), x["stem"], x["s"], x["index"])
        case "cofiber of a class":
            own = x["stem"], x["s"], 0, x["coefficients"], x["max_profile"]
            return Cofiber(*common, rebuild_module(x["inner"]), *own)
    raise ValueError(f"there is no module of kind {x['kind']!r}")


def _as_tuples(x: Any) -> Any:
    return tuple(map(_as_tuples, x)) if isinstance(x, list) else x
