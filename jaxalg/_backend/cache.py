"""JAX's persistent cache of compiled programs."""

import contextlib
import functools
import glob
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax.experimental.compilation_cache.compilation_cache import reset_cache

UNREADABLE = "Error reading persistent compilation cache entry for '(.*?)'"


def keep_programs(folder: str | os.PathLike[str] | None = None) -> None:
    """Keep compiled programs on disk from now on, so that later processes need not compile them.

    This switches on JAX's persistent cache, which serves your own functions too. The folder only
    grows, and is safe to delete. Its programs get run, so let nobody else write to it.

    Args:
        folder: by default the one that you have given JAX, or else `jaxalg/programs` in your user
            cache. Where that one cannot be made, as in a read-only home, nothing is kept.

    Raises:
        OSError: if a folder that you name cannot be made.

    Examples:
        >>> import jaxalg
        >>> jaxalg.keep_programs()
    """
    default = platformdirs.user_cache_path("jaxalg", appauthor=False) / "programs"
    place = os.fspath(folder or jax.config.jax_compilation_cache_dir or default)
    if "://" not in place:  # JAX can also use a bucket
        place = os.path.abspath(os.path.expanduser(place))
        try:
            os.makedirs(place, mode=0o700, exist_ok=True)
        except OSError:
            if folder:
                raise
            return
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_compilation_cache_dir", place)
    reset_cache()  # JAX reads that setting only when it first compiles
    _mend_entries()


@functools.cache
def _mend_entries() -> None:
    """A full disk or a killed run cuts an entry short, and JAX never writes over one.

    It only warns, with the program's name. Once those entries are gone, it writes the one that it
    goes on to compile.
    """
    warnings.filterwarnings("always", UNREADABLE)
    warnings.showwarning = functools.partial(_drop_or_show, warnings.showwarning)


def _drop_or_show(show: Callable[..., None], message: Warning | str, *args: Any, **kw: Any) -> None:
    if not (unreadable := re.match(UNREADABLE, str(message))):
        return show(message, *args, **kw)
    folder = Path(jax.config.jax_compilation_cache_dir)
    for entry in folder.glob(f"{glob.escape(unreadable[1])}-*-cache"):
        with contextlib.suppress(OSError):
            entry.unlink()
    return None
