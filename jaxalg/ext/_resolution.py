"""Minimal resolutions, and what they say about Ext."""

import collections
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxalg._bits import pack_host_bits
from jaxalg._checks import require_type, static_int
from jaxalg._files import locked
from jaxalg.ext import _names, _products
from jaxalg.ext._chains.chain import Chain, cover
from jaxalg.ext._chains.kinds import Doubling, OfClass
from jaxalg.ext._class import Class, check_class
from jaxalg.ext._d2 import D2
from jaxalg.ext._engine import FreeMap, Profile, runs_of
from jaxalg.ext._growth import checkpointed, grow
from jaxalg.ext._modules.module import Module
from jaxalg.ext._modules.span import rank
from jaxalg.ext._output.chart import draw
from jaxalg.ext._output.checkpoint import write
from jaxalg.ext._output.export import checked_path, export
from jaxalg.ext._output.page import Page, lay_out
from jaxalg.ext._output.saving import SaveError
from jaxalg.ext._state import Place, State
from jaxalg.steenrod import A, Element, dimension
from jaxalg.steenrod._core import MAX_DEGREE, WHOLE_BASIS, window_of

FilePath = str | os.PathLike[str]

MAX_STEMS = MAX_DEGREE - 2  # above the bottom cell: a stem needs operations two degrees higher
HIGHEST_FILTRATION = 1000


