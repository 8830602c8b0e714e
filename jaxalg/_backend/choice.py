"""The choice between an operation's portable version and its GPU kernel."""

import collections
import functools
import re
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeVar

import jax
from jax import lax

from jaxalg._backend.deferred import deferred
from jaxalg._backend.devices import assumed_target, default_device, host_device, local_gpus, target
from jaxalg._backend.launch.threads import SERIAL, Threads
from jaxalg._backend.transforms import vary_like

T = TypeVar("T")

KERNELS_SUPPORTED = jax.__version_info__ >= (0, 11, 2)  # before it, kernels cannot write to refs


# Part of jit's cache key. Tests set it to "serial" to run per-thread kernels on a CPU.
mode = jax.make_user_context("auto")


def implementation(name: Literal["auto", "xla", "pallas"]) -> AbstractContextManager[None]:
    """Choose what runs inside a `with` block. The results are the same bits either way.

    Only those of the sparse solver may differ, by rounding.

    Args:
        name: "auto", the default, runs kernels on GPUs that support them and portable code
            elsewhere. "xla" runs portable code everywhere. "pallas" runs kernels, and raises
            where none applies.

    Returns:
        A context manager.

    Raises:
        ValueError: for any other name.

    Examples:
        >>> import jaxalg
        >>> with jaxalg.implementation("xla"):
        ...     jaxalg.steenrod.Sq(2) * jaxalg.steenrod.Sq(2)
        Sq(1, 1)
    """
    if name not in ("auto", "xla", "pallas"):
        raise ValueError(f"implementation must be 'auto', 'xla' or 'pallas', not {name!r}")
    return mode(name)


def kernels_in(program: str) -> collections.Counter[str]:
    """How many times each of our kernels stands in the text of a compiled program."""
    pattern = r'custom_call_target="mosaic_gpu.*?jaxalg_([a-z\d_]+)'
    return collections.Counter(re.findall(pattern, program))


def obstacle(one_bit: bool = False) -> str | None:
    """Why a kernel cannot be traced for the target, if it cannot."""
    capability = target().capability
    if not KERNELS_SUPPORTED:
        return f"kernels need JAX 0.11.2 or later, and so Python 3.12; this is {jax.__version__}"
    if len(kinds := sorted({gpu.capability for gpu in local_gpus()})) > 1:
        # Tracing cannot see which of them will run a program, and Mosaic keeps to one a process.
        return (
            f"kernels need GPUs of one compute capability, and these have {kinds}: "
            "choose among them with CUDA_VISIBLE_DEVICES"
        )
    if capability < (8, 0) or (one_bit and capability > (9, 0)):
        needed = "8.0 to 9.0" if one_bit else "8.0 or later"
        return f"this kernel needs compute capability {needed}; the GPU has {capability}"
    return None


def _device_obstacle(device: jax.Device) -> str | None:
    """Why no kernel runs on a device, if none does."""
    if device.platform != "gpu" or not local_gpus():  # ROCm's platform is "gpu" too
        return f"kernels need an NVIDIA GPU, and the default device is {device.device_kind}"
    return obstacle()


@functools.cache
def _warn_once(reason: str) -> None:
    warnings.warn(
        f"jaxalg runs no kernels on this accelerator, and may be 25 to 500 times slower: {reason}. "
        "For kernels, use an A100 or a later card with Python 3.12 and jaxalg[cuda]. The CPU may "
        "be faster than this: set JAX_PLATFORMS=cpu. Under implementation('xla') nothing warns.",
        stacklevel=2,
    )


def _warn_if_slow(device: jax.Device) -> None:
    if mode.value == "auto" and device.platform != "cpu" and (reason := _device_obstacle(device)):
        _warn_once(reason)


def place_for_warps() -> tuple[Threads, jax.Device]:
    """Where a host loop runs bodies that have no other version: by kernels, or else on the CPU."""
    (device,) = jax.device_put(0).devices()
    reason = _device_obstacle(device)
    if reason and mode.value == "pallas":
        raise ValueError(f"implementation('pallas') does not apply: {reason}. Use 'auto'.")
    if reason or mode.value == "xla":
        _warn_if_slow(device)
        return SERIAL, host_device()
    from jaxalg._backend.cuda import CUDA

    return CUDA, device


def choose(
    portable: Callable[..., T],
    kernel: Callable[..., T],
    *args: Any,
    cooperative: bool = False,
    one_bit: bool = False,
    **static: Any,
) -> T:
    """`kernel(threads, *args)` on a GPU that can run it, and `portable(*args)` elsewhere.

    A `cooperative` kernel's threads talk to each other, so it cannot run one thread at a time.
    A `one_bit` kernel needs tensor cores for bits, which cards after Hopper only imitate.
    Every traced value that `portable` reads must be among `args`. Both versions get `static`.
    """
    args = vary_like(args, args)

    def run(f: Callable[..., T], *args: Any) -> T:
        return vary_like(f(*args, **static), args)

    def on_gpu(*args: Any) -> T:
        from jaxalg._backend.cuda import CUDA

        return run(functools.partial(kernel, CUDA), *args)

    def elsewhere(*args: Any) -> T:
        with mode("xla"):
            return run(portable, *args)

    reason = obstacle(one_bit)
    if mode.value == "pallas":
        if reason:
            raise ValueError(f"implementation('pallas') does not apply: {reason}. Use 'auto'.")
        return on_gpu(*args)
    if mode.value == "serial" and not cooperative:
        return run(functools.partial(kernel, SERIAL), *args)
    if mode.value == "auto" and not reason and (assumed_target.value or local_gpus()):
        cuda = jax.jit(on_gpu, inline=True)  # so that its types cost no second trace
        default = functools.partial(deferred, elsewhere, cuda)
        return lax.platform_dependent(*args, cuda=cuda, default=default)
    _warn_if_slow(default_device())
    return run(portable, *args)


def choose_threads(kernel: Callable[..., T], *args: Any) -> T:
    """`choose` for a kernel that is its own portable version, one item after another."""
    return choose(functools.partial(kernel, SERIAL), kernel, *args)
