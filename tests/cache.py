"""JAX's persistent cache of compiled programs, which all test runs of one user share."""

import hashlib
import os
from pathlib import Path

import jax

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxalg" / "tests"
MOST_BYTES = 2**31


def enable():
    """Also for the processes that tests start, such as the kernels of notebooks."""
    settings = {
        "jax_compilation_cache_dir": str(FOLDER),
        "jax_persistent_cache_min_compile_time_secs": 0,
        "jax_persistent_cache_min_entry_size_bytes": -1,
        "jax_traceback_in_locations_limit": 0,  # or a kernel's key would hold paths and lines
    }
    for name, value in settings.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


def text(key, make):
    """`make()`, or what it gave for this key in an earlier run."""
    path = FOLDER / f"text-{hashlib.sha256(repr(key).encode()).hexdigest()}-cache"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{os.getpid()}-cache")
        partial.write_text(make(), "utf-8")
        partial.replace(path)
    return path.read_text("utf-8")


def trim(folder=FOLDER, most_bytes=MOST_BYTES):
    """Drop what was used longest ago. JAX's own bound reads the whole folder at every write."""
    files = {path: path.stat() for path in folder.glob("*-cache")}
    total = 0
    for path in sorted(files, key=lambda x: files[x].st_atime, reverse=True):
        total += files[path].st_size
        if total > most_bytes:
            path.unlink(missing_ok=True)
