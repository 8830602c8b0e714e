"""Maps of modules."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np

from jaxalg._checks import static_int
from jaxalg.ext._modules.module import Module, check_module
from jaxalg.ext._modules.span import Span, rank
from jaxalg.ext._modules.subquotient import Subquotient
from jaxalg.ext._modules.text import naming, read_element, read_element_in, whole_number
from jaxalg.steenrod._core import degree_of, max_degree, written

CHECKED_AT_ONCE = 32  # degrees of an infinite module, beyond which names and relations can wait

# By degree, elements and their images. With None, the bases are the same and so is the map. The
# other two go from a kernel and onto a cokernel.
Given = (
    Mapping[int, list[tuple[np.ndarray, np.ndarray]]] | Literal["inclusion", "projection"] | None
)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ModuleMap:
    """A map of modules. `module_map` makes one, and `induced` gives its map on Ext.

    Attributes:
        source, target: the modules. It commutes with the algebra of the source, with no sign.
        degree: by how much it raises degrees.

    Examples:
        >>> from jaxalg import ext
        >>> module_map(ext.sphere(), ext.projective_space(1, 2), {"x0": "x2"}, degree=2)
        <ModuleMap from S to RP(1, 2), of degree 2>
    """

    source: Module
    target: Module
    degree: int
    _given: Given

    @property
    def _definition(self) -> Any:
        """What is given, as tuples of a degree, an element and its image."""
        if not isinstance(self._given, Mapping):
            return self._given
        facts = ((d, *pair) for d, pairs in self._given.items() for pair in pairs)
        return tuple(sorted((d, tuple(x.tolist()), tuple(y.tolist())) for d, x, y in facts))

    def __eq__(self, other: object) -> bool:
        """Whether they are defined alike."""
        if not isinstance(other, ModuleMap):
            return NotImplemented
        ends = [(f.source, f.target, f.degree, f._definition) for f in (self, other)]
        return ends[0] == ends[1]

    def __hash__(self) -> int:
        return hash((self.source, self.target, self.degree))

    def __repr__(self) -> str:
        names = f"from {self.source._plain_name} to {self.target._plain_name}"
        return f"<ModuleMap {names}, of degree {self.degree}>"

    @functools.cached_property
    def _matrices(self) -> dict[int, np.ndarray]:
        return {}

    def matrix(self, degree: int) -> np.ndarray:
        """The map in one degree.

        Args:
            degree: of the source, and no further above its bottom than the algebra reaches.

        Returns:
            A uint8 matrix, whose row k holds the image of element k of `source.basis(degree)`.

        Raises:
            ValueError: if it turns out to be no map, in a degree that was not checked before.

        Examples:
            >>> from jaxalg import ext
            >>> space = ext.projective_space(1, 4)
            >>> module_map(space, ext.projective_space(1, 2), {"x1": "x1"}).matrix(2).tolist()
            [[1]]
        """
        bottom = self.source.bottom
        degree = static_int("the degree", degree, None, bottom + max_degree(self.source.prime))
        for d in range(bottom + len(self._matrices), degree + 1):
            self._matrices[d] = self._derive(d)
        if degree < bottom:
            return np.zeros((0, self.target.dimension(degree + self.degree)), np.uint8)
        return self._matrices[degree].copy()

    def kernel(self) -> Module:
        """The submodule of the source that it takes to zero.

        Returns:
            The module. An element that is a sum is named "K." and then its last term.

        Examples:
            >>> from jaxalg import ext
            >>> space = ext.projective_space(1, 4)
            >>> module_map(space, ext.projective_space(1, 2), {"x1": "x1"}).kernel()
            <Module ker(RP(1, 4) -> RP(1, 2)) over A(), in degrees 3 to 4>
        """
        name = f"ker({self.source.name} -> {self.target.name})"
        return Subquotient(self.source.algebra, name, self, is_kernel=True)

    def cokernel(self) -> Module:
        """The target, divided by the image.

        Returns:
            The module, whose elements keep their names.

        Examples:
            >>> from jaxalg import ext
            >>> top = module_map(ext.sphere(), ext.projective_space(1, 2), {"x0": "x2"}, degree=2)
            >>> top.cokernel()
            <Module coker(S -> RP(1, 2)) over A(), in degrees 1 to 1>
        """
        f = dataclasses.replace(self, target=self.target.over(self.source.algebra))
        name = f"coker({self.source.name} -> {self.target.name})"
        return Subquotient(self.source.algebra, name, f, is_kernel=False)

    def inclusion(self) -> "ModuleMap":
        """The map from its `kernel` into its source.

        Returns:
            A map of degree 0.

        Examples:
            >>> from jaxalg import ext
            >>> moore = ext.projective_space(1, 2)
            >>> bottom = module_map(moore, ext.sphere(), {"x1": "x0"}, degree=-1)
            >>> bottom.inclusion().matrix(2).tolist()
            [[1]]
        """
        return ModuleMap(self.kernel(), self.source, 0, "inclusion")

    def projection(self) -> "ModuleMap":
        """The map from its target onto its `cokernel`.

        Returns:
            A map of degree 0.

        Examples:
            >>> from jaxalg import ext
            >>> top = module_map(ext.sphere(), ext.projective_space(1, 2), {"x0": "x2"}, degree=2)
            >>> top.projection().matrix(1).tolist()
            [[1]]
        """
        return ModuleMap(self.target.over(self.source.algebra), self.cokernel(), 0, "projection")

    def _derive(self, d: int) -> np.ndarray:
        """From what is given and from lower degrees. What these leave open goes to zero."""
        source, target, vectors = self.source, self.target, self.source._vectors
        width, height = source.dimension(d), target.dimension(d + self.degree)
        if self._given is None and width != height:
            raise ValueError(f"the modules differ in degree {d}")
        if not height:
            return np.zeros((width, 0), np.uint8)
        span = Span(width, source.prime)
        for reason, elements, images in self._facts(d):
            for x, y in zip(vectors.pack(elements), vectors.pack(images), strict=True):
                if not span.add(x, y) and span.express(x) != y:
                    raise ValueError(
                        f"this is no map of modules: by {reason}, an element of degree {d} "
                        "would have two images"
                    )
        return vectors.unpack([span.express(vectors.unit(k)) for k in range(width)], height)

    def _facts(self, d: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Rows of elements of a degree and rows of their images, with the reason for them."""
        source, target, given = self.source, self.target, "the images that are given"
        identity = np.eye(source.dimension(d), dtype=np.uint8)
        match self._given, source, target:
            case "inclusion", Subquotient() as kernel, _:
                yield given, identity, kernel.bases(d).into
            case "projection", _, Subquotient() as cokernel:
                yield given, identity, cokernel.bases(d).onto
            case Mapping() as images, _, _:
                yield from ((given, x[None], y[None]) for x, y in images.get(d, ()))
            case _:
                yield given, identity, identity
        for r in source._generators:
            if (low := d - degree_of(r, source.prime)) >= source.bottom and source.dimension(low):
                action = target._action_of(r, low + self.degree)
                reason = f"{written(r, source.prime)} on degree {low}"
                yield (
                    reason,
                    source._action_of(r, low),
                    source._vectors.matmul(self._matrices[low], action),
                )