class Resolution:
    """A minimal free resolution over a range of bidegrees. `resolve` and `load` make one.

    A bidegree is a stem and a filtration s, and its internal degree is their sum. Ext has a basis
    that is dual to the generators, and asking about it outside the range is an error.

    Examples:
        >>> from jaxalg.ext import resolve, sphere
        >>> resolve(sphere(), stem=3, filtration=2)
        <Resolution of S over A() through stem 3 and filtration 2: 7 generators>
    """

    def __init__(self, state: State) -> None:
        require_type("state", state, State, "make a Resolution with ext.resolve or ext.load")
        self._state, self._d, self._reach = state, state.d, state.reach

    @functools.cached_property
    def _chains(self) -> dict[tuple[State, Place], OfClass]:
        """Those of its classes, by the sphere's resolution that they go to."""
        return {}

    @functools.cached_property
    def _secondary_maps(self) -> dict[tuple[Chain, FreeMap], Chain]:
        """What completes some of those, by the first map of the homotopy that it is for."""
        return {}

    @functools.cached_property
    def _d2(self) -> D2:
        return D2(self._state)

    @functools.cached_property
    def _doubling(self) -> Doubling:
        return Doubling(self._state, self._state, s=0, shift=0, divisor=2)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("_state", "_d", "_reach")}

    @property
    def module(self) -> Module:
        """What it resolves."""
        return self._state.module

    @property
    def max_profile(self) -> Profile:
        """The largest profile that Nassau's algorithm may use."""
        return self._state.max_profile

    def __repr__(self) -> str:
        name, algebra = self.module._plain_name, self.module.algebra
        stems = " to ".join(map(str, sorted({self._reach[-1], self._reach[0]})))
        return (
            f"<Resolution of {name} over {algebra} through stem {stems} "
            f"and filtration {len(self._d) - 1}: {sum(len(d.degrees) for d in self._d)} generators>"
        )

    def extend(
        self,
        stem: int,
        filtration: int | None = None,
        *,
        max_degree: int | None = None,
        d2: bool = False,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 60.0,
        progress: bool = True,
    ) -> "Resolution":
        """Add what is missing of a range, in place. This is a host step.

        Args:
            stem: the last stem.
            filtration: the last filtration. By default a little over half the number of stems.
            max_degree: as for `resolve`.
            d2: as for `resolve`.
            checkpoint: as for `resolve`.
            checkpoint_seconds: as for `resolve`.
            progress: whether a long run shows a bar.

        Returns:
            This resolution.

        Raises:
            ValueError: if the range is past the limits, or the checkpoint is damaged or another's,
                or as for `d2`.
            OSError: if the checkpoint cannot be written, or another run is using it.
            SaveError: if the last save fails. The range is then computed all the same.
            MemoryError: if one step does not fit the device.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 3).extend(8).dimension(8, 3)
            1
        """
        stem, filtration = checked_range(self.module, stem, filtration)
        if max_degree is not None:
            max_degree = static_int("max_degree", max_degree, self.module.bottom)
        state, path = self._state, None if checkpoint is None else Path(checkpoint)
        finder = self._d2 if d2 else None  # which refuses before the work
        wanted = checked_range(self.module, stem + 1, filtration + 2) if d2 else (stem, filtration)
        try:
            with state.lock, checkpointed(state, path, checkpoint_seconds) as after_step:
                grow(state, *wanted, max_degree, progress, after_step)
                if finder:
                    finder.require_decided(self._behind_e3(stem, filtration), progress)
                    finder.find(stem + 1, filtration, progress, after_step)
        except SaveError as error:
            error.resolution = self
            raise
        return self

    def _behind_e3(self, stem: int, filtration: int) -> dict[tuple[int, int], np.ndarray]:
        """The bases of the bidegrees whose d2 leaves a range or enters it, if it can be nonzero."""
        sizes = self.dimensions()
        return {
            (n, s): np.eye(size, dtype=np.uint8)
            for (n, s), size in sizes.items()
            if (n <= stem and s <= filtration) or (n <= stem + 1 and s <= filtration - 2)
            if (n - 1, s + 2) in sizes
        }

    def save(self, path: FilePath) -> None:
        """Write it to a file for `load`. Whenever the process dies, the old or the new is whole.

        Args:
            path: the file, which is replaced if it exists.

        Raises:
            OSError: if it cannot be written, or a run is using it.

        Examples:
            >>> import tempfile
            >>> from jaxalg.ext import resolve, sphere
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     resolve(sphere(), 3).save(f"{folder}/sphere.zip")
            ...     os.listdir(folder)
            ['sphere.zip']
        """
        with self._state.lock, locked(Path(path)):
            write(Path(path), self._state)

    def is_computed(self, stem: int, s: int) -> bool:
        """Whether Ext is known in a bidegree, as it is below the bottom cell.

        Args:
            stem: any integer.
            s: the filtration.

        Returns:
            Whether the other methods can answer for it.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolution = resolve(sphere(), 3)
            >>> resolution.is_computed(3, 1), resolution.is_computed(4, 1)
            (True, False)
        """
        stem, s = static_int("stem", stem, None), static_int("s", s)
        return stem < self.module.bottom or (s < len(self._reach) and stem <= self._reach[s])

    def _generators(self, stem: int, s: int) -> range:
        if not self.is_computed(stem, s):
            raise ValueError(
                f"stem {stem} in filtration {s} is not computed: call .extend({stem}, {s}) first"
            )
        return self._d[s].at(stem + s) if s < len(self._d) else range(0)

    def dimension(self, stem: int, s: int) -> int:
        """The dimension of Ext in a bidegree.

        Args:
            stem: the internal degree less the filtration.
            s: the filtration.

        Returns:
            The number of generators there.

        Raises:
            ValueError: if the bidegree is not computed.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> [resolve(sphere(), 3).dimension(3, s) for s in range(5)]
            [0, 1, 1, 1, 0]
        """
        return len(self._generators(stem, s))

    def dimensions(self) -> dict[tuple[int, int], int]:
        """The nonzero dimensions in the computed range.

        Returns:
            Each by its (stem, s), in order.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), stem=1, filtration=1).dimensions()
            {(0, 0): 1, (0, 1): 1, (1, 1): 1}
        """
        filtrations = map(self._state.finished, range(len(self._d)))
        found = collections.Counter((t - s, s) for s, own in enumerate(filtrations) for t in own)
        return dict(sorted(found.items()))

    def basis(self, stem: int, s: int) -> list[Class]:
        """A basis of Ext in a bidegree.

        Args:
            stem: the internal degree less the filtration.
            s: the filtration.

        Returns:
            The class that is dual to each generator there.

        Raises:
            ValueError: if the bidegree is not computed.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 3).basis(3, 2)
            [x(3, 2, 0)]
        """
        return [
            Class(self, stem, s, tuple(row)) for row in np.eye(self.dimension(stem, s), dtype=int)
        ]

    def differential(
        self, stem: int, s: int, index: int = 0
    ) -> dict[tuple[int, int, int], Element]:
        """Where the resolution takes a generator.

        Args:
            stem: of the generator.
            s: its filtration.
            index: its place among those of that bidegree.

        Returns:
            The nonzero operation on each generator one filtration lower, by (stem, s - 1, index).

        Raises:
            ValueError: if the bidegree is not computed, or has no such generator.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 3).differential(2, 2)
            {(0, 1, 0): Sq(3), (1, 1, 0): Sq(2)}
        """
        generators = self._generators(stem, s)
        if not 0 <= static_int("index", index, None) < len(generators):
            raise ValueError(f"({stem}, {s}) has {len(generators)} generators, so no index {index}")
        if s == 0:
            return {}
        target, t = self._d[s - 1], stem + s
        degrees = target.operation_degrees(t, target.below(t))
        owners, r = runs_of(self.module.algebra).terms(
            degrees, self._d[s].values[generators[index]]
        )
        places, parts = WHOLE_BASIS.indices(r), {}
        for k in np.unique(owners).tolist():
            n = int(degrees[k])
            bits = np.bincount(places[owners == k], minlength=dimension(n))
            key = t - n - (s - 1), s - 1, k - target.below(t - n)
            parts[key] = Element(jnp.asarray(pack_host_bits(bits)), n)
        return parts

    def h_products(self, i: int, stem: int, s: int) -> np.ndarray:
        """Multiplication by h_i, which can be read off the differentials.

        Args:
            i: h_i is the class of Sq(2**i), in stem 2**i - 1 and filtration 1.
            stem: of the classes to multiply.
            s: their filtration.

        Returns:
            A uint8 matrix, whose row k holds the coefficients of h_i times class k.

        Raises:
            ValueError: if either bidegree is not computed, or the algebra lacks Sq(2**i).

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 3).h_products(0, 3, 1).tolist()
            [[1]]
        """
        n = 2 ** static_int("i", i, 0, MAX_DEGREE.bit_length() - 1)
        if not window_of(self.module.algebra).contains((n,)):
            raise ValueError(f"there is no h_{i} over {self.module.algebra}, which lacks Sq({n})")
        shape = self.dimension(stem, s), self.dimension(stem + n - 1, s + 1)
        if 0 in shape:
            return np.zeros(shape, np.uint8)
        # Sq(n) is the first bit of the first run on a generator.
        sources, t = self._generators(stem, s), stem + s + n
        offsets = runs_of(self.module.algebra).offsets(
            self._d[s].operation_degrees(t, sources.stop)
        )
        words, d = offsets[sources.start : -1], self._d[s + 1]
        return np.array([d.values[g][words] & 1 for g in d.at(t)], np.uint8).T

    def _hopf_indices(self) -> list[int]:
        window = window_of(self.module.algebra)
        return [i for i in range(MAX_DEGREE.bit_length()) if window.contains((2**i,))]

    @property
    def _is_unit(self) -> bool:
        return self.module.bottom == self.module.top == 0 and self.module.dimension(0) == 1

    def _acts_on(self, other: "Resolution") -> bool:
        return self._is_unit and self.module.algebra == other.module.algebra

    def _adopt(self, name: str, x: Class) -> Class:
        """The same class, from a resolution that has the same bases."""
        check_class(name, x)
        if (x.resolution.module, x.resolution.max_profile) != (self.module, self.max_profile):
            raise ValueError(f"{name} must be a class of {self.module}, with the same max_profile")
        return Class(self, *x._place)

    def _matrix(
        self, chain: Chain, codomain: "Resolution", stem: int, s: int, progress: bool
    ) -> np.ndarray:
        shape = self.dimension(stem, s), codomain.dimension(*chain.image_of(stem, s))
        if 0 in shape:
            return np.zeros(shape, np.uint8)
        cover([chain], stem, s, progress)
        return chain.matrix(stem, s)

    def h(self, i: int) -> Class:
        """The class h_i of a sphere, which stands for Sq(2**i).

        Args:
            i: from 0 to 8.

        Returns:
            A class in stem 2**i - 1 and filtration 1.

        Raises:
            ValueError: if the module is no sphere, or that bidegree is not computed.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 3).h(2)
            x(3, 1, 0)
        """
        if not self._is_unit:
            raise ValueError(
                "h_i is a class of the sphere: resolve ext.sphere(), or use h_products"
            )
        (coefficients,) = self.h_products(i, 0, 0)
        return Class(self, 2**i - 1, 1, tuple(coefficients))

    def product(self, a: Class, b: Class) -> Class:
        """`a * b`: the Yoneda product, by lifting a class to a chain map, which is kept.

        Args:
            a: a class of the sphere over the same algebra.
            b: a class of this resolution.

        Returns:
            A class of this resolution, in the sum of their bidegrees.

        Raises:
            ValueError: if the classes lie elsewhere, or that bidegree is not computed.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolution = resolve(sphere(), 3)
            >>> resolution.product(resolution.h(0), resolution.h(2))
            x(3, 2, 0)

        References:
            R. R. Bruner, Calculation of large Ext modules, in Computers in Geometry and Topology
            (1989).
        """
        check_class("a", a)
        check_class("b", b)
        if b.resolution is not self or not a.resolution._acts_on(self):
            raise ValueError(
                f"a must be a class of the sphere over {self.module.algebra}, and b one of this "
                "resolution"
            )
        stem, s = a.stem + b.stem, a.s + b.s
        if not (size := self.dimension(stem, s)) or not a or not b:
            return Class(self, stem, s, (0,) * size)
        return Class(self, stem, s, tuple(_products.times(a, [b])[0]))

    def product_matrix(self, a: Class, stem: int, s: int, *, progress: bool = True) -> np.ndarray:
        """Multiplication by any class, as `h_products` gives that by h_i.

        Args:
            a: a class of the sphere over the same algebra. If this is a sphere, then a class of
                any module, in whose Ext the products lie.
            stem: of the classes to multiply.
            s: their filtration.
            progress: whether a long run shows a bar.

        Returns:
            A uint8 matrix, whose row k holds the coefficients of `a` times class k.

        Raises:
            ValueError: if neither lies in a sphere, or either bidegree is not computed.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolution = resolve(sphere(), 9)
            >>> resolution.product_matrix(resolution.lookup("c0"), 1, 1).tolist()
            [[1]]
        """
        check_class("a", a)
        if not a.resolution._acts_on(self) and not self._acts_on(a.resolution):
            raise ValueError(f"a must be a class of the sphere over {self.module.algebra}")
        classes, home = self.basis(stem, s), self if a.resolution._is_unit else a.resolution
        shape = len(classes), home.dimension(stem + a.stem, s + a.s)
        if 0 in shape or not a:
            return np.zeros(shape, np.uint8)
        return _products.times(a, classes, progress)

    def product_table(self, *, progress: bool = True) -> dict[Class, _products.Matrices]:
        """All products of a sphere by indecomposables, in the computed range.

        Args:
            progress: whether a long run shows a bar.

        Returns:
            For each of some basis classes that generate the ring, and none too many, its
            `product_matrix` on each (stem, s) that is nonzero and whose products are computed.

        Raises:
            ValueError: if the module is no sphere.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolution = resolve(sphere(), 9)
            >>> table = resolution.product_table()
            >>> [a.name for a in table], table[resolution.lookup("c0")][1, 1].tolist()
            (['h0', 'h1', 'h2', 'h3', 'c0', 'Ph1'], [[1]])
        """
        if not self._is_unit:
            raise ValueError("only the Ext of a sphere is a ring: for a module, use product_matrix")
        with self._state.lock:
            return _products.table(self, progress)

    def sq0(self, stem: int, s: int, *, progress: bool = True) -> np.ndarray:
        """The operation Sq^0 of the sphere, which doubles the internal degree.

        Args:
            stem: of the classes.
            s: their filtration.
            progress: whether a long run shows a bar.

        Returns:
            A uint8 matrix, whose row k holds the image of class k in (2 * stem + s, s).

        Raises:
            ValueError: for another module or algebra, or if either bidegree is not computed.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 3).sq0(1, 1).tolist()
            [[1]]
        """
        if not self._is_unit or self.module.algebra != A():
            raise ValueError(f"Sq^0 is for the sphere over the whole algebra, not {self.module}")
        return self._matrix(self._doubling, self, stem, s, progress)

    def d2(self, stem: int, s: int, *, progress: bool = True) -> np.ndarray:
        """The Adams d2. It is found as far as it is needed, and kept.

        If its target is not computed, the resolution is extended to that. Until a homotopy is
        chosen, it answers only where all spectra with this cohomology agree.

        Args:
            stem: of the classes.
            s: their filtration.
            progress: whether a long run shows a bar.

        Returns:
            A uint8 matrix, whose row k holds the image of class k in (stem - 1, s + 2).

        Raises:
            UndecidedError: if the answer needs `choose_homotopy`.
            ValueError: if the bidegree is not computed; over a subalgebra, or for a cofiber; or if
                the chosen homotopy does not lift, or none does.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 15, 3).d2(15, 1).tolist()
            [[1]]

        References:
            D. Chua, arXiv:2105.07628, after Baues and Nassau.
        """
        return self._d2_of(np.eye(self.dimension(stem, s), dtype=np.uint8), stem, s, progress)

    def _d2_of(self, classes: np.ndarray, stem: int, s: int, progress: bool = True) -> np.ndarray:
        finder = self._d2
        with self._state.lock:
            if not self.is_computed(stem - 1, s + 2):
                self.extend(stem - 1, s + 2, progress=progress)
            if 0 in (shape := (len(classes), self.dimension(stem - 1, s + 2))):
                return np.zeros(shape, np.uint8)
            return finder.of(classes, stem, s, progress)

    def _d2_into(self, stem: int, s: int) -> np.ndarray:
        if s < 2:
            return np.zeros((0, self.dimension(stem, s)), np.uint8)
        return self.d2(stem + 1, s - 2)

    def choose_homotopy(self, images: Mapping[tuple[int, int, int], str]) -> "Resolution":
        """Say which spectrum with this cohomology is meant, in place. d2 depends on that.

        Args:
            images: for generators (stem, 2, index), elements of the module in degree stem + 1.
                Those that are left out get zero, so `{}` chooses the zero homotopy.

        Returns:
            This resolution, which forgets the d2 of another choice.

        Raises:
            ValueError: if there is no such generator, or an element has the wrong degree.

        Examples:
            >>> from jaxalg import ext
            >>> two_cells = ext.resolve(ext.cell_module({"x": 0, "y": 1}), 2)
            >>> two_cells.choose_homotopy({}).d2(1, 0).tolist()  # a wedge of spheres
            [[0]]
            >>> two_cells.choose_homotopy({(0, 2, 0): "y"}).d2(1, 0).tolist()  # the cofiber of 4
            [[1]]
        """
        with self._state.lock:
            self._d2.choose(images)
        return self

    def e3_dimensions(
        self, stem: int | None = None, filtration: int | None = None, *, progress: bool = True
    ) -> dict[tuple[int, int], int]:
        """The nonzero dimensions of the E3 page, through a stem and a filtration.

        That takes one more stem and two more filtrations, which are added if they are missing.

        Args:
            stem: the last stem. By default, one below the last that all filtrations reach.
            filtration: the last filtration. By default, two below the last that is computed.
            progress: whether a long run shows a bar.

        Returns:
            Each by its (stem, s), in order.

        Raises:
            ValueError: as for `d2`.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolution = resolve(sphere(), 15, 3)
            >>> resolution.dimension(15, 1), (15, 1) in resolution.e3_dimensions(15, 1)
            (1, False)
        """
        if filtration is None:
            filtration = max(len(self._d) - 3, 0)
        if stem is None:
            reach = self._reach[: static_int("filtration", filtration) + 3][-1]
            stem = max(reach - 1, self.module.bottom)
        with self._state.lock:
            self.extend(stem, filtration, d2=True, progress=progress)
            sizes = {
                (n, s): size - rank(self.d2(n, s)) - rank(self._d2_into(n, s))
                for (n, s), size in self.dimensions().items()
                if n <= stem and s <= filtration
            }
        return {at: size for at, size in sizes.items() if size}

    def lookup(self, name: str) -> Class:
        """A class by its name, or a product of such.

        Args:
            name: one that the user gave, or a standard one of the sphere through stem 54, as in
                "d0", "P^2 h_1" or "h0^2 g". A name that does not single out a class has none.

        Returns:
            The class.

        Raises:
            ValueError: if there is no such name, or its bidegree is not computed.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolution = resolve(sphere(), 9)
            >>> resolution.lookup("c0"), resolution.lookup("h1 c0")
            (x(8, 3, 0), x(9, 4, 0))
        """
        require_type("name", name, str, 'write it as in "h0"')
        return _names.lookup(self, name)

    def names(self) -> dict[str, Class]:
        """The classes of the computed range that have names of their own.

        Returns:
            Each by its name: first the user's, and then the standard ones.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 2).names()
            {'h0': x(0, 1, 0), 'h1': x(1, 1, 0)}
        """
        return _names.names(self)

    def name(self, x: Class, name: str) -> Class:
        """Give a class a name, for notebooks, charts and `lookup`. It is saved with the rest.

        Args:
            x: a nonzero class of this resolution.
            name: any line of text. If another class has it, that one loses it.

        Returns:
            The class.

        Raises:
            ValueError: if the class is zero or lies elsewhere, or the name is no line of text.

        Examples:
            >>> from jaxalg import ext
            >>> moore = ext.resolve(ext.projective_space(1, 2), 3)
            >>> moore.name(moore.basis(3, 1)[0], "v1").name
            'v1'
        """
        require_type("name", name, str, "the class comes first, and then its name")
        if not name.strip() or not name.strip().isprintable():
            raise ValueError(f"a name must be one line of text, not {name!r}")
        if not (x := self._adopt("x", x)):
            raise ValueError("zero takes no name")
        with self._state.lock:
            others = {k: place for k, place in self._state.names.items() if k != name.strip()}
            self._state.names = {name.strip(): x._place} | others
        return x

    def chart(
        self,
        ax: Any = None,
        *,
        stems: tuple[int, int] | None = None,
        filtration: int | None = None,
        page: int = 2,
        d2: bool = False,
        labels: bool = True,
    ) -> Any:
        """Draw the Adams chart: a dot for each class, and lines for h0, h1 and h2.

        A tower that is known to be infinite ends in an arrow. What is not computed is grey.

        Args:
            ax: the matplotlib Axes to draw on. By default, those of a new figure.
            stems: the first and the last to show. By default, all that are computed.
            filtration: the last to show. By default, all that are computed.
            page: 2 for Ext, or 3 for the homology of d2.
            d2: whether to draw d2 on the E2 page. With that, or on E3, the default range is that
                of `e3_dimensions`.
            labels: whether to show the classes' `names`.

        Returns:
            The Axes.

        Raises:
            ImportError: without matplotlib, which the extra `jaxalg[charts]` brings.
            ValueError: for a range beyond the computed one, or as for `d2`.

        Examples:
            >>> from matplotlib.figure import Figure
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 3).chart(Figure().subplots()).get_title()
            'Ext of S'
        """
        return draw(self._page(stems, filtration, page, d2, labels), ax)

    def save_chart(
        self,
        path: FilePath,
        *,
        stems: tuple[int, int] | None = None,
        filtration: int | None = None,
        page: int = 2,
        d2: bool = False,
        labels: bool = True,
    ) -> None:
        """Write the chart to a file.

        Args:
            path: ending in .png, .svg or .pdf; in .tex for TikZ; or in .json for SeqSee.
            stems: as for `chart`.
            filtration: as for `chart`.
            page: as for `chart`.
            d2: as for `chart`.
            labels: as for `chart`.

        Raises:
            ImportError: for a picture, without matplotlib.
            ValueError: for another ending, or as for `chart`.
            OSError: if the file cannot be written.

        Examples:
            >>> import tempfile
            >>> from jaxalg.ext import resolve, sphere
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     resolve(sphere(), 3).save_chart(f"{folder}/sphere.tex")
            ...     "tikzpicture" in Path(f"{folder}/sphere.tex").read_text()
            True
        """
        export(checked_path(path), self._page(stems, filtration, page, d2, labels))

    def _page(
        self,
        stems: tuple[int, int] | None,
        filtration: int | None,
        number: int,
        d2: bool,
        labels: bool,
    ) -> Page:
        if static_int("page", number, 2, 3) == 3 and d2:
            raise ValueError("d2 lies on page 2, and page 3 is what it leaves")
        bottom, reach, top = self.module.bottom, self._reach[0], len(self._d) - 1
        margin = int(d2 or number == 3)
        first, last = (bottom, max(reach - margin, bottom)) if stems is None else stems
        last = static_int("the last stem", last, None, reach)
        first = static_int("the first stem", first, last - MAX_STEMS, last)
        filtration = max(top - 2 * margin, 0) if filtration is None else filtration
        filtration = static_int("filtration", filtration, 0, top)
        with self._state.lock:
            if margin:
                self._d2.find(last + 4, top)
            return lay_out(self, range(first, last + 1), filtration, number, bool(d2), labels)


def check_resolution(name: str, resolution: Any) -> None:
    require_type(name, resolution, Resolution, "make one with ext.resolve")


def checked_range(module: Module, stem: int, filtration: int | None) -> tuple[int, int]:
    stem = static_int("stem", stem, module.bottom, module.bottom + MAX_STEMS)
    if filtration is None:
        filtration = (stem - module.bottom) // 2 + 4  # above this, a sphere has only its h0 tower
    return stem, static_int("filtration", filtration, 0, HIGHEST_FILTRATION)
