"""Minimal resolutions, and what they say about Ext."""

import collections
import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxalg._bits import pack_host_bits
from jaxalg._checks import require_type, static_int
from jaxalg._files import locked
from jaxalg.ext._class import Class
from jaxalg.ext._engine import PROFILES, Profile, largest_within, runs_of
from jaxalg.ext._growth import engine_for, grow
from jaxalg.ext._modules.module import Module
from jaxalg.ext._output.chart import draw
from jaxalg.ext._output.checkpoint import read, write
from jaxalg.ext._state import State
from jaxalg.ext._step import profile_at
from jaxalg.ext._yoneda import coefficients_of, lift
from jaxalg.steenrod import Element, dimension
from jaxalg.steenrod._core import MAX_DEGREE, WHOLE_BASIS, window_of

FilePath = str | os.PathLike[str]

MAX_STEMS = MAX_DEGREE - 2  # above the bottom cell: a stem needs operations two degrees higher
HIGHEST_FILTRATION = 1000


class Resolution:
    """A minimal free resolution over a range of bidegrees. `resolve` and `load` make one.

    A bidegree is a stem and a filtration s, and its internal degree is their sum. Ext has a basis
    that is dual to the generators, and asking about it outside the range is an error.

    Examples:
        >>> from jaxalg.ext import sphere
        >>> resolve(sphere(), stem=3, filtration=2)
        <Resolution of S over A() through stem 3 and filtration 2: 7 generators>
    """

    def __init__(self, state: State) -> None:
        require_type("state", state, State, "make a Resolution with ext.resolve or ext.load")
        self._state, self._d, self._reach = state, state.d, state.reach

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
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 60.0,
        progress: bool = True,
    ) -> "Resolution":
        """Add what is missing of a range, in place. This is a host step.

        Args:
            stem: the last stem.
            filtration: the last filtration. By default a little over half the number of stems.
            checkpoint: as for `resolve`.
            checkpoint_seconds: as for `resolve`.
            progress: whether a long run shows a bar.

        Returns:
            This resolution.

        Raises:
            ValueError: if the range is past the limits, or the checkpoint is damaged or another's.
            OSError: if the checkpoint cannot be written, or another run is using it.
            MemoryError: if one step does not fit the device.

        Examples:
            >>> from jaxalg.ext import sphere
            >>> resolve(sphere(), 3).extend(8).dimension(8, 3)
            1
        """
        stem, filtration = checked_range(self.module, stem, filtration)
        path = None if checkpoint is None else Path(checkpoint)
        grow(self._state, stem, filtration, path, checkpoint_seconds, progress)
        return self

    def save(self, path: FilePath) -> None:
        """Write it to a file for `load`. Whenever the process dies, the old or the new is whole.

        Args:
            path: the file, which is replaced if it exists.

        Raises:
            OSError: if it cannot be written, or a run is using it.

        Examples:
            >>> import tempfile
            >>> from jaxalg.ext import sphere
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     resolve(sphere(), 3).save(f"{folder}/sphere.zip")
            ...     os.listdir(folder)
            ['sphere.zip']
        """
        with locked(Path(path)):
            write(Path(path), self._state)

    def is_computed(self, stem: int, s: int) -> bool:
        """Whether Ext is known in a bidegree, as it is below the bottom cell.

        Args:
            stem: any integer.
            s: the filtration.

        Returns:
            Whether the other methods can answer for it.

        Examples:
            >>> from jaxalg.ext import sphere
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
            >>> from jaxalg.ext import sphere
            >>> [resolve(sphere(), 3).dimension(3, s) for s in range(5)]
            [0, 1, 1, 1, 0]
        """
        return len(self._generators(stem, s))

    def dimensions(self) -> dict[tuple[int, int], int]:
        """The nonzero dimensions in the computed range.

        Returns:
            Each by its (stem, s), in order.

        Examples:
            >>> from jaxalg.ext import sphere
            >>> resolve(sphere(), stem=1, filtration=1).dimensions()
            {(0, 0): 1, (0, 1): 1, (1, 1): 1}
        """
        found = collections.Counter((t - s, s) for s, d in enumerate(self._d) for t in d.degrees)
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
            >>> from jaxalg.ext import sphere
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
            >>> from jaxalg.ext import sphere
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
            >>> from jaxalg.ext import sphere
            >>> resolve(sphere(), 3).h_products(0, 3, 1).tolist()
            [[1]]
        """
        n = 2 ** static_int("i", i, 0, MAX_DEGREE.bit_length() - 1)
        if not window_of(self.module.algebra).contains((n,)):
            raise ValueError(f"there is no h_{i} over {self.module.algebra}, which lacks Sq({n})")
        shape = self.dimension(stem, s), self.dimension(stem + n - 1, s + 1)
        if 0 in shape:
            return np.zeros(shape, np.uint8)
        return coefficients_of(self.module.algebra, self._d[s + 1], stem + s + n, stem + s)

    @property
    def _is_unit(self) -> bool:
        return self.module.bottom == self.module.top == 0 and self.module.dimension(0) == 1

    def h(self, i: int) -> Class:
        """The class h_i of a sphere, which stands for Sq(2**i).

        Args:
            i: from 0 to 8.

        Returns:
            A class in stem 2**i - 1 and filtration 1.

        Raises:
            ValueError: if the module is no sphere, or that bidegree is not computed.

        Examples:
            >>> from jaxalg.ext import sphere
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
        """`a * b`: the Yoneda product, by lifting a class to a map of resolutions.

        Args:
            a: a class of the sphere over the same algebra.
            b: a class of this resolution.

        Returns:
            A class of this resolution, in the sum of their bidegrees.

        Raises:
            ValueError: if the classes lie elsewhere, or that bidegree is not computed.

        Examples:
            >>> from jaxalg.ext import sphere
            >>> resolution = resolve(sphere(), 3)
            >>> resolution.product(resolution.h(0), resolution.h(2))
            x(3, 2, 0)

        References:
            R. R. Bruner, Calculation of large Ext modules, in Computers in Geometry and Topology
            (1989).
        """
        for name, x in ("a", a), ("b", b):
            require_type(name, x, Class, "take it from Resolution.basis")
        unit, algebra = a.resolution, self.module.algebra
        if b.resolution is not self or not unit._is_unit or unit.module.algebra != algebra:
            raise ValueError(
                f"a must be a class of the sphere over {algebra}, and b one of this resolution"
            )
        stem, s = a.stem + b.stem, a.s + b.s
        if not (size := self.dimension(stem, s)) or not a or not b:
            return Class(self, stem, s, (0,) * size)
        if unit is self and a.s > b.s:
            a, b = b, a  # the product commutes, and the shorter chain costs less
        profile = functools.partial(profile_at, unit.module, unit.max_profile)
        source, target = self._d[b.s : s + 1], unit._d[: a.s + 1]
        engine = engine_for(self.module, stem, s)
        f = lift(engine, source, b.stem + b.s, b.coefficients, target, profile, a.stem)
        matrix = coefficients_of(algebra, f, a.stem + a.s, a.stem + a.s)
        return Class(self, stem, s, tuple(np.array(a.coefficients) @ matrix % 2))

    def chart(
        self,
        ax: Any = None,
        *,
        stems: tuple[int, int] | None = None,
        filtration: int | None = None,
    ) -> Any:
        """Draw the Adams chart: a dot for each class, and lines for h0, h1 and h2.

        Args:
            ax: the matplotlib Axes to draw on. By default, those of a new figure.
            stems: the first and the last to show. By default, all that are computed.
            filtration: the last to show. By default, all that are computed.

        Returns:
            The Axes.

        Raises:
            ImportError: without matplotlib, which the extra `jaxalg[charts]` brings.
            ValueError: for a range beyond the computed one.

        Examples:
            >>> from matplotlib.figure import Figure
            >>> from jaxalg.ext import sphere
            >>> resolve(sphere(), 3).chart(Figure().subplots()).get_title()
            'Ext of S'
        """
        first, last = (self.module.bottom, self._reach[0]) if stems is None else stems
        last = static_int("the last stem", last, None, self._reach[0])
        first = static_int("the first stem", first, last - MAX_STEMS, last)
        top = len(self._d) - 1
        if filtration is not None:
            top = static_int("filtration", filtration, 0, top)
        return draw(self, range(first, last + 1), top, ax)


