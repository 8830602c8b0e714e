"""JAX's persistent cache of compiled programs, which all test runs of one user share."""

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
    }
    for name, value in settings.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


def trim(folder=FOLDER, most_bytes=MOST_BYTES):
    """Drop what was used longest ago. JAX's own bound reads the whole folder at every write."""
    files = {path: path.stat() for path in folder.glob("*-cache")}
    total = 0
    for path in sorted(files, key=lambda x: files[x].st_atime, reverse=True):
        total += files[path].st_size
        if total > most_bytes:
            path.unlink(missing_ok=True)
