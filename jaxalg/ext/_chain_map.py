"""Maps on Ext, each of which keeps a map of resolutions."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from jaxalg._checks import require_type, static_int
from jaxalg.ext._chains import chain
from jaxalg.ext._chains.kinds import Connecting, OfModuleMap
from jaxalg.ext._class import Class, cocycle_of
from jaxalg.ext._modules.maps import ModuleMap, check_exact, identity
from jaxalg.ext._modules.module import Module
from jaxalg.ext._products import chain_of, matrix_of
from jaxalg.ext._resolution import Resolution, check_resolution


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ChainMap:
    """A map of resolutions, seen as the map on Ext. It is lifted as far as it is used, and kept.

    `chain_map`, `induced`, `restriction` and `connecting_map` make one. Call it on a class to get
    its image.

    Attributes:
        domain, codomain: the resolutions between whose Ext it goes.

    Examples:
        >>> from jaxalg import ext
        >>> sphere = ext.resolve(ext.sphere(), 3)
        >>> times_h1 = chain_map(sphere.h(1))
        >>> times_h1, times_h1(sphere.h(1))
        (<ChainMap from Ext of S to Ext of S, of bidegree (1, 1)>, x(2, 2, 0))
    """

    domain: Resolution
    codomain: Resolution
    _chain: chain.Chain

    @property
    def bidegree(self) -> tuple[int, int]:
        """What it adds to a stem and to a filtration."""
        return self._chain.image_of(0, 0)

    def __repr__(self) -> str:
        first, second = (x.module._plain_name for x in (self.domain, self.codomain))
        return f"<ChainMap from Ext of {first} to Ext of {second}, of bidegree {self.bidegree}>"

    def matrix(self, stem: int, s: int, *, progress: bool = True) -> np.ndarray:
        """The map on one bidegree.

        Args:
            stem: of the domain.
            s: the filtration there.
            progress: whether a long run shows a bar.

        Returns:
            A uint8 matrix, whose row k holds the coefficients of the image of class k.

        Raises:
            ValueError: if that bidegree or its image is not computed.

        Examples:
            >>> from jaxalg import ext
            >>> chain_map(ext.resolve(ext.sphere(), 3).h(0)).matrix(3, 1).tolist()
            [[1]]
        """
        return matrix_of(self._chain, stem, s, progress)

    def __call__(self, x: Class) -> Class:
        own = cocycle_of("x", x, self.domain._state)
        image = own.image(self.matrix(x.stem, x.s), *self._chain.image_of(x.stem, x.s))
        return Class(self.codomain, *image)


def chain_map(x: Class, unit: Resolution | None = None) -> ChainMap:
    """Multiplication by a class, from the Ext of the sphere to that in which the class lies.

    Args:
        x: a class of any module.
        unit: a resolution of the sphere over the same algebra. By default, that of x.

    Returns:
        The map that takes a to `a * x`, and shares its work with that product.

    Raises:
        ValueError: if `unit` resolves something else.

    Examples:
        >>> from jaxalg import ext
        >>> sphere, moore = (ext.resolve(m, 4) for m in (ext.sphere(), ext.projective_space(1, 2)))
        >>> bottom_cell = chain_map(moore.basis(1, 0)[0], sphere)
        >>> bottom_cell(sphere.h(0)), bottom_cell(sphere.h(1))
        (0, x(2, 1, 0))
    """
    own = cocycle_of("x", x)
    unit = x.resolution if unit is None else unit
    check_resolution("unit", unit)
    if not unit._state.acts_on(own.state):
        raise ValueError(f"unit must resolve the sphere over {x.resolution.module.algebra}")
    return ChainMap(unit, x.resolution, chain_of(own, unit._state))


def induced(f: ModuleMap, source: Resolution, target: Resolution) -> ChainMap:
    """The map on Ext that a map of modules induces. It goes the other way.

    Args:
        f: a map from `module_map`.
        source: a resolution of its source.
        target: one of its target.

    Returns:
        The map from the Ext of the target to that of the source.

    Raises:
        ValueError: if the resolutions are those of other modules.

    Examples:
        >>> from jaxalg import ext
        >>> cell, moore = ext.sphere(), ext.projective_space(1, 2)
        >>> top = ext.module_map(cell, moore, {"x0": "x2"}, degree=2)
        >>> pinch = induced(top, ext.resolve(cell, 3), ext.resolve(moore, 3))
        >>> pinch.bidegree, pinch.matrix(3, 1).tolist()
        ((-2, 0), [[1]])
    """
    require_type("f", f, ModuleMap, "make it with ext.module_map")
    _check_resolves("source", source, f.source, "the map's source")
    _check_resolves("target", target, f.target, "the map's target")
    return ChainMap(target, source, OfModuleMap(source._state, target._state, 0, -f.degree, 1, f))


def connecting_map(f: ModuleMap, g: ModuleMap, sub: Resolution, quotient: Resolution) -> ChainMap:
    """The connecting map of a short exact sequence of modules, which raises the filtration by one.

    With the maps that f and g induce, it makes the long exact sequence in Ext.

    Args:
        f: an injective map.
        g: a map from its target, which is onto and has the image of f as its kernel.
        sub: a resolution of the source of f.
        quotient: one of the target of g.

    Returns:
        The map from the Ext of the submodule to that of the quotient.

    Raises:
        ValueError: if the sequence is not exact, or the resolutions are those of other modules.

    Examples:
        >>> from jaxalg import ext
        >>> top = ext.module_map(ext.sphere(), ext.projective_space(1, 2), {"x0": "x2"}, degree=2)
        >>> cell, rest = (ext.resolve(m, 3) for m in (top.source, top.cokernel()))
        >>> connecting_map(top, top.projection(), cell, rest)(cell.lookup("1"))  # it is h0
        x(1, 1, 0)
    """
    for name, x in ("f", f), ("g", g):
        require_type(name, x, ModuleMap, "make it with ext.module_map")
    check_exact(f, g)
    _check_resolves("sub", sub, f.source, "the source of f")
    _check_resolves("quotient", quotient, g.target, "the target of g")
    return ChainMap(
        sub, quotient, Connecting(quotient._state, sub._state, 1, f.degree + g.degree, f, g)
    )


def _check_resolves(name: str, resolution: Resolution, module: Module, role: str) -> None:
    check_resolution(name, resolution)
    if resolution.module != module:
        raise ValueError(f"{name} must resolve {role} {module}: got {resolution}")


def restriction(large: Resolution, small: Resolution) -> ChainMap:
    """The change of algebra. To A(1) it is the Hurewicz map of ko, and to A(2) that of tmf.

    Args:
        large: a resolution of a module.
        small: one of the same module over a subalgebra. Over the same algebra and with another
            `max_profile`, the map is the change of basis.

    Returns:
        The map from the Ext of the first to that of the second.

    Raises:
        ValueError: if the modules differ, or the second algebra does not lie in the first.

    Examples:
        >>> from jaxalg import ext, steenrod
        >>> sphere, ko = (ext.resolve(ext.sphere(steenrod.A(n)), 3) for n in (None, 1))
        >>> hurewicz = restriction(sphere, ko)
        >>> hurewicz(sphere.h(1)), hurewicz(sphere.h(2))
        (x(1, 1, 0), 0)
    """
    check_resolution("large", large)
    check_resolution("small", small)
    return induced(identity(small.module, large.module), small, large)


def lift(maps: Iterable[ChainMap], stem: int, filtration: int, *, progress: bool = True) -> None:
    """Extend many maps at once. Those with one domain share a sweep, and so most of the work.

    Args:
        maps: the maps, which keep the result.
        stem: the last stem of their domains.
        filtration: the last filtration there. The range is cut to what the resolutions know.
        progress: whether a long run shows a bar.

    Examples:
        >>> from jaxalg import ext
        >>> sphere = ext.resolve(ext.sphere(), 3)
        >>> lift(maps := [chain_map(sphere.h(i)) for i in range(3)], stem=3, filtration=4)
        >>> [f(sphere.h(0)) for f in maps]
        [x(0, 2, 0), 0, x(3, 2, 0)]
    """
    through = static_int("stem", stem, None), static_int("filtration", filtration)
    by_domain: dict[Resolution, dict[chain.Chain, tuple[int, int]]] = {}
    for f in maps:
        require_type("each map", f, ChainMap, "make it with ext.chain_map or ext.induced")
        by_domain.setdefault(f.domain, {})[f._chain] = through
    for wanted in by_domain.values():
        chain.lift(list(wanted.items()), progress)
