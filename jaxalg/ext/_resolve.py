"""The two ways to get a resolution, and the one way from its classes back to a module."""

from collections.abc import Iterable
from pathlib import Path

from jaxalg._checks import require_type, static_int
from jaxalg._files import FilePath
from jaxalg.ext._class import Class, cocycle_of
from jaxalg.ext._engine import largest_within, profiles_at
from jaxalg.ext._modules.cofiber import Cofiber, checked_place
from jaxalg.ext._modules.module import Module
from jaxalg.ext._resolution import Resolution
from jaxalg.ext._state import State
from jaxalg.ext._storage.checkpoint import read


def resolve(
    module: Module,
    stem: int,
    filtration: int | None = None,
    *,
    max_profile: Iterable[int] | None = None,
    max_degree: int | None = None,
    d2: bool = False,
    checkpoint: FilePath | None = None,
    checkpoint_seconds: float = 60.0,
    progress: bool = True,
) -> Resolution:
    """The minimal resolution of a module through a stem and a filtration. This is a host step.

    Args:
        module: what to resolve.
        stem: the last stem. It may lie 509 above the module's bottom at 2, and 1021 at 3.
        filtration: the last filtration. By default a little over the stems' number divided by
            2 (p - 1), which reaches the vanishing line.
        max_profile: the largest subalgebra that Nassau's algorithm may use, such as (2, 1) for
            A(1). At an odd prime the first entry counts its Q's. With () it is the ordinary
            algorithm. This changes the differentials, but not Ext.
        max_degree: the last internal degree, which cuts a corner off the range.
        d2: whether to find the Adams d2 on that range too, so that checkpoints hold it. It takes
            one more stem and two more filtrations, and then the E3 page is known in the range.
        checkpoint: a file to resume from if it exists, and to save to. All that it holds is kept,
            also beyond the range asked for, with its d2 and its homotopy. A new file replaces the
            old one only when it is whole. A path that cannot be written raises before the work.
        checkpoint_seconds: how often to save, besides at the end and on Ctrl-C or SIGTERM. A save
            that fails in the middle of a run only warns.
        progress: whether a long run shows a bar.

    Returns:
        The resolution, which knows Ext in that range.

    Raises:
        ValueError: if the range is past the limits, or the checkpoint is damaged or another's,
            or as for `Resolution.d2`.
        OSError: if the checkpoint cannot be written, or another run is using it.
        SaveError: if the last save fails. The error holds the resolution.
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
    cap = profiles_at(module.prime)[-1] if max_profile is None else max_profile
    cap = tuple(static_int("an entry of max_profile", p) for p in cap)
    state = State(module, largest_within(cap, module.prime))
    return Resolution(state).extend(
        stem,
        filtration,
        max_degree=max_degree,
        d2=d2,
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


def cofiber(x: Class) -> Module:
    """The cofiber of a class of positive filtration. This is a host step.

    For a class of the sphere, that has two cells. In any other finite module, the class must be
    what a self-map does to the bottom cell, as v1 is for a Moore spectrum. The result is a complex
    and no module: it has Ext, products, brackets and shifts.

    Args:
        x: the class.

    Returns:
        What `resolve` takes.

    Raises:
        ValueError: if the filtration is 0, the module has no top degree, or there is no self-map.

    Examples:
        >>> from jaxalg.ext import sphere
        >>> moore_of_4 = cofiber(resolve(sphere(), 0).lookup("h0^2"))
        >>> moore_of_4.name, resolve(moore_of_4, 0).dimensions()
        ('C(h0^2)', {(0, 0): 1, (0, 1): 1})
    """
    state = cocycle_of("x", x).state
    module, place = state.module, checked_place(state.module, x.stem, x.s)
    name = f"C({x.name or x})" if state.is_unit else f"C({x.name or x} on {module.name})"
    cone = Cofiber(module.algebra, name, module, *place, 0, x.coefficients, state.max_profile)
    resolve(cone, cone.bottom, 0, progress=False)  # which checks the self-map
    return cone