def defined_by(source: Module, target: Module, degree: int, definition: Any) -> ModuleMap:
    """The converse of `ModuleMap._definition`."""
    if not isinstance(definition, tuple):
        return ModuleMap(source, target, degree, definition)
    given: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
    for d, element, image in definition:
        given.setdefault(d, []).append((np.array(element, np.uint8), np.array(image, np.uint8)))
    return ModuleMap(source, target, degree, given)


def check_exact(f: ModuleMap, g: ModuleMap, degrees: range | None = None) -> None:
    """That they are a short exact sequence, in some degrees of the module between them."""
    if f.target != g.source or not f.source.algebra == f.target.algebra == g.target.algebra:
        raise ValueError("the second map must start where the first ends, all over one algebra")
    ends = [(f.source, f.degree), (f.target, 0), (g.target, -g.degree)]
    low, high = min(x.bottom + k for x, k in ends), max(_last_known(x) + k for x, k in ends)
    for d in range(low, high + 1) if degrees is None else degrees:
        first, second, prime = f.matrix(d - f.degree), g.matrix(d), f.source.prime
        if rank(first, prime) < len(first):
            raise ValueError(f"the first map is not injective in degree {d - f.degree}")
        if rank(second, prime) < second.shape[1]:
            raise ValueError(f"the second map is not onto in degree {d + g.degree}")
        if (
            len(first) + second.shape[1] != len(second)
            or f.source._vectors.matmul(first, second).any()
        ):
            raise ValueError(f"the first map's image is not the second's kernel in degree {d}")


def _last_known(module: Module) -> int:
    return module.bottom + CHECKED_AT_ONCE if module.top is None else module.top


def _checked(f: ModuleMap) -> ModuleMap:
    given = f._given if isinstance(f._given, Mapping) else None
    highest = max([_last_known(f.target) - f.degree, *(given or [_last_known(f.source)])])
    f.matrix(min(highest, f.source.bottom + max_degree(f.source.prime)))
    return f


def _check_ends(source: Module, target: Module) -> None:
    for name, module in ("source", source), ("target", target):
        check_module(name, module, "a map")
    if not source.algebra <= target.algebra:
        raise ValueError(
            f"the source's algebra {source.algebra} must lie in the target's {target.algebra}"
        )


def identity(source: Module, target: Module) -> ModuleMap:
    """Between modules with one basis, of which the source may have a smaller algebra."""
    _check_ends(source, target)
    return _checked(ModuleMap(source, target, 0, None))


def module_map(
    source: Module, target: Module, images: Mapping[str, str], *, degree: int = 0
) -> ModuleMap:
    """The map of modules that has given values on generators.

    It is checked at once through the target's top degree. If there is none, it is checked through
    32 degrees and then as far as it is used.

    Args:
        source: a module over the target's algebra, or over a subalgebra of that.
        target: where it goes.
        images: such as `{"x0": "Sq2 y0 + y2"}`, in the names of `Module.basis`. Other elements
            follow by linearity, and generators that are left out go to zero.
        degree: by how much it raises degrees.

    Returns:
        The map.

    Raises:
        ValueError: if an element cannot be read or has the wrong degree, or this is no map.

    Examples:
        >>> from jaxalg import ext
        >>> moore = ext.projective_space(1, 2)
        >>> module_map(ext.sphere(), moore, {"x0": "x1"}, degree=1)
        Traceback (most recent call last):
        ValueError: this is no map of modules: by Sq(1) on degree 0, an element of degree 1 ...
    """
    _check_ends(source, target)
    degree = whole_number("degree", degree)
    if not isinstance(images, Mapping):
        raise TypeError('the images must map elements to elements, as in {"x0": "Sq2 y0"}')
    given: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
    for text, image in images.items():
        with naming(f"in the image of {text!r}"):
            d, element = read_element(source, text)
            if d is None:
                raise ValueError("zero needs no image")
            given.setdefault(d, []).append((element, read_element_in(target, image, d + degree)))
    return _checked(ModuleMap(source, target, degree, given))
