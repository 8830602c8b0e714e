"""Nested dissection by METIS, which must not change what a signal does.

While it runs, METIS traps SIGTERM for the whole process, and leaves by a long jump that may hold
the allocator's lock. So a graph that takes a noticeable time gets a process of its own, which runs
this file. That is why it imports nothing of jaxalg, nor NumPy.
"""

import array
import ctypes
import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
import threading
from typing import Any, TypeAlias

Integers: TypeAlias = Any  # a buffer of int64

LEAST_APART = 2**16  # edges, from which an ordering takes about as long as starting Python
SET_PARENT_DEATH_SIGNAL = 1  # for Linux's prctl
# Or glibc would hand back the arrays of each coarser graph, and then fault their pages in again.
KEEP_MEMORY = {"MALLOC_TOP_PAD_": str(2**28), "MALLOC_MMAP_MAX_": "0"}


def is_available() -> bool:
    """Not every system has a wheel of pymetis, and those before 2025.2 take no arrays."""
    if not importlib.util.find_spec("pymetis"):
        return False
    import pymetis

    return hasattr(pymetis, "CSRAdjacency")


def dissection(indptr: Integers, indices: Integers) -> Integers:
    """The order of a graph's vertices, from compressed rows of int64."""
    if os.name != "posix":  # where a process ends without a signal
        return _order(indptr, indices)
    if len(indices) < LEAST_APART and threading.current_thread() is threading.main_thread():
        return _here(indptr, indices)
    with tempfile.TemporaryFile() as graph:  # since `run` would feed a pipe a page at a time
        graph.writelines([indptr, indices])
        graph.seek(0)
        child = subprocess.run(
            [sys.executable, "-P", __file__, str(len(indptr))],
            stdin=graph,
            capture_output=True,
            start_new_session=True,  # so that it gets no signal that is meant for the program
            env=os.environ | KEEP_MEMORY | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
    if child.returncode:
        reason = child.stderr.decode(errors="replace").strip() or f"status {child.returncode}"
        raise RuntimeError(f"METIS did not finish the ordering: {reason}")
    return memoryview(child.stdout).cast("q")


def _here(indptr: Integers, indices: Integers) -> Integers:
    """A SIGTERM that METIS has caught stays blocked, which is how we know to pass it on."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    while True:
        try:
            return _order(indptr, indices)
        except RuntimeError:
            if signal.SIGTERM not in signal.pthread_sigmask(signal.SIG_SETMASK, mask) - mask:
                raise
        signal.raise_signal(signal.SIGTERM)


def _order(indptr: Integers, indices: Integers) -> Integers:
    import pymetis

    # One pass of refinement saves a fifth of the time, and less even halves win back its fill.
    options = pymetis.Options(niter=1, ufactor=300)
    return pymetis.nested_dissection(pymetis.CSRAdjacency(indptr, indices), options=options)[0]


if __name__ == "__main__":
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    numbers, length = memoryview(sys.stdin.buffer.read()).cast("q"), int(sys.argv[1])
    sys.stdout.buffer.write(array.array("q", _order(numbers[:length], numbers[length:])))
