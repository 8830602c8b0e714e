"""When a long run saves: at its start, now and then, and however it ends."""

import contextlib
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jaxalg.ext._output.checkpoint import write
from jaxalg.ext._state import State


@contextlib.contextmanager
def saving(path: Path, state: State, seconds: float) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each step. A path that cannot be written fails at once."""
    write(path, state)
    saved_at, saved_extent = time.monotonic(), _extent(state)

    def save() -> None:
        nonlocal saved_at, saved_extent
        try:
            write(path, state)
            saved_extent = _extent(state)
        except OSError as error:
            warnings.warn(f"{path} was not saved, and holds what it held: {error}", stacklevel=2)
        saved_at = time.monotonic()

    def after_step() -> None:
        if terminated:  # Python drops an exception that a finalizer or a callback meets
            raise SystemExit
        if time.monotonic() - saved_at >= seconds:
            save()

    with _unwinding_on_sigterm() as terminated:
        try:
            yield after_step
        finally:
            if _extent(state) != saved_extent:
                save()


def _extent(state: State) -> tuple[list[int], list[int]]:
    return list(state.reach), [len(h.degrees) for h in state.homotopy]


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[list[int]]:
    """Let `finally` blocks run before SIGTERM ends the process, unless the program handles it."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield received
        return

    def unwind(number: int, _: Any) -> None:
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
