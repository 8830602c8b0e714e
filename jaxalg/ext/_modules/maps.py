"""Maps of modules."""

import dataclasses
import functools
from collections.abc import Mapping

import numpy as np

from jaxalg._checks import static_int
from jaxalg.ext._modules.module import Module, check_module
from jaxalg.ext._modules.span import Span, to_integers, to_rows
from jaxalg.ext._modules.text import naming, read_element, read_element_in, whole_number
from jaxalg.steenrod._core import MAX_DEGREE, degree_of, written

CHECKED_AT_ONCE = 32  # degrees of an infinite module, beyond which names and relations can wait


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ModuleMap:
    """A map of modules. `module_map` makes one, and `induced` gives its map on Ext.

    Attributes:
        source, target: the modules. It is linear over the algebra of the source.
        degree: by how much it raises degrees.

    Examples:
        >>> from jaxalg import ext
        >>> module_map(ext.sphere(), ext.projective_space(1, 2), {"x0": "x2"}, degree=2)
        <ModuleMap from S to RP(1, 2), of degree 2>
    """

    source: Module
    target: Module
    degree: int
    # By degree, elements and their images. With None, the bases are the same and so is the map.
    _given: Mapping[int, list[tuple[np.ndarray, np.ndarray]]] | None

    def __repr__(self) -> str:
        names = f"from {self.source._plain_name} to {self.target._plain_name}"
        return f"<ModuleMap {names}, of degree {self.degree}>"

    @functools.cached_property
    def _matrices(self) -> dict[int, np.ndarray]:
        return {}

    def matrix(self, degree: int) -> np.ndarray:
        """The map in one degree.

        Args:
            degree: of the source, at most 511 above its bottom.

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
        degree = static_int("the degree", degree, None, bottom + MAX_DEGREE)
        for d in range(bottom + len(self._matrices), degree + 1):
            self._matrices[d] = self._derive(d)
        if degree < bottom:
            return np.zeros((0, self.target.dimension(degree + self.degree)), np.uint8)
        return self._matrices[degree].copy()

    def _derive(self, d: int) -> np.ndarray:
        """From what is given and from lower degrees. What these leave open goes to zero."""
        source, target = self.source, self.target
        width, height = source.dimension(d), target.dimension(d + self.degree)
        if self._given is None and width != height:
            raise ValueError(f"the modules differ in degree {d}")
        if not height:
            return np.zeros((width, 0), np.uint8)
        identity = np.eye(width, dtype=np.uint8)
        given = zip(identity, identity, strict=True) if self._given is None else self._given.get(d)
        facts = [("the images that are given", x[None], y[None]) for x, y in given or ()]
        for r in source.algebra.generators():
            if (low := d - degree_of(r)) >= source.bottom and source.dimension(low):
                images = self._matrices[low] @ target._action_of(r, low + self.degree)
                facts.append((f"{written(r)} on degree {low}", source._action_of(r, low), images))
        span = Span(width)
        for reason, elements, images in facts:
            for pair in to_integers(np.hstack([elements, images & 1])):
                if not span.add(pair) and span.reduce(pair):
                    raise ValueError(
                        f"this is no map of modules: by {reason}, an element of degree {d} "
                        "would have two images"
                    )
        return to_rows([span.reduce(1 << k) >> width for k in range(width)], height)


def _last_known(module: Module) -> int:
    return module.bottom + CHECKED_AT_ONCE if module.top is None else module.top


def _checked(f: ModuleMap) -> ModuleMap:
    highest = max([_last_known(f.target) - f.degree, *(f._given or [_last_known(f.source)])])
    f.matrix(min(highest, f.source.bottom + MAX_DEGREE))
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
