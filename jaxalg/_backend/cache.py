"""JAX's persistent cache of compiled programs, for the command."""

import contextlib
import glob
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import platformdirs

UNREADABLE = "Error reading persistent compilation cache entry for '(.*?)'"


@contextlib.contextmanager
def keeping_programs() -> Iterator[None]:
    """In the user's cache folder, unless they have chosen one for JAX."""
    with contextlib.ExitStack() as stack:
        if not jax.config.jax_compilation_cache_dir:
            with contextlib.suppress(OSError):  # a home folder that is read-only
                folder = platformdirs.user_cache_path("jaxalg", appauthor=False) / "programs"
                folder.mkdir(parents=True, exist_ok=True)
                jax.config.update("jax_compilation_cache_dir", str(folder))
                jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
                stack.enter_context(mending(folder))
        yield


@contextlib.contextmanager
def mending(folder: Path) -> Iterator[None]:
    """A full disk or a killed run cuts an entry short, and JAX never writes over one.

    It only warns, with the program's name. Once those entries are gone, it writes the one that it
    goes on to compile.
    """
    show = warnings.showwarning

    def drop_or_show(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        if not (unreadable := re.match(UNREADABLE, str(message))):
            return show(message, *args, **kwargs)
        for entry in folder.glob(f"{glob.escape(unreadable[1])}-*-cache"):
            with contextlib.suppress(OSError):
                entry.unlink()
        return None

    with warnings.catch_warnings():
        warnings.filterwarnings("always", UNREADABLE)
        warnings.showwarning = drop_or_show
        yield