def checked_range(module: Module, stem: int, filtration: int | None) -> tuple[int, int]:
    stem = static_int("stem", stem, module.bottom, module.bottom + MAX_STEMS)
    if filtration is None:
        filtration = (stem - module.bottom) // 2 + 4  # above this, a sphere has only its h0 tower
    return stem, static_int("filtration", filtration, 0, HIGHEST_FILTRATION)


def resolve(
    module: Module,
    stem: int,
    filtration: int | None = None,
    *,
    max_profile: Iterable[int] | None = None,
    checkpoint: FilePath | None = None,
    checkpoint_seconds: float = 60.0,
    progress: bool = True,
) -> Resolution:
    """The minimal resolution of a module through a stem and a filtration. This is a host step.

    Args:
        module: what to resolve.
        stem: the last stem, at most 509 above the module's bottom.
        filtration: the last filtration. By default a little over half the number of stems.
        max_profile: the largest subalgebra that Nassau's algorithm may use, such as (2, 1). With
            () it is the ordinary algorithm. This changes the differentials, but not Ext.
        checkpoint: a file to resume from if it exists, and to save to. All that it holds is kept,
            also beyond the range asked for.
        checkpoint_seconds: how often to save, besides at the end and on Ctrl-C or SIGTERM.
        progress: whether a long run shows a bar.

    Returns:
        The resolution, which knows Ext in that range.

    Raises:
        ValueError: if the range is past the limits, or the checkpoint is damaged or another's.
        OSError: if the checkpoint cannot be written, or another run is using it.
        MemoryError: if one step does not fit the device.

    Examples:
        >>> from jaxalg.ext import sphere
        >>> resolve(sphere(), stem=3, filtration=2).dimensions()
        {(0, 0): 1, (0, 1): 1, (0, 2): 1, (1, 1): 1, (2, 2): 1, (3, 1): 1, (3, 2): 1}

    References:
        C. Nassau, Computing a minimal resolution over the Steenrod algebra, arXiv:1910.04063.
    """
    require_type("module", module, Module, "build it with ext.sphere or ext.load_module")
    if not isinstance(max_profile, Iterable | None):
        raise TypeError(f"max_profile must be a tuple such as (2, 1), not {max_profile!r}")
    cap = PROFILES[-1] if max_profile is None else max_profile
    cap = tuple(static_int("an entry of max_profile", p) for p in cap)
    state = State(module, largest_within(cap), [], [])
    return Resolution(state).extend(
        stem,
        filtration,
        checkpoint=checkpoint,
        checkpoint_seconds=checkpoint_seconds,
        progress=progress,
    )


def load(path: FilePath) -> Resolution:
    """A resolution that `Resolution.save` or a checkpoint wrote.

    Args:
        path: the file.

    Returns:
        The resolution, which can be extended.

    Raises:
        ValueError: if the file is damaged, or of a later version.
        OSError: if it cannot be opened.

    Examples:
        >>> import tempfile
        >>> from jaxalg.ext import sphere
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = resolve(sphere(), 3, checkpoint=f"{folder}/sphere.zip")
        ...     load(f"{folder}/sphere.zip").dimension(3, 1)
        1
    """
    return Resolution(read(Path(path)))
