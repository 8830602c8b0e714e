"""When a long run saves: at its start, now and then, and however it ends."""

import contextlib
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jaxalg.ext._state import Choice, State
from jaxalg.ext._storage.checkpoint import write


class SaveError(OSError):
    """The work is done, but the last save of its checkpoint failed.

    Attributes:
        resolution: the whole result, which can be saved elsewhere.

    Examples:
        >>> import tempfile
        >>> from jaxalg import ext
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     try:
        ...         sphere = ext.resolve(ext.sphere(), 3, checkpoint=f"{folder}/sphere.zip")
        ...     except ext.SaveError as error:
        ...         sphere = error.resolution
    """

    resolution: Any


@contextlib.contextmanager
def saving(path: Path, state: State, seconds: float) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each step. A path that cannot be written fails at once."""
    write(path, state)
    saved_at, saved_extent = time.monotonic(), _extent(state)

    def save() -> None:
        nonlocal saved_extent
        try:
            if (extent := _extent(state)) != saved_extent:
                write(path, state)
                saved_extent = extent
        except OSError as error:
            raise SaveError(f"{path} was not saved, and holds what it held: {error}") from error

    def save_or_warn() -> None:
        """For when a later save may yet succeed, or another exception is on its way."""
        try:
            save()
        except SaveError as error:
            warnings.warn(str(error), stacklevel=2)

    def after_step() -> None:
        nonlocal saved_at
        if terminated:  # Python drops an exception that a finalizer or a callback meets
            raise SystemExit
        if time.monotonic() - saved_at >= seconds:
            save_or_warn()
            saved_at = time.monotonic()

    with _unwinding_on_sigterm() as terminated:
        try:
            yield after_step
        except BaseException:
            save_or_warn()
            raise
        save()


def _extent(state: State) -> tuple[list[int], list[int], Choice]:
    return list(state.reach), [len(h.degrees) for h in state.homotopy], state.choice


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[list[int]]:
    """Let `finally` blocks run before SIGTERM ends the process, unless the program handles it."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield received
        return

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second one must not cut the save short
            raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)
