"""M4RI as a peer on CPU, where it is installed: Debian's package is libm4ri-dev."""

import ctypes
import ctypes.util

LIBRARY = ctypes.util.find_library("m4ri")


def _call(name: str, *args: object) -> ctypes.c_void_p:
    function = getattr(ctypes.CDLL(LIBRARY), name)
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function(*args))
