"""Writing files so that no failure loses what they held."""

import contextlib
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the old one's place and mode once it is whole. Links are followed."""
    if _is_stream(path):
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    partial = _beside(target, secrets.token_hex(8))
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def can_replace(path: Path) -> bool:
    """Whether `replacing` is allowed to, for a check before long work."""
    if path.exists() and not os.access(path, os.W_OK):
        return False
    return _is_stream(path) or os.access(path.resolve().parent, os.W_OK | os.X_OK)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs from a path. The system holds the lock, and drops it if the process dies."""
    import filelock

    target = path.resolve()
    if not target.parent.is_dir():  # which filelock would make
        raise FileNotFoundError(f"{path} is not in a folder that exists")
    marker = _beside(target, "lock")
    try:
        held = filelock.FileLock(marker).acquire(blocking=False)
    except filelock.Timeout:
        raise BlockingIOError(f"another run is using {path}: wait, or take another path") from None
    with held:
        try:
            for leftover in target.parent.glob(_beside(target, "?" * 16).name):  # of killed runs
                leftover.unlink(missing_ok=True)
            yield
        finally:
            with contextlib.suppress(OSError):  # on Windows, filelock removes it once it is closed
                marker.unlink()


def _beside(target: Path, ending: str) -> Path:
    """A file of our own for this target. Its name is short, however long the target's is."""
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    return target.with_name(f".jaxalg-{digest}.{ending}")


def _is_stream(path: Path) -> bool:
    """Such as a pipe or /dev/stdout."""
    return path.exists() and not path.is_file()
