"""The resolution that users hold. Each method calls a function of its state."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxalg._checks import require_type, static_int
from jaxalg._files import FilePath, locked
from jaxalg.ext import _d2, _differentials, _products
from jaxalg.ext._charts.chart import draw
from jaxalg.ext._charts.export import checked_path, export
from jaxalg.ext._charts.page import lay_out
from jaxalg.ext._class import Class, cocycle_of
from jaxalg.ext._engine import Profile
from jaxalg.ext._growth import checked_range, checkpointed, grow
from jaxalg.ext._modules.module import Module
from jaxalg.ext._names.standard import give_name, names
from jaxalg.ext._names.text import lookup
from jaxalg.ext._state import State
from jaxalg.ext._storage.checkpoint import write
from jaxalg.ext._storage.saving import SaveError
from jaxalg.steenrod import Element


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
        self._state = state

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """Pickles of 0.1.0 also hold parts of the state a second time."""
        self._state = fields["_state"]

    @property
    def module(self) -> Module:
        """What it resolves."""
        return self._state.module

    @property
    def max_profile(self) -> Profile:
        """The largest profile that Nassau's algorithm may use."""
        return self._state.max_profile

    def __repr__(self) -> str:
        name, algebra, state = self.module._plain_name, self.module.algebra, self._state
        stems = " to ".join(map(str, sorted({state.reach[-1], state.reach[0]})))
        return (
            f"<Resolution of {name} over {algebra} through stem {stems} "
            f"and filtration {len(state.d) - 1}: {sum(len(d.degrees) for d in state.d)} generators>"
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
            filtration: as for `resolve`.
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
        state, path = self._state, None if checkpoint is None else Path(checkpoint)
        stem, filtration = checked_range(self.module, stem, filtration)
        if max_degree is not None:
            max_degree = static_int("max_degree", max_degree, self.module.bottom)
        grow_to = _d2.finder(state).grow if d2 else functools.partial(grow, state)
        if d2:
            checked_range(self.module, stem + 1, filtration + 2)
        try:
            with state.lock, checkpointed(state, path, checkpoint_seconds) as after_step:
                grow_to(stem, filtration, max_degree, progress, after_step)
        except SaveError as error:
            error.resolution = self
            raise
        return self

    def save(self, path: FilePath) -> None:
        """Write it to a file for `load`. Whenever the process dies, the old or the new is whole.

        Args:
            path: the file, which is replaced if it exists.

        Raises:
            OSError: if it cannot be written, or a run is using it.

        Examples:
            >>> import os, tempfile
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
        return self._state.is_computed(stem, s)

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
        return self._state.dimension(stem, s)

    def dimensions(self) -> dict[tuple[int, int], int]:
        """The nonzero dimensions in the computed range.

        Returns:
            Each by its (stem, s), in order.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), stem=1, filtration=1).dimensions()
            {(0, 0): 1, (0, 1): 1, (1, 1): 1}
        """
        return self._state.dimensions()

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
        return [Class(self, *x.place) for x in self._state.basis(stem, s)]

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
        return _differentials.terms(self._state, stem, s, index)

    def h_products(self, i: int, stem: int, s: int) -> np.ndarray:
        """Multiplication by h_i, which can be read off the differentials.

        Args:
            i: h_i is the class of Sq(2**i), or at an odd prime of P(p**i).
            stem: of the classes to multiply.
            s: their filtration.

        Returns:
            A uint8 matrix, whose row k holds the coefficients of h_i times class k.

        Raises:
            ValueError: if either bidegree is not computed, or the algebra lacks that operation.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 3).h_products(0, 3, 1).tolist()
            [[1]]
        """
        name = _differentials.checked_h(self._state, i)
        return _differentials.multiples(self._state, name, stem, s)

    def h(self, i: int) -> Class:
        """The class h_i of a sphere, which stands for Sq(2**i), or at an odd prime for P(p**i).

        Args:
            i: from 0 to 8.

        Returns:
            A class in filtration 1, one stem below that operation's degree.

        Raises:
            ValueError: if the module is no sphere, or that bidegree is not computed.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 3).h(2)
            x(3, 1, 0)
        """
        return Class(self, *_differentials.h(self._state, i).place)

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
        factors = cocycle_of("a", a), cocycle_of("b", b)
        return Class(self, *_products.product(self._state, *factors).place)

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
        return _products.product_matrix(self._state, cocycle_of("a", a), stem, s, progress)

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
        table = _products.table(self._state, progress)
        return {Class(self, *a.place): matrices for a, matrices in table.items()}

    def sq0(self, stem: int, s: int, *, progress: bool = True) -> np.ndarray:
        """The operation Sq^0 of the sphere at 2, which doubles the internal degree.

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
        return _products.sq0(self._state, stem, s, progress)

    def d2(self, stem: int, s: int, *, progress: bool = True) -> np.ndarray:
        """The Adams d2, at the prime 2. It is found as far as it is needed, and kept.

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
        return _d2.matrix(self._state, stem, s, progress)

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
        _d2.finder(self._state).choose(images)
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
        return _d2.e3_dimensions(self._state, stem, filtration, progress)

    def lookup(self, name: str) -> Class:
        """A class by its name, or a sum of products of such.

        Args:
            name: such as "d0", "P^2 h_1", "h_0^2g" or "a0 h1 - 2 b0". Letter case matters, as in
                d1 and D1. Names are the user's and the sphere's standard ones. At 2 those go
                through stem 54 and must single out a class, which f0 and y do not. At an odd prime
                they are h_i, b_i, and a_i for each Q_i that is a generator of the algebra.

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
        return Class(self, *lookup(self._state, name).place)

    def names(self) -> dict[str, Class]:
        """The classes of the computed range that have names of their own.

        Returns:
            Each by its name: first the user's, and then the standard ones.

        Examples:
            >>> from jaxalg.ext import resolve, sphere
            >>> resolve(sphere(), 2).names()
            {'h0': x(0, 1, 0), 'h1': x(1, 1, 0)}
        """
        return {name: Class(self, *x.place) for name, x in names(self._state).items()}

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
        own = cocycle_of("x", x, self._state)
        give_name(own, name)
        return Class(self, *own.place)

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

        At an odd prime, the lines are for a0 and h0. A tower that is known to be infinite ends in
        an arrow. What is not computed is grey. The dots of E2 are the classes of `basis`, except
        that a named sum takes the place of one of its terms.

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
        return draw(lay_out(self._state, stems, filtration, page, d2, labels), ax)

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
        export(checked_path(path), lay_out(self._state, stems, filtration, page, d2, labels))


def check_resolution(name: str, resolution: Any) -> None:
    require_type(name, resolution, Resolution, "make one with ext.resolve")
